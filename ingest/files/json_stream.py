"""Reads the objects of a JSON export one at a time.

`gh api --paginate` has written `[…][…]`, one array, an array of arrays and an object to a line. All are
objects between brackets and commas, so those are counted here and each object goes to `json`.
"""

import json
import re
from collections.abc import Iterator

from ingest.errors import SpeedstatsError
from ingest.limits import MAX_JSON_DEPTH, MAX_TEXT_CHARS, MIB
from ingest.payloads import Json

_BETWEEN = re.compile(r"[\s,\ufeff\x1a]*+")
_LONGEST_TOKEN = 16  # an error this near the end of the text may only mean that more is to come
_TOO_DEEP = f"its JSON is nested deeper than the limit of {MAX_JSON_DEPTH}, so it is no export from GitHub."


class _Window:
    """The part of the text that has been read and not yet used."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._lines_before = 0
        self.text = ""
        self.at = 0

    def grow(self) -> bool:
        """At least doubles what is unused, so that retrying a long object stays linear. False at the end."""
        unused = len(self.text) - self.at
        if unused > MAX_TEXT_CHARS:
            raise SpeedstatsError(f"one JSON value is longer than the limit of {MAX_TEXT_CHARS // MIB} MiB.")
        more, size = [], 0
        for chunk in self._chunks:
            more.append(chunk)
            size += len(chunk)
            if size > min(unused, MAX_TEXT_CHARS - unused):
                break
        if size:
            self._lines_before += self.text.count("\n", 0, self.at)
            self.text, self.at = "".join([self.text[self.at :], *more]), 0
        return size > 0

    def next_character(self) -> str:
        while (end := _BETWEEN.match(self.text, self.at).end()) == len(self.text):  # type: ignore[union-attr]
            if not self.grow():
                return ""
        self.at = end
        return self.text[end]

    def broken(self, at: int, what: str) -> SpeedstatsError:
        line = self._lines_before + self.text.count("\n", 0, at) + 1
        return SpeedstatsError(f"its JSON is {what} at line {line:,}. Export it again.")


def objects(chunks: Iterator[str]) -> Iterator[Json]:
    """Yields every whole object before it raises for a broken one."""
    window, depth = _Window(chunks), 0
    while character := window.next_character():
        if character == "{":
            yield _object(window)
            continue
        if character not in "[]" or (character == "]" and not depth):
            raise window.broken(window.at, "broken, or holds something other than objects,")
        depth += 1 if character == "[" else -1
        window.at += 1
        if depth > MAX_JSON_DEPTH:
            raise SpeedstatsError(_TOO_DEEP)
    if depth:
        raise window.broken(window.at, "cut off")


def _object(window: _Window) -> Json:
    decode = json.JSONDecoder(strict=False).raw_decode
    while True:
        try:
            item, window.at = decode(window.text, window.at)
            return dict(item)
        except json.JSONDecodeError as error:
            unfinished = error.msg.startswith("Unterminated") or len(window.text) - error.pos < _LONGEST_TOKEN
            if not unfinished or not window.grow():
                raise window.broken(error.pos, "cut off" if unfinished else "broken") from error
        except RecursionError as error:
            raise SpeedstatsError(_TOO_DEEP) from error
        except ValueError as error:  # a number of thousands of digits
            raise window.broken(window.at, "broken") from error
