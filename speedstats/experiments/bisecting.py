"""The `bisect` command, which finds the commit behind a change by probabilistic bisection.

Every pair of runs updates each commit's chance of being the culprit, and no commit is ever ruled out for
good. So a measurement is repeated only where doubt remains, and a wrong turn is undone by the next pairs.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import numpy as np

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.jobs.options import Command, config_option, say, show
from ingest.progress import Progress, progress_line
from ingest.settings import Settings
from ingest.text import counted, shortened
from speedstats.answers.quantities import change_of, day, from_to, listed
from speedstats.experiments import workspace as ws
from speedstats.experiments.pairs import Estimate, Observations, Outcome, Pair, estimates, log_ratio, run_pair
from speedstats.stats.sequential import END_MARGIN, LEAST_SHARE, SURE, Span, culprit_chances, plan_search

_MAX_END_PAIRS, _MAX_SEARCH_PAIRS = 30, 60
_MOVED = (Outcome.WORSE, Outcome.BETTER, Outcome.CHANGED)

RunAt = Callable[[int], Observations]  # runs the command at a position in the range; 0 is the good commit


@dataclass(frozen=True)
class Bisection:
    """The change lies after the first commit of `span`, and at or before the second."""

    span: Span
    overall: Estimate  # from the good commit to the bad one
    step: Estimate | None  # across the span, or None if the search ended in doubt
    skipped: dict[int, ws.UnmeasurableError]
    runs: int


@click.command("bisect", cls=Command)
@click.argument("good")
@click.argument("bad")
@ws.command_argument
@click.option("--benchmark", metavar="NAME", help="The one to follow. Default: the one that moved most.")
@ws.results_option
@ws.setup_option
@config_option
def bisect_command(
    good: str,
    bad: str,
    arguments: tuple[str, ...],
    benchmark: str | None,
    results: Path | None,
    setup: str | None,
    settings: Settings | None,
) -> None:
    """Find the commit in a range that changed a benchmark."""
    command = ws.BenchmarkCommand(arguments, results, setup)
    with ws.workspace(command, settings) as run, progress_line() as progress:
        commits = _commits_between(good, bad)
        say(f"Searching {counted(len(commits) - 1, 'commit')}.")
        found = bisect(len(commits), lambda position: run(commits[position].sha), benchmark, progress)

    (first, last), overall = found.span, vars(found.overall)
    change = f"{found.overall.benchmark}: {from_to(overall)} ({change_of(overall)}) from {good} to {bad}"
    if found.step and last == first + 1:
        culprit = commits[last]
        show(f"{culprit.sha} {culprit.title}\nBy {culprit.author} on {day(culprit.committed_at)}.")
        show(f"{change}, and {change_of(vars(found.step))} at this commit.")
        skipped = f", skipping {counted(len(found.skipped), 'commit')} that failed" if found.skipped else ""
        say(f"Found in {found.runs} runs{skipped}.")
        return
    if found.step:
        why = f"All but the last could not be measured. {found.skipped[last - 1]}"
    else:
        why = f"After {found.runs} runs none stands out: the change may be gradual, or small for this noise."
    remaining = [f"  {each.sha[:7]} {shortened(each.title, 80)}" for each in commits[first + 1 : last + 1]]
    if len(remaining) > 20:
        remaining[10:-9] = ["  …"]
    heading = f"{change}, but {counted(last - first, 'commit')} could have done it:"
    raise SpeedstatsError("\n".join([heading, *remaining, why]))


def _commits_between(good: str, bad: str) -> list[git.GitCommit]:
    """Lists the commits from `good` to `bad` along first parents, both included."""
    first, last = ws.commit_named(good), ws.commit_named(bad)
    later = git.first_parent_log(f"{first}..{last}")[::-1]
    if not later:
        raise SpeedstatsError(f"{bad} does not come after {good}. Name the earlier commit first.")
    if (start := later[0].parent) != first:
        advice = f"Start from {start[:7]}" if start and git.resolve(start) else "Fetch more history"
        raise SpeedstatsError(f"The first parents of {bad} do not lead to {good}. {advice}.")
    return [*git.first_parent_log(first, limit=1), *later]


def bisect(count: int, run: RunAt, benchmark: str | None, progress: Progress) -> Bisection:
    """Searches a range of `count` commits for the one that changed a benchmark."""
    whole = (0, count - 1)
    overall, end_pairs = _compare_ends(count, run, benchmark, progress)
    name, runs = overall.benchmark, 2 * len(end_pairs)
    timed = [(whole, pair) for pair in end_pairs if all(name in side for side in pair)]
    skipped: dict[int, ws.UnmeasurableError] = {}

    def run_or_skip(position: int) -> Observations:
        nonlocal runs
        runs += 1
        try:
            if figure := run(position).get(name):
                return {name: figure}
            raise ws.UnmeasurableError(f"The command gave no figure for {name}.")
        except ws.UnmeasurableError as error:
            if any(position in span for span, _ in timed):  # it worked before, so the commit is not at fault
                raise SpeedstatsError(str(error)) from error
            skipped[position] = error
            raise

    while True:
        spans, ratios = [span for span, _ in timed], [log_ratio(pair, name) for _, pair in timed]
        chances = culprit_chances(count, np.array(spans), np.array(ratios), overall.log_change)
        plan = plan_search(chances, list(skipped))
        across = [pair for span, pair in timed if span == plan.favourite]
        if plan.chance >= SURE and len(across) >= 2:  # and the favourite must show the change itself
            step = next(each for each in estimates(across) if each.benchmark == name)
            if step.log_change / overall.log_change > LEAST_SHARE:
                return Bisection(plan.favourite, overall, step, skipped, runs)
        if len(timed) >= len(end_pairs) + _MAX_SEARCH_PAIRS:
            # If the only favourite does not show the change itself, there may be no single culprit at all.
            remaining = whole if plan.doubt == plan.favourite else plan.doubt
            return Bisection(remaining, overall, None, skipped, runs)
        progress(f"Run {runs + 1}: {name} moved in one of about {plan.doubt[1] - plan.doubt[0]:,} commits")
        with suppress(ws.UnmeasurableError):  # that commit is now among the skipped
            older, newer = (partial(run_or_skip, position) for position in plan.probe)
            timed.append((plan.probe, run_pair(len(timed), older, newer)))


def _compare_ends(
    count: int, run: RunAt, benchmark: str | None, progress: Progress
) -> tuple[Estimate, list[Pair]]:
    """Runs both ends until the benchmark, or else the one that moved most, clearly differs."""
    pairs: list[Pair] = []
    for number in range(_MAX_END_PAIRS):
        progress(f"Run {2 * number + 1}: comparing the two ends")
        old, new = run_pair(number, partial(run, 0), partial(run, count - 1))
        shared = [name for name in new if name in old]
        if not (wanted := _best_match(benchmark, shared) if benchmark else shared):
            needed = repr(benchmark) if benchmark else "a benchmark in common"
            raise SpeedstatsError(f"Both ends must have {needed}. They share {listed(shared, 20) or 'none'}.")
        pairs.append(({name: old[name] for name in wanted}, {name: new[name] for name in wanted}))
        found = sorted(estimates(pairs, END_MARGIN), key=lambda each: -abs(each.log_change))
        if found[0].outcome in _MOVED or all(each.outcome != Outcome.UNDECIDED for each in found):
            break
    if moved := next((each for each in found if each.outcome in _MOVED), None):
        return moved, pairs
    advice = "Check the range, and that the command measures the code of the tree that it runs in."
    if found[0].outcome == Outcome.UNDECIDED:
        advice = 'The noise could hide a change: try a quieter machine, or the setting statistic = "min".'
    raise SpeedstatsError(
        f"The two ends do not clearly differ after {2 * len(pairs)} runs: {found[0].benchmark} changed by "
        f"{change_of(vars(found[0]))}{'' if benchmark else ', and no other by more'}. {advice}"
    )


def _best_match(benchmark: str, names: Sequence[str]) -> list[str]:
    """Finds at most one name. In a history it may also have its suite: `parse, Linux` is `parse` here."""
    parts = set(benchmark.split(", "))
    fitting = [name for name in names if parts.issuperset(name.split(", "))]
    return sorted(fitting, key=lambda name: (name == benchmark, len(name)))[-1:]
