"""Describes a `[[format]]` of the settings. docs/reference.md explains each key."""

from dataclasses import dataclass
from typing import Literal

ACTIONS_BOT = "github-actions[bot]"
UNNAMED_SUITE = "Benchmark"  # github-action-benchmark's default

Column = str | int  # its heading, or its place: 1 is the first and -1 the last


@dataclass(frozen=True, kw_only=True)
class Columns:
    name: Column
    value: Column
    base: Column | None = None
    reference: Column | None = None
    spread: Column | None = None
    unit: Column | None = None
    runner: Column | None = None
    section: Column | None = None
    parameters: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Format:
    """One `[[format]]` of the settings, with what its preset supplies."""

    preset: str | None = None
    authors: tuple[str, ...] = (ACTIONS_BOT,)
    marker: str | None = None
    unless: tuple[str, ...] = ()
    table: Columns | None = None
    pattern: str | None = None
    unit: str | None = None
    better: Literal["lower", "higher"] | None = None
    runner: str | None = None
    suite: str | None = None
    section: str | None = None
    commit: str | None = None
    subject: str | None = None
    reference: str | None = None
    only_changes: bool = False
    edited_in_place: bool = False
    in_reviews: bool = False
