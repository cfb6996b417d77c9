"""Reads a table's cell: its text without the markup, and the time that it states."""

import html
import re

from ingest.model import is_time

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

_CODE = re.compile(r"(`+)(.+?)\1")
_LINK = re.compile(r"(!?)\[((?:[^\[\]]|\[[^\[\]]*\])*+)\]\((?:[^()]|\([^()]*\))*+\)")
# Only tags that GitHub renders: the `<int>` of `sort<int>` is part of a name.
_TAG = re.compile(
    r"</?(?:a|b|i|em|strong|code|tt|kbd|span|sub|sup|small|img|p|div|g-emoji|ins)(?:\s[^<>]*)?/?>"
)
_BREAK = re.compile(r"<br\s*/?>")
_STRONG = re.compile(r"(?<![\w*])(\*{1,3})(?=\S)([^*]+?)\1(?![\w*])")
_WHOLLY_UNDERSCORED = re.compile(r"^(_{1,2})([^_](?:.*[^_])?)\1$")
_ESCAPED = re.compile(r"\\([!-/:-@\[-`{-~])")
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
    parts = _CODE.split(cell[:_MAX_CELL_CHARS])
    spans = parts[2::3]
    text = "\0".join(part.replace("\0", "") for part in parts[::3])
    text = _LINK.sub(lambda link: "\0" * link[2].count("\0") if link[1] else link[2], text)
    text = _STRONG.sub(r"\2", _EMOJI.sub(" ", _TAG.sub("", _BREAK.sub(" ", text))))
    text = html.unescape(_ESCAPED.sub(r"\1", _WHOLLY_UNDERSCORED.sub(r"\2", text.strip())))
    code = iter(spans)
    return " ".join(re.sub("\0", lambda _: next(code, ""), text).split())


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
