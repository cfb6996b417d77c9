"""Reads rows as measurements. Every format but OneFlow's comes down to such rows."""

import re
from collections.abc import Iterable
from functools import lru_cache

import msgspec

from ingest.formats.figures import HIGHER, LOWER, Figure, Unit, UnreadableError, figure, figures, unit_of
from ingest.model import TIME, Benchmark, Measurement, Remark
from ingest.text import shortened

FAILED = "it failed, so it has no figure"

Cell = int | float | str | None  # as text it shows its last digit, and may have its unit
Parameters = tuple[tuple[str, str], ...]

_WORSE_IF_BETTER = {"lower": HIGHER, "smaller": HIGHER, "higher": LOWER, "bigger": LOWER}
_LONGEST_NAME = 2000
_BATCH_PARAMETERS = ("batch", "batch size", "batch_size")
_WHOLE_NUMBER = re.compile(r"\d{1,15}")
_BARE_NUMBER = re.compile(r"-?[\d.]++(?:[eE][-+]?\d++)?")


class Row(msgspec.Struct, gc=False):
    """One result as a file or a comment gives it. A value of None means that the benchmark failed."""

    name: str
    value: Cell = None
    unit: str | None = None  # for cells that have none
    spread: float | str | None = None
    base: Cell = None
    better: str | None = None  # higher or lower, which goes before the unit's direction
    metric: str | None = None  # if this is its unit, the figure is a metric of its own
    section: str | None = None
    version: str | None = None
    parameters: Parameters = ()
    reference: str = ""
    base_unit: str = ""
    reference_unit: str = ""
    iterations: str = ""
    runner: str = ""
    line_number: int = 1
    line: str = ""


def read_rows(
    rows: Iterable[Row], is_rounded: bool = True, usual_better: str | None = None
) -> tuple[list[Measurement], list[Remark]]:
    """Returns the measurements, and a warning for each fault. `usual_better` is a format's `better`."""
    measurements, warnings = [], []
    for row in rows:
        faults = [FAILED] if row.value is None else []
        values = {} if faults else _figures(row, row.value, row.unit, faults, row.spread)
        bases = _figures(row, row.base, row.base_unit, faults) if row.base else {}
        references = _figures(row, row.reference, row.reference_unit, faults) if row.reference else {}
        iterations = int(row.iterations) if _WHOLE_NUMBER.fullmatch(row.iterations) else None
        for metric, value in values.items():
            base, reference = bases.pop(metric, None), references.pop(metric, None)
            coarsest = max(value.resolution or 0, base.resolution or 0) if base else value.resolution
            unit = directed(value.unit, row.better, usual_better)
            measurement = Measurement(
                benchmark=benchmark_of(row.name, row.parameters, row.section, row.version, unit),
                value=value.value,
                spread=value.spread,
                resolution=coarsest if coarsest and is_rounded else None,
                base=base.value if base else None,
                base_spread=base.spread if base else None,
                reference=reference.value if reference and reference.value else None,
                iterations=iterations,
            )
            measurements.append(measurement)
        if values and (bases or references):
            faults.append("the two sides are not in the same unit")
        warnings += [_warning(row, fault) for fault in faults]
    return measurements, warnings


def _figures(
    row: Row, cell: Cell, unit: str | None, faults: list[str], spread: float | str | None = None
) -> dict[str, Figure]:
    """Returns the cell's figures by their metrics. If it cannot be read, this adds the reason to `faults`."""
    unit = unit or row.unit
    try:
        if unit and _BARE_NUMBER.fullmatch(text := str(cell)):
            found = figure(text, unit_of(unit, row.metric == unit), spread)
            return {found.unit.metric: found}
        return {each.unit.metric: each for each in figures(str(cell), unit, spread)}
    except UnreadableError as error:
        faults.append(str(error))
        return {}


def _warning(row: Row, reason: str) -> Remark:
    in_words = row.name if row.value is None else f"{row.name}: {row.value} {row.unit or ''}".strip()
    family = benchmark_of(row.name, row.parameters, None, None, unit_of("ms")).family
    return Remark(row.line_number, row.line or in_words, reason, family)


def directed(unit: Unit, better: str | None, usual_better: str | None = None) -> Unit:
    """Applies the direction that a row states, or else its format's, which times and speeds ignore."""
    if better and (worse := _WORSE_IF_BETTER.get(better.casefold())):
        return unit._replace(worse=-worse if unit.rate else worse)  # a rate is stored as a time
    if usual_better and (known := unit_of(unit.name)).metric != TIME and known.worse != LOWER:
        return unit._replace(worse=_WORSE_IF_BETTER[usual_better])
    return unit


@lru_cache(maxsize=2**18)  # a history then holds each benchmark once, with its name worked out once
def benchmark_of(
    name: str, parameters: Parameters, section: str | None, version: str | None, unit: Unit
) -> Benchmark:
    batch_size, details = None, []
    for key, value in parameters:
        if key.casefold() in _BATCH_PARAMETERS and _WHOLE_NUMBER.fullmatch(value):
            batch_size = int(value)
        elif value:
            details.append(f"{key} {value}".lstrip())
    return Benchmark(
        shortened(name, _LONGEST_NAME),
        batch_size=batch_size,
        details=tuple(details),
        metric=unit.metric,
        unit=unit.name,
        worse=unit.worse,
        rate=unit.rate,
        section=section or None,
        version=version,
    )
