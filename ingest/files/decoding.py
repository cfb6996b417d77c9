"""Turns bytes into text, whatever saved them: gzip, any Unicode encoding, or a legacy one."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import accumulate, chain
from typing import IO

from ingest.errors import SpeedstatsError
from ingest.limits import MAX_FILE_BYTES, MAX_GZIP_RATIO, MIB

_CHUNK_BYTES = 8 * MIB  # the first chunk tells the encoding
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "gb18030"]
_MOST_MESS = 2.0  # the default suits prose, and refuses coloured logs and tables of emoji
_CHINESE_WORD = re.compile(rb"[\x80-\xff]{4}")
_GZIP = b"\x1f\x8b"


def chunks(stream: IO[bytes], warn: Callable[[str], None]) -> Iterator[str]:
    return decoded(unpacked(stream), warn)


def decoded(pieces: Iterator[bytes], warn: Callable[[str], None]) -> Iterator[str]:
    """Gives the text in pieces, so that a large export is never in memory whole."""
    from charset_normalizer import from_bytes

    first = next(pieces, b"")
    readings = from_bytes(
        _whole_characters(first),
        cp_isolation=_ENCODINGS,
        threshold=_MOST_MESS,
        language_threshold=1.0,  # figures are in no language
        preemptive_behaviour=False,  # a comment may mention a charset
    )
    # UTF-8 is never valid by chance. The code pages often tie, and `µs` is also a Chinese sign.
    likelier = "gb18030" if not first.isascii() and _CHINESE_WORD.search(first) else "cp1252"
    found = min(
        readings, key=lambda it: (it.encoding != "utf_8", it.chaos, it.encoding != likelier), default=None
    )
    if found is None:
        raise SpeedstatsError(
            "it is not plain text, or some of its bytes are damaged. Save it again as UTF-8, or unpack it."
        )
    if not found.encoding.startswith("utf"):
        warn(f"it is not UTF-8, so it was read as {found.encoding}; check its titles.")
    damaged = False
    for number, text in enumerate(codecs.iterdecode(chain([first], pieces), found.encoding, "replace")):
        damaged |= "\ufffd" in text
        yield text if number else text.removeprefix("\ufeff")
    if damaged:
        warn("some characters are lost, and are shown as \ufffd.")


def _whole_characters(data: bytes) -> bytes:
    """Cuts the data back to its last ASCII, since a chunk or a damaged file may end inside a character."""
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
        packed = b"".join(_bounded(buffered))
        # gzip does not record a large size. Unpacking once to measure it takes seconds, parsing minutes.
        for size in accumulate(map(len, _bounded(gzip.GzipFile(fileobj=io.BytesIO(packed))))):
            if size > _CHUNK_BYTES + MAX_GZIP_RATIO * len(packed):
                raise SpeedstatsError(
                    f"it unpacks to more than the limit of {MAX_GZIP_RATIO} times its size, which real "
                    "results do not. If it is what you meant, unpack it first."
                )
        yield from _bounded(gzip.GzipFile(fileobj=io.BytesIO(packed)))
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
