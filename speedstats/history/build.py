"""Bring the analysis of a repository up to date with what is stored of it.

The runs are put in order anew each time, which needs only a row for each. Figures are read and judged only
from the earliest event that is new or has changed, and changes are looked for only when someone asks.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial

import polars as pl
from threadpoolctl import threadpool_limits

from ingest.errors import SpeedstatsError
from ingest.progress import progress_line
from ingest.store.columns import Source, Stored
from ingest.store.reading import ReadFigures
from speedstats.history import frames, judging, main_line, missing, order
from speedstats.history.cache_folder import CacheFolder
from speedstats.history.changes import Detected, find_changes
from speedstats.history.frames import History, OnProgress, conformed
from speedstats.history.segments import Segments
from speedstats.history.team_rules import following_renames, unmatched_rules, with_rules
from speedstats.history.timeline import Timeline, build_timeline

# The method's matrices are so small that more threads would only spin.
_one_blas_thread = partial(threadpool_limits, 1, "blas")


@dataclass(frozen=True)
class _Summary:
    """All that is small of one version of a history. Its figures and their verdicts are in segments."""

    version: str
    frames: dict[str, pl.DataFrame]  # those of `History`, by name
    unmatched_rules: list[str]


def analyse(source: Source, stored: Stored, folder: CacheFolder | None = None) -> History:
    """Analyse frames that are in memory, with no database. Their runs need no `digest` or `lineup`."""
    lineup = pl.struct("benchmark", pl.col("base", "reference").is_null(), "position")
    digests = (
        stored.measurements.with_columns(position=pl.int_range(pl.len()).over("run_id"))
        .group_by("run_id")
        .agg(digest=pl.struct(pl.exclude("run_id")).hash().sum(), lineup=lineup.hash().sum())
    )
    runs = stored.runs.drop("digest", "lineup").join(digests, on="run_id", how="left", maintain_order="left")
    benchmark_row = pl.col("benchmark").cast(pl.Enum(stored.benchmarks["benchmark"])).to_physical()
    figures = stored.measurements.with_columns(benchmark_row.cast(pl.UInt32))

    def read(run_ids: pl.Series) -> pl.DataFrame:
        return figures.filter(pl.col("run_id").is_in(run_ids.implode()))

    opened = nullcontext((replace(stored, runs=runs, version=source.version), read))
    return Analyser(source, lambda: opened, folder or CacheFolder()).history()


class Analyser:
    """Analyses one version of a repository's data, as far as its cache folder does not have that already."""

    def __init__(
        self,
        source: Source,
        open_stored: Callable[[], AbstractContextManager[tuple[Stored, ReadFigures]]],
        folder: CacheFolder,
        on_progress: OnProgress | None = None,
    ) -> None:
        self._source, self._open_stored = source, open_stored
        self._folder, self._on_progress = folder, on_progress
        self._judged_here: dict[str, bytes] = {}  # segments, which the folder may have failed to keep
        saved = folder.load("summary", _Summary)
        is_current = saved and saved.version == source.version
        self._summary = saved if saved and is_current else self._update(saved, checkpoints=folder)
        self.segments = Segments(self._summary.frames["benchmarks"], self._segment)

    def history(self) -> History:
        return History(self._source, self, self._summary.unmatched_rules, **self._summary.frames)

    @cached_property
    def detected(self) -> Detected:
        """The changes, drifts and levels of the default branch: from the cache, or else found now."""
        name = f"detected-{self._summary.version}"
        if not (found := self._folder.load(name, Detected)):
            with self._progress() as progress, _one_blas_thread():
                found = find_changes(self.history(), self._folder, partial(progress, "Finding changes"))
            self._folder.save(name, found)
        return found

    def measurements_with_levels(self, runs: pl.DataFrame) -> pl.DataFrame:
        levels = self.detected.levels
        with self._progress() as progress:
            progress("Reading the figures", 1)
            rows = self.segments.measurements(runs)
            levels = rows.select("position").join(levels, on="position", how="left", maintain_order="left")
        # Off the main line nothing was fitted, so the machine effect is the one that the verdict allowed for.
        machine_effect = pl.coalesce("machine_effect", 1 + pl.col("machine_pct") / 100, 1)
        return rows.hstack(conformed(levels, frames.LEVELS)).with_columns(machine_effect)

    def _update(self, previous: _Summary | None, checkpoints: CacheFolder) -> _Summary:
        """Judge what follows the latest usable checkpoint, and save the new summary."""
        with self._progress() as progress, _one_blas_thread():
            progress("Reading the history", 0)
            with self._open_stored() as (stored, read):  # briefly: on Windows, a reader holds up the writer
                benchmarks = with_rules(stored.benchmarks, self._source.rules)
                read = following_renames(read, benchmarks)
                timeline, patches, groups = _arranged(replace(stored, benchmarks=benchmarks), read)
                backlog = judging.read_backlog(timeline, read, checkpoints)
            self._judged_here |= judging.judge(timeline, backlog, self._folder, progress)
            progress("Summing up the verdicts", 1)
            runs, benchmarks = timeline.runs, judging.with_detectable(timeline, backlog)
            concluded = previous.frames["patches"] if previous else frames.PATCHES.to_frame()
            patches = Segments(benchmarks, self._segment).with_conclusions(patches, runs, concluded)
            declared = {
                "patches": conformed(patches, frames.PATCHES),
                "merges": conformed(timeline.merges.drop_nulls("merge"), frames.MERGES),
                "runs": conformed(runs, frames.RUNS),
                "benchmarks": conformed(benchmarks.sort("stored_row"), frames.BENCHMARKS),
                "expectations": conformed(missing.expectations(runs, groups), frames.EXPECTATIONS),
                "outages": conformed(missing.outages(runs, groups), frames.OUTAGES),
                "warnings": stored.warnings,
                "notices": stored.notices,
                "releases": stored.releases,
            }
        summary = _Summary(stored.version, declared, unmatched_rules(stored.benchmarks, self._source.rules))
        self._folder.save("summary", summary)
        # Another process may still be reading the previous version's segments.
        in_use = map(judging.segment_name, (previous or summary).frames["runs"]["segment"].unique())
        self._folder.keep_only({"summary", "searched", *judging.lasting_files(timeline), *in_use})
        return summary

    def _segment(self, digest: int) -> bytes:
        """Read a segment. If it is lost or damaged, judge the whole history again."""
        name = judging.segment_name(digest)
        if content := self._judged_here.get(name) or self._folder.load(name, bytes):
            return content
        self._update(None, checkpoints=CacheFolder())
        if name not in self._judged_here:
            raise SpeedstatsError("The database changed while it was being read. Try again.")
        return self._judged_here[name]

    @contextmanager
    def _progress(self) -> Iterator[OnProgress]:
        """Give a function that reports progress both to the terminal and to our caller."""
        with progress_line() as show:

            def progress(stage: str, share: float) -> None:
                show(f"{stage}: {share:.0%}" if 0 < share < 1 else stage)
                if self._on_progress:
                    self._on_progress(stage, share)

            yield progress


def _arranged(stored: Stored, read: ReadFigures) -> tuple[Timeline, pl.DataFrame, pl.DataFrame]:
    """Work out all that needs no verdict. Return the timeline, the patches and the groups of families."""
    patches = order.patches_of(stored)
    runs = order.in_time_order(stored.runs.with_row_index("stored_row"), patches)
    lineups = missing.read_lineups(runs, read)
    groups = missing.family_groups(lineups, stored.benchmarks)
    runs = order.with_jobs(order.with_runners(missing.with_suites(runs, groups)))
    merges = main_line.merges_of(patches, stored.commits, runs)
    runs = main_line.with_main_line(runs, merges)
    merges = main_line.with_measured(merges, runs, stored.commits)
    first_merges = merges.group_by("patch").agg(pl.min("merge"))
    patches = patches.join(first_merges, on="patch", how="left", maintain_order="left")
    return build_timeline(runs, merges, lineups, stored.benchmarks), patches, groups
