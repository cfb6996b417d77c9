"""The `measure` command, which says whether a change is slower by running it and its base in turns."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import click
import msgspec
import polars as pl

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.jobs.options import Command, config_option, say
from ingest.progress import progress_line
from ingest.settings import Settings
from ingest.text import counted, shortened
from speedstats.answers.quantities import listed, moved, shown_pct, signed
from speedstats.commands import CHECK_FAILED
from speedstats.experiments import workspace as ws
from speedstats.experiments.pairs import Estimate, Observations, Outcome, Pair, estimates, run_pair
from speedstats.history.frames import Row
from speedstats.history.team_rules import unmatched_rules, with_rules
from speedstats.outputs import markdown as md
from speedstats.outputs import tables
from speedstats.stats.sequential import MARGIN

_DEFAULT_RUNS, _MOST_RUNS = 60, 2000
_UNFOLDED_ROWS = 25
_MAX_TABLE_BYTES = 25_000  # two tables and the remarks fit in one comment on GitHub
_TONES = {Outcome.WORSE: "bad", Outcome.BETTER: "good"}
_OF_TIMES = {Outcome.WORSE: "slower", Outcome.BETTER: "faster"}
_ICONS = {Outcome.WORSE: "🔺", Outcome.BETTER: "🚀", Outcome.UNCHANGED: "✅", Outcome.TOLERATED: "✅"}
_REMARKS = {
    Outcome.UNDECIDED: "Undecided: {}. Allow more runs with --max-runs, or make each run longer.",
    Outcome.MISSING: "Only the base has {}.",
    Outcome.TOLERATED: "A rule in the settings tolerates {}.",
    Outcome.IGNORED: "A rule in the settings ignores {}.",
}


@dataclass(frozen=True)
class Samples:
    """All that was measured, which another job can judge again."""

    base: str  # as a sentence names it
    pairs: Annotated[list[Pair], msgspec.Meta(min_length=1, max_length=_MOST_RUNS // 2)]


@dataclass(frozen=True)
class PairedReport:
    """The verdict on a change. Each flag says that it holds for at least one benchmark."""

    slower: bool
    undecided: bool
    missing: bool
    headline: str
    markdown: str


@click.command("measure", cls=Command)
@ws.command_argument
@click.option("--base", metavar="REF", help="What to compare with. Default: where your branch began.")
@ws.results_option
@ws.setup_option
@click.option(
    "--max-runs",
    type=click.IntRange(2, _MOST_RUNS),
    default=_DEFAULT_RUNS,
    metavar="N",
    help=f"Run the command at most this often, both sides together. Default: {_DEFAULT_RUNS}.",
)
@click.option("--check", is_flag=True, help=f"Exit {CHECK_FAILED} if it is slower.")
@config_option
def measure_command(
    arguments: tuple[str, ...],
    base: str | None,
    results: Path | None,
    setup: str | None,
    max_runs: int,
    check: bool,
    settings: Settings | None,
) -> None:
    """Say whether your change is slower than its base."""
    samples = measure(ws.BenchmarkCommand(arguments, results, setup), base, settings, max_runs)
    report = judge_samples(samples, settings)
    click.echo(report.markdown.encode(), nl=False)
    if check and report.slower:
        sys.exit(CHECK_FAILED)
    if check and (report.undecided or report.missing):
        say(f"Warning: it passes, but not every benchmark was judged. {report.headline}")


def measure(
    command: ws.BenchmarkCommand, base: str | None, settings: Settings | None, max_runs: int = _DEFAULT_RUNS
) -> Samples:
    """Runs the command on both sides until every benchmark is decided, or it has run `max_runs` times."""
    with ws.workspace(command, settings) as run, progress_line() as show:
        name, sha = (base, ws.commit_named(base)) if base else _branch_point()
        samples = Samples(sha[:7] if sha.startswith(name) else f"{name} ({sha[:7]})", [])
        say(f"Measuring the working tree against {samples.base}.")
        waiting = ""
        for number in range(max_runs // 2):
            show(f"Runs {2 * number + 1} and {2 * number + 2} of at most {max_runs}{waiting}")
            samples.pairs.append(run_pair(number, partial(run, sha), partial(run, None)))
            if not (undecided := sum(map(_needs_more_runs, _estimates(samples.pairs, settings)))):
                break
            waiting = f": {counted(undecided, 'benchmark')} undecided"
    return samples


def _branch_point() -> tuple[str, str]:
    """Finds the default branch, and the commit where this one left it."""
    if not (branch := git.default_branch()):
        raise SpeedstatsError("This clone has no default branch, such as main. Name the base with --base.")
    tips = git.branch_tips(branch)
    if git.ask("branch", "--show-current") == branch:
        tips = tips[:1]  # commits that are not pushed yet are part of the change
    if sha := git.ask("merge-base", "HEAD", *tips):
        return branch, sha
    raise SpeedstatsError(f"This clone does not show where HEAD left {branch}. Fetch more, or give --base.")


def _benchmarks(pairs: Sequence[Pair]) -> pl.DataFrame:
    """Gives a row for each benchmark, with the names that a rule may match."""
    rows = {name: (name, name, each.model) for pair in pairs for side in pair for name, each in side.items()}
    schema = dict.fromkeys(("benchmark", "family", "model"), pl.String)
    return pl.DataFrame(list(rows.values()), schema, orient="row")


def _estimates(pairs: Sequence[Pair], settings: Settings | None) -> list[Estimate]:
    """Estimates each benchmark's change, under the team's rules."""
    rows = with_rules(_benchmarks(pairs), settings.rules if settings else ()).to_dicts()
    row_of = {row["benchmark"]: row for row in rows}

    def renamed(side: Observations) -> Observations:
        return {rows[row_of[name]["renamed"]]["benchmark"]: figure for name, figure in side.items()}

    found = estimates([(renamed(older), renamed(newer)) for older, newer in pairs])
    if all(each.outcome in (Outcome.NEW, Outcome.MISSING) for each in found):
        older, newer = map(listed, pairs[0])
        raise SpeedstatsError(f"Nothing can be compared: the base has {older}, and the change has {newer}.")
    for each in found:
        each.tolerated_pct = row_of[each.benchmark]["tolerate"] or 0.0
        if row_of[each.benchmark]["ignored"]:
            each.outcome = Outcome.IGNORED
        elif each.outcome == Outcome.WORSE and abs(each.change_pct or 0) < each.tolerated_pct:
            each.outcome = Outcome.TOLERATED
    return found


def _needs_more_runs(estimate: Estimate) -> bool:
    """Says whether a benchmark is undecided, or is slower by an amount that may or may not be tolerated."""
    if estimate.outcome in (Outcome.WORSE, Outcome.TOLERATED) and estimate.interval_pct:
        least, most = sorted(map(abs, estimate.interval_pct))
        return least < estimate.tolerated_pct < most
    return estimate.outcome == Outcome.UNDECIDED


def judge_samples(samples: Samples, settings: Settings | None) -> PairedReport:
    """Judges what was measured, and writes the report."""
    rows = _estimates(samples.pairs, settings)
    rows.sort(key=lambda row: (list(Outcome).index(row.outcome), -abs(row.log_change)))
    names = {outcome: [row.benchmark for row in rows if row.outcome == outcome] for outcome in Outcome}
    remarks = [text.format(listed(names[outcome])) for outcome, text in _REMARKS.items() if names[outcome]]
    # Once a rename is merged, neither side has the earlier name, and that deserves no warning.
    rules = [replace(rule, was=()) for rule in settings.rules] if settings else []
    remarks += unmatched_rules(_benchmarks(samples.pairs), rules)
    runs, rest = 2 * len(samples.pairs), rows[_UNFOLDED_ROWS:]
    headline = _headline(rows, samples.base, runs)
    markdown = md.document(
        f"{_ICONS.get(rows[0].outcome, '❔')} **{md.text(headline)}**",
        _table(rows[:_UNFOLDED_ROWS]),
        md.folded(counted(len(rest), "more benchmark"), _table(rest)),
        md.bullets(remarks),
        f'{runs} runs, in turns on one runner. "Unchanged" means an interval within ±{MARGIN:.0%}.',
    )
    slower, undecided, missing = names[Outcome.WORSE], names[Outcome.UNDECIDED], names[Outcome.MISSING]
    return PairedReport(bool(slower), bool(undecided), bool(missing), headline, markdown)


def _headline(rows: Sequence[Estimate], base: str, runs: int) -> str:
    """Sums up the sorted rows in one sentence, by the gravest outcome among them."""
    gravest = rows[0]
    alike = sum(row.outcome == gravest.outcome for row in rows)
    name = shortened(gravest.benchmark, md.MAX_NAME)
    some = name if alike == 1 else f"{alike:,} of {len(rows):,} benchmarks"
    others = f", and {alike - 1:,} more of {len(rows):,} too" if alike > 1 else ""
    excuse = ", which a rule tolerates" if gravest.outcome == Outcome.TOLERATED else ""
    without_change = {
        Outcome.UNDECIDED: f"Cannot tell after {runs} runs whether {some} changed against {base}.",
        Outcome.MISSING: f"Cannot tell for {some}, which only {base} measured.",
        Outcome.IGNORED: f"Nothing was judged against {base}, as the rules ignore all that can be compared.",
        Outcome.UNCHANGED: f"No change against {base} in {some}, to within {MARGIN:.0%}.",
    }
    change = f"Against {base}, {name} is {moved(vars(gravest))}{excuse}{others}."
    return without_change.get(gravest.outcome, change)


def _table(rows: Sequence[Estimate]) -> str:
    def verdict(row: Row) -> str:
        is_time = row["unit"] == "ms" and row["worse"] == 1
        return str(_OF_TIMES.get(row["outcome"], row["outcome"]) if is_time else row["outcome"])

    def interval(row: Row) -> str:
        return " to ".join(map(signed, sorted(shown_pct(end, row["rate"]) for end in row["interval_pct"])))

    return tables.Table(
        [vars(row) | {"tone": _TONES.get(row.outcome)} for row in rows],
        tables.benchmark(),
        tables.custom("Verdict", "outcome", verdict),
        tables.figure("Base", "before"),
        tables.figure("Now", "after"),
        tables.change(),
        tables.custom("95% interval", "interval_pct", interval, "figure"),
    ).markdown(_MAX_TABLE_BYTES)
