"""Finds the commit behind a change by probabilistic bisection.

Every pair of calls updates each commit's chance of being the culprit, and no commit is ever ruled out for
good. So a measurement is repeated only where doubt remains, and a wrong turn is undone by the next pairs.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.progress import Progress
from speedstats.answers.quantities import change_of, listed
from speedstats.experiments.pairs import Conclusion, Estimate, Observations, Pair, estimates, time_pair
from speedstats.experiments.running import UnmeasurableError, commit_named
from speedstats.stats.sequential import Floats, Ints, culprit_chances

_END_MARGIN = 0.03  # tighter than for `measure`, since the user has already seen a change
_MAX_END_PAIRS, _MAX_SEARCH_PAIRS = 30, 60
_SURE = 0.99
_MOVED = (Conclusion.WORSE, Conclusion.BETTER, Conclusion.CHANGED)

Span = tuple[int, int]  # an earlier and a later commit, by their positions after the good one


@dataclass(frozen=True)
class Bisection:
    """The change lies after the first commit of `span`, and at or before the second."""

    span: Span
    overall: Estimate  # from the good commit to the bad one
    step: Estimate | None  # across the span, or None if the search ended in doubt
    skipped: dict[int, UnmeasurableError]
    runs: int


def commits_between(good: str, bad: str) -> list[git.GitCommit]:
    """Lists the commits from `good` to `bad` along first parents, both included."""
    first, last = commit_named(good), commit_named(bad)
    later = git.first_parent_log(f"{first}..{last}")[::-1]
    if not later:
        raise SpeedstatsError(f"{bad} does not come after {good}. Name the earlier commit first.")
    if (start := later[0].parent) != first:
        advice = f"Start from {start[:7]}" if start and git.resolve(start) else "Fetch more history"
        raise SpeedstatsError(f"The first parents of {bad} do not lead to {good}. {advice}.")
    return [*git.first_parent_log(first, limit=1), *later]


def bisect(
    count: int, run: Callable[[int], Observations], benchmark: str | None, show: Progress
) -> Bisection:
    """Searches `count` commits. `run` calls the benchmark command at a position from 0, the good commit."""
    overall, end_pairs = _compare_ends(partial(run, 0), partial(run, count - 1), benchmark, show)
    name, runs = overall.benchmark, 2 * len(end_pairs)
    timed = [((0, count - 1), pair) for pair in end_pairs if all(name in side for side in pair)]
    skipped: dict[int, UnmeasurableError] = {}

    def figure_at(position: int) -> Observations:
        nonlocal runs
        runs += 1
        try:
            figure = run(position).get(name)
            if figure is None or not figure.is_comparable(timed[0][1][0][name]):
                raise UnmeasurableError(f"The command gave no comparable figure for {name}.")
        except UnmeasurableError as error:
            if any(position in span for span, _ in timed):  # it worked before, so the commit is not at fault
                raise SpeedstatsError(str(error)) from error
            skipped[position] = error
            raise
        return {name: figure}

    while True:
        ratios = np.array([new[name].log_ratio_to(old[name]) for _, (old, new) in timed])
        chances = culprit_chances(count, np.array([span for span, _ in timed]), ratios, overall.log_change)
        usable = np.delete(np.arange(count), list(skipped))
        by_now = np.cumsum(chances)[usable]  # the chance that each usable commit already has the change
        likeliest = int(np.diff(by_now).argmax())
        span = int(usable[likeliest]), int(usable[likeliest + 1])
        chance = by_now[likeliest + 1] - by_now[likeliest]
        doubt = int(usable[by_now <= 0.025][-1]), int(usable[by_now >= 0.975][0])  # has 95% of the chances

        if chance >= _SURE and (step := _shown_step([pair for at, pair in timed if at == span], overall)):
            return Bisection(span, overall, step, skipped, runs)
        if len(timed) >= len(end_pairs) + _MAX_SEARCH_PAIRS:
            # If the only favourite does not show the change itself, there may be no single culprit at all.
            return Bisection((0, count - 1) if doubt == span else doubt, overall, None, skipped, runs)

        show(f"Run {runs + 1}: {name} moved in one of about {doubt[1] - doubt[0]:,} commits")
        # A favourite is timed against its parent, which tests it from both sides at once.
        probe = span if chance >= 0.5 else (0, _midpoint(usable, by_now, list(skipped)))
        with suppress(UnmeasurableError):  # that commit is now among the skipped
            timed.append((probe, time_pair(len(timed), *(partial(figure_at, at) for at in probe))))


def _compare_ends(
    good: Callable[[], Observations], bad: Callable[[], Observations], benchmark: str | None, show: Progress
) -> tuple[Estimate, list[Pair]]:
    """Times both ends until the benchmark, or else the one that moved most, clearly differs."""
    pairs: list[Pair] = []
    for number in range(_MAX_END_PAIRS):
        show(f"Run {2 * number + 1}: comparing the two ends")
        old, new = time_pair(number, good, bad)
        shared = [name for name in new if name in old and new[name].is_comparable(old[name])]
        wanted = shared if benchmark is None else _named(benchmark, shared)
        if not wanted:
            raise SpeedstatsError(
                f"Both ends must have {'a benchmark in common' if benchmark is None else repr(benchmark)}. "
                f"They share {listed(shared, 20) or 'none'}."
            )
        pairs.append(({name: old[name] for name in wanted}, {name: new[name] for name in wanted}))
        found = sorted(estimates(pairs, _END_MARGIN), key=lambda each: -abs(each.log_change))
        if found[0].conclusion in _MOVED or all(each.conclusion != Conclusion.UNDECIDED for each in found):
            break
    if moved := next((each for each in found if each.conclusion in _MOVED), None):
        return moved, pairs
    advice = "Check the range, and that the command measures the code of the tree that it runs in."
    if found[0].conclusion == Conclusion.UNDECIDED:
        advice = 'The noise could hide a change: try a quieter machine, or the setting statistic = "min".'
    raise SpeedstatsError(
        f"The two ends do not clearly differ after {2 * len(pairs)} runs: {found[0].benchmark} changed by "
        f"{change_of(vars(found[0]))}{'' if benchmark else ', and no other by more'}. {advice}"
    )


def _named(benchmark: str, names: Sequence[str]) -> list[str]:
    """Finds a benchmark, whose name in a history may also have its suite: `parse, Linux` is `parse` here."""
    parts = set(benchmark.split(", "))
    fitting = [name for name in names if parts.issuperset(name.split(", "))]
    return sorted(fitting, key=lambda name: (name == benchmark, len(name)))[-1:]


def _shown_step(pairs: Sequence[Pair], overall: Estimate) -> Estimate | None:
    """Gives a span's own change, once two pairs or more show that it is a good part of the whole."""
    if len(pairs) < 2:
        return None
    step = next(each for each in estimates(pairs) if each.benchmark == overall.benchmark)
    return step if step.log_change / overall.log_change > 1 / 3 else None


def _midpoint(usable: Ints, by_now: Floats, skipped: list[int]) -> int:
    """Picks the commit that best halves the chances, away from skipped ones: broken commits come in rows."""
    distances = np.abs(usable[:, None] - np.array(skipped))
    likely_to_work = (distances / (distances + 2)).prod(axis=1)
    return int(usable[(np.minimum(by_now, 1 - by_now) * likely_to_work).argmax()])
