"""Reads the objects of a JSON export one at a time.

`gh api --paginate` has written `[…][…]`, one array, an array of arrays and an object to a line, so an
object counts wherever only arrays surround it.
"""

import re
from collections.abc import Iterator
from typing import Any

import ijson

from ingest.errors import SpeedstatsError
from ingest.limits import MAX_JSON_DEPTH, MAX_TEXT_CHARS, check_size
from ingest.payloads import Json

_SEAM = re.compile(r"\ufeff(?=[\[{])|\x1a")  # what Windows leaves where files were joined
_DEEPER = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]"), bytes(set(range(256)) - set(b'[]{}"'))
_TOO_DEEP = f"its JSON is nested deeper than the limit of {MAX_JSON_DEPTH}."


def check_depth(content: bytes) -> None:
    """Applies the limit on nesting to JSON that is held whole, far quicker than parsing it."""
    unescaped = re.sub(rb"\\.", b"", content) if b"\\" in content else content
    brackets_and_quotes = unescaped.translate(*_AS_BRACKETS).replace(b'""', b"")
    brackets = b"".join(brackets_and_quotes.split(b'"')[::2])  # those outside strings
    for _ in range(MAX_JSON_DEPTH):
        brackets = brackets.replace(b"[]", b"")  # the innermost level
    if b"[]" in brackets:
        raise SpeedstatsError(_TOO_DEEP)


def objects(chunks: Iterator[str]) -> Iterator[Json]:
    """Yields every whole object before it raises for a broken one."""
    builder, depth, arrays = None, 0, 0  # `arrays` is how many surround the object that is being built
    pending = 0  # characters read since the last whole object

    def encoded() -> Iterator[bytes]:
        nonlocal pending
        for chunk in filter(None, chunks):
            check_size(pending, MAX_TEXT_CHARS, "one JSON value")
            pending += len(chunk)
            yield (_SEAM.sub(" ", chunk) if "\ufeff" in chunk or "\x1a" in chunk else chunk).encode()

    for event, value in _events(encoded()):
        depth += _DEEPER.get(event, 0)
        if depth > MAX_JSON_DEPTH:
            raise SpeedstatsError(_TOO_DEEP)
        if builder is None and event == "start_map":
            builder, arrays = ijson.ObjectBuilder(), depth - 1
        if builder is not None:
            builder.event(event, value)
            if depth == arrays:
                yield builder.value
                builder, pending = None, 0
        elif event not in _DEEPER:
            raise SpeedstatsError("its JSON holds something other than objects. Export it again.")


def _events(data: Iterator[bytes]) -> Iterator[tuple[str, Any]]:
    try:
        yield from ijson.basic_parse(ijson.from_iter(data), multiple_values=True, use_float=True)
    except (ijson.JSONError, UnicodeDecodeError) as error:
        cause, _, rest = str(error).partition("\n")
        near = rest.partition("\n")[0].strip()  # the parser quotes the text around a fault
        fault = "cut off" if "premature EOF" in cause else f"broken near `{near}`" if near else "broken"
        raise SpeedstatsError(f"its JSON is {fault}. Export it again.") from error
