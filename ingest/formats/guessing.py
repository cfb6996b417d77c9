"""Guesses which columns of an unknown bot's table hold the names, the figures and the base."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ingest.formats.figures import UnreadableError, figures
from ingest.formats.markup import plain, tables
from ingest.formats.printouts import unit_in
from ingest.formats.spec import Columns
from ingest.model import TIME, Statistic

_HEAD = re.compile(r"\b(?:pr|head|new|after|current|this)\b", re.IGNORECASE)
_BASE = re.compile(r"\b(?:base|baseline|main|master|old|before)\b", re.IGNORECASE)
_COMPARED = re.compile(r"\b(?:change|diff|delta|ratio|speed-?up)|Δ", re.IGNORECASE)
_NOT_A_VALUE = re.compile(rf"\b(?:max|error|std ?dev|previous|p\d+)\b|{_COMPARED.pattern}", re.IGNORECASE)
# Bots also post how long jobs and tests took, which is no benchmark.
_OF_CI = re.compile(r"\b(?:job|workflow|step|task|check|test|suite|passed|failed|deploy)", re.IGNORECASE)
_OF_SPEED = re.compile(r"bench|\bperf|latency|throughput|timings", re.IGNORECASE)


class Guess(NamedTuple):
    columns: Columns
    is_clear: bool  # only a clear guess is used to read; any other is offered for a person to check


def guessed_format(lines: Sequence[str], statistic: Statistic = "mean") -> Guess | None:
    """Returns the guess for the first table that has names and figures with units."""
    if not any("|" in line or "\t" in line or "<t" in line for line in lines):
        return None
    is_about_speed = bool(_OF_SPEED.search("\n".join(lines)))
    for head, *rows in tables(lines):
        cells = [list(map(plain, row.cells)) for row in rows if len(row.cells) == len(head.cells)]
        titles = list(map(plain, head.cells))
        if cells and (guess := _guess(titles, list(zip(*cells, strict=True)), statistic)):
            is_benchmark = is_about_speed or guess.columns.base or not _OF_CI.search(" ".join(titles))
            return Guess(guess.columns, guess.is_clear and bool(is_benchmark))
    return None


def _guess(titles: list[str], columns: list[tuple[str, ...]], statistic: Statistic) -> Guess | None:
    kept = [at for at, title in enumerate(titles) if not _NOT_A_VALUE.search(title)]
    metrics = {at: _metric(columns[at], titles[at]) for at in kept}
    name = next((at for at in kept if not metrics[at] and re.search(r"[^\W\d]", columns[at][0])), None)
    measured = [at for at in kept if metrics[at] == TIME] or [at for at in kept if metrics[at]]
    bases = [at for at in measured if _BASE.search(titles[at]) and not _HEAD.search(titles[at])]
    values = [at for at in measured if at not in bases]
    if name is None or not values:
        return None
    for preferred in (_HEAD.pattern, rf"\b{statistic}\b", r"\b(?:mean|average|avg)\b"):
        values = [at for at in values if re.search(preferred, titles[at], re.IGNORECASE)] or values
    is_clear = len(values) == 1 and len(bases) <= 1 and metrics[values[0]] == TIME
    if not bases and len(values) == 2 and any(map(_COMPARED.search, titles)):
        bases, values = values[:1], values[1:]

    # A column that tells two rows of one name apart is a parameter, unless it is a further figure.
    identities: list[object] = list(columns[name])
    parameters = []
    for at in kept:
        refined: list[object] = list(zip(identities, columns[at], strict=True))
        if (at < measured[0] or not metrics[at]) and len(set(refined)) > len(set(identities)):
            identities = refined
            parameters.append(titles[at])
    # A heading that is blank, or has a hash or a number that will change, is named by its place.
    keys = [title if re.fullmatch(r"\D+", title) else at for at, title in enumerate(titles, 1)]
    base = keys[bases[0]] if bases else None
    found = Columns(name=keys[name], value=keys[values[0]], base=base, parameters=tuple(parameters))
    rows_differ = all(parameters) and len(set(identities)) == len(identities)
    return Guess(found, is_clear and rows_differ)


def _metric(cells: Sequence[str], title: str) -> str | None:
    """Returns what the column's first figure measures, if it has one in a known unit."""
    for cell in cells[:5]:
        with suppress(UnreadableError):
            for each in figures(cell, unit_in(title))[:1]:
                return each.unit.metric if each.unit.worse else None
    return None
