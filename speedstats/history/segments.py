"""Read the judged figures of some runs from the segments that hold them, and sum up each patch's verdicts."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from speedstats.history.frames import JUDGED, REPEATS, Against, Conclusion, Verdict, conformed
from speedstats.history.judging import SEGMENT
from speedstats.history.scores import per_cent, value_of
from speedstats.history.team_rules import passing_rule
from speedstats.stats import interface

# Each name stands at the place of the statistics' code for it.
_VERDICTS = pl.Series(sorted(Verdict, key=lambda each: getattr(interface, each.name)), dtype=pl.Enum(Verdict))
_AGAINST = pl.Series(list(Against), dtype=pl.Enum(Against))

_RUN_FACTS = ("run_id", "patch", "pr", "run", "runner", "place", "placed_at", "merge")
_FOR_DECIDING = ("position", "run_id", "patch", "run", "number", "verdict", "is_latest")
_IS_LATEST = pl.col("run") == pl.max("run").over("patch", "job_id")  # a patch's latest run of each job


@dataclass(frozen=True)
class Segments:
    """The saved verdicts of one version of a history.

    The `runs` that a method is given must include every run of each patch among them.
    """

    benchmarks: pl.DataFrame
    read: Callable[[int], bytes]  # gives a segment by its digest

    def scan(self, runs: pl.DataFrame, *columns: str | pl.Expr) -> pl.LazyFrame:
        """Join some columns of `runs` to their rows of SEGMENT, in printed order."""
        runs = runs.select(*columns, "segment", "post", "first_position").drop_nulls("post")
        contents = [self.read(digest) for digest in runs["segment"].unique()]
        rows = pl.scan_ipc(contents) if contents else pl.LazyFrame(schema=SEGMENT)
        starts = runs.lazy().select("post", "first_position").with_row_index("row")
        facts = self.benchmarks.sort("number")["benchmark", "suite_number", "worse", "ignored", "tolerate"]
        # Sorting while the rows are narrow, and gathering in place of joins, saves copies of the wide frame.
        return (
            rows.join(starts, on="post", maintain_order="left")
            .with_columns(pl.col("position") + pl.col("first_position"))
            .sort("position", maintain_order=True)
            .with_columns(pl.lit(runs.to_struct()).gather("row").struct.unnest())
            .with_columns(pl.lit(facts.to_struct()).gather("number").struct.unnest())
        )

    def repeats(self, runs: pl.DataFrame) -> pl.DataFrame:
        return conformed(self.scan(runs, "run_id").filter("is_repeat").collect(), REPEATS)

    def measurements(self, runs: pl.DataFrame) -> pl.DataFrame:
        rows = self._judged(runs).select("is_latest", "number", *(JUDGED.keys() - {"deciding"}))
        return conformed(_with_deciding(rows.collect(engine="in-memory")), JUDGED)

    def conclusions(self, runs: pl.DataFrame) -> pl.DataFrame:
        """Make a row for each patch, with the `runs`, `judged_run` and `conclusion` of PATCHES."""
        has_each = {verdict: (pl.col("verdict") == verdict).any() for verdict in Verdict}
        deciding = _with_deciding(self._judged(runs).select(_FOR_DECIDING).collect()).filter("deciding")
        verdicts = deciding.group_by("patch").agg(judged_run=pl.max("run"), **has_each)
        has, ends_empty = pl.col, pl.col("runs") > pl.col("judged_run")
        conditions = {  # the first that holds decides
            Conclusion.MIXED: has(Verdict.REGRESSED) & has(Verdict.IMPROVED),
            Conclusion.SLOWER: has(Verdict.REGRESSED),
            Conclusion.RUN_AGAIN: has(Verdict.SUSPECT) | has(Verdict.ENVIRONMENT) | ends_empty,
            Conclusion.FASTER: has(Verdict.IMPROVED),
            Conclusion.UNCHANGED: has(Verdict.UNCHANGED),
            Conclusion.CANNOT_TELL: pl.lit(True),
        }
        conclusion = pl.coalesce(pl.when(holds).then(pl.lit(name)) for name, holds in conditions.items())
        return (
            runs.group_by("patch")
            .agg(runs=pl.max("run"))
            .join(verdicts, on="patch", how="left")
            .select("patch", "runs", "judged_run", conclusion=conclusion.cast(pl.Enum(Conclusion)))
        )

    def with_conclusions(
        self, patches: pl.DataFrame, runs: pl.DataFrame, saved: pl.DataFrame
    ) -> pl.DataFrame:
        """Add each patch's conclusion. A `saved` one is kept if all that it rests on has the same digest."""
        ruled = self.benchmarks.filter(pl.col("ignored") | pl.col("tolerate").is_not_null())
        rules = pl.lit(ruled.select("number", "ignored", "tolerate").hash_rows().sum(), pl.UInt64)
        rests_on = pl.struct("event_digest", "post", "run", is_latest=_IS_LATEST, rules=rules)
        digests = runs.select("patch", runs_digest=rests_on.hash()).group_by("patch").sum()
        kept = saved.join(digests, on=["patch", "runs_digest"], how="semi")
        fresh = self.conclusions(runs.join(kept, on="patch", how="anti"))
        concluded = pl.concat([kept.select(fresh.columns), fresh]).join(digests, on="patch")
        return patches.join(concluded, on="patch", how="left", maintain_order="left")

    def _judged(self, runs: pl.DataFrame) -> pl.LazyFrame:
        """Turn the statistics' scores and codes into values and names, and apply the team's rules."""
        verdict, value, reference = pl.col("verdict"), pl.col("value"), pl.col("reference")
        of_main_line = pl.when(pl.col("against") != int(interface.Origin.BASE))
        is_slower = verdict.is_in([Verdict.REGRESSED, Verdict.SUSPECT])
        is_waived = pl.col("passed_by").is_not_null() | (pl.col("ignored") & (verdict != Verdict.NO_BASELINE))
        return (
            self.scan(runs, *_RUN_FACTS, _IS_LATEST.alias("is_latest"))
            .filter(~pl.col("is_repeat"))
            .with_columns(
                verdict=pl.lit(_VERDICTS).gather(verdict.fill_null(interface.NO_BASELINE)),
                baseline=value_of(pl.col("baseline") + pl.col("machine")),
                reference_baseline=value_of(pl.col("reference_baseline")),
                baseline_runs=of_main_line.then("points"),
                baseline_patch=of_main_line.then("newest"),
                against=pl.lit(_AGAINST).gather("against"),
                machine_pct=100 * ((pl.col("worse") * pl.col("machine")).exp() - 1),
                noise_pct=100 * pl.col("noise"),
                relative_speed=pl.when(value > 0).then(reference / value),
            )
            .with_columns(
                change_pct=per_cent(value, pl.col("baseline")),
                reference_change_pct=per_cent(reference, pl.col("reference_baseline")),
            )
            .with_columns(passed_by=pl.when(is_slower).then(passing_rule()))
            .with_columns(verdict=pl.when(is_waived).then(pl.lit(Verdict.UNCHANGED)).otherwise(verdict))
        )


def _with_deciding(measurements: pl.DataFrame) -> pl.DataFrame:
    """Mark the measurements on which each patch's conclusion rests.

    Those are its latest runs, and every earlier regression that no later run could judge: a slow benchmark
    that then crashes, or meets a busy machine, has not been fixed.
    """
    rows = measurements.select(_FOR_DECIDING)
    once_slower = rows.filter(~pl.col("is_latest"), verdict=Verdict.REGRESSED)
    disturbed = rows.filter(verdict=Verdict.ENVIRONMENT)
    # For each benchmark that was once slower, take the last run that could judge it, if that still says so.
    not_fixed = (
        rows.join(once_slower, on=["patch", "number"], how="semi")
        .join(disturbed, on="run_id", how="anti")
        .filter(pl.col("verdict") != Verdict.NO_BASELINE)
        .filter(pl.col("run") == pl.max("run").over("patch", "number"), verdict=Verdict.REGRESSED)
    )
    is_not_fixed = pl.col("position").is_in(not_fixed["position"].implode())
    return measurements.with_columns(deciding=pl.col("is_latest") | is_not_fixed)
