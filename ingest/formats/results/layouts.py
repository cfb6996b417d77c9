"""Reads a tool's JSON from a description of where it keeps its figures.

A path is keys joined by slashes, such as `stats/mean`. Where `|` joins several paths, the first that is
there counts. Where no path will do, a function of the benchmark's object may stand in its place.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import ValidationError, convert

from ingest.formats.measurement_arrays import run_of
from ingest.formats.rows import Row
from ingest.model import COMMIT_HASH, Commit, Run, Statistic, moment
from ingest.payloads import Json

Place = str | Callable[[Json], Any]


@dataclass(frozen=True, kw_only=True)
class JsonLayout:
    """`benchmarks` is the path to the benchmarks, and the other paths start from one of them."""

    benchmarks: str = ""
    name: Place
    unit: str = ""  # the unit itself, for a tool that always has the same
    unit_at: Place = ""
    mean: Place
    median: Place = ""
    min: Place = ""
    spread: Place = ""
    memory: Place = ""  # bytes allocated for each operation
    variant: Place = ""  # added to a name that the file repeats
    failed: Place = ""  # a benchmark with no mean has failed too
    facts: Callable[[Any], Json] = lambda file: {}  # other fields of the `Run`, from the whole file

    def __call__(self, data: Any, statistic: Statistic) -> Run:
        found = objects_at(data, self.benchmarks)
        names = [str(value_at(each, self.name) or "") for each in found]
        if not all(names):
            raise ValidationError("a benchmark has no name")
        uses, rows = Counter(names), []
        for name, each in zip(names, found, strict=True):
            row = {"name": joined(name, value_at(each, self.variant)) if uses[name] > 1 else name}
            wanted = value_at(each, getattr(self, statistic))
            value = None if value_at(each, self.failed) else wanted or value_at(each, self.mean)
            unit, spread = self.unit or value_at(each, self.unit_at), value_at(each, self.spread)
            rows.append(row | {"value": value, "unit": unit, "spread": spread})
            if value is not None and (memory := value_at(each, self.memory)) is not None:
                rows.append(row | {"value": memory, "unit": "B/op"})
        return run_of(convert(rows, list[Row]), **self.facts(data))


def objects_at(data: Any, path: str) -> list[Json]:
    """Returns the objects at a path, through any lists on the way, each with the keys of those above it."""
    found = _objects(data)
    for key in filter(None, path.split("/")):
        found = [parent | child for parent in found for child in _objects(parent.get(key))]
    return found


def _objects(value: Any) -> list[Json]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def value_at(data: Any, place: Place) -> Any:
    """Returns the value at a place, or None."""
    if callable(place):
        return place(data)
    for path in filter(None, place.split("|")):
        value = data
        for key in path.split("/"):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def assignments(parameters: object) -> list[str]:
    """Writes an object of parameters as `size=10`."""
    return [f"{key}={value}" for key, value in sorted(convert(parameters or {}, Json).items())]


def commit_of(sha: object, date: object) -> Commit | None:
    """Makes a commit of a hash. Outside a repository, tools write words such as `unversioned` there."""
    return Commit(str(sha), committed_at=moment(date)) if COMMIT_HASH.fullmatch(str(sha)) else None
