"""The list of formats. To add one, write its reader in this folder and give it an entry here.

A bot that prints a table or regular lines needs no reader: an entry in `presets.py` declares it.
The formats of result files are listed in `results/kinds.py`.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from ingest.formats import declared, oneflow, spec
from ingest.formats.presets import PRESETS
from ingest.model import Remark, Run
from ingest.settings import ready_format
from ingest.text import plain_lines

Lines = Sequence[str]


@dataclass(frozen=True, kw_only=True)
class CommentFormat:
    """`claims` is True for text with its marker, False for another's, and None if only reading can tell."""

    name: str
    claims: Callable[[Lines], bool | None]
    read: Callable[[Lines], Sequence[Run]]
    authors: Sequence[str] | None = None  # else those of the settings
    needs_marker: bool = True  # in a bot's comment; the user vouches for pasted text
    edited_in_place: bool = False
    is_trace: Callable[[Remark], bool] = lambda warning: True  # whether it alone shows that a run was there
    run_starts: Callable[[Lines], Iterable[int]] = lambda lines: ()


COMMENT_FORMATS = [
    CommentFormat(
        name="OneFlow",
        claims=lambda lines: oneflow.is_headed(lines) or None,
        read=lambda lines: [oneflow.parse(lines)],
        run_starts=oneflow.run_starts,
    ),
]


def comment_formats(declarations: Sequence[spec.Format]) -> list[CommentFormat]:
    """In the order in which they are tried: those that the settings declare come first."""
    return [*(_declared(each, f"format {n}") for n, each in enumerate(declarations, 1)), *COMMENT_FORMATS]


@cache
def ready_formats() -> list[CommentFormat]:
    """The presets, for text that no settings speak of. They read only what bears their sign."""
    return [replace(_declared(ready_format(name), name, needs_sign=True), authors=None) for name in PRESETS]


def run_starts(lines: Lines) -> list[int]:
    """The lines at which a run begins, in text that may hold several comments with nothing between them."""
    return sorted({at for each in COMMENT_FORMATS for at in each.run_starts(lines)})


@lru_cache(maxsize=256)
def _declared(declaration: spec.Format, name: str, needs_sign: bool = False) -> CommentFormat:
    preset = PRESETS.get(declaration.preset or "")
    sign = preset and re.compile(preset.sign)

    def claims(lines: Lines) -> bool | None:
        text = "\n".join(lines)
        is_signed = sign and sign.search(text)
        if (needs_sign and not is_signed) or any(_has(lines, each) for each in declaration.unless):
            return False
        if declaration.marker:
            return _has(lines, declaration.marker) or None
        return bool(is_signed and preset and preset.all_quiet and preset.all_quiet in text) or None

    def read(lines: Lines) -> list[Run]:
        return declared.parse(lines, declaration if claims(lines) else replace(declaration, marker=None))

    return CommentFormat(
        name=name,
        claims=claims,
        read=read,
        authors=declaration.authors,
        needs_marker=bool(declaration.marker),
        edited_in_place=declaration.edited_in_place,
        is_trace=lambda warning: bool(warning.family or (preset and not declaration.pattern)),
    )


def _has(lines: Lines, text: str | None) -> bool:
    if not text:
        return False
    return " ".join(" ".join(plain_lines(text)).split()) in " ".join(" ".join(lines).split())
