"""Turns rows of a name, a value and a unit into a run. Every result format comes down to such rows."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any

import msgspec

from ingest.formats.figures import UnreadableError, figure, figures, is_echo, measurement
from ingest.formats.units import HIGHER, LOWER, unit_of
from ingest.model import Benchmark, Measurement, Remark, Run, is_time
from ingest.text import shortened

Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Number = int | float | str | None  # as text it shows its last digit, and may have its unit
_WORSE = dict.fromkeys(["lower", "smaller"], HIGHER) | dict.fromkeys(["higher", "bigger"], LOWER)


class Row(msgspec.Struct):
    """github-action-benchmark's fields, then those of tables, and from `model` on those of our exports."""

    name: str
    value: Number = None
    unit: str | None = None
    range: float | str | None = None
    better: str | None = None
    base: Number = None
    model: str | None = None
    mode: str | None = None
    metric: str | None = None
    batch_size: Count | None = None
    world_size: Count | None = None
    num_workers: Count | None = None
    iterations: Count | None = None
    reference_ms: float | None = None
    printed_speed: float | None = None
    time_gate: str | None = None
    speed_gate: str | None = None


def read_list(data: Any, _runner: str | None) -> Run:
    return run_of(msgspec.convert(data, list[Row], strict=False))


def run_of(rows: Iterable[Row], worse: int | None = None, **facts: Any) -> Run:
    """`worse` is the direction that the tool states for all rows, and `facts` are other fields of the run."""
    rows = list(rows)
    names = {row.name for row in rows}
    measurements: list[Measurement] = []
    warnings = []
    for number, row in enumerate(rows, 1):
        if row.value is None or (" - " in row.name and is_echo(row.name, names)):
            continue
        try:
            if row.model or row.better or row.base or type(row.value) is str or "\t" in (row.unit or "\t"):
                measurements += _from_text(row, _WORSE.get(row.better.casefold()) if row.better else worse)
            else:
                found = figure(row.value, unit_of(row.unit, worse), _bare(row.range))
                measurements.append(measurement(shortened(row.name), found))
        except UnreadableError as error:
            warnings.append(Remark(number, f"{row.name}: {row.value} {row.unit or ''}".strip(), str(error)))
    return Run(measurements=tuple(measurements), warnings=tuple(warnings), **facts)


def _bare(spread: float | str | None) -> float | str | None:
    """As a number where it is plainly one, which spares a history of millions the search for its unit."""
    if isinstance(spread, str) and spread[:2] == "± " and spread[2:].replace(".", "", 1).isdecimal():
        return float(spread[2:])
    return spread


def _from_text(row: Row, worse: int | None) -> list[Measurement]:
    name, unit = shortened(row.name), row.unit or ""
    if "\t" in unit:  # the action leaves all but Go's first figure in the unit
        return [
            measurement(name, each) for each in figures(" ".join(f"{row.value} {unit}".split()), None, worse)
        ]
    spread = "" if row.range is None else f" ± {str(row.range).lstrip('± ')}"
    try:
        found = figures(f"{row.value}{spread if str(row.value)[-1:].isdigit() else ''}", unit, worse)
    except UnreadableError as error:
        raise UnreadableError(str(error).partition(";")[0]) from error  # its advice is for a [[format]]
    bases = figures(str(row.base), unit, worse) if row.base is not None else []
    plain = [
        measurement(name, each, *[b for b in bases if b.unit.metric == each.unit.metric][:1])
        for each in found
    ]
    return [_as_exported(row, each) for each in plain] if row.model else plain


def _as_exported(row: Row, plain: Measurement) -> Measurement:
    parameters = row.mode or "single", row.batch_size, row.world_size, row.num_workers
    in_unit = replace(plain.benchmark, metric=row.metric or plain.benchmark.metric)
    return plain._replace(
        benchmark=_taken_apart(in_unit, row.model, *parameters),
        tick=None,  # an export does not show how its figures were printed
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
    """The benchmark that has this name. An export has no column for its other parameters."""
    known = Benchmark(model, mode, batch, world, workers, inferred="DDP (inferred)" in whole.model)
    if not f"{whole.model}, ".startswith(f"{known.name}, "):
        return whole
    details, _, section = f"{whole.model.removeprefix(known.name)}, ".partition(f", {whole.metric}, ")
    return replace(
        known, details=tuple(filter(None, details.split(", "))), section=section.removesuffix(", ") or None,
        metric=whole.metric, unit=whole.unit, worse=whole.worse,
    )  # fmt: skip
