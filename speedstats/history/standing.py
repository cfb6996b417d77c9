"""A patch's verdict as it stands, from the verdicts of its latest runs."""

import polars as pl

from speedstats.history.frames import Standing, Verdict

_verdict = pl.col("verdict")


def with_deciding(measurements: pl.DataFrame) -> pl.DataFrame:
    """Mark the measurements on which each patch's verdict rests.

    Those are its latest run of each job, and every earlier regression that no later run could judge: a slow
    benchmark that then crashes, or meets a busy machine, has not been mended.
    """
    disturbed = (_verdict == Verdict.ENVIRONMENT).any().over("run_id")
    telling = (_verdict != Verdict.NO_BASELINE) & ~disturbed
    last_told = pl.when(telling).then("run").max().over("patch", "benchmark")
    latest = pl.col("run") == pl.max("run").over("patch", "job_id")
    unmended = (_verdict == Verdict.REGRESSED) & (pl.col("run") == last_told)
    return measurements.with_columns(deciding=latest | unmended.fill_null(False))


def standings(runs: pl.DataFrame, measurements: pl.DataFrame) -> pl.DataFrame:
    """A row for each patch with a run: how many `runs`, the latest with results, and its `standing`."""
    found = (
        measurements.filter("deciding")
        .group_by("patch")
        .agg(judged_run=pl.max("run"), **{verdict: (_verdict == verdict).any() for verdict in Verdict})
    )
    has, ends_empty = pl.col, pl.col("runs") > pl.col("judged_run")
    standing = (
        pl.when(has(Verdict.REGRESSED) & has(Verdict.IMPROVED)).then(pl.lit(Standing.MIXED))
        .when(has(Verdict.REGRESSED)).then(pl.lit(Standing.SLOWER))
        .when(has(Verdict.SUSPECT) | has(Verdict.ENVIRONMENT) | ends_empty).then(pl.lit(Standing.RUN_AGAIN))
        .when(has(Verdict.IMPROVED)).then(pl.lit(Standing.FASTER))
        .when(has(Verdict.UNCHANGED)).then(pl.lit(Standing.UNCHANGED))
        .otherwise(pl.lit(Standing.CANNOT_TELL))
    )  # fmt: skip
    return (
        runs.group_by("patch")
        .agg(runs=pl.max("run"))
        .join(found, on="patch", how="left")
        .select("patch", "runs", "judged_run", standing=standing)
    )
