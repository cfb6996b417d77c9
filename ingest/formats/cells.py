"""Reads a table's cell: its text without the markup, and the time that it states."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from ingest.model import is_time

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_MS_IN = {
    spelling: ms
    for ms, spellings in {
        1e-9: "ps picosecond",
        1e-6: "ns nsec nanosecond",
        1e-3: "us μs usec μsec microsecond",  # casefold() turns the micro sign into this Greek mu
        1.0: "ms msec millisecond",
        1e3: "s sec second",
        6e4: "min minute",
        3.6e6: "h hr hour",
    }.items()
    for spelling in spellings.split()
}
# What a rate may count. Bytes are not here: MB/s is not the speed of one operation.
_OPERATIONS = {"op", "operation", "it", "iter", "iteration", "call", "run", "loop", "step", "req", "request"}
_OPERATIONS |= {"query", "queries", "tx", "txn", "item", "sample", "frame", "msg", "event", "token", "i"}
_PER_SECOND = {"hz", "ops", "rps", "qps", "tps", "fps", "ips"}
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
_NOTHING = {"", "n/a", "na", "n.a.", "-", "--", "---", "–", "—", "none", "null", "skipped"}
_MAX_CELL_CHARS = 1000

_MARKUP = re.compile(r"[`*<&\\]|\]\(|^_")  # most cells have none, and parsing is slow
# Only tags that GitHub renders: the `<int>` of `sort<int>` is part of a name.
_TAG = re.compile(
    r"</?(?:a|b|i|em|strong|code|tt|kbd|span|sub|sup|small|img|p|div|g-emoji|ins)(?:\s[^<>]*)?/?>"
)
_BREAK = re.compile(r"<br\s*/?>")
_WHOLLY_UNDERSCORED = re.compile(r"(_{1,2})[^_](?:.*[^_])?\1")
_PRODUCT = re.compile(r"\w\*+\w")
_EMOJI = re.compile(
    r"[\u2190-\u21ff\u2300-\u23ff\u25a0-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff\u200d]|(?<![\w:]):[a-z_+-][\w+-]*:(?![\w:])"
)

_NUMBER = r"(?:[1-9]\d{0,2}(?:[, _'’]\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_UNIT = r"[^\W\d_]+(?: ?/ ?[^\W\d_]+| per [^\W\d_]+| [^\W\d_]+/[^\W\d_]+)?|/[^\W\d_]+|%"
_SPREAD = rf"(?:±|\+/-|\+-) ?{_NUMBER}"
_VALUE = re.compile(
    rf"[~≈]? ?(?P<number>{_NUMBER}) ?(?:(?P<unit>{_UNIT})|{_SPREAD} ?(?:% ?)?(?P<late_unit>{_UNIT})?)?"
    r"(?P<rest>.*)"
)
_ASIDE = re.compile(r" ?(?:$|[(\[±]|\+/?-|[-+−][\d.]+ ?%)| [\d.,]+ \S+/op\b")  # may follow a value
_COMPOUND = re.compile(r"(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(\d+(?:\.\d+)?) ?s\b")


class UnreadableError(ValueError):
    """A cell that holds something, but not a time. The message says why."""


def plain(cell: str) -> str:
    """The cell as GitHub shows it, without emoji. Code keeps its characters."""
    cell = cell[:_MAX_CELL_CHARS].strip()
    return " ".join((_rendered(cell) if _MARKUP.search(cell) else _EMOJI.sub(" ", cell)).split())


@lru_cache(maxsize=4096)  # names and headings come again in every comment
def _rendered(cell: str) -> str:
    # Bots do not escape names such as `2*3*4` and `Model.__init__`, so there the marks are no emphasis.
    literal = {"*": bool(_PRODUCT.search(cell)), "_": not _WHOLLY_UNDERSCORED.fullmatch(cell)}
    parts = []
    for token in _markdown().parseInline(cell)[0].children or ():
        if token.type == "code_inline":
            parts.append(token.content)
        elif token.type == "text":
            parts.append(_EMOJI.sub(" ", token.content))
        elif token.type == "html_inline":
            parts.append(_TAG.sub("", _BREAK.sub(" ", token.content)))
        elif token.tag in ("em", "strong") and literal[token.markup[0]]:
            parts.append(token.markup)
    return "".join(parts)


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable(["autolink", "newline"])  # <std::string> is no link


def milliseconds(text: str, default_unit: str | None = None) -> float | None:
    """The time for one operation that a plain cell states; None if it says that there is none."""
    if text.casefold() in _NOTHING:
        return None
    compound = _COMPOUND.match(text)
    if compound and (compound[1] or compound[2]):
        hours, minutes, seconds = (float(part or 0) for part in compound.groups())
        number, unit, rest = (hours * 60 + minutes) * 60 + seconds, "s", text[compound.end() :]
    elif found := _VALUE.fullmatch(text):
        number, rest = float(re.sub(r"[, _'’]", "", found["number"])), found["rest"]
        unit = found["unit"] or found["late_unit"] or default_unit or ""
    else:
        raise UnreadableError(f"{text!r} is not a positive number")
    if not _ASIDE.match(rest):
        raise UnreadableError(f"{text!r} is not one number with its unit")
    if not unit:
        raise UnreadableError(f"{text!r} has no unit; set `unit` in the format")
    scale = unit_scale(unit)
    if scale is None:
        raise UnreadableError(f"{unit!r} is not a known unit of time or rate")
    ms, is_rate = scale
    if number > 0 and is_time(time := ms / number if is_rate else ms * number):
        return time
    raise UnreadableError(f"{text!r} is not a positive time")


def unit_scale(unit: str) -> tuple[float, bool] | None:
    """The milliseconds in one of this unit and whether it is a rate; None if it is neither time nor rate."""
    top, _, bottom = (part.strip() for part in unit.replace(" per ", "/").partition("/"))
    if (ms := _time_unit(top)) and (not bottom or _is_operation(bottom)):
        return ms, False
    for multiple, counted in ((1.0, top), (_MULTIPLES.get(top[:1]), top[1:].strip())):
        if multiple and not bottom and counted.casefold() in _PER_SECOND:
            return 1e3 / multiple, True
        if multiple and (ms := _time_unit(bottom)) and (not top or _is_operation(counted)):
            return ms / multiple, True
    return None


def _time_unit(word: str) -> float | None:
    word = word.casefold()
    return _MS_IN.get(word) or (_MS_IN.get(word.removesuffix("s")) if len(word) > 3 else None)


def _is_operation(word: str) -> bool:
    return not _OPERATIONS.isdisjoint({word.casefold(), word.casefold().removesuffix("s")})
