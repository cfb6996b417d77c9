"""The list of result formats. To add one, write its reader in `tools.py` and give it an entry here."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import ValidationError

from ingest.formats.results import tools
from ingest.formats.results.data_js import read_entry
from ingest.formats.results.rows import read_list
from ingest.model import Remark, Run


@dataclass(frozen=True)
class FileFormat:
    """Known by the keys of its first object. `read` also gets the runner that the user named."""

    name: str
    keys: set[str]
    read: Callable[[Any, str | None], Run]


FILE_FORMATS = [
    FileFormat("github-action-benchmark", {"benches"}, read_entry),
    FileFormat("asv", {"commit_hash", "results"}, tools.read_asv),
    FileFormat("pytest-benchmark", {"machine_info", "benchmarks"}, tools.read_pytest),
    FileFormat("Google Benchmark", {"context", "benchmarks"}, tools.read_google),
    FileFormat("JMH", {"benchmark", "primaryMetric"}, tools.read_jmh),
    FileFormat("hyperfine", {"results"}, tools.read_hyperfine),
    FileFormat("a list of names, values and units", {"name", "value"}, read_list),
]


def format_of(data: object) -> FileFormat | None:
    first = data[0] if isinstance(data, list) and data else data
    return next(
        (each for each in FILE_FORMATS if isinstance(first, dict) and each.keys <= first.keys()), None
    )


def read_json(content: bytes, runner: str | None) -> Run | None:
    """None if it is no tool's JSON. If it has the wrong shape, the run is empty and its warning says why."""
    try:
        data = json.loads(content)  # msgspec refuses the NaN and Infinity that these tools write
    except (ValueError, RecursionError):
        return None
    if not (found := format_of(data)):
        return None
    try:
        return found.read(data, runner)
    except ValidationError as error:
        return Run(warnings=(Remark(1, str(error), f"it is not the JSON of {found.name}"),))
