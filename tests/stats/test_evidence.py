"""The factor model and its group test, against the textbook's matrices."""

import numpy as np
import pytest

from speedstats.stats.evidence import Sample, strongest_claim
from speedstats.stats.groups import related
from speedstats.stats.noise import Noise, Precision, learn_noise, robust_machine_effect

SIZE = 12
OWN, MACHINE = np.linspace(0.005, 0.02, SIZE), np.linspace(0.05, 0.15, SIZE)[:, None]
PRECISION = Precision.of(OWN**-2, MACHINE)
INVERSE = np.linalg.inv(np.diag(OWN**2) + MACHINE @ MACHINE.T)
GROUPS = related(np.full(SIZE, np.nan))


def runs(count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, 1)) * MACHINE.T + rng.normal(size=(count, SIZE)) * OWN


def claim_of(deviations, *replicates):
    sample, *others = (Sample(np.arange(SIZE), each, PRECISION) for each in (deviations, *replicates))
    return strongest_claim(sample, GROUPS, GROUPS.information(PRECISION), others)


def moved(*members, size=0.1):
    return size * np.isin(np.arange(SIZE), members)


def test_the_precision_is_the_inverse_of_the_covariance_for_every_group():
    rows = GROUPS.members(np.arange(len(GROUPS.starts)), SIZE)
    assert PRECISION.times(runs(3)) == pytest.approx(runs(3) @ INVERSE)
    assert GROUPS.information(PRECISION) == pytest.approx(np.diag(rows @ INVERSE @ rows.T))


def test_own_noise_and_the_machine_are_learned_in_spite_of_spikes():
    deviations = runs(160)
    deviations[np.random.default_rng(1).random(deviations.shape) < 0.02] += 2
    noise = learn_noise(deviations)
    assert np.sqrt(noise.variance) == pytest.approx(OWN, rel=0.3)
    assert np.linalg.norm(noise.factors, axis=1) == pytest.approx(MACHINE[:, 0], rel=0.2)


def test_benchmarks_that_moved_have_no_say_in_the_machine_effect():
    deviations = MACHINE.T + moved(0, 1, 2, size=0.5)
    effect, _ = robust_machine_effect(deviations, Noise(OWN**2, MACHINE))
    assert effect == pytest.approx(MACHINE.T, rel=0.02)


@pytest.mark.parametrize("members", [(5,), (3, 4, 5), (1, 3, 6)], ids=["one", "neighbours", "scattered"])
def test_the_group_that_moved_is_found_on_a_slow_machine(members):
    claim = claim_of(runs(1)[0] + 2 * MACHINE[:, 0] + moved(*members, size=0.15))
    assert tuple(np.flatnonzero(claim.members)) == members
    assert claim.move == pytest.approx(0.15, abs=0.03)
    assert claim.evidence > 5


def test_a_replicate_adds_evidence_only_if_it_shows_the_same_move():
    first, second = runs(2)
    supports = [claim_of(first + moved(5), second + other).support for other in (moved(5), moved(6), 0)]
    assert supports[0] > 2.5 and max(supports[1:]) < 0


def test_a_run_whose_other_benchmarks_scatter_too_is_trusted_less():
    calm, scattered = (
        claim_of(scale * OWN * (-1) ** np.arange(SIZE) + moved(5, size=0.3)) for scale in (0.5, 3)
    )
    assert scattered.variance > 4 * calm.variance


def test_the_worked_example_of_the_manual():
    precision, groups = Precision.of(np.full(4, 0.01**-2), np.full((4, 1), 0.1)), related(np.full(4, np.nan))
    first, second = (
        Sample(np.arange(4), np.log(ratios), precision)
        for ratios in ([1.18, 1.1, 1.1, 1.1], [1.02, 0.95, 0.95, 0.95])
    )
    once = strongest_claim(first, groups, groups.information(precision), [])
    twice = strongest_claim(second, groups, groups.information(precision), [first])
    assert (once.move, once.variance**0.5) == pytest.approx((0.070, 0.0115), abs=0.001)
    assert (once.penalty, once.evidence, twice.support) == pytest.approx((2.8, 5.4, 5.1), abs=0.1)
