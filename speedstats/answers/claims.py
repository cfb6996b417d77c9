"""Where the subject stands against the reference, in words."""

from collections.abc import Iterator
from dataclasses import dataclass

from speedstats.answers.names import (
    describe_families,
    families_of,
    named,
    patch_list,
    reference_name,
    with_kinds,
)
from speedstats.answers.quantities import against, against_range, day
from speedstats.answers.versus import Position, Spell
from speedstats.history.frames import History

_MOST_BEHIND, _MOST_SPELLS = 6, 2  # sentences


@dataclass(frozen=True)
class Claim:
    text: str
    families: list[str]  # its evidence


def claims(history: History, standing: Position) -> Iterator[Claim]:
    """What is behind, and then what once was."""
    kinds = families_of(with_kinds(history.benchmarks)).select("family", "kind")
    groups = standing.behind.join(kinds, on="family", maintain_order="left").partition_by("kind")
    for group in groups[:_MOST_BEHIND]:
        families, speeds = group["family"].to_list(), group["relative_speed"]
        how = against_range(speeds[0], speeds[-1], reference_name(history))
        yield Claim(
            f"{describe_families(history, families)} is {how}, as of {named(group['patch'][0])}.", families
        )
    if rest := [family for group in groups[_MOST_BEHIND:] for family in group["family"]]:
        yield Claim(f"Also slower, by less: {describe_families(history, rest)}.", rest)
    for spell in standing.was_behind[:_MOST_SPELLS]:
        yield Claim(f"{describe_families(history, [spell.family])} {_was(history, spell)}", [spell.family])
    if rest := [spell.family for spell in standing.was_behind[_MOST_SPELLS:]]:
        yield Claim(f"Also once slower, by less: {describe_families(history, rest)}.", rest)


def _was(history: History, spell: Spell) -> str:
    reference = reference_name(history)
    if history.is_short or not spell.first:
        how = f"{against_range(spell.speeds[0], spell.speeds[-1], reference)} on {patch_list(spell.patches)}"
    else:
        how = f"up to {against(spell.low, reference)} between {day(spell.first)} and {day(spell.last)}"
    today = "It no longer runs." if spell.now is None else f"It is now {against(spell.now)}."
    return f"was {how}. {today}"
