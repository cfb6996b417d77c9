"""Tell which later improvement undid each regression."""

import re
from collections import defaultdict
from dataclasses import dataclass

import polars as pl

from speedstats.history.frames import Kind

_RECOVERED = 0.75  # the share of a regression that must be undone
_ALIKE = 0.25  # an improvement within this share of a regression's size undoes just that one


@dataclass
class _Regression:
    row: int
    patch: str
    size: float
    left: float  # how much of it has not been undone yet


def with_recoveries(changes: pl.DataFrame, patches: pl.DataFrame) -> pl.DataFrame:
    """Add `recovered_by`, benchmark by benchmark. `changes` are in order, and have a `size` as a score.

    An improvement first undoes the regression that its title reverts, then one of its own size, and then
    the others, the newest first.
    """
    titles = dict(patches.select("patch", pl.col("title").fill_null("")).iter_rows())
    still_open: dict[tuple[str | None, str], list[_Regression]] = defaultdict(list)
    recovered_by: list[str | None] = [None] * len(changes)
    rows = changes.select("patch", "kind", "runner", "benchmark", "size").iter_rows()
    for row, (patch, kind, runner, benchmark, size) in enumerate(rows):
        regressions = still_open[runner, benchmark]
        if kind == Kind.REGRESSION:
            regressions.append(_Regression(row, patch, size, left=size))
        elif kind == Kind.IMPROVEMENT:
            gain = -size
            for regression in sorted(
                regressions, key=lambda each: _claim(each, patch, gain, titles), reverse=True
            ):
                undone = min(gain, regression.left)
                regression.left -= undone
                gain -= undone
                if regression.left <= (1 - _RECOVERED) * regression.size:
                    recovered_by[regression.row] = patch
                    regressions.remove(regression)
    return changes.with_columns(recovered_by=pl.Series(recovered_by, dtype=pl.String))


def _claim(
    regression: _Regression, patch: str, gain: float, titles: dict[str, str]
) -> tuple[bool, bool, int]:
    """Rank how likely it is that this regression is what the patch's improvement undid."""
    title, culprit = titles[patch], regression.patch
    mention = rf"{culprit}(?!\d)" if culprit.startswith("#") else re.escape(culprit[:7])
    is_named = bool(re.search(mention, title)) or f'"{titles[culprit]}"' in title
    is_alike = abs(regression.left - gain) < _ALIKE * regression.left
    return "revert" in title.lower() and is_named, is_alike, regression.row
