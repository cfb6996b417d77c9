"""How each benchmark changed over a period, and the headline figures that sum up exactly those rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

import polars as pl

from speedstats.answers.levels import (
    Period,
    has_line,
    levels_at,
    levels_between,
    on_one_runner,
    period_of,
    runs_in,
    runs_of,
)
from speedstats.answers.names import describe_families, named, patch_list, reference_name, with_kinds
from speedstats.answers.quantities import (
    against,
    against_range,
    day,
    listed,
    moved,
    on_day,
    shown_pct,
    signed,
    span,
    time_ratio,
)
from speedstats.answers.selection import NO_RUNNER, Selection
from speedstats.history.frames import SERIES, History, Kind, Row

COMPARE = (
    "benchmark", "runner", "metric", "before", "after", "unit", "change_pct", "relative_speed_before",
    "relative_speed_after",
)  # fmt: skip
NOTABLE_PCT = 1  # a benchmark counts as better or worse from this change on

_LONG_PAUSE = timedelta(days=90)
_SAMPLES = 36  # of a sparkline
_SPEED_AFTER = pl.col("relative_speed_after")
_HARM = pl.col("change_pct") * pl.col("worse")


@dataclass(frozen=True)
class Summary:
    history: History
    period: Period
    # A row of `levels_between` for each benchmark, the worst first. Its `kind` is null unless the change
    # is notable, and more than that between two single runs.
    rows: pl.DataFrame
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
        """The geometric mean of the changes, as a row that can be written like the others."""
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
        return overall.with_columns(kind=pl.when(has_line(self.history)).then(_kind())).row(0, named=True)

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
        return self.rows.filter(_SPEED_AFTER < 1).sort(_SPEED_AFTER)

    @property
    def speed(self) -> float | None:
        """The geometric mean of the relative speeds at the end."""
        return self.rows.select(_SPEED_AFTER.log().mean().exp()).to_series().to_list()[0]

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
    def machine_note(self) -> str:
        """A sentence on the machine's part of the overall change, or on what may be its part."""
        if said := self.overall and tell_machine(self.overall):
            return said
        is_within = pl.col("merge").is_between(self.period.start + 1, self.period.end)
        changes = self.history.changes.filter("like_machine", is_within, pl.col("kind") != Kind.ENVIRONMENT)
        times = changes.join(self.rows, on=SERIES, how="semi", nulls_equal=True)["merged_at"].sort()
        return (
            f"Nearly all moved at once{on_day(times[-1])}, so the runner may have changed."
            if len(times)
            else ""
        )

    @cached_property
    def caveats(self) -> list[str]:
        """What a reader must know to trust the figures, and to read their signs."""
        said = []
        times = runs_in(self.history, Period(-1, self.period.end)).group_by("merge").agg(pl.max("placed_at"))
        pause = times.sort("merge")["placed_at"].diff()[-1]
        if not has_line(self.history):
            said.append("These are single runs: too few commits were measured to tell a change from noise.")
        elif pause and pause > _LONG_PAUSE:
            said.append(f"The last commit was measured after {span(pause)} without a run.")
        if 0 < self.compared["rate"].count() < len(self.compared):
            said.append("A rate falls as it gets slower.")
        return said

    def sampled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Look up the levels of some of the rows at evenly spaced merges, from each one's `before` on."""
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


def summarise(history: History, selection: Selection) -> Summary:
    """Sum up the selected period. A benchmark that began within it counts from its first run."""
    period = period_of(history, selection)
    return summary_of(history, levels_between(history, selection, period).filter("ran"), period)


def summary_of(history: History, levels: pl.DataFrame, period: Period) -> Summary:
    """Rank some rows of `levels_between`, and choose a runner for each benchmark."""
    levels = levels.with_columns(kind=pl.when(has_line(history)).then(_kind()))
    harm = pl.col("change_pct") * pl.col("worse").fill_null(1)
    frames = on_one_runner(history, levels, period), levels
    return Summary(history, period, *(rows.sort(-harm, "series", nulls_last=True) for rows in frames))


