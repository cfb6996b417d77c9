"""The noise model, and the least squares that rest on it."""

import numpy as np
import pytest

from speedstats.stats.controls import precision_of, rival_moved_too
from speedstats.stats.covariance import learn_noise
from speedstats.stats.evidence import Sample, fit_of
from speedstats.stats.habits import Habits
from tests.stats.made import NOISE, SIZE, UNKNOWN, moved, noise, precision


def test_woodbury_gives_what_a_dense_inverse_does():
    rng = np.random.default_rng(0)
    variance, factors, rows = rng.uniform(1, 4, 9), rng.normal(size=(9, 3)), rng.normal(size=(4, 9))
    covariance = np.diag(variance) + factors @ factors.T
    quick, dense = precision_of(1 / variance, factors), np.linalg.inv(covariance)
    assert quick.times(rows) == pytest.approx(rows @ dense)
    assert quick.diagonal == pytest.approx(dense.diagonal())
    groups = (rows > 0).astype(float)
    assert quick.information(groups) == pytest.approx((groups @ dense @ groups.T).diagonal())
    assert quick.machine(rows) == pytest.approx(rows @ dense @ factors @ factors.T)
    rest = quick.without(np.arange(9) < 2).times(rows)
    assert rest[:, 2:] == pytest.approx(rows[:, 2:] @ np.linalg.inv(covariance[2:, 2:]))


def test_the_other_benchmarks_take_the_machine_out_of_a_move_and_its_variance_is_true():
    group = moved(1.0, 3, 4)[None]
    fits = [
        fit_of(Sample(np.arange(SIZE), row + moved(0.05, 3, 4), precision(0.2)), group)
        for row in noise(400, machine=0.2)
    ]
    moves, expected = np.array([fit.moves[0] for fit in fits]), NOISE * np.sqrt(1 / 2 + 1 / 10)
    assert moves.mean() == pytest.approx(0.05, abs=0.002)
    assert moves.std() == pytest.approx(expected, rel=0.1)
    assert np.median([fit.variances[0] for fit in fits]) ** 0.5 == pytest.approx(expected, rel=0.1)


def test_a_run_in_which_everything_is_off_is_trusted_less():
    calm, restless = (
        fit_of(Sample(np.arange(SIZE), times * noise(1)[0], precision()), moved(1.0, 3, 4)[None])
        for times in (1, 6)
    )
    assert restless.variances[0] > 4 * calm.variances[0]


def test_each_benchmarks_share_of_the_machine_is_learned_through_spikes_and_gaps():
    rng, shares = np.random.default_rng(1), np.linspace(0.03, 0.09, SIZE)
    rows = noise(160) + rng.normal(size=(160, 1)) * shares
    rows += (rng.random(rows.shape) < 0.02) * rng.uniform(0.2, 2, rows.shape)
    rows[rng.random(rows.shape) < 0.03] = np.nan
    learned = learn_noise(rows)
    assert np.sqrt((learned.factors**2).sum(axis=1)) == pytest.approx(shares, rel=0.25)
    assert np.sqrt(learned.variance) == pytest.approx(np.full(SIZE, NOISE), rel=0.4)


def test_benchmarks_that_share_nothing_are_given_no_cause():
    assert (learn_noise(noise(160)).factors ** 2).sum(axis=1).mean() < 0.1 * NOISE**2


@pytest.mark.parametrize(("before", "after"), [(1, 5), (10, 1)])
def test_noise_that_changes_is_learned_again_long_before_the_old_runs_are_outnumbered(before, after):
    habits, slots = Habits.of(SIZE), np.arange(SIZE)
    for row in np.concatenate([before * noise(120), after * noise(40, seed=1)]):
        habits.add(slots, row, UNKNOWN, paired=False)
        habits.learn(slots)
    assert np.median(habits.noise.variance) ** 0.5 == pytest.approx(after * NOISE, rel=0.3)


@pytest.mark.parametrize(
    ("rival", "rival_noise", "expected"),
    [
        ([0.1] * 4, 0.03, True),
        ([0.02] * 4, 0.003, False),
        ([0.1] * 4, 0.3, False),
        ([np.nan] * 4, 0.03, False),
    ],
)
def test_a_rival_vouches_for_the_machine_if_it_follows_most_of_the_move_beyond_chance(
    rival, rival_noise, expected
):
    assert rival_moved_too(np.full(4, 0.1), np.array(rival), np.full(4, rival_noise)) is expected


def test_a_benchmark_that_moved_has_little_say_about_the_machine():
    deviations = 0.1 + moved(0.9, 0) + moved(0.3, 5)
    assert precision(0.1).machine(deviations)[1] > 0.19
    assert precision(0.1).robust_machine(deviations)[1] == pytest.approx(0.1, abs=0.005)
