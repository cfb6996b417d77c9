"""A pull request's verdict as it stands, from the verdicts of its latest runs."""

import polars as pl

SLOWER = ("slower", "mixed")

_verdict = pl.col("verdict")


def deciding(comparisons: pl.DataFrame) -> pl.DataFrame:
    """The comparisons on which each PR's verdict rests.

    Those are its latest run, and every earlier regression that no later run could judge: a slow
    benchmark that then crashes, or meets a busy machine, has not been mended.
    """
    disturbed = (_verdict == "environment").any().over("pr", "run")
    telling = (_verdict != "no_baseline") & ~disturbed
    last_told = pl.col("run").filter(telling).max().over("pr", "benchmark")
    latest = pl.col("run") == pl.max("run").over("pr", "suite")
    return comparisons.filter(latest | ((_verdict == "regressed") & (pl.col("run") == last_told)))


def standings(runs: pl.DataFrame, comparisons: pl.DataFrame) -> pl.DataFrame:
    """A row for each PR with a run: how many `runs`, the latest with results, and its `standing`."""
    found = (
        deciding(comparisons.select("pr", "run", "suite", "benchmark", "verdict"))
        .group_by("pr")
        .agg(
            verdicts=_verdict.unique(),
            judged_run=pl.max("run"),
        )
    )
    has = pl.col("verdicts").list.contains
    ends_empty = pl.col("runs") > pl.col("judged_run")
    standing = (
        pl.when(has("regressed") & has("improved")).then(pl.lit("mixed"))
        .when(has("regressed")).then(pl.lit("slower"))
        .when(pl.col("judged_run").is_null()).then(pl.lit("cannot tell"))
        .when(has("suspect") | has("environment") | ends_empty).then(pl.lit("run again"))
        .when(has("improved")).then(pl.lit("faster"))
        .when(has("unchanged")).then(pl.lit("unchanged"))
        .otherwise(pl.lit("cannot tell"))
    )  # fmt: skip
    return (
        runs.group_by("pr")
        .agg(runs=pl.max("run"))
        .join(found, on="pr", how="left")
        .with_columns(standing=standing)
        .drop("verdicts")
    )
