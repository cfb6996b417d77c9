"""Give each patch its verdict as it stands, from the verdicts of its latest runs."""

import polars as pl

from speedstats.history.frames import Conclusion, Verdict

_verdict = pl.col("verdict")


def with_latest(runs: pl.DataFrame) -> pl.DataFrame:
    """Add `is_latest`, for a patch's latest run of each job."""
    return runs.with_columns(is_latest=pl.col("run") == pl.max("run").over("patch", "job_id"))


def with_deciding(measurements: pl.DataFrame) -> pl.DataFrame:
    """Mark the measurements on which each patch's verdict rests.

    Those are its latest runs, and every earlier regression that no later run could judge: a slow benchmark
    that then crashes, or meets a busy machine, has not been fixed.
    """
    rows = measurements.select("position", "run_id", "patch", "run", "benchmark", "verdict", "is_latest")
    once_slower = rows.filter(~pl.col("is_latest"), verdict=Verdict.REGRESSED)
    disturbed = rows.filter(verdict=Verdict.ENVIRONMENT)
    not_fixed = (
        rows.join(once_slower, on=["patch", "benchmark"], how="semi")
        .join(disturbed, on="run_id", how="anti")
        .filter(_verdict != Verdict.NO_BASELINE)
        .filter(pl.col("run") == pl.max("run").over("patch", "benchmark"), verdict=Verdict.REGRESSED)
    )
    is_not_fixed = pl.col("position").is_in(not_fixed["position"].implode())
    return measurements.with_columns(deciding=pl.col("is_latest") | is_not_fixed)


def standings(runs: pl.DataFrame, measurements: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each patch with a run: how many `runs`, the latest with results, and its `conclusion`."""
    found = (
        measurements.filter("deciding")
        .group_by("patch")
        .agg(judged_run=pl.max("run"), **{verdict: (_verdict == verdict).any() for verdict in Verdict})
    )
    has, ends_empty = pl.col, pl.col("runs") > pl.col("judged_run")
    conclusion = (
        pl.when(has(Verdict.REGRESSED) & has(Verdict.IMPROVED)).then(pl.lit(Conclusion.MIXED))
        .when(has(Verdict.REGRESSED)).then(pl.lit(Conclusion.SLOWER))
        .when(has(Verdict.SUSPECT) | has(Verdict.ENVIRONMENT) | ends_empty).then(pl.lit(Conclusion.RUN_AGAIN))
        .when(has(Verdict.IMPROVED)).then(pl.lit(Conclusion.FASTER))
        .when(has(Verdict.UNCHANGED)).then(pl.lit(Conclusion.UNCHANGED))
        .otherwise(pl.lit(Conclusion.CANNOT_TELL))
    )  # fmt: skip
    return (
        runs.group_by("patch")
        .agg(runs=pl.max("run"))
        .join(found, on="patch", how="left")
        .select("patch", "runs", "judged_run", conclusion=conclusion.cast(pl.Enum(Conclusion)))
    )
