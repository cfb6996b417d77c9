"""Reads large result files into arrays, and hands any measurements over to the store as one frame."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ingest.formats.figures import Unit, last_digit, spread_of, unit_of
from ingest.formats.rows import Row, benchmark_of, directed, read_rows
from ingest.model import LARGEST, SMALLEST, TIME, Benchmark, Measurement, Run

# The fields of a `Measurement` after its benchmark, in their order.
_FIELDS = pl.Schema({
    "value": pl.Float64, "spread": pl.Float64, "resolution": pl.Float64, "base": pl.Float64,
    "base_spread": pl.Float64, "reference": pl.Float64, "iterations": pl.Int64, "printed_speed": pl.Float64,
    "time_gate": pl.String, "speed_gate": pl.String,
})  # fmt: skip
_IN_ARRAYS = _FIELDS.names()[:3]
_FEWEST_FOR_ARRAYS = 12  # below this, making arrays takes longer than reading row by row
_description = attrgetter("name", "unit", "better", "metric", "section", "version")


@dataclass(frozen=True, eq=False)
class MeasurementArrays(Sequence[Measurement]):
    """Acts as a tuple of measurements, but makes each only when it is asked for."""

    benchmarks: Sequence[Benchmark]
    numbers: NDArray[np.float64]  # rows of values, spreads and resolutions; NaN where there is none

    def __len__(self) -> int:
        return len(self.benchmarks)

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __iter__(self) -> Iterator[Measurement]:
        values, spreads, resolutions = np.where(np.isnan(self.numbers), np.array(None), self.numbers).tolist()
        return map(Measurement, self.benchmarks, values, spreads, resolutions)


def run_of(rows: Iterable[Row], is_rounded: bool = True, **facts: Any) -> Run:
    """Makes a run of a file's rows. `facts` are other fields of the run."""
    rows = list(rows)
    if len(rows) >= _FEWEST_FOR_ARRAYS and (arrays := _read_at_once(rows, is_rounded)):
        return Run(measurements=arrays, **facts)
    for number, row in enumerate(rows, 1):
        row.line_number = number
    measurements, warnings = read_rows(rows, is_rounded)
    facts.setdefault("failed", any(row.value is None for row in rows))
    return Run(measurements=tuple(measurements), warnings=tuple(warnings), **facts)


def _read_at_once(rows: list[Row], is_rounded: bool) -> MeasurementArrays | None:
    """Does what `read_rows` does, in NumPy. Returns None unless each row is a usable number in a unit."""
    if any(map(attrgetter("base"), rows)) or not all(map(attrgetter("unit"), rows)):
        return None
    cells = list(map(attrgetter("value"), rows))
    try:
        printed = np.fromiter(map(float, cells), float)
        digit = np.fromiter(map(last_digit, map(str, cells)), float) if is_rounded else 0.0
    except (ValueError, TypeError, OverflowError):
        return None
    benchmarks, units, (factor, is_rate, is_time) = _described(tuple(map(_description, rows)))
    with np.errstate(all="ignore"):
        value = np.where(is_rate, factor / printed, factor * printed)
        slope = np.where(is_rate, value / printed, factor)
        resolution = slope * digit
    if not np.all((value > SMALLEST) & (value < LARGEST) | (printed == 0) & (value == 0)):
        return None
    is_count = (is_time == 0) & (factor == 1) & (digit == 1)
    resolution[is_count | (resolution <= SMALLEST) | (resolution >= LARGEST)] = np.nan
    spreads, spread = list(map(attrgetter("spread"), rows)), np.full(len(rows), np.nan)
    if spreads.count(None) < len(rows):
        spread[:] = list(map(spread_of, spreads, units, value.tolist(), slope.tolist()))
    return MeasurementArrays(benchmarks, np.array([abs(value), spread, resolution]))


@lru_cache(maxsize=16)  # most runs of a history have the same benchmarks as a recent one
def _described(rows: tuple[tuple[Any, ...], ...]) -> tuple[list[Benchmark], list[Unit], NDArray[np.float64]]:
    """Returns each row's benchmark and unit, and arrays of the units' factors, rates and times."""
    benchmarks, units = [], []
    for name, printed_unit, better, metric, section, version in rows:
        units.append(unit := directed(unit_of(printed_unit, metric == printed_unit), better))
        benchmarks.append(benchmark_of(name, (), section, version, unit))
    return (
        benchmarks,
        units,
        np.array([(each.factor, bool(each.rate), each.metric == TIME) for each in units]).T,
    )


def measurement_frame(runs: Sequence[Sequence[Measurement]]) -> tuple[pl.DataFrame, list[Benchmark]]:
    """Returns a row for each measurement of these runs, in order, and the benchmarks that the rows refer to.

    `run` is a place in `runs`, `position` one in that run, and `benchmark` one in the list, where equal
    benchmarks may come twice. The other columns are the fields of `Measurement`.
    """
    in_arrays = {at: run for at, run in enumerate(runs) if isinstance(run, MeasurementArrays)}
    in_tuples = {at: run for at, run in enumerate(runs) if at not in in_arrays}
    numbers = np.hstack([np.empty((len(_IN_ARRAYS), 0)), *(run.numbers for run in in_arrays.values())])
    singles = list(chain.from_iterable(in_tuples.values()))
    columns = {name: list(map(itemgetter(at), singles)) for at, name in enumerate(_FIELDS, 1)}
    figures = pl.concat(
        [
            pl.DataFrame(dict(zip(_IN_ARRAYS, numbers, strict=True)), nan_to_null=True),
            pl.DataFrame(columns, _FIELDS, strict=False),
        ],
        how="diagonal",
    )

    # Readers give one object for all the figures of a benchmark, so its identity is a quick key.
    benchmarks = list(chain(*(run.benchmarks for run in in_arrays.values()), map(itemgetter(0), singles)))
    identities = pl.Series(np.fromiter(map(id, benchmarks), np.uint64, len(benchmarks)))
    firsts = identities.arg_unique()
    places = identities.replace_strict(identities.gather(firsts), range(len(firsts)), return_dtype=pl.Int64)

    order = [*in_arrays, *in_tuples]
    run_of_row = np.repeat(np.array(order, np.int64), [len(runs[at]) for at in order])
    frame = figures.with_columns(run=pl.Series(run_of_row), benchmark=places)
    frame = frame.sort("run", maintain_order=True).with_columns(position=pl.int_range(pl.len()).over("run"))
    return frame, [benchmarks[first] for first in firsts]
