"""Turns bytes into text, whatever saved them: gzip, any Unicode encoding, or a legacy one."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, chain
from typing import IO, AnyStr

from ingest.errors import SpeedstatsError
from ingest.limits import MAX_FILE_BYTES, MAX_GZIP_RATIO, MIB, check_size

Warn = Callable[[str], None]

_CHUNK_BYTES = 8 * MIB  # the first chunk tells the encoding
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "gb18030"]
_MOST_MESS = 2.0  # the default suits prose, and refuses coloured logs and tables of emoji
_CHINESE_WORD = re.compile(rb"[\x80-\xff]{4}")
_GZIP = b"\x1f\x8b"


def decoded(pieces: Iterator[bytes], warn: Warn) -> Iterator[str]:
    """Yields the text in pieces, so that a large export is never in memory whole."""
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
    if not readings:
        raise SpeedstatsError("it is not plain text, or is damaged. Save it again as UTF-8, or unpack it.")
    found = min(readings, key=lambda it: (it.encoding != "utf_8", it.chaos, it.encoding != likelier))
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
    """Yields a file's bytes in pieces, unpacked if it is gzipped."""
    pieces = _pieces(stream)
    first = next(pieces, b"")
    if not first.startswith(_GZIP):
        yield from chain([first], pieces)
        return
    packed = b"".join([first, *pieces])
    try:
        # gzip does not record a large size. Unpacking once to measure it takes seconds, parsing minutes.
        for size in accumulate(map(len, _pieces(gzip.GzipFile(fileobj=io.BytesIO(packed))))):
            if size > _CHUNK_BYTES + MAX_GZIP_RATIO * len(packed):
                raise SpeedstatsError(
                    f"it unpacks to more than the limit of {MAX_GZIP_RATIO} times its size. Unpack it first."
                )
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise SpeedstatsError("its gzip packing is damaged or cut off. Download or pack it again.") from error
    yield from _pieces(gzip.GzipFile(fileobj=io.BytesIO(packed)))


def _pieces(stream: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return up_to(MAX_FILE_BYTES, iter(partial(stream.read, _CHUNK_BYTES), b""))


def up_to(most: int, pieces: Iterator[AnyStr]) -> Iterator[AnyStr]:
    """Yields the pieces, and refuses the file once they come to more than `most` bytes or characters."""
    size = 0
    for piece in pieces:
        size += len(piece)
        check_size(size, most)
        yield piece