def _kind() -> pl.Expr:
    """Tell whether a change is notably worse or better, or would not be without the machine's part."""
    change = pl.col("change_pct")
    without_machine = 100 * ((100 + change) / (100 + pl.col("machine_pct")) - 1)
    return (
        pl.when(change.abs() < NOTABLE_PCT).then(None)
        .when(without_machine * change.sign() < NOTABLE_PCT).then(pl.lit(Kind.ENVIRONMENT.value))
        .when(_HARM > 0).then(pl.lit(Kind.REGRESSION.value))
        .when(_HARM < 0).then(pl.lit(Kind.IMPROVEMENT.value))
    )  # fmt: skip


def public_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Give some rows of a summary in the public columns of `compare`, where a change from zero is empty."""
    change = pl.col("change_pct")
    return rows.with_columns(pl.when(change.is_finite()).then(change)).select(COMPARE)


def tell_overall(overall: Row) -> str:
    """Word a summary's overall change, such as "7.9% slower"."""
    words = moved(overall)
    return words.replace("higher", "worse").replace("lower", "better") if overall["unit"] is None else words


def tell_machine(row: Row) -> str:
    """Say which part of a row's change is the machine's, if any is."""
    if abs(row["machine_pct"]) < NOTABLE_PCT or row["change_pct"] is None:
        return ""
    rest = 100 * ((100 + row["change_pct"]) / (100 + row["machine_pct"]) - 1)
    machine, code = (signed(shown_pct(pct, row["rate"])) for pct in (row["machine_pct"], rest))
    return f"The runner itself accounts for {machine}, which leaves {code} for the code."


_LEAST_MERGES = 25  # in a long history, a shorter time behind is not worth telling
_MOST_EARLIER = 2


@dataclass(frozen=True)
class Lag:
    """A sentence on some benchmarks that are behind the reference, or were."""

    text: str
    families: list[str]
    is_current: bool


def lags(history: History, summary: Summary) -> Iterator[Lag]:
    """Tell what is behind at the end of a summary's period, the slowest first, and then what was earlier."""
    if summary.speed is None:
        return
    reference = reference_name(history)
    kinds = with_kinds(history.benchmarks).select("benchmark", group="kind")
    for group in summary.behind.join(kinds, on="benchmark", maintain_order="left").partition_by("group"):
        families, speeds = group["family"].to_list(), group["relative_speed_after"]
        how = against_range(speeds[0], speeds[-1], reference)
        text = f"{describe_families(history, families)} takes {how}, as of {named(group['patch'][0])}."
        yield Lag(text, families, is_current=True)

    for row in _earlier(history, summary).head(_MOST_EARLIER).iter_rows(named=True):
        if history.is_short or not row["first"]:
            how = f"{against_range(row['low'], row['high'], reference)} on {patch_list(row['patches'])}"
        else:
            how = f"up to {against(row['low'], reference)} between {day(row['first'])} and {day(row['last'])}"
        today = f"As of {named(row['patch'])} it takes {time_ratio(row['relative_speed_after'])}."
        families = [row["family"]]
        yield Lag(f"{describe_families(history, families)} took {how}. {today}", families, is_current=False)


def _earlier(history: History, summary: Summary) -> pl.DataFrame:
    """Find the benchmarks that were behind within the period and end ahead, the worst time behind first."""
    ahead, speed = summary.rows.filter(pl.col("relative_speed_after") >= 1), pl.col("speed")
    levels = runs_of(history, ahead["series"], summary.period).with_columns(
        speed=pl.col("reference_level") / pl.col("level")
    )
    behind = levels.select("series", "merge", "patch", "placed_at", "speed").filter(
        (pl.col("merge") != pl.col("merge").shift(-1)).fill_null(True), speed < 1
    )
    spells = behind.group_by("series").agg(
        patches="patch", low=speed.min(), high=speed.max(), depth=(1 - speed).sum(),
        first=pl.min("placed_at"), last=pl.max("placed_at"),
    )  # fmt: skip
    spells = spells.filter(history.is_short | (pl.col("patches").list.len() >= _LEAST_MERGES))
    return spells.join(ahead, on="series").sort("depth", "series", descending=True)
