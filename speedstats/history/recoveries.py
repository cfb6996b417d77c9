"""Tell which later improvement won each regression back."""

import re

import polars as pl

from speedstats.history.frames import Kind

_RECOVERED = 0.75  # the share of a regression that must be won back
_ALIKE = 0.25  # an improvement within this share of a regression's size undoes just that one


def with_recoveries(changes: pl.DataFrame, patches: pl.DataFrame) -> pl.DataFrame:
    """Add `recovered_by`, benchmark by benchmark. `changes` are in order, and have a `size` as a score.

    An improvement first repays the regression that its title reverts, then one of its own size, and then
    the others, the newest first.
    """
    titles = dict(patches.select("patch", pl.col("title").fill_null("")).iter_rows())
    rows = changes.select("patch", "kind", "runner", "benchmark", "size").rows()
    owed: dict[tuple[str | None, str], dict[int, float]] = {}
    recovered_by: list[str | None] = [None] * len(rows)
    for index, (patch, kind, runner, benchmark, size) in enumerate(rows):
        debts = owed.setdefault((runner, benchmark), {})
        if kind == Kind.REGRESSION:
            debts[index] = size
        elif kind == Kind.IMPROVEMENT:
            ranks = {
                debt: (
                    _reverts(titles[patch], rows[debt][0], titles[rows[debt][0]]),
                    abs(left + size) < _ALIKE * left,
                    debt,
                )
                for debt, left in debts.items()
            }
            for debt in sorted(ranks, key=ranks.__getitem__, reverse=True):
                paid = min(-size, debts[debt])
                debts[debt], size = debts[debt] - paid, size + paid
                if debts[debt] <= (1 - _RECOVERED) * rows[debt][-1]:
                    recovered_by[debt] = patch
                    del debts[debt]
    return changes.with_columns(recovered_by=pl.Series(recovered_by, dtype=pl.String))


def _reverts(title: str, patch: str, its_title: str) -> bool:
    names_it = re.search(rf"{re.escape(patch[:7])}(?!\d)" if patch.startswith("#") else patch[:7], title)
    return "revert" in title.lower() and bool(names_it or f'"{its_title}"' in title)
