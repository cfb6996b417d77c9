"""Recognises benchmark results and histories, and gives a record for each run in them."""

import json
import re
from collections.abc import Iterable

from ingest.errors import SpeedstatsError
from ingest.files import json_stream, spreadsheets
from ingest.files.histories import Part, split_data_js, split_table
from ingest.formats.results.kinds import FILE_FORMATS, format_of
from ingest.model import ResultFile
from ingest.payloads import UNKNOWN_REPO

WHAT_IS_READ = (
    "speedstats reads saved pull request pages, a bot's comments, GitHub's JSON, data.js, tables as CSV or "
    "Parquet, the text that benchmark tools print, and the JSON of "
    f"{', '.join(each.name for each in FILE_FORMATS[1:])}."
)

_HEAD_CHARS = 2**16
# No export of GitHub's has these keys, so only JSON with one of them is worth holding whole.
_KEYS = {"subject_ms", "unit"}.union(*(each.keys for each in FILE_FORMATS)) - {"name", "context"}
_RESULT_KEY = re.compile(f'"(?:{"|".join(_KEYS)})"\\s*+:', re.IGNORECASE)
_DATA_JS = re.compile(r"\s*+(?://[^\n]*+\s*+)*+window\.BENCHMARK_DATA\s*+=")
_ACTION_JSON = re.compile(r'"entries"\s*+:\s*+\{')
_HALF_PAIR = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_OWN_KEYS = {"name", "value", "unit", "range", "extra"}  # of a list for the action's custom tools


def is_data_js(start: str) -> bool:
    return bool(_DATA_JS.match(start))


def may_be_results(start: str) -> bool:
    return bool(_RESULT_KEY.search(start, 0, _HEAD_CHARS))


def from_json_text(text: str) -> Iterable[Part] | None:
    """None if it is neither data.js nor the JSON of a tool or a table."""
    if "\\ud" in text or "\\uD" in text:  # JSON can spell half of a surrogate pair, which cannot be stored
        text = _HALF_PAIR.sub(lambda found: found[1] or "\ufffd", text)
    if is_data_js(text) or (_ACTION_JSON.search(text, 0, _HEAD_CHARS) and '"benches"' in text):
        return split_data_js(text)
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):  # an object to a line; or broken, and this says where
        data = list(json_stream.objects(iter([text])))
        data = data[0] if len(data) == 1 and format_of(data[0]) else data
        text = json.dumps(data)
    is_plain = isinstance(data, list) and all(
        isinstance(each, dict) and each.keys() <= _OWN_KEYS for each in data
    )
    if not is_plain and (rows := spreadsheets.from_json(data)):
        return split_table(rows)
    return [ResultFile(repo=UNKNOWN_REPO, content=text.encode())] if format_of(data) else None


def not_understood(text: str) -> SpeedstatsError:
    """For text in which no format finds a figure."""
    first, second, *_ = [*text.lstrip()[:_HEAD_CHARS].splitlines(), "", ""]
    if delimiter := next((each for each in ";\t," if 0 < first.count(each) <= second.count(each)), None):
        return spreadsheets.not_figures(first.split(delimiter))
    return SpeedstatsError(
        f"it looks like {'XML' if first.startswith('<?xml') else 'text'} that holds no benchmark results. "
        f"{WHAT_IS_READ} For another layout, declare a [[format]] and check it with `speedstats try`."
    )
