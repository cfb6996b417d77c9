"""Holds the measurements of large result files in arrays, and hands any measurements over as one frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ingest.model import Benchmark, Measurement

# The fields of a `Measurement` after its benchmark, in their order.
_FIELDS = pl.Schema({
    "value": pl.Float64, "spread": pl.Float64, "resolution": pl.Float64, "base": pl.Float64,
    "base_spread": pl.Float64, "reference": pl.Float64, "iterations": pl.Int64, "printed_speed": pl.Float64,
    "time_gate": pl.String, "speed_gate": pl.String,
})  # fmt: skip
_IN_ARRAYS = _FIELDS.names()[:3]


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


def measurement_frame(runs: Sequence[Sequence[Measurement]]) -> tuple[pl.DataFrame, list[Benchmark]]:
    """Gives a row for each measurement of these runs, in order, and the benchmarks that the rows refer to.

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
