"""How another bot's comments are declared, and the ready declarations."""

from dataclasses import dataclass
from typing import Any

ACTIONS_BOT = "github-actions[bot]"


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The headings of a table's columns."""

    name: str
    value: str
    reference: str | None = None
    unit: str | None = None
    runner: str | None = None
    parameters: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Format:
    """One `[[format]]` of the settings. It has a `table` or a `pattern`, never both."""

    authors: tuple[str, ...] = (ACTIONS_BOT,)
    marker: str | None = None
    unless: str | None = None
    table: Columns | None = None
    pattern: str | None = None
    unit: str | None = None
    runner: str | None = None
    section: str | None = None
    subject: str | None = None
    reference: str | None = None
    edited_in_place: bool = False
    in_reviews: bool = False


# Written as in a settings file, where `preset = NAME` supplies these keys and any of them may be overridden.
PRESETS: dict[str, dict[str, Any]] = {
    "github-action-benchmark": {
        "marker": "Benchmark suite",
        # An alert repeats the worst rows of a run. "Previous" is an earlier commit, so it is no reference.
        "unless": "Performance Alert",
        "table": {"name": "Benchmark suite", "value": "Current"},
        "edited_in_place": True,
        "in_reviews": True,
    },
    "go": {
        "pattern": r"^(?P<name>Benchmark(?![a-z])\S*)\s+(?P<iterations>\d+)\s+(?P<value>\S+ \S+)",
        "runner": r"^cpu: (.+)",
        "section": r"^pkg: (.+)",
    },
}
