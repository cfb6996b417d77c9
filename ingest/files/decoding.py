"""Turns bytes into text, whatever saved them: gzip, any Unicode encoding, or a legacy one."""

import codecs
import gzip
import io
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import IO

from ingest.errors import SpeedstatsError
from ingest.limits import MAX_FILE_BYTES, MIB

_CHUNK_BYTES = MIB
_GZIP = b"\x1f\x8b"
_BEST_GZIP_RATIO = 1032
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF32_BE, "utf-32"), (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"),
)  # fmt: skip
# Western text has its accents one at a time; Chinese has pairs of high bytes, or GB18030's four.
_CHINESE = re.compile(rb"[\xa1-\xf7][\xa1-\xfe][\xa1-\xf7][\xa1-\xfe]|\x81[0-9][\x81-\xfe][0-9]")


def decode(data: bytes) -> str:
    return "".join(chunks(io.BytesIO(data), lambda _: None))


def chunks(stream: IO[bytes], warn: Callable[[str], None]) -> Iterator[str]:
    """The text in pieces, so that a large export is never in memory whole."""
    decoder = None
    settled = False  # ASCII reads the same in UTF-8 and in the legacy encodings, so it decides nothing
    damaged = False
    for data in _unpacked(stream):
        if decoder is None or not settled:
            encoding = (None if decoder else _unicode_encoding(data)) or _byte_encoding(data)
            decoder = codecs.getincrementaldecoder(encoding)("replace")
            settled = encoding != "utf-8" or not data.isascii()
            if not encoding.startswith("utf"):
                warn(f"it is not UTF-8, so it was read as {encoding}; check its titles.")
        text = decoder.decode(data)
        if "\ufffd" in text and "\ufffd".encode() not in data and not damaged:
            damaged = True
            warn("some characters could not be decoded, and are shown as \ufffd.")
        yield text
    if decoder:
        yield decoder.decode(b"", final=True)


def _unpacked(stream: IO[bytes]) -> Iterator[bytes]:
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


def _unicode_encoding(start: bytes) -> str | None:
    """By the byte-order mark, else by where UTF-16 puts its zeros."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    head = start[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 40:
        return "utf-16-le" if odd > even else "utf-16-be"
    if even + odd > len(head) / 500 + 1 or head.startswith((b"%PDF", b"PK\x03\x04", b"{\\rtf", _GZIP)):
        raise SpeedstatsError("it is not plain text. Save the page as text or HTML, or unpack the archive.")
    return None


def _byte_encoding(data: bytes) -> str:
    """UTF-8 also where a few bytes are damaged, so long as most characters outside ASCII are whole."""
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(data)
    broken = text.count("\ufffd") - data.count("\ufffd".encode())
    if not broken or len(text) - len(text.encode("ascii", "ignore")) >= 2 * broken + 1:
        return "utf-8"
    chinese = _CHINESE.search(data) and "\ufffd" not in data.decode("gb18030", "replace")[:-1]
    return "gb18030" if chinese else "cp1252"
