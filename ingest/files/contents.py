"""Recognises a file by its content, and returns the records in it."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import IO

from ingest import payloads
from ingest.errors import SpeedstatsError
from ingest.files import json_stream, spreadsheets
from ingest.files.decoding import Warn, decoded, unpacked, up_to
from ingest.files.histories import DATA_JS, Part, split_data_js, split_table
from ingest.files.pages import read_page, visible_text
from ingest.formats.results.catalogue import CATCH2, NAME_VALUE_LIST, TOOLS, decoded_json, tool_of
from ingest.formats.results.tools import objects_at
from ingest.limits import (
    MAX_COMMENT_CHARS,
    MAX_FILE_RECORDS,
    MAX_RESULT_CHARS,
    MAX_TEXT_CHARS,
    MAX_TEXT_LINES,
    check_count,
    check_size,
)
from ingest.model import Comment, PullRequest, ResultFile
from ingest.text import without_log_marks

_GH_LIST_CUT = 100  # `gh pr list` keeps this many comments of a pull request, and does not say so
_PAGING_CAPS = (30_000, 40_000)  # where GitHub has been seen to end the list of a repository's comments
_MOST_OTHER_OBJECTS = 10_000  # a file that begins with so many that are not GitHub's is given up
# A `title` is not among these, since other programs' JSON often has one.
_GITHUB_KEYS = {"number", "body", "comments", "reviews", "state", "url", "html_url", "mergedAt", "merged_at"}
_GITHUB_ERROR_KEYS = {"message", "documentation_url", "status", "errors"}
_OFFICE_FILES = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"%PDF")

# An object, perhaps in arrays, or an empty array. `[author]` and `[INFO]` open pages and logs.
_JSON = re.compile(r"[\s\ufeff]*+(?:(?:\[\s*+)*+\{\s*+[\"}]|(?:\[\s*+)++(?:\]|$))")
_PREAMBLE = re.compile(r"\A(?:\s*+(?:```|//|#|\$ |PS )[^\n]*+)*+")  # a fence, comments or a prompt
_RUN_IN_JSON = re.compile(r'"body": ?"[^"\n]{0,200}Speed stats')
_HTML = re.compile(r"<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE)

_WHAT_IS_READ = (
    "speedstats reads a bot's comments, tables, what benchmark tools print, and the JSON of GitHub, "
    f"{', '.join(dict.fromkeys(tool.name for tool in TOOLS))}."
)

_HEAD_CHARS = 2**16
# No export of GitHub's has these keys, so only JSON with one of them is worth holding whole.
_KEYS = {key for tool in TOOLS for mark in tool.marks for key in mark.split("/")} | {"subject_ms", "unit"}
_KEYS -= {"*", "name", "context", "files", "version"}
_RESULT_KEY = re.compile(f'"(?:{"|".join(_KEYS)})"\\s*+:', re.IGNORECASE)
_ACTION_JSON = re.compile(r'"entries"\s*+:\s*+\{')
_HALF_PAIR = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_LIST_KEYS = {"name", "value", "unit", "range", "extra"}  # of the action's custom tools; more make a table


@dataclass
class Contents:
    """`error` says why the file could not be read to its end; the records before that point are good."""

    pulls: list[PullRequest] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    results: list[ResultFile] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    pasted: bool = False

    @property
    def records(self) -> list[PullRequest | Comment | ResultFile]:
        return [*self.pulls, *self.comments, *self.results]


def read_contents(stream: IO[bytes], is_bot: Callable[[str], bool]) -> Contents:
    """Tries Parquet, JSON, Catch2's XML and CSV in turn. Anything else is a saved page or pasted text."""
    contents = Contents()
    data, warn = unpacked(stream), contents.warnings.append
    first = next(data, b"")
    if first.startswith(b"PAR1"):
        rows = spreadsheets.from_parquet(b"".join(up_to(MAX_RESULT_CHARS, chain([first], data))), warn)
        return _with_parts(contents, split_table(rows))
    if first.startswith(_OFFICE_FILES):
        raise SpeedstatsError("it is a zip, an Excel workbook or a PDF. Unpack it, or save it as text.")
    pieces = decoded(chain([first], data), warn)
    start = next(pieces, "")
    head, pieces = without_log_marks(start[:4096]), chain([start], pieces)
    if DATA_JS.match(head) or (_JSON.match(head) and head == start[:4096]):
        return _with_json(contents, start, pieces)
    whole = "".join(up_to(MAX_TEXT_CHARS, pieces))
    if not whole.strip():
        raise SpeedstatsError("it is empty.")
    if _JSON.match(_PREAMBLE.sub("", head)):  # copied from a terminal, a log or a chat
        whole = _PREAMBLE.sub("", without_log_marks(whole)).rstrip().removesuffix("```")
        return _with_json(contents, whole, iter([whole]))
    if CATCH2.match(whole):
        return _with_parts(contents, [ResultFile(repo=payloads.UNKNOWN_REPO, content=whole.encode())])
    if (table := spreadsheets.from_csv(whole, warn)) is not None:
        return _with_parts(contents, split_table(table))
    return _with_page(contents, whole, head, is_bot)


