"""How each benchmark changed over a period, and the headline figures that sum up exactly those rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from speedstats.answers.levels import Period, has_line, levels_at, levels_between, period_of, runs_in, runs_of
from speedstats.answers.names import NO_RUNNER, describe, named, reference_name, with_kinds
from speedstats.answers.quantities import against, change_of, day, listed, on_day, time_ratio
from speedstats.answers.selection import Selection
from speedstats.history.frames import SERIES, History, Kind, Row

COMPARE = (
    "benchmark", "runner", "metric", "before", "after", "unit", "change_pct", "relative_speed_before",
    "relative_speed_after",
)  # fmt: skip
NOTABLE_PCT = 1  # a benchmark counts as better or worse from this change on

_RECENT_RUNS = 60  # that decide which runner is shown for a benchmark
_SAMPLES = 36  # of a sparkline
_LEAST_LAG = 25  # in a long history, being behind the reference for fewer merges is not worth telling
_SPEED = pl.col("relative_speed_after")
_HARM = pl.col("change_pct") * pl.col("worse")
_CODE_PCT = 100 * ((100 + pl.col("change_pct")) / (100 + pl.col("machine_pct")) - 1)  # less the runner's part


@dataclass(frozen=True)
class Summary:
    history: History
    period: Period
    rows: pl.DataFrame  # a row of `levels_between` for each benchmark, the worst first, with its `kind`
    every_runner: pl.DataFrame  # the same, and the rows of the other runners

    @cached_property
    def compared(self) -> pl.DataFrame:
        return self.rows.drop_nulls("change_pct")

    @cached_property
    def averaged(self) -> pl.DataFrame:
        """The rows of the overall change: the times, or else all that can be better or worse."""
        rows = self.compared.filter(pl.col("before") > 0, pl.col("after") > 0).drop_nulls("worse")
        return rows.filter(metric="time") if "time" in rows["metric"] else rows

    @cached_property
    def overall(self) -> Row | None:
        """The geometric mean of the changes, as a row like the others. Of mixed units, up means worse."""
        rows = self.averaged
        if rows.is_empty():
            return None
        is_uniform = rows.select("unit", "worse").n_unique() == 1
        logs = (pl.col("change_pct", "machine_pct") / 100).log1p() * (1 if is_uniform else pl.col("worse"))
        overall = rows.select(
            (logs.mean().exp() - 1) * 100,
            unit=pl.when(is_uniform).then(pl.first("unit")),
            rate=pl.when(not rows["rate"].has_nulls()).then(pl.first("rate")),
            worse=pl.first("worse") if is_uniform else 1,
        )
        return _with_kind(self.history, overall).row(0, named=True)

    @property
    def are_times(self) -> bool:
        """Whether the rows can be called slower and faster."""
        return len(self.rows.filter(unit="ms", worse=1)) == len(self.rows)

    @property
    def worse(self) -> pl.DataFrame:
        return self.rows.filter(_HARM >= NOTABLE_PCT)

    @property
    def better(self) -> pl.DataFrame:
        return self.rows.filter(_HARM <= -NOTABLE_PCT)

    @property
    def behind(self) -> pl.DataFrame:
        """The rows that end slower than the reference, the slowest first."""
        return self.rows.filter(_SPEED < 1).sort(_SPEED)

    @property
    def speed(self) -> float | None:
        """The geometric mean of the relative speeds at the end."""
        mean: float | None = self.rows.select(_SPEED.log().mean().exp()).item()
        return mean

    @property
    def runners(self) -> list[str]:
        return self.rows["runner"].fill_null(NO_RUNNER).unique().sort().to_list()

    @property
    def where(self) -> str:
        """The runners for a sentence, as in " on GPU A". It is empty if no run names one."""
        return f" on {listed(self.runners, 3)}" if self.every_runner["runner"].count() else ""

    @property
    def when(self) -> str:
        """The dates of the first and the last level, for a sentence."""
        first, last = self.rows.select(pl.min("first_at"), pl.max("last_at")).row(0)
        return f"from {day(first)} to {day(last)}" if first and last else "from the first run to the last"

    @property
    def runner_note(self) -> str:
        """A sentence on the runner's part of the overall change, or on what may be its part."""
        if self.overall and abs(self.overall["machine_pct"]) >= NOTABLE_PCT:
            runner, code = (change_of(self.overall, part) for part in ("machine_pct", "code_pct"))
            return f"The runner itself accounts for {runner}, which leaves {code} for the code."
        is_within = pl.col("merge").is_between(self.period.start + 1, self.period.end)
        changes = self.history.changes.filter("like_machine", is_within, pl.col("kind") != Kind.ENVIRONMENT)
        steps = changes.join(self.averaged.select(*SERIES, "worse"), on=SERIES, nulls_equal=True)
        harm = (pl.col("change_pct") / 100).log1p() * pl.col("worse")
        by_steps, in_all = (rows.select(harm.sum()).item() for rows in (steps, self.averaged))
        if in_all and by_steps / in_all > 0.5:
            day_of_largest = on_day(steps.sort((harm / in_all).sum().over("merge"))["merged_at"][-1])
            return f"Much of that may be a change of the runner{day_of_largest}."
        return ""

    @property
    def caveats(self) -> list[str]:
        """What a reader must know to trust the figures, and to read their signs."""
        said = []
        if not has_line(self.history):
            said.append("These are single runs: too few commits were measured to tell a change from noise.")
        if 0 < self.compared["rate"].count() < len(self.compared):
            said.append("A rate falls as it gets slower.")
        return said

    def sampled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Look up the levels of some of the rows at evenly spaced merges, for their sparklines."""
        step = (self.period.end - self.period.start) / _SAMPLES
        merges = pl.Series("merge", sorted({round(self.period.end - n * step) for n in range(_SAMPLES + 1)}))
        facts = rows.select("series", "before", "rate", "first_merge")
        grid = merges.to_frame().join(facts, how="cross", maintain_order="left")
        return levels_at(self.history, grid.filter(pl.col("merge") >= pl.col("first_merge")))

    def still_running(self) -> "Summary":
        """Leave out the benchmarks that were retired, unless all were."""
        current = self.rows.filter(~pl.col("is_retired"))
        return replace(self, rows=current) if len(current) else self

    def largest_first(self) -> pl.DataFrame:
        size = (pl.col("after") / pl.col("before")).log().abs().fill_nan(0)
        return self.rows.sort("is_retired", -size, maintain_order=True)

    def behind_now(self) -> Iterator[tuple[list[str], str]]:
        """Yield each group of families that ends behind the reference, with a sentence on it."""
        kinds = with_kinds(self.history.benchmarks).select("benchmark", group="kind")
        for group in self.behind.join(kinds, on="benchmark", maintain_order="left").partition_by("group"):
            families, ratios = group["family"].to_list(), self._ratios(group["relative_speed_after"])
            name = describe(self.history, *families)
            yield families, f"{name} takes {ratios}, as of {named(group['patch'][0])}."

    def behind_earlier(self) -> Iterator[tuple[list[str], str]]:
        """Yield each family that was behind the reference and has caught up, with a sentence on it."""
        ahead, speed = self.rows.filter(_SPEED >= 1), pl.col("reference_level") / pl.col("level")
        levels = runs_of(self.history, ahead["series"], self.period).with_columns(speed=speed)
        behind = levels.unique(["series", "merge"], keep="last", maintain_order=True).filter(speed < 1)
        lags = behind.group_by("series").agg("speed", "placed_at", patches="patch", depth=(1 - speed).sum())
        for lag in lags.join(ahead, on="series").sort("depth", "series", descending=True).to_dicts():
            if self.history.is_short or len(lag["patches"]) >= _LEAST_LAG:
                first, last = lag["placed_at"][0], lag["placed_at"][-1]
                is_dated = first and not self.history.is_short
                patches = listed(map(named, lag["patches"]))
                when = f"between {day(first)} and {day(last)}" if is_dated else f"on {patches}"
                then = f"{describe(self.history, lag['family'])} took {self._ratios(lag['speed'])} {when}."
                now = f"As of {named(lag['patch'])} it takes {time_ratio(lag['relative_speed_after'])}."
                yield [lag["family"]], f"{then} {now}"

    def _ratios(self, speeds: pl.Series | list[float]) -> str:
        """Write a range of relative speeds, such as "1.10× to 1.27× PyTorch's time"."""
        least, most = time_ratio(max(speeds)), against(min(speeds), reference_name(self.history))
        return most if most.startswith(least) else f"{least} to {most}"


def summarise(history: History, selection: Selection) -> Summary:
    """Sum up the selected period. A benchmark that began within it counts from its first run."""
    period = period_of(history, selection)
    return summary_of(history, levels_between(history, selection, period).filter("ran"), period)


def summary_of(history: History, levels: pl.DataFrame, period: Period) -> Summary:
    """Rank some rows of `levels_between`, and choose for each benchmark the busiest runner still at work."""
    recent = runs_in(history, Period(end=period.end)).sort("place").tail(_RECENT_RUNS)
    counts = dict(recent["runner"].value_counts().rows())
    busiest = max(counts.values(), default=0)
    ranked = sorted(history.runners, key=lambda runner: 2 * counts.get(runner, 0) < busiest)
    rank = pl.col("runner").fill_null(NO_RUNNER).cast(pl.Enum([runner or NO_RUNNER for runner in ranked]))
    levels = _with_kind(history, levels)
    chosen = levels.sort(~pl.col("ran"), "is_retired", rank).unique("family", keep="first")
    worst_first = -pl.col("change_pct") * pl.col("worse").fill_null(1), "series"
    return Summary(history, period, *(rows.sort(worst_first, nulls_last=True) for rows in (chosen, levels)))


def _with_kind(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Add `code_pct`, and the `kind` of each change. It is null for a small one, or for single runs."""
    change = pl.col("change_pct")
    kind = (
        pl.when((change.abs() < NOTABLE_PCT) | (not has_line(history))).then(None)
        .when(_CODE_PCT * change.sign() < NOTABLE_PCT).then(pl.lit(Kind.ENVIRONMENT.value))
        .when(_HARM > 0).then(pl.lit(Kind.REGRESSION.value))
        .when(_HARM < 0).then(pl.lit(Kind.IMPROVEMENT.value))
    )  # fmt: skip
    return rows.with_columns(kind=kind, code_pct=_CODE_PCT)


def public_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Put some rows of a summary in the public columns of `compare`, where a change from zero is empty."""
    change = pl.col("change_pct")
    return rows.with_columns(pl.when(change.is_finite()).then(change)).select(COMPARE)
