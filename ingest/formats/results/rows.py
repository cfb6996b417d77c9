"""Turns rows of a name, a value and a unit into a run. Every result format comes down to such rows."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter, itemgetter
from typing import Annotated, Any

import msgspec
import numpy as np

from ingest.formats.figures import (
    UnreadableError,
    figure,
    figures,
    in_unit,
    last_digit,
    measurement,
    spread_of,
)
from ingest.formats.measurement_arrays import MeasurementArrays
from ingest.formats.units import WORSE, Unit, own_unit, unit_of
from ingest.model import LARGEST, SMALLEST, TIME, Benchmark, Measurement, Remark, Run, is_time
from ingest.text import shortened

Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Number = int | float | str | None  # as text it shows its last digit, and may have its unit

_DESCRIBING = ("name", "unit", "better", "metric", "section", "version")
_describing = attrgetter(*_DESCRIBING)
_FEWEST_FOR_ARRAYS = 30  # below this, making arrays takes longer than reading row by row


class Row(msgspec.Struct):
    """One figure of a file. A row with no value is a benchmark that failed."""

    name: str
    value: Number = None
    unit: str | None = None
    range: float | str | None = None  # its spread, under github-action-benchmark's name for it
    better: str | None = None
    base: Number = None
    metric: str | None = None
    section: str | None = None
    version: str | None = None
    # The rest are columns of our own exports.
    model: str | None = None
    mode: str | None = None
    batch_size: Count | None = None
    world_size: Count | None = None
    num_workers: Count | None = None
    iterations: Count | None = None
    reference_ms: float | None = None
    printed_speed: float | None = None
    time_gate: str | None = None
    speed_gate: str | None = None


def run_of(rows: Iterable[Row], **facts: Any) -> Run:
    """Makes a run of the rows. `facts` are other fields of the run."""
    rows = list(rows)
    fields = (*_DESCRIBING, "value", "range", "base", "model") if len(rows) >= _FEWEST_FOR_ARRAYS else ()
    if arrays := _as_arrays({field: list(map(attrgetter(field), rows)) for field in fields}):
        return Run(measurements=arrays, **facts)
    measurements: list[Measurement] = []
    warnings = []
    for number, row in enumerate(rows, 1):
        if row.value is None:
            warnings.append(Remark(number, row.name, "it failed, so it has no figure", shortened(row.name)))
            facts["failed"] = True
            continue
        try:
            measurements += (_as_exported(row, each) if row.model else each for each in _measurements(row))
        except UnreadableError as error:
            reason = str(error).partition(";")[0]  # the advice after it is for a [[format]]
            warnings.append(Remark(number, f"{row.name}: {row.value} {row.unit or ''}".strip(), reason))
    return Run(measurements=tuple(measurements), warnings=tuple(warnings), **facts)


def run_of_columns(columns: Mapping[str, Sequence[Any]], is_rounded: bool = True, **facts: Any) -> Run:
    """Does the same for a list for each field of `Row`, and makes no rows if all values are plain numbers."""
    if arrays := _as_arrays(columns, is_rounded):
        return Run(measurements=arrays, **facts)
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=False)]
    return run_of(msgspec.convert(rows, list[Row], strict=False), **facts)


def _measurements(row: Row) -> list[Measurement]:
    text = str(row.value)
    if _is_number(text) and row.unit and not row.base:
        benchmark, unit = _described(*_describing(row))
        found = figure(text, unit, row.range)
        return [Measurement(benchmark, found.value, found.spread, found.resolution)]
    named = Benchmark(shortened(row.name), section=row.section, version=row.version)
    worse = WORSE.get((row.better or "").casefold())
    spread = f" ± {str(row.range).lstrip('± ')}" if row.range and text[-1:].isdigit() else ""
    bases = {each.unit.metric: each for each in figures(str(row.base or ""), row.unit, worse)}
    return [
        measurement(named, each._replace(unit=_as_stated(each.unit, worse)), bases.get(each.unit.metric))
        for each in figures(text + spread, row.unit, worse)
    ]


def _is_number(text: str) -> bool:
    with suppress(ValueError):
        float(text)
        return True
    return False


def _as_arrays(columns: Mapping[str, Sequence[Any]], is_rounded: bool = True) -> MeasurementArrays | None:
    """Gives what `_measurements` would for every row at once, or None unless each is a plain number."""
    size = len(columns.get("value", ()))
    if size < _FEWEST_FOR_ARRAYS or any(columns.get("base", ())) or any(columns.get("model", ())):
        return None
    try:
        printed = np.fromiter(map(float, columns["value"]), float, size)
        digit = np.fromiter(map(last_digit, map(str, columns["value"])), float, size) if is_rounded else 0.0
        described = list(map(_described, *(columns.get(field) or [None] * size for field in _DESCRIBING)))
    except (ValueError, TypeError, OverflowError):
        return None
    units = list(map(itemgetter(1), described))
    factor = np.fromiter(map(attrgetter("factor"), units), float, size)
    is_rate = np.fromiter(map(attrgetter("rate"), units), bool, size)
    is_timed = np.fromiter(map(TIME.__eq__, map(attrgetter("metric"), units)), bool, size)
    with np.errstate(all="ignore"):
        value = np.where(is_rate, factor / printed, factor * printed)
        slope = np.where(is_rate, value / printed, factor)
        resolution = slope * digit
    if not (_in_range(value) | ((printed == 0) & ~is_rate)).all():
        return None
    is_count = ~is_timed & (factor == 1) & (digit == 1)
    resolution[is_count | ~_in_range(resolution)] = np.nan
    spread = np.full(size, np.nan)
    if any(said is not None for said in columns.get("range", ())):
        spread[:] = list(map(spread_of, columns["range"], units, value.tolist(), slope.tolist()))
    return MeasurementArrays(list(map(itemgetter(0), described)), np.array([abs(value), spread, resolution]))


def _in_range(numbers: Any) -> Any:
    return (numbers > SMALLEST) & (numbers < LARGEST)


@lru_cache(maxsize=2**18)  # a history then holds each benchmark once
def _described(
    name: str, printed: str, better: str | None, metric: str | None, section: str | None, version: str | None
) -> tuple[Benchmark, Unit]:
    if not printed:
        raise UnreadableError("it has no unit")
    worse = WORSE.get((better or "").casefold())
    unit = unit_of(printed, worse)
    unit = _as_stated(own_unit(printed, unit.worse_as_printed) if metric == printed else unit, worse)
    return in_unit(Benchmark(shortened(name), section=section, version=version), unit), unit


def _as_stated(unit: Unit, worse: int | None) -> Unit:
    """Applies the direction that a file states. A rate is stored as a time, which reverses it."""
    return unit._replace(worse=-worse if unit.rate else worse) if worse else unit


def _as_exported(row: Row, plain: Measurement) -> Measurement:
    parameters = row.mode or "single", row.batch_size, row.world_size, row.num_workers
    whole = replace(plain.benchmark, metric=row.metric or plain.benchmark.metric)
    return plain._replace(
        benchmark=_taken_apart(whole, row.model, *parameters),
        resolution=None,  # an export does not show how its figures were printed
        reference=row.reference_ms if is_time(row.reference_ms or 0) else None,
        iterations=row.iterations,
        printed_speed=row.printed_speed,
        time_gate=row.time_gate,
        speed_gate=row.speed_gate,
    )


@lru_cache(maxsize=4096)
def _taken_apart(
    whole: Benchmark, model: str, mode: str, batch: int | None, world: int | None, workers: int | None
) -> Benchmark:
    """Finds the benchmark that has this exported name, since some parameters have no column of their own."""
    known = Benchmark(model, mode, batch, world, workers, inferred="DDP (inferred)" in whole.model)
    if not f"{whole.model}, ".startswith(f"{known.name}, "):
        return whole
    details, _, section = f"{whole.model.removeprefix(known.name)}, ".partition(f", {whole.metric}, ")
    return replace(
        known, details=tuple(filter(None, details.split(", "))), section=section.removesuffix(", ") or None,
        metric=whole.metric, unit=whole.unit, worse=whole.worse,
    )  # fmt: skip
