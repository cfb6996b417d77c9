"""Read the judged figures of some runs from the segments that hold them, as rows of MEASUREMENTS."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from speedstats.history.frames import Against, Verdict
from speedstats.history.judging import SEGMENT, segment_name
from speedstats.history.saved import CacheFolder
from speedstats.history.scores import per_cent, value_of
from speedstats.history.standing import standings, with_deciding, with_latest
from speedstats.history.team_rules import passing_rule
from speedstats.history.timeline import Timeline
from speedstats.stats import interface

_VERDICTS = {
    interface.UNCHANGED: Verdict.UNCHANGED, interface.REGRESSED: Verdict.REGRESSED,
    interface.IMPROVED: Verdict.IMPROVED, interface.SUSPECT: Verdict.SUSPECT,
    interface.ENVIRONMENT: Verdict.ENVIRONMENT,
}  # fmt: skip
_AGAINST = {
    interface.Origin.CURRENT: Against.MAIN_LINE, interface.Origin.EARLIER: Against.EARLIER_LEVEL,
    interface.Origin.LATER: Against.LATER_LEVEL, interface.Origin.BASE: Against.BASE,
    interface.Origin.NEAREST: Against.NEAREST,
}  # fmt: skip
_RUN_FACTS = ("run_id", "patch", "pr", "run", "runner", "place", "placed_at", "merge", "is_latest")


@dataclass(frozen=True)
class Segments:
    """The saved verdicts of one version of a history."""

    folder: CacheFolder
    timeline: Timeline
    contents: dict[str, bytes]  # of those that this process has made
    judge_again: Callable[[], dict[str, bytes]]  # makes all of them anew

    def scan(self, runs: pl.DataFrame) -> pl.LazyFrame:
        """Join `runs` to their figures as they are saved, in printed order."""
        posts = self.timeline.posts.select("run_id", "post", "first_position")
        runs = runs.join(posts, on="run_id").sort("first_position")
        segments = self.timeline.segments
        wanted = segments["posted"].search_sorted(runs["post"], side="right").unique().sort()
        contents = [self._content(segment_name(digest)) for digest in segments["digest"].gather(wanted)]
        rows = pl.scan_ipc(contents) if contents else pl.LazyFrame(schema=SEGMENT)
        return (
            runs.lazy()
            .join(rows, on="post", maintain_order="left_right")
            .join(self.timeline.columns.lazy(), on="number", maintain_order="left")
            .with_columns(pl.col("position") + pl.col("first_position"))
        )

    def measurements(self, runs: pl.DataFrame) -> pl.LazyFrame:
        """Give the columns that need no other run, for all the runs of some patches."""
        code, value = pl.col("verdict"), pl.col("value")
        of_main_line = pl.col("against") != int(interface.Origin.BASE)
        machine_effect = (pl.col("worse") * pl.col("machine")).exp()
        baseline, reference_baseline = pl.col("baseline"), pl.col("reference_baseline")
        is_slower = code.is_in([interface.REGRESSED, interface.SUSPECT])
        is_waived = pl.col("passed_by").is_not_null() | (pl.col("ignored") & (code != interface.NO_BASELINE))
        return (
            self.scan(with_latest(runs).select(_RUN_FACTS))
            .filter(~pl.col("is_repeat"))
            .with_columns(
                baseline=value_of(baseline + pl.col("machine")),
                reference_baseline=value_of(reference_baseline),
                baseline_runs=pl.when(of_main_line).then("points"),
                baseline_patch=pl.lit(self.timeline.steps["patch"]).gather(
                    pl.when(of_main_line).then("newest")
                ),
                against=_named("against", _AGAINST, pl.Enum(Against)),
                machine_pct=100 * (machine_effect - 1),
                machine_effect=machine_effect.fill_null(1),
                noise_pct=100 * pl.col("noise"),
                relative_speed=pl.when(value > 0).then(pl.col("reference") / value),
            )
            .with_columns(
                change_pct=per_cent(value, baseline),
                reference_change_pct=per_cent(pl.col("reference"), reference_baseline),
            )
            .with_columns(passed_by=pl.when(is_slower).then(passing_rule()))
            .with_columns(verdict=pl.when(is_waived).then(interface.UNCHANGED).otherwise(code))
            .with_columns(_named("verdict", _VERDICTS, pl.Enum(Verdict)).fill_null(Verdict.NO_BASELINE))
        )

    def standings(self, runs: pl.DataFrame) -> pl.DataFrame:
        """Make a row for each patch of `runs`, which are all of its runs."""
        needed = "position", "run_id", "patch", "run", "benchmark", "verdict", "is_latest"
        return standings(runs, with_deciding(self.measurements(runs).select(needed).collect()))

    def _content(self, name: str) -> bytes:
        if content := self.contents.get(name) or self.folder.read(name):
            return content
        self.contents.update(self.judge_again())
        return self.contents[name]


def _named(codes: str, names: Mapping[Any, str], kind: pl.Enum) -> pl.Expr:
    return pl.col(codes).replace_strict(
        {int(code): names[code] for code in names}, default=None, return_dtype=kind
    )
