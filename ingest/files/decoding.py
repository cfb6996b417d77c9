"""Turns bytes into text, whatever saved them: gzip, any Unicode encoding, or a legacy one."""

import codecs
import gzip
import io
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO

from ingest.errors import SpeedstatsError
from ingest.limits import MAX_FILE_BYTES, MIB

_CHUNK_BYTES = 8 * MIB  # the first chunk tells the encoding
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "gb18030"]
_MOST_MESS = 2.0  # the default suits prose, and refuses coloured logs and tables of emoji
_GZIP = b"\x1f\x8b"
_BEST_GZIP_RATIO = 1032


def chunks(stream: IO[bytes], warn: Callable[[str], None]) -> Iterator[str]:
    return decoded(unpacked(stream), warn)


def decoded(pieces: Iterator[bytes], warn: Callable[[str], None]) -> Iterator[str]:
    """The text in pieces, so that a large export is never in memory whole."""
    from charset_normalizer import from_bytes

    first = next(pieces, b"")
    readings = from_bytes(
        _whole_characters(first),
        cp_isolation=_ENCODINGS,
        threshold=_MOST_MESS,
        language_threshold=1.0,  # figures are in no language
        preemptive_behaviour=False,  # a comment may mention a charset
    )
    # They come best first, but a lone µ or − can look a little tidier in cp1252 than in its true UTF-8.
    found = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if found is None:
        raise SpeedstatsError("it is not plain text. Save it as UTF-8 text or HTML, or unpack the archive.")
    if not found.encoding.startswith("utf"):
        warn(f"it is not UTF-8, so it was read as {found.encoding}; check its titles.")
    damaged = False
    for number, text in enumerate(codecs.iterdecode(chain([first], pieces), found.encoding, "replace")):
        damaged |= "\ufffd" in text
        yield text if number else text.removeprefix("\ufeff")
    if damaged:
        warn("some characters are lost, and are shown as \ufffd.")


def _whole_characters(data: bytes) -> bytes:
    """A chunk, or a file that was cut off, may end inside a character. No encoding's does after ASCII."""
    if data[-1:].isascii():
        return data
    ends = range(len(data) - len(data) % 4, 0, -4)
    return data[: next((end for end in ends if data[end - 4 : end].isascii()), None)]


def unpacked(stream: IO[bytes]) -> Iterator[bytes]:
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    try:
        if not buffered.peek(2).startswith(_GZIP):
            yield from _bounded(buffered)
            return
        if buffered.seekable():
            # gzip does not record a large size. Unpacking once to measure it takes seconds, parsing minutes.
            start = buffered.tell()
            if buffered.seek(0, io.SEEK_END) - start > MAX_FILE_BYTES / _BEST_GZIP_RATIO:
                buffered.seek(start)
                deque(_bounded(gzip.GzipFile(fileobj=buffered)), maxlen=0)
            buffered.seek(start)
        yield from _bounded(gzip.GzipFile(fileobj=buffered))
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SpeedstatsError("its gzip packing is damaged or cut off. Download or pack it again.") from error
    finally:
        if not buffered.closed:
            buffered.detach()  # the caller closes its stream


def _bounded(source: io.BufferedIOBase) -> Iterator[bytes]:
    size = 0
    while data := source.read(_CHUNK_BYTES):
        size += len(data)
        check_size(size)
        yield data


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise SpeedstatsError(f"it is larger than the limit of {MAX_FILE_BYTES // MIB:,} MiB. Split it.")