def _with_json(contents: Contents, start: str, pieces: Iterator[str]) -> Contents:
    if DATA_JS.match(start) or _RESULT_KEY.search(start, 0, _HEAD_CHARS):
        whole = "".join(up_to(MAX_RESULT_CHARS, pieces))
        if (parts := _results_in_json(whole, contents.warnings.append)) is not None:
            return _with_parts(contents, parts)
        pieces = iter([whole])
    try:
        _read_export(contents, pieces)
    except SpeedstatsError as error:
        contents.error = str(error)
    return contents


def _with_parts(contents: Contents, parts: Iterable[Part]) -> Contents:
    found = list(parts)
    contents.pulls = list(dict.fromkeys(each for each in found if isinstance(each, PullRequest)))
    contents.results = [each for each in found if isinstance(each, ResultFile)]
    if not contents.results:
        raise SpeedstatsError("it holds no runs.")
    return contents


def _with_page(contents: Contents, whole: str, head: str, is_bot: Callable[[str], bool]) -> Contents:
    if _RUN_IN_JSON.search(whole) and not _HTML.search(head):
        raise SpeedstatsError("it has GitHub's JSON after other text. Remove what comes before the JSON.")
    check_count(max(whole.count("\n"), whole.count("\r")), MAX_TEXT_LINES, "lines")
    page = read_page(visible_text(whole) if _HTML.search(head) else whole, is_bot)
    for comment in page.comments:
        check_size(len(comment.body), MAX_COMMENT_CHARS, "a comment")
    if hidden := re.search(r"\b(\d{1,6}) (?:hidden|remaining) items\b", whole):
        contents.warnings.append(f"GitHub hid {hidden[1]} items of this page. Load them, then save it again.")
    contents.pulls, contents.comments, contents.pasted = [page.pull], page.comments, page.pasted
    return contents


def _read_export(contents: Contents, text: Iterator[str]) -> None:
    """Adds the records in GitHub's JSON. If it raises midway, those before the fault stay."""
    is_githubs, keys = False, ""
    for number, item in enumerate(json_stream.objects(text)):
        if isinstance(item.get("message"), str) and item.keys() <= _GITHUB_ERROR_KEYS:
            raise SpeedstatsError(f"it stops at GitHub's error {item['message'][:200]!r}. Export it again.")
        records = [] if _GITHUB_KEYS.isdisjoint(item) else list(payloads.records(item))
        contents.pulls += [record for record in records if isinstance(record, PullRequest)]
        contents.comments += [record for record in records if isinstance(record, Comment)]
        check_count(len(contents.pulls) + len(contents.comments), MAX_FILE_RECORDS, "records")
        if records and isinstance(item.get("comments"), list) and len(item["comments"]) == _GH_LIST_CUT:
            contents.warnings.append(
                f"`gh pr list` keeps {_GH_LIST_CUT} comments, as many as there are on #{records[0].pr}. "
                "Export it with `gh pr view --json`."
            )
        is_githubs = is_githubs or bool(records) or "html_url" in item
        keys = keys or ", ".join(key[:30] for key in islice(item, 6))
        if number > _MOST_OTHER_OBJECTS and not is_githubs:
            break
    if keys and not is_githubs:
        raise SpeedstatsError(f"it is JSON with the keys {keys}, not GitHub's or a tool's. {_WHAT_IS_READ}")
    if not contents.pulls and any(cap - 100 < len(contents.comments) <= cap for cap in _PAGING_CAPS):
        contents.warnings.append("GitHub ends its list at about this length, so use `speedstats ingest`.")


def _results_in_json(text: str, warn: Warn) -> Iterable[Part] | None:
    """Reads data.js, or the JSON of a tool or a table. For any other JSON it returns None."""
    if "\\ud" in text or "\\uD" in text:  # JSON can spell half of a surrogate pair, which cannot be stored
        text = _HALF_PAIR.sub(lambda found: found[1] or "\ufffd", text)
    json_stream.check_depth(content := text.encode())
    if DATA_JS.match(text) or (_ACTION_JSON.search(text, 0, _HEAD_CHARS) and '"benches"' in text):
        return split_data_js(text)
    try:
        data = decoded_json(content)
    except (ValueError, RecursionError):  # an object to a line; or broken, and this says where
        data = list(json_stream.objects(iter([text])))
        data = data[0] if len(data) == 1 and tool_of(data[0]) else data
        content = json.dumps(data).encode()
    tool = tool_of(data)
    is_plain_list = isinstance(data, list) and all(row.keys() <= _LIST_KEYS for row in objects_at(data, ""))
    if tool and (tool is not NAME_VALUE_LIST or is_plain_list):
        return [ResultFile(repo=payloads.UNKNOWN_REPO, content=content)]
    rows = spreadsheets.from_json(data, warn)
    return None if rows is None else split_table(rows)


def not_understood(text: str) -> SpeedstatsError:
    """Makes the error for text in which no format finds a figure."""
    first, second, *_ = [*text.lstrip()[:_HEAD_CHARS].splitlines(), "", ""]
    if delimiter := next((each for each in ";\t," if 0 < first.count(each) <= second.count(each)), None):
        return spreadsheets.not_figures(first.split(delimiter))
    return SpeedstatsError(
        f"it looks like {'XML' if first.startswith('<?xml') else 'text'} that holds no benchmark results. "
        f"{_WHAT_IS_READ} For another layout, declare a [[format]]."
    )
