"""Reads a tool's JSON from a description of where it keeps its figures.

A path is keys joined by dots, such as `stats.mean`. Where `|` joins several, the first that is there counts.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import ValidationError, convert

from ingest.formats.results.rows import Row, run_of
from ingest.model import COMMIT_HASH, Commit, Run, Statistic, moment

Json = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class JsonLayout:
    """`benchmarks` is the path to the benchmarks, and the other paths start from one of them."""

    benchmarks: str
    name: tuple[str, ...]  # the paths of its parts
    unit: str  # the unit itself, and not a path
    mean: str
    median: str = ""
    min: str = ""
    spread: str = ""
    memory: str = ""  # bytes allocated for each operation
    variant: Callable[[Json], str | None] = lambda benchmark: None  # added to a name that the file repeats
    failed: Callable[[Json], bool] = lambda benchmark: False  # as is any benchmark with no mean
    facts: Callable[[Any], Json] = lambda file: {}  # other fields of the `Run`, from the whole file

    def __call__(self, data: Any, statistic: Statistic) -> Run:
        found = objects_at(data, self.benchmarks)
        names = list(map(self._name, found))
        uses, rows = Counter(names), []
        for name, each in zip(names, found, strict=True):
            row = {"name": joined(name, self.variant(each)) if uses[name] > 1 else name}
            value = None if self.failed(each) else value_at(each, f"{getattr(self, statistic)}|{self.mean}")
            rows.append(row | {"value": value, "unit": self.unit, "range": value_at(each, self.spread)})
            if value is not None and (memory := value_at(each, self.memory)) is not None:
                rows.append(row | {"value": memory, "unit": "B/op"})
        return run_of(convert(rows, list[Row]), **self.facts(data))

    def _name(self, benchmark: Json) -> str:
        if not value_at(benchmark, self.name[-1]):
            raise ValidationError(f"a benchmark has no `{self.name[-1]}`")
        return " > ".join(str(part) for path in self.name if (part := value_at(benchmark, path)))


def objects_at(data: Any, path: str) -> list[Json]:
    """Gives the objects at a path, through any lists on the way. Each also has the keys of those above it."""
    found = _objects(data)
    for key in filter(None, path.split(".")):
        found = [parent | child for parent in found for child in _objects(parent.get(key))]
    return found


def _objects(value: Any) -> list[Json]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def value_at(data: Any, paths: str) -> Any:
    """Gives the value at a path of objects, or None."""
    for path in filter(None, paths.split("|")):
        value = data
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def joined(*parts: object) -> str | None:
    return ", ".join(str(part) for part in parts if part) or None


def commit_of(sha: object, date: object) -> Commit | None:
    """Makes a commit of a hash. Outside a repository, tools write words such as `unversioned` there."""
    return Commit(str(sha), committed_at=moment(date)) if COMMIT_HASH.fullmatch(str(sha)) else None
