"""Every number that was chosen by measuring, with its meaning. The others follow from a formula or a policy.

Their origin is one search: changes were planted in the noise of six real projects and in simulated OneFlow
histories, and each number was moved until the results stopped improving (docs/method.md). The published
figures come from other seeds. Evidence is in log odds, and "noise" is one standard deviation.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bars:
    """The evidence that each verdict needs."""

    suspect: float  # of the run alone; a noisy history raises it
    witness: float  # from the patch's other runs, to bear the run out
    twice: float  # and then from all of them together
    once: float  # to convict with no witness
    reruns: float  # the share of ordinary runs, at most, that pass `suspect`
    follows: float = 1.0  # how much of a raised `suspect` is added to `twice`


# By the best control that a run has. A rival marks a machine of the project's own, where spikes come singly.
# On shared machines whole groups spike, so one run must be far clearer.
WITH_RIVAL = Bars(suspect=1.0, witness=2.8, twice=2.0, once=0.5, reruns=0.06, follows=0.0)
WITH_BASE = Bars(suspect=3.3, witness=2.0, twice=7.5, once=12.0, reruns=0.06)
WITH_NEITHER = Bars(suspect=-1.0, witness=1.2, twice=0.5, once=14.0, reruns=0.1)
YOUNG, YOUNG_RUNS = 4.0, 20  # added to `once` in a new job, and halved after this many runs
IF_FASTER = 0.5  # the share of `witness` that a speed-up needs, since spikes are slow

# The noise of a job.
WINDOW = 160  # runs that it is learned from
FACTORS = 6  # causes that its benchmarks share, at most
CLIP = 2.5  # a deviation counts only up to this much noise
WILD = 5.0  # and not at all beyond this many times the benchmark's whole spread
OTHER_NOISE = 4.0  # times the variance: when the latest runs have this much, the older ones are forgotten
SPREAD_POWER = 0.4  # against a base, noise grows with this power of the printed spread
TABLE_SHARE = 0.6  # and this share of that is the mean of the whole table

# Levels.
MEMORY = 12  # points that a level averages
STREAK = 4.0  # standard errors: the latest few points make it jump when their mean is this far off
OTHER_LEVEL = 3.0  # evidence that an earlier or later level must gain to replace it

# The evidence of one run.
FREEDOM = 8.0  # of Student's t, before the run's own benchmarks tell how restless it is
UNEVEN = 0.15  # how much a group's members differ, as a share of its move
MEMBER_FREEDOM, MEMBER_SPIKES = 20.0, 0.04  # of one benchmark: its t, and how often it spikes
UNMOVED = 0.03  # the chance that a member does not move with its group
SPIKE_WORTH = 0.5  # the share that counts of evidence that spikes could explain
SMALL = 0.1  # a smaller move must be surer, by the logarithm of how many times smaller it is
SECONDED = 2.0  # standard errors that a group must show without its clearest member, to convict alone

# The patch's other runs, and the latest merges.
WITNESS_FREEDOM, WITNESS_SPIKES = 5.0, 0.01  # as for a member, of a group's move
REPEATS = 0.75  # the chance that another run has the same code
REPEAT_ERROR = 0.1  # how much a real move differs from run to run, as a share of it
REFUTED = 2.0  # the weight of witnesses against a run that would convict alone
RECENT = 6  # points of the main line that may have brought a move
BLAMED, CONVICTED = 0.15, 0.5  # the chance that the patch brought it, for `suspect` and for `regressed`
LOUD, PRIMED = 2.0, 0.5  # after a run with the first evidence, the next is looked at from the second

# Hindsight.
WORTH_A_TEST = 4.0  # evidence of the scan
REAL = 8.0  # evidence of a change, all told
ON_THE_LINE, ON_THE_LINE_HINTED = 6.0, 1.0  # the part that must be the main line's own
UNREFUTED = -3.0  # and that part, where a base has shown the change
OWN_RUNS = 8.0  # the most that the culprit's own runs can add
SHARP = 1.5  # evidence of a step against a slope
CLEAR, CLEAR_IF_DENIED = 2.0, 5.0  # its size in noise, unless those runs vouch for it
SAME_PLACE, SAME_SIZE, SAME_BENCHMARKS = 3.5, 6.0, 7.0  # evidence that two steps are one change
CALMEST = 0.7  # the share of the usual noise that the points around a step are taken to have, at least
NAMED, PROVEN, JOINED = 1.5, 3.0, 4.0  # standard errors: of each step of a change, of one, and of a newcomer
FLEET, QUICK_SHARE = 81, 0.25  # the typical machine is followed by this quantile of this many points
DRIFT = 3.0  # times the noise: the least drift
