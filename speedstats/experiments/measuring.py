"""Answers "is my change slower?" by timing the working tree and its base in turns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import msgspec

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.jobs.options import say
from ingest.progress import progress_line
from ingest.settings import BenchmarkRule, Settings
from ingest.text import counted
from speedstats.answers.quantities import listed
from speedstats.experiments import wording
from speedstats.experiments.pairs import Conclusion, Estimate, Pair, estimates, time_pair
from speedstats.experiments.running import BenchmarkCommand, Workspace, commit_named

DEFAULT_MAX_RUNS = 60
MOST_RUNS = 2000


@dataclass(frozen=True)
class Samples:
    """All that was measured, which another job can judge again."""

    base: str  # as a sentence names it
    pairs: Annotated[list[Pair], msgspec.Meta(min_length=1, max_length=MOST_RUNS // 2)]


@dataclass(frozen=True)
class Measured:
    """The verdict on a change. If it is `undecided`, some benchmark may yet be slower."""

    slower: bool
    undecided: bool
    missing: list[str]  # benchmarks that only the base has
    headline: str
    markdown: str
    samples: bytes  # for `replay`


def measure(
    command: BenchmarkCommand,
    base: str | None = None,
    settings: Settings | None = None,
    max_runs: int = DEFAULT_MAX_RUNS,
) -> Measured:
    """Runs the command on both sides until every benchmark is decided, or it has run `max_runs` times."""
    rules = settings.rules if settings else ()
    with Workspace(command, settings) as workspace, progress_line() as show:
        name, sha = (base, commit_named(base)) if base else _fork_point()
        samples = Samples(sha[:7] if sha.startswith(name) else f"{name} ({sha[:7]})", [])
        say(f"Measuring the working tree against {samples.base}.")
        waiting = ""
        for number in range(max_runs // 2):
            show(f"Runs {2 * number + 1} and {2 * number + 2} of at most {max_runs}{waiting}")
            samples.pairs.append(time_pair(number, partial(workspace.run, sha), partial(workspace.run, None)))
            undecided = [each for each in _judged(samples.pairs, rules) if _needs_more(each)]
            if not undecided:
                break
            waiting = f": {counted(len(undecided), 'benchmark')} undecided"
    return _verdict(samples, rules)


def replay(samples: bytes, settings: Settings | None = None) -> Measured:
    """Judges the samples of an earlier `measure` again, under these settings."""
    try:
        decoded = msgspec.json.decode(samples, type=Samples)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise SpeedstatsError(f"The measurements are damaged: {error}. Run the job again.") from error
    return _verdict(decoded, settings.rules if settings else ())


def _fork_point() -> tuple[str, str]:
    """Finds the default branch, and the commit where this one left it."""
    branch = git.default_branch()
    if branch is None:
        raise SpeedstatsError("This clone has no default branch, such as main. Name the base with --base.")
    tips = git.branch_tips(branch)
    if git.ask("branch", "--show-current") == branch:
        tips = tips[:1]  # commits that are not pushed yet are part of the change
    if sha := git.ask("merge-base", "HEAD", *tips):
        return branch, sha
    raise SpeedstatsError(
        f"This clone does not show where HEAD left {branch}. Fetch more history, or give --base."
    )


def _judged(pairs: Sequence[Pair], rules: Sequence[BenchmarkRule]) -> list[Estimate]:
    """Estimates each benchmark's change, and applies the team's rules."""
    older, newer = pairs[0]
    rules_of = {
        name: [rule for rule in rules if rule.matches(name) or rule.matches(figure.model)]
        for name, figure in (older | newer).items()
    }
    renamed = {
        name.replace(rule.match, earlier, 1) if rule.match in name else earlier: name
        for name in newer.keys() - older
        for rule in rules_of[name]
        for earlier in rule.was
    }
    found = estimates([({renamed.get(name, name): old[name] for name in old}, new) for old, new in pairs])
    if all(each.conclusion in (Conclusion.NEW, Conclusion.MISSING, Conclusion.REDEFINED) for each in found):
        raise SpeedstatsError(
            f"No benchmark can be compared: the base has {listed(older) or 'none'}, and the change has "
            f"{listed(newer) or 'none'}. Each needs the same name, unit and version on both sides."
        )
    return [_with_rules(each, rules_of.get(each.benchmark, [])) for each in found]


def _with_rules(estimate: Estimate, rules: Sequence[BenchmarkRule]) -> Estimate:
    if any(rule.ignore for rule in rules):
        return replace(estimate, conclusion=Conclusion.IGNORED)
    tolerated_pct = next((rule.tolerate for rule in reversed(rules) if rule.tolerate), 0.0)
    if estimate.conclusion == Conclusion.WORSE and abs(estimate.change_pct or 0) < tolerated_pct:
        estimate = replace(estimate, conclusion=Conclusion.TOLERATED)
    return replace(estimate, tolerated_pct=tolerated_pct)


def _needs_more(estimate: Estimate) -> bool:
    """A clear slowdown also needs more runs while its interval lies on both sides of what is tolerated."""
    if estimate.conclusion in (Conclusion.WORSE, Conclusion.TOLERATED) and estimate.interval_pct:
        least, most = sorted(map(abs, estimate.interval_pct))
        return least < estimate.tolerated_pct < most
    return estimate.conclusion == Conclusion.UNDECIDED


def _verdict(samples: Samples, rules: Sequence[BenchmarkRule]) -> Measured:
    order = list(Conclusion)
    rows = sorted(
        _judged(samples.pairs, rules), key=lambda row: (order.index(row.conclusion), -abs(row.log_change))
    )
    conclusions, runs = {row.conclusion for row in rows}, 2 * len(samples.pairs)
    return Measured(
        slower=Conclusion.WORSE in conclusions,
        undecided=Conclusion.UNDECIDED in conclusions,
        missing=[row.benchmark for row in rows if row.conclusion == Conclusion.MISSING],
        headline=wording.summary(rows, samples.base, runs),
        markdown=wording.paired_report(rows, samples.base, runs),
        samples=msgspec.json.encode(samples),
    )
