"""Make the large frames of a history, each only when it is asked for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from ingest.progress import progress_line
from speedstats.history.changes import find_changes
from speedstats.history.frames import MEASUREMENTS, REPEATS, OnProgress, conformed
from speedstats.history.segments import Segments
from speedstats.history.standing import with_deciding

_OF_DETECTION = ("level", "reference_level", "step", "stretch")


@contextmanager
def showing(on_progress: OnProgress | None) -> Iterator[Callable[[str, float], None]]:
    """Give a function that reports progress both to the terminal and to `on_progress`."""
    with progress_line() as show:

        def report(stage: str, share: float) -> None:
            show(f"{stage}: {share:.0%}" if 0 < share < 1 else stage)
            if on_progress:
                on_progress(stage, share)

        yield report


@dataclass(frozen=True)
class Details:
    """Reads and detects on behalf of a `History`. Each method takes all the runs of some patches."""

    segments: Segments
    version: str
    runs: pl.DataFrame
    patches: pl.DataFrame
    on_progress: OnProgress | None

    @cached_property
    def detected(self) -> dict[str, pl.DataFrame]:
        name = f"detected-{self.version}"
        if not (found := self.segments.folder.load(name, dict[str, pl.DataFrame])):
            with showing(self.on_progress) as report:
                on_share = partial(report, "Finding changes")
                found = find_changes(self.segments, self.runs, self.patches, on_share)
            self.segments.folder.save(name, found)
        return found

    def measurements(self, runs: pl.DataFrame) -> pl.DataFrame:
        schema = pl.Schema({name: kind for name, kind in MEASUREMENTS.items() if name not in _OF_DETECTION})
        rows = self.segments.measurements(runs).select("is_latest", *(schema.keys() - {"deciding"}))
        return conformed(with_deciding(rows.collect()), schema)

    def measurements_with_levels(self, runs: pl.DataFrame) -> pl.DataFrame:
        levels = self.detected["levels"]
        with showing(self.on_progress) as report:
            report("Reading the figures", 1)
            rows = self.measurements(runs)
        levels = rows.select("position").join(levels, on="position", how="left", maintain_order="left")
        rows = rows.with_columns(levels).with_columns(
            machine_effect=pl.coalesce("fitted_luck", "machine_effect")
        )
        return conformed(rows, MEASUREMENTS)

    def repeats(self, runs: pl.DataFrame) -> pl.DataFrame:
        return conformed(self.segments.scan(runs.select("run_id")).filter("is_repeat").collect(), REPEATS)
