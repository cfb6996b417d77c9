"""Try one run: choose its witnesses and its level, apply the rules, and say what it rests on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from speedstats.stats import rules, tuning
from speedstats.stats.arrays import Floats, Ints
from speedstats.stats.baselines import Baseline, Level, other_level
from speedstats.stats.evidence import Sample
from speedstats.stats.jobs import Job, Run
from speedstats.stats.rules import ENVIRONMENT, IMPROVED, REGRESSED, SUSPECT, UNCHANGED

# What a trial tells of each benchmark that has a baseline, in this order.
FINDINGS = ("code", "level", "machine", "against", "noise", "rival", "points", "newest")

_WITNESSES = 2  # of a patch's other runs, from the same job and as many from others


@dataclass(frozen=True)
class Trial:
    """What is remembered of a run until its patch is merged."""

    key: int
    job: str
    at: float
    slots: Ints
    sample: Sample
    codes: Ints
    peak: float
    loud: bool  # it may bear out a later run


def sample_of(run: Run, baseline: Baseline) -> Sample:
    return Sample(run.twins[baseline.known], run.score[baseline.known] - baseline.level, baseline.precision)


def try_run(
    run: Run,
    baseline: Baseline,
    job: Job,
    line: Iterable[Job],
    siblings: list[Sample],
    earlier: Sequence[Trial],
) -> tuple[Trial, Floats]:
    """`siblings` are the other jobs of its comment. The array has a row for each of FINDINGS."""
    sample, against = sample_of(run, baseline), Level.BASE if run.paired else Level.CURRENT
    loudness = rules.loudness(sample, baseline, baseline.information)
    primed = siblings or any(trial.loud for trial in earlier[-_WITNESSES:])
    if loudness < min(baseline.worth_a_look, tuning.PRIMED if primed else np.inf):
        outcome = rules.quiet(sample)
    else:
        rivals, witnesses = run.rival[baseline.known] - baseline.rival, _witnesses(run, siblings, earlier)
        outcome = rules.judge(sample, rivals, baseline, witnesses)
        if (
            not run.paired
            and (outcome.codes != UNCHANGED).any()
            and (other := other_level(job, line, run, baseline))
        ):
            shifted = replace(sample, deviations=sample.deviations - other[0])
            excused = rules.judge(shifted, rivals, baseline, witnesses)
            now, then = (each.deviations - excused.machine for each in (sample, shifted))
            # Another level may excuse a patch, but never convict it.
            if not ((excused.codes != UNCHANGED) & (now * then < then**2 / 2)).any():
                sample, outcome, against = shifted, excused, other[1]
    slots, deviations, codes = run.slots[baseline.known], sample.deviations, outcome.codes
    if not run.timed:  # what has never varied needs no second run
        exact = job.habits.constant[slots] & (np.abs(deviations) > baseline.least)
        codes[exact] = np.where(deviations[exact] > 0, REGRESSED, IMPROVED)
    if run.only_changes:  # its bot has found these beyond noise already
        codes[(deviations > 0) & (codes == UNCHANGED)] = SUSPECT
    findings = np.empty((len(FINDINGS), len(slots)))
    findings[0], findings[1] = codes, run.score[baseline.known] - deviations + outcome.inherited
    findings[2], findings[3], findings[4:] = (
        0 if baseline.controlled else outcome.machine,
        against,
        baseline.facts,
    )
    return Trial(
        run.key, run.job, run.at, slots, sample, codes, outcome.peak, loudness > tuning.LOUD
    ), findings


def _witnesses(run: Run, siblings: list[Sample], earlier: Sequence[Trial]) -> list[Sample]:
    calm = [trial for trial in reversed(earlier) if ENVIRONMENT not in trial.codes]
    same, others = (
        [trial.sample for trial in calm if (trial.job == run.job) == own] for own in (True, False)
    )
    return same[:_WITNESSES] + (siblings + others)[:_WITNESSES]
