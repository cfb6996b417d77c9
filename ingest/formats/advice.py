"""Says what would read a comment that holds figures and is no run, or why nothing can."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ingest.formats.cells import plain
from ingest.formats.entries import unit_in
from ingest.formats.figures import UnreadableError, figures
from ingest.formats.parsing import parse
from ingest.formats.presets import PRESETS
from ingest.formats.spec import ACTIONS_BOT
from ingest.formats.table_layouts import Row, tables
from ingest.model import REPORT_MARKER, Reading
from ingest.settings import Settings
from ingest.text import plain_lines

_UNIT = r" ?(?:[nµμum]?s|secs?|[kKMG]i?B|bytes|ops/s(?:ec)?)\b"
_VALUE = re.compile(rf"(?<![-+−\w.,])\d[\d.,]{{0,20}}+(?:{_UNIT}| ++± ++[\d.]++ ++\w++/\w)")
_DIFFERENCE = re.compile(rf"[-+−] ?\d[\d.,]{{0,20}}+(?: ?%|{_UNIT})|\d ?[%x×] (?:faster|slower)")
_TOPIC = re.compile(r"bench|/op\b|perf(?:ormance)?\b|faster|slower|latency|throughput|size", re.IGNORECASE)
_HEAD = re.compile(r"\b(?:pr|head|new|after|current|this)\b", re.IGNORECASE)
_BASE = re.compile(r"\b(?:base|main|master|old|before)\b", re.IGNORECASE)
_NOT_A_VALUE = re.compile(r"\b(?:min|max|error|std ?dev|diff|change|delta|previous)|Δ", re.IGNORECASE)
_COMPARED = re.compile(r"\b(?:change|diff|delta|ratio)|Δ", re.IGNORECASE)
_ROWS_LOOKED_AT = 5


class Advice(NamedTuple):
    """`what` follows "posts" or "has". `settings` are lines of TOML."""

    what: str
    settings: tuple[str, ...] = ()


ALERTS = Advice(
    "only the alerts of github-action-benchmark, which hold part of a run. "
    "Set its `comment-always`, or import its data.js."
)


def preset_settings(preset: str, author: str | None) -> tuple[str, ...]:
    """Settings that read as the ready format does."""
    edited = () if PRESETS[preset].keys.get("edited_in_place") else ("edited_in_place = true",)
    return *_opening(author), f'preset = "{preset}"', *edited


def advice(body: str, author: str | None) -> Advice | None:
    found, lines = parse(body, None, Settings()), [line for line in plain_lines(body) if line[:1] != ">"]
    if isinstance(found, Reading) and found.measurements:
        if found.format not in PRESETS:
            return Advice(f"results in {found.format}'s format. To read them:", _opening(author)[1:])
        return Advice(f"the output of {found.format}. To read it:", preset_settings(found.format, author))
    if REPORT_MARKER in body:
        return None
    if any(text in body for text in PRESETS["github-action-benchmark"].keys["unless"]):
        return ALERTS
    if columns := next(_likely_columns(lines), None):
        what = "a table of figures that no format reads. Check these settings with `speedstats try`:"
        return Advice(what, (*_opening(author), f"table = {{ {columns} }}"))
    if not _TOPIC.search(body):
        return None
    if sum(bool(_VALUE.search(line)) for line in lines) > 1 or "ns/op" in body:
        return Advice("figures that no format reads. Declare a [[format]] with a `table` or a `pattern`.")
    if any(map(_DIFFERENCE.search, lines)):
        return Advice(
            "only differences. They cannot be read, because a history needs the figures themselves."
        )
    return None


def _opening(author: str | None) -> tuple[str, ...]:
    return "[[format]]", f"authors = [{_quoted(author or ACTIONS_BOT)}]"


def _likely_columns(lines: Sequence[str]) -> Iterator[str]:
    """A guess for a person to check. It is never used to read."""
    for head, *rows in tables(lines):
        titles = [plain(cell) for cell in head.cells]
        sample = [row for row in rows[:_ROWS_LOOKED_AT] if len(row.cells) == len(titles)]
        kept = [at for at, title in enumerate(titles) if _has_figures(sample, at, title)]
        words = (
            at for at in range(len(titles)) if sample and re.search(r"[^\W\d]", plain(sample[0].cells[at]))
        )
        name = next((at for at in words if at not in kept), None)
        kept = [at for at in kept if not _NOT_A_VALUE.search(titles[at])]
        bases = [at for at in kept if _BASE.search(titles[at])]
        if not bases and len(kept) == 2 and any(map(_COMPARED.search, titles)):
            bases = kept[:1]
        values = sorted((at for at in kept if at not in bases), key=lambda at: not _HEAD.search(titles[at]))
        if name is not None and values:
            roles = {"name": name, "value": values[0]} | ({"base": bases[0]} if bases else {})
            keys = [f"{role} = {_column(titles[at], at)}" for role, at in roles.items()]
            if len({row.cells[name] for row in sample}) < len(sample):
                keys.append(f"parameters = {_quoted(titles[name + 1 : kept[0]])}")
            yield ", ".join(keys)


def _has_figures(rows: Sequence[Row], at: int, title: str) -> bool:
    for row in rows:
        with suppress(UnreadableError):
            if any(each.unit.worse for each in figures(plain(row.cells[at]), unit_in(title))):
                return True
    return False


def _column(title: str, at: int) -> str:
    """By its place where the heading is blank, or has a hash or a number that will change."""
    return _quoted(title) if title and not re.search(r"\d", title) else str(at + 1)


def _quoted(text: str | list[str]) -> str:
    return json.dumps(text, ensure_ascii=False)
