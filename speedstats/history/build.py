"""Bring the analysis of a repository up to date with what is stored of it.

The order of the runs is worked out anew each time, from a row for each run. Figures are read and judged only
from the earliest event that is new or has changed.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.store.columns import Source, Stored
from ingest.store.reading import ReadFigures
from speedstats.history import judging
from speedstats.history.details import Details, showing
from speedstats.history.frames import SCHEMAS, History, OnProgress, conformed
from speedstats.history.layout import lay_out
from speedstats.history.saved import CacheFolder
from speedstats.history.segments import Segments
from speedstats.history.standing import with_latest
from speedstats.history.team_rules import unmatched_rules
from speedstats.history.timeline import Timeline


@dataclass(frozen=True)
class _Index:
    """All that is small of one version's analysis. The figures and their verdicts are in its segments."""

    version: str
    frames: dict[str, pl.DataFrame]  # those of SCHEMAS
    unmatched_rules: list[str]
    timeline: Timeline
    standings: pl.DataFrame | None = None


def analyse(source: Source, stored: Stored, folder: CacheFolder | None = None) -> History:
    """Analyse frames that are in memory, as tests and benchmarks make them."""
    row_of_name = pl.col("benchmark").cast(pl.Enum(stored.benchmarks["benchmark"])).to_physical()
    lineup = pl.struct("benchmark", pl.col("base", "reference").is_null(), "position")
    digests = (
        stored.measurements.with_columns(position=pl.int_range(pl.len()).over("run_id"))
        .group_by("run_id")
        .agg(digest=pl.struct(pl.exclude("run_id")).hash().sum(), lineup=lineup.hash().sum())
    )
    runs = stored.runs.drop("digest", "lineup").join(digests, on="run_id", how="left", maintain_order="left")
    figures = stored.measurements.with_columns(row_of_name.cast(pl.UInt32))

    def read(run_ids: pl.Series) -> pl.DataFrame:
        return figures.filter(pl.col("run_id").is_in(run_ids.implode()))

    opened = nullcontext((replace(stored, runs=runs, version=source.version), read))
    return Analyser(source, lambda: opened, folder or CacheFolder()).history()


@dataclass(frozen=True)
class Analyser:
    """Analyses one version of a repository's data, as far as its cache folder lacks that."""

    source: Source
    open_stored: Callable[[], AbstractContextManager[tuple[Stored, ReadFigures]]]
    folder: CacheFolder
    on_progress: OnProgress | None = None

    def history(self) -> History:
        index = self.folder.load("index", _Index)
        contents: dict[str, bytes] = {}
        if index is None or index.version != self.source.version:
            with showing(self.on_progress) as report:
                index, contents = self._updated(index, report)
        runs, patches = index.frames["runs"], index.frames["patches"]
        details = Details(self._segments(index, contents), index.version, runs, patches, self.on_progress)
        return History(self.source, details, index.unmatched_rules, **index.frames)

    def _updated(self, previous: _Index | None, report: OnProgress) -> tuple[_Index, dict[str, bytes]]:
        index, contents = self._judged(self.folder, report)
        report("Summing up the verdicts", 1)
        index = _with_standings(
            index, self._segments(index, contents), previous.standings if previous else None
        )
        self.folder.save("index", index)
        # Another process may still be reading the previous version's segments.
        in_use = map(judging.segment_name, (previous or index).timeline.segments["digest"])
        self.folder.keep_only({"index", "searched", *judging.lasting_files(index.timeline), *in_use})
        self.folder.remove_older_versions()
        return index, contents

    def _judged(self, checkpoints: CacheFolder, report: OnProgress) -> tuple[_Index, dict[str, bytes]]:
        """Judge what follows the latest checkpoint. Return an index with no standings, and new segments."""
        report("Reading the history", 0)
        with self.open_stored() as (stored, read):  # briefly: on Windows, a reader holds up the writer
            layout = lay_out(stored, read, self.source.rules)
            backlog = judging.backlog_of(layout.timeline, layout.read, checkpoints)
        contents, detectable = judging.judge(layout.timeline, backlog, self.folder, report)
        benchmarks = layout.frames["benchmarks"]
        benchmarks = benchmarks.join(detectable, on="benchmark", how="left", maintain_order="left")
        frames = layout.frames | {"benchmarks": benchmarks}
        unmatched = unmatched_rules(stored.benchmarks, self.source.rules)
        return _Index(stored.version, frames, unmatched, layout.timeline.outline()), contents

    def _segments(self, index: _Index, contents: dict[str, bytes]) -> Segments:
        def judge_again() -> dict[str, bytes]:
            with showing(self.on_progress) as report:
                fresh, contents = self._judged(CacheFolder(), report)
            if not fresh.timeline.segments.equals(index.timeline.segments):
                raise SpeedstatsError("The database changed while it was being read. Try again.")
            return contents

        return Segments(self.folder, index.timeline, contents, judge_again)


def _with_standings(index: _Index, segments: Segments, saved: pl.DataFrame | None) -> _Index:
    """Work out a patch's conclusion again only if the digest of all that it rests on has changed."""
    runs, columns = index.frames["runs"], index.timeline.columns
    ruled = columns.filter(pl.col("ignored") | pl.col("tolerate").is_not_null())
    rules = pl.lit(ruled.select("number", "ignored", "tolerate").hash_rows().sum(), pl.UInt64)
    digests = (
        with_latest(runs.select("run_id", "patch", "run", "job_id"))
        .join(index.timeline.posts, on="run_id", how="left")
        .with_columns(digest=pl.struct("event_digest", "post", "run", "is_latest", rules).hash())
        .group_by("patch")
        .agg(pl.sum("digest"))
    )
    kept = None if saved is None else saved.join(digests, on=["patch", "digest"], how="semi")
    stale = runs if kept is None else runs.join(kept, on="patch", how="anti")
    fresh = segments.standings(stale).join(digests, on="patch")
    standings = fresh if kept is None else pl.concat([kept, fresh])
    patches = index.frames["patches"].join(standings, on="patch", how="left", maintain_order="left")
    frames = index.frames | {"patches": patches}
    declared = {name: conformed(frames[name], schema) for name, schema in SCHEMAS.items()}
    return replace(index, frames=declared, standings=standings)
