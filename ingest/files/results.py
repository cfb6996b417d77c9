"""Recognises benchmark results and histories, and gives a record for each run in them."""

import json
import re
from collections.abc import Iterable

from ingest.errors import SpeedstatsError
from ingest.files import json_stream, tables
from ingest.files.headings import not_figures
from ingest.files.histories import Part, split_data_js, split_table
from ingest.formats.results.catalogue import CATCH2, NAME_VALUE_LIST, TOOLS, decoded_json, tool_of
from ingest.model import ResultFile
from ingest.payloads import UNKNOWN_REPO

WHAT_IS_READ = (
    "speedstats reads saved pull request pages, a bot's comments, GitHub's JSON, tables as CSV or Parquet, "
    "the text that benchmark tools print, Catch2's XML, and the JSON of "
    f"{', '.join(dict.fromkeys(tool.name for tool in TOOLS))}."
)
DATA_JS = re.compile(r"\s*+(?://[^\n]*+\s*+)*+window\.BENCHMARK_DATA\s*+=")

_HEAD_CHARS = 2**16
# No export of GitHub's has these keys, so only JSON with one of them is worth holding whole.
_KEYS = {key for tool in TOOLS for mark in tool.marks for key in mark.split(".")} | {"subject_ms", "unit"}
_KEYS -= {"", "*", "name", "context", "files", "version"}
_RESULT_KEY = re.compile(f'"(?:{"|".join(_KEYS)})"\\s*+:', re.IGNORECASE)
_ACTION_JSON = re.compile(r'"entries"\s*+:\s*+\{')
_HALF_PAIR = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_LIST_KEYS = {"name", "value", "unit", "range", "extra"}  # of the action's custom tools; more make a table


def may_be_results(start: str) -> bool:
    return bool(DATA_JS.match(start) or _RESULT_KEY.search(start, 0, _HEAD_CHARS))


def from_json(text: str, warn: tables.Warn) -> Iterable[Part] | None:
    """Gives None if it is neither data.js nor the JSON of a tool or a table."""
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
    if tool is NAME_VALUE_LIST and not all(
        isinstance(row, dict) and row.keys() <= _LIST_KEYS for row in data
    ):
        tool = None
    if tool:
        return [ResultFile(repo=UNKNOWN_REPO, content=content)]
    rows = tables.from_json(data, warn)
    return None if rows is None else split_table(rows)


def from_text(text: str, warn: tables.Warn) -> Iterable[Part] | None:
    """Gives None if it is neither Catch2's XML nor a table."""
    if CATCH2.match(text):
        return [ResultFile(repo=UNKNOWN_REPO, content=text.encode())]
    rows = tables.from_csv(text, warn)
    return None if rows is None else split_table(rows)


def not_understood(text: str) -> SpeedstatsError:
    """Makes the error for text in which no format finds a figure."""
    first, second, *_ = [*text.lstrip()[:_HEAD_CHARS].splitlines(), "", ""]
    if delimiter := next((each for each in ";\t," if 0 < first.count(each) <= second.count(each)), None):
        return not_figures(first.split(delimiter))
    return SpeedstatsError(
        f"it looks like {'XML' if first.startswith('<?xml') else 'text'} that holds no benchmark results. "
        f"{WHAT_IS_READ} For another layout, declare a [[format]] and check it with `speedstats try`."
    )
