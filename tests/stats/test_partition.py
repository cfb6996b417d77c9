"""The vectorised search, against slow and plain versions of the same definitions."""

from itertools import combinations, pairwise

import numpy as np
import pytest

from speedstats.stats.partition import loss, median_intervals, partition
from speedstats.stats.steps import Steps, share_in_order

PENALTY = 5.0


def total(values, starts):
    """The loss of each segment at its best whole level, plus the penalties. The noise is 1."""
    levels = np.unique(np.round(values[np.isfinite(values)]))
    segments = (values[first:end] for first, end in pairwise([0, *starts, len(values)]))
    return PENALTY * len(starts) + sum(loss(each[:, None] - levels).sum(axis=0).min() for each in segments)


@pytest.mark.parametrize("seed", range(4))
def test_no_other_partition_has_a_lower_total(seed):
    rng = np.random.default_rng(seed)
    values = rng.choice([0, 4, 30], (3, 5)).repeat(4, axis=0) + rng.standard_t(2, (12, 5))
    values[rng.random(values.shape) < 0.1] = np.nan
    found = partition(values, np.ones(values.shape), np.full(values.shape, PENALTY))
    assert found.any()
    for series, starts in zip(values.T, found.T, strict=True):
        every_choice = (each for count in range(4) for each in combinations(range(1, 12), count))
        least = min(total(series, each) for each in every_choice)
        assert total(series, np.flatnonzero(starts)) == pytest.approx(least, abs=0.05)


def test_a_spike_of_any_size_is_no_step_and_a_free_step_is_taken():
    values = np.array([[0] * 10 + [1e6] + [0] * 9, [0] * 10 + [1] * 10], dtype=float).T
    penalty = np.full(values.shape, 10.0)
    assert not partition(values, np.ones(values.shape), penalty).any()
    penalty[10, 1] = 0
    assert np.argwhere(partition(values, np.ones(values.shape), penalty)).tolist() == [[10, 1]]


def test_a_segments_median_lies_between_two_order_statistics():
    values = np.array([[*range(100), 7, np.nan, 1, 4]], dtype=float).T
    starts = np.arange(104)[:, None] == 100
    intervals = median_intervals(values, starts)[..., 0].T
    assert intervals[0].tolist() == [40, 49.5, 59]
    assert intervals[101].tolist() == [1, 4, 7]


def test_the_share_in_order_counts_pairs_across_a_step():
    values = np.array([[1, 2, 5, 3, np.nan, 6]], dtype=float).T
    steps = Steps.of(np.isfinite(values), np.arange(6)[:, None] == 3)
    assert share_in_order(steps.around(values)).tolist() == [5 / 6]
