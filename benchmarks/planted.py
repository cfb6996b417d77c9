"""Plant changes in the noise of a real history, and count how many are caught and rightly blamed.

The main line of the busiest job loses its levels, and its shuffled runs are dealt to made-up pull requests,
two each. Some of those get a change in a stretch of neighbouring benchmarks. A second run counts only where
the first said "run again". Changes that the history really had count as noise.
"""

from collections import Counter
from datetime import UTC, datetime

import numpy as np
import polars as pl

from ingest.errors import SpeedstatsError
from ingest.store import columns
from ingest.store.columns import Source, Stored
from speedstats.history.build import analyse
from speedstats.history.frames import History, Kind, Verdict
from speedstats.stats.arrays import Floats, Mask

SMALL, MEDIUM, LARGE = (0.05, 0.4), (0.1, 0.6), (2.0, 9.0)  # the least and the greatest change, as a share
SLOW_SHARE = 0.1  # of pull requests; they are never merged
MERGES_APART = 20, 50  # pull requests from one change of the main line to the next
WARM_UP = 30  # pull requests that are not counted
MIN_RUNS, MAX_PULLS = 120, 600

_LEVEL = 21  # runs whose median is a level
_SOURCE = Source("simulated/planted", "simulated", None, None, None, (), "")
_START = datetime(2024, 1, 1, tzinfo=UTC)


def noise_of(history: History, stored: Stored) -> pl.DataFrame:
    """Give MEASUREMENTS of one metric with flat levels, from the runs that have all its usual benchmarks."""
    job = "suite_id", "runner", "metric"
    rows = (
        stored.measurements.group_by("run_id", "benchmark", maintain_order=True)
        .agg(pl.median("value", "spread", "resolution", "base", "base_spread", "reference"))
        .join(history.runs.select("run_id", "patch", "merge", "suite_id", "runner"), on="run_id")
        .join(stored.benchmarks.select("benchmark", "metric", "worse").with_row_index(), on="benchmark")
        .filter(pl.col("merge", "worse").is_not_null().pipe(pl.all_horizontal), pl.col("value") > 0)
        # Against its base, a culprit's run shows its change and not noise.
        .filter(pl.col("base").is_null() | ~pl.col("patch").is_in(history.changes["patch"].implode()))
        .sort("merge", "run_id", "index")
        .filter(pl.struct(job).rank("dense") == pl.struct(job).rank("dense").mode().min())
        .filter(2 * pl.len().over("benchmark") > pl.col("run_id").n_unique())
        .filter(pl.len().over("run_id") == pl.col("benchmark").n_unique())
    )
    if (runs := rows["run_id"].n_unique()) < MIN_RUNS:
        raise SpeedstatsError(
            f"The busiest job of {history.repo} has {runs} whole runs on the main line, "
            f"and planting needs {MIN_RUNS}. Fetch or import more of its history."
        )
    rows = rows.with_columns(own=_flattening(rows, pl.coalesce("base", "value")))
    return rows.with_columns(
        pl.col("value", "spread", "base", "base_spread") * pl.col("own"),
        pl.col("reference") * _flattening(rows, pl.col("reference")),
        pl.median("resolution").over("benchmark"),
    ).pipe(padded, columns.MEASUREMENTS)


def _flattening(rows: pl.DataFrame, figure: pl.Expr) -> pl.Series:
    """Find the factor that takes out each figure's level. What a run shares is noisier, so it goes apart."""
    logs = rows.select("run_id", "benchmark", log=figure.log())
    logs = logs.with_columns(pl.col("log") - pl.median("log").over("benchmark"))
    logs = logs.with_columns(shared=pl.median("log").over("run_id"))
    own, shared = (
        part.rolling_median(_LEVEL, center=True, min_samples=1).over("benchmark")
        for part in (pl.col("log") - pl.col("shared"), pl.col("shared"))
    )
    return logs.select((-own - shared).exp()).to_series()


