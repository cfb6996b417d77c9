"""Name the merge that brought a set of steps."""

import numpy as np

from speedstats.history.series import Step
from speedstats.history.timeline import Timeline
from speedstats.stats.noise import Floats, Ints

_MAX_DISSENT = 12.0  # log odds: one series alone cannot rule a merge out by more
_UNMEASURED_ODDS = 0.25  # CI is mostly skipped for PRs that touch no code
_SHOWS_IT = 0.65  # the chance that a branch run which can have the change does have it
_MAX_RUN_ODDS = 6.0
_PLAUSIBLE = 0.01


def _joint_profile(steps: list[Step]) -> tuple[Ints, Floats]:
    """The merges within reach of the steps, and the log likelihood of all of them being at each."""
    reaches = np.array([step.reach for step in steps])
    merges = np.arange(reaches[:, 0].min(), reaches[:, 1].max() + 1)
    return merges, np.sum([np.maximum(step.profile(merges), -_MAX_DISSENT) for step in steps], axis=0)


def suspects(timeline: Timeline, steps: list[Step]) -> dict[int, float]:
    """Each merge that may have brought the steps, with its chance, the likeliest first."""
    merges, scores = _joint_profile(steps)
    near = scores > scores.max() - _MAX_DISSENT
    merges, by_main_line = merges[near], scores[near]
    last_runs = [timeline.merges[merge].last_run for merge in merges]
    unmeasured = np.array([run is None for run in last_runs])
    scores = by_main_line + np.log(_UNMEASURED_ODDS) * unmeasured + _branch_scores(timeline, steps, merges)
    chances = np.exp(scores - scores.max())
    chances /= chances.sum()
    # Merges that the main line cannot tell from the likeliest always stay, however unlikely.
    keep = (chances > _PLAUSIBLE) | np.isclose(by_main_line, by_main_line[chances.argmax()], atol=1e-9)
    order = np.lexsort((-merges, -chances))
    return {int(merges[i]): float(chances[i]) for i in order if keep[i]}


def _branch_scores(timeline: Timeline, steps: list[Step], merges: Ints) -> Floats:
    """What the runs off the main line say: only the culprit's own can show the change before its merge."""
    favour: dict[int, float] = {}
    until = timeline.merges[merges[-1]].at
    for step in steps:
        series = step.series
        since = timeline.merges[series.merges[step.before.start]].at
        near = slice(
            *np.searchsorted(series.branch_runs, np.searchsorted(timeline.run_times, [since, until]))
        )
        for run, odds in zip(series.branch_runs[near], step.favour(series.branch_subject[near]), strict=True):
            favour[run] = favour.get(run, 0) + odds
    runs = [timeline.runs[run] for run in favour]
    odds = np.exp(np.minimum(np.fromiter(favour.values(), float), _MAX_RUN_ODDS))
    support = np.log(1 - _SHOWS_IT + _SHOWS_IT * odds)
    prs, times = np.array([run.patch for run in runs]), np.array([run.at for run in runs])
    scores = []
    for merge in (timeline.merges[position] for position in merges):
        own = support[(prs == merge.patch) & (times <= merge.at)].sum()
        # A PR's runs stand or fall together, so many of them refute no more than two do.
        scores.append(support[times > merge.at].sum() + max(own, 1.5 * np.log(1 - _SHOWS_IT)))
    return np.array(scores)
