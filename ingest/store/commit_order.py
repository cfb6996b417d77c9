"""Puts the commits of the default branch in order: git's where a clone told it, and otherwise by date."""

from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate

import polars as pl


def in_order(known: pl.DataFrame) -> pl.DataFrame:
    """Returns the default branch's commits from the first measured one to the last, and then the others.

    `known` has a row for each commit that was measured, which has a `printed` hash, or that is `in_git`.
    """
    known = known.sort("committed_at", "measured_at", "first_run", nulls_last=True)
    known = known.unique("commit", keep="first", maintain_order=True)
    default = known.filter(pl.col("branch").is_null())
    seconds = pl.col("committed_at").dt.epoch("s").cast(pl.Float64).fill_null(float("inf"))
    dates = dict(default.select("commit", seconds).iter_rows())
    parents = dict(default.filter("in_git").select("commit", "parent").iter_rows())
    measured = {commit: rank for rank, commit in enumerate(default.drop_nulls("printed")["commit"])}

    sort_keys = {commit: (dates[commit], rank, 0) for commit, rank in measured.items()}
    for chain in _chains(dates, parents, measured):
        rank = min((measured[commit] for commit in chain if commit in measured), default=0)
        # A rebase or a wrong clock can date a commit before its parent.
        for depth, date in enumerate(accumulate((dates[commit] for commit in chain), max)):
            sort_keys[chain[depth]] = date, rank, depth
    order = sorted(sort_keys, key=sort_keys.__getitem__)
    places = [place for place, commit in enumerate(order) if commit in measured]
    span = pl.DataFrame(
        {"commit": order[places[0] : places[-1] + 1] if places else []}, {"commit": pl.String}
    )

    commits = pl.concat([span.join(default, on="commit", maintain_order="left"), known.drop_nulls("branch")])
    return commits.with_columns(contiguous=(pl.col("parent") == pl.col("commit").shift()).fill_null(False))


def _chains(
    dates: Mapping[str, float], parents: Mapping[str, str | None], measured: Collection[str]
) -> Iterator[list[str]]:
    """Follows first parents back from each tip. Shallow clones leave several chains, with gaps between."""
    visited = set()
    for tip in sorted(parents.keys() - parents.values(), key=lambda tip: (dates[tip], tip), reverse=True):
        chain, commit = [], tip
        while commit in parents and commit not in visited:
            visited.add(commit)
            chain.append(commit)
            commit = parents[commit] or ""
        if commit in visited:  # a force push replaced this chain, so only its measured commits still matter
            chain = [each for each in chain if each in measured]
        yield chain[::-1]
