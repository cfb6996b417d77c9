"""Read filters and searches as a person gives them. What cannot be read is reported, never dropped."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

import polars as pl

from ingest.model import MAX_PR
from speedstats.answers.facts import is_commit
from speedstats.answers.selection import NO_RUNNER, Selection
from speedstats.history.frames import History

_NUMBER = re.compile(r"(?:^#|/pull/)(\d{1,10})\b|^(\d{1,10})$", re.ASCII)
_COMMIT = re.compile(r"(?:^|/commit/)([0-9a-fA-F]{7,64})$")
_MODES = {"single gpu": "single", "single": "single", "ddp": "ddp"}


def read_selection(
    history: History, asked: Mapping[str, Sequence[str]]
) -> tuple[Selection, list[tuple[str, str]]]:
    """The selection, and each name and value that means nothing in this history. Case does not matter."""
    benchmarks, unknown = history.benchmarks, []

    def read(name: str, meaning: Callable[[str], Any]) -> tuple[Any, ...]:
        values = []
        for text in filter(None, asked.get(name, ())):
            try:
                values.append(meaning(text.strip()))
            except (KeyError, ValueError):
                unknown.append((name, text))
        return tuple(values)

    def among(names: Mapping[Any, Any]) -> Callable[[str], Any]:
        folded = {str(name).casefold(): value for name, value in names.items()}
        return lambda text: names[text] if text in names else folded[text.casefold()]

    def one_of(values: Sequence[Any]) -> Callable[[str], Any]:
        return among({value: value for value in values})

    families = dict(benchmarks["benchmark", "family"].rows()) | {name: name for name in benchmarks["family"]}
    first, last = (read(name, _pr) for name in ("first_pr", "last_pr"))
    days = sorted(read("dates", date.fromisoformat))
    selection = Selection(
        models=read("model", one_of(benchmarks["model"].to_list())),
        modes=read("mode", among(_MODES)),
        batch_sizes=read("batch", one_of(benchmarks["batch_size"].drop_nulls().to_list())),
        families=read("benchmark", among(families)),
        search=" ".join(read("search", str)),
        runners=read("runner", one_of([runner or NO_RUNNER for runner in history.runners])),
        first_pr=first[-1] if first else None,
        last_pr=last[-1] if last else None,
        since=days[0] if days else None,
        until=days[-1] if len(days) > 1 else None,
    )
    return selection, unknown


def _pr(text: str) -> int:
    if not 0 < (pr := int(text.removeprefix("#"))) <= MAX_PR:
        raise ValueError(text)
    return pr


def matching(history: History, words: str) -> pl.DataFrame:
    """The patches that a number, an address or a hash names, else those with all the words. Latest first."""
    patches = history.patches.reverse()
    if number := _NUMBER.search(words):
        named = patches.filter(pr=int(number[1] or number[2]))
        if len(named):
            return named
    if (commit := _COMMIT.search(words)) and len(named := patches.filter(is_commit(commit[1]))):
        return named
    text = pl.concat_str("patch", "title", "author", separator=" ", ignore_nulls=True).str.to_lowercase()
    return patches.filter(text.str.contains(word, literal=True) for word in words.lower().split())
