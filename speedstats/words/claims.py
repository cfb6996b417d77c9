"""Where the subject stands against the reference, in words."""

from collections.abc import Iterator
from dataclasses import dataclass

from ingest.text import counted
from speedstats.answers.versus import SMOOTHING, Position, Spell
from speedstats.history.frames import History
from speedstats.words.names import describe_families, families_of, reference_name, subject_name, with_kinds
from speedstats.words.quantities import between, day, listed

_MOST_BEHIND, _MOST_SPELLS = 6, 2  # sentences


@dataclass(frozen=True)
class Claim:
    text: str
    families: list[str]  # its evidence


def tell_position(history: History, standing: Position) -> str:
    subject, reference = subject_name(history), reference_name(history)
    count = counted(standing.measured, "benchmark")
    if behind := len(standing.behind):
        return f"{subject} is behind {reference} in {behind} of {count}."
    return f"{subject} is level with or ahead of {reference} in {count}."


def claims(history: History, standing: Position) -> Iterator[Claim]:
    """What is behind, and then what once was."""
    kinds = families_of(with_kinds(history.benchmarks)).select("family", "kind")
    behind = standing.behind.join(kinds, on="family", maintain_order="left")
    for group in behind.partition_by("kind")[:_MOST_BEHIND]:
        families, speeds = group["family"].to_list(), group["relative_speed"]
        when = f"on {group['patch'][0]}" if history.is_short else f"over the last {SMOOTHING} merges"
        said = f"is behind: {between(speeds[0], speeds[-1])} of its speed {when}."
        yield Claim(f"{describe_families(history, families)} {said}", families)
    for spell in standing.was_behind[:_MOST_SPELLS]:
        yield Claim(f"{describe_families(history, [spell.family])} {_was(history, spell)}", [spell.family])
    if rest := [spell.family for spell in standing.was_behind[_MOST_SPELLS:]]:
        yield Claim(f"Also once behind, by less: {describe_families(history, rest)}.", rest)


def _was(history: History, spell: Spell) -> str:
    if history.is_short:
        speeds = between(spell.speeds[0], spell.speeds[-1])
        when = f"on {listed(spell.patches)} ({speeds} in {counted(len(spell.speeds), 'run')})"
    else:
        period = f"between {day(spell.first)} and {day(spell.last)}"
        when = f"for {len(spell.patches):,} merges {period} (down to {spell.low:.2f})"
    today = "It is no longer measured." if spell.now is None else f"It is now at {spell.now:.2f}."
    return f"was behind {when}. {today}"