def trial(
    benchmarks: pl.DataFrame, noise: pl.DataFrame, sizes: tuple[float, float], seed: int
) -> Counter[str]:
    """Shuffle, plant and judge once, and count the outcomes."""
    rng = np.random.default_rng(seed)
    benchmarks = benchmarks.join(noise, on="benchmark", how="semi", maintain_order="left")
    count = min(noise["run_id"].n_unique() // 2, MAX_PULLS)
    culprits = WARM_UP + np.append(0, rng.integers(*MERGES_APART, count).cumsum())
    is_culprit = np.isin(np.arange(count), culprits[culprits < count - MERGES_APART[0] // 2])
    is_slow = (rng.random(count) < SLOW_SHARE) & ~is_culprit
    signs = is_slow + is_culprit * rng.choice([-1, 1], count)
    effects = signs[:, None] * np.array([_effect(rng, len(benchmarks), sizes) for _ in range(count)])
    dealt = rng.permutation(noise["run_id"].unique().sort().to_numpy())[: 2 * count]
    history = analyse(_SOURCE, _planted(benchmarks, noise, dealt.tolist(), effects, ~is_slow))

    def said(run: int, *verdicts: Verdict) -> Mask:
        rows = history.measurements.filter(pl.col("verdict").is_in(verdicts), run=run)
        return np.isin(np.arange(count), rows["pr"].to_numpy())

    again = said(1, Verdict.SUSPECT, Verdict.ENVIRONMENT) & ~said(1, Verdict.REGRESSED)
    slower = said(1, Verdict.REGRESSED) | (again & said(2, Verdict.REGRESSED))
    slow, clean = ((np.arange(count) >= WARM_UP) & chosen for chosen in (signs > 0, signs == 0))
    true = {(pr, Kind.REGRESSION if signs[pr] > 0 else Kind.IMPROVEMENT) for pr in np.flatnonzero(is_culprit)}
    named = set(history.changes.filter(pl.col("kind") != Kind.ENVIRONMENT).select("pr", "kind").iter_rows())
    return Counter(
        slow=int(slow.sum()), caught=int(slower[slow].sum()),
        first_runs=int(slow.sum()), at_once=int(said(1, Verdict.REGRESSED)[slow].sum()),
        clean=int(clean.sum()), alarms=int(slower[clean].sum()), again=int(again[clean].sum()),
        culprits=len(true), named=len(named), right=len(true & named),
    )  # fmt: skip


def _effect(rng: np.random.Generator, count: int, sizes: tuple[float, float]) -> Floats:
    """Draw a change, as logarithms. Short stretches and small sizes are the likelier ones."""
    length = int((count + 1) ** rng.random())
    place = np.arange(count) - rng.integers(count - length + 1)
    size = np.exp(rng.uniform(*np.log(sizes)))
    effect: Floats = np.log1p(size * rng.uniform(0.8, 1.2, count)) * ((place >= 0) & (place < length))
    return effect


def _planted(
    benchmarks: pl.DataFrame, noise: pl.DataFrame, dealt: list[int], effects: Floats, merged: Mask
) -> Stored:
    """Pull request n has the runs dealt[2n] and dealt[2n + 1], and row n of `effects`."""
    hours = pl.duration(hours=4 * pl.col("pr"))
    pulls = pl.DataFrame({"pr": np.arange(len(merged)), "state": np.where(merged, "merged", "closed")})
    pulls = pulls.with_columns(created_at=_START + hours).with_columns(
        merged_at=pl.when(state="merged").then(pl.col("created_at") + pl.duration(hours=3))
    )
    runs = (
        pulls.join(pl.DataFrame({"run": [1, 2]}), how="cross", maintain_order="left_right")
        .with_columns(run_id=pl.Series(dealt), on_branch=False, only_changes=False)
        .with_columns(posted_at=pl.col("created_at") + pl.duration(hours="run"))
    )
    effects = effects * benchmarks["worse"].to_numpy()
    kept = effects * merged[:, None]
    factors = pulls.join(benchmarks, how="cross", maintain_order="left_right").select(
        "pr", "benchmark", own=np.exp(effects).ravel(), line=np.exp(kept.cumsum(axis=0) - kept).ravel()
    )
    measurements = (
        runs.select("run_id", "pr")
        .join(noise, on="run_id", maintain_order="left_right")
        .join(factors, on=["pr", "benchmark"], maintain_order="left")
        .with_columns(pl.col("value", "spread", "base", "base_spread") * pl.col("line"))
        .with_columns(pl.col("value", "spread") * pl.col("own"))
    )
    return Stored(
        padded(pulls, columns.PULLS), columns.COMMITS.to_frame(), padded(runs, columns.RUNS), benchmarks,
        padded(measurements, columns.MEASUREMENTS), columns.WARNINGS.to_frame(), columns.NOTICES.to_frame(),
        columns.RELEASES.to_frame(),
    )  # fmt: skip


def padded(frame: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Put a frame in this schema, with nulls for the columns that it lacks."""
    return pl.concat([schema.to_frame(), frame], how="diagonal_relaxed").select(*schema).cast(schema)
