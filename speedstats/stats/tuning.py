"""Every number that the method rests on, with its meaning. docs/method.md explains how they are used.

"Noise" is one standard deviation. Evidence and penalties are in log odds, and sizes are differences of
logarithms, so 0.01 is about one per cent. Values that follow from a formula stand beside that formula.
"""

# Policy: what is worth a person's time, and what is too old to rely on. These were chosen, not measured.

MIN_CHANGE = 0.0075  # nothing smaller is reported, however certain
MIN_DRIFT = 0.05  # nor is a smaller drift, which has no culprit
MIN_NOISE = 0.001  # a series that never varied still cannot vouch for less
MIN_POINTS = 4  # with fewer, only a change beyond doubt gets a verdict
RETIRED_AFTER_DAYS = 183  # a benchmark that is unseen for this long is no longer expected
MAX_UNMEASURED_MERGES = 25  # and after this many merges without it, nobody knows its level
STALE_BRANCH_DAYS = 5  # a branch may start from a commit this much older than its pull request

# The rest were tuned on changes planted in real noise, on untouched real histories and on simulated ones.

# The noise model.
WINDOW = 160  # runs from which the noise, the worst spike and the thresholds are learned
RELEARN = 20  # the noise is learned again after this many runs, or sooner in a young job
FACTORS = 6  # causes that a run's benchmarks share, at most
FIRST_NOISE = 0.02  # of a benchmark, and of its machine, until some is seen
FEW = 3.0  # noise that is learned from n runs is widened by 1 + FEW / n
CLIP = 2.5  # deviations are winsorised at this much noise
OUTLIER = 4.0  # and beyond this much they are no noise at all
FREEDOM = 8.0  # of Student's t
SPIKES = 0.03  # the chance that a figure is a spike, or any other accident
SPREAD_POWER = 0.4  # against a base, noise grows with this power of the printed spread

# Baselines.
MEMORY = 12  # points that a level averages
RECENT = 7  # points in which a step can be noticed, or inherited from
OTHER_LEVEL = 3.0  # evidence that an earlier or later level must gain to replace the current one

# Verdicts.
FAR = 1.75  # one run is enough at this many times the worst that the job has shown
FAR_IF_QUIET = 1.3  # which falls to this for a benchmark that has long had only small spikes
SMALL = 0.1  # a smaller move must be surer, and a larger step less so
SHAPES = 0.25, 0.1, 0.55, 0.1  # how often a change moves one benchmark, all, neighbours, or any others
UNEVEN = 0.15  # how much a move differs between a group's members, and between runs, as a share of it
REPLICATES = 2  # of a patch's other runs are asked, from the same job and as many from others
REPEATS = 0.75  # the chance that such a run has the same code
REPLICATED = 2.25  # the evidence with which they bear a move out
TWICE = 2.5  # and that the run and its replicates need together
VISIBLE = 2.0  # in units of noise: what a member of a group must show to be named
RERUNS = 0.1  # the share of ordinary runs that may be `suspect`; half as many with a base or a reference
SUSPECT, SUSPECT_WITH_CONTROL = -1.0, 3.0  # the least evidence for `suspect`
ALONE, ALONE_WITH_REFERENCE = 12.0, 0.5  # the evidence with which several benchmarks of one run suffice

# Change-point detection.
BLOCK = 200  # points that are searched together
NEARBY = 25  # points on each side by which a step is weighed
LASTING = 5  # and the few next to it, which must show it too
PENALTY = 10.0  # of a step
CAP = 4.0  # the most that one point can cost
JOIN = 6.0  # what a step may give up to join another, and the most that one run says of a culprit
CLEAR = 3.0  # a step must be this many times the scatter around it, without the machine effect
APART = 0.85  # or else be over SMALL, with this share of the pairs of figures across it in its order
MOST = 0.5  # the share of a job's benchmarks beyond which they are no control for one another
UNMEASURED_ODDS = 0.25  # of a pull request that CI skipped, against one that it measured
SCHWARZ = 4.0  # `change_points` has a penalty of this many times the logarithm of the length
