"""Puts the commits of the default branch in order: git's where a clone told it, and otherwise by date."""

from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate


def in_order(
    dates: Mapping[str, float], parents: Mapping[str, str | None], measured: Sequence[str]
) -> list[str]:
    """Gives the commits from the first measured one to the last, oldest first.

    `dates` has every commit's, or infinity if it is unknown. `parents` has the commits that git knows, and
    the order of `measured` settles ties.
    """
    rank = {commit: place for place, commit in enumerate(measured)}
    places = {commit: (dates[commit], rank[commit], 0) for commit in measured}
    for chain in _chains(dates, parents, rank):
        # A rebase or a wrong clock can date a commit before its parent.
        chain_rank = min((rank[commit] for commit in chain if commit in rank), default=0)
        rising_dates = accumulate((dates[commit] for commit in chain), max)
        for depth, (commit, date) in enumerate(zip(chain, rising_dates, strict=True)):
            places[commit] = date, chain_rank, depth
    ordered = sorted(places, key=places.__getitem__)
    ends = [place for place, commit in enumerate(ordered) if commit in rank]
    return ordered[ends[0] : ends[-1] + 1] if ends else []


def _chains(
    dates: Mapping[str, float], parents: Mapping[str, str | None], measured: Collection[str]
) -> list[list[str]]:
    """Follows first parents back from each tip. Shallow clones leave several chains, with gaps between."""
    tips = sorted(parents.keys() - parents.values(), key=lambda tip: (dates[tip], tip), reverse=True)
    chains, visited = [], set()
    for tip in tips:
        chain, commit = [], tip
        while commit in parents and commit not in visited:
            visited.add(commit)
            chain.append(commit)
            commit = parents[commit] or ""
        if commit in visited:  # a force push replaced this chain, so only its measured commits still matter
            chain = [each for each in chain if each in measured]
        chains.append(chain[::-1])
    return chains
