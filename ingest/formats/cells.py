"""Takes the markup out of a cell or a heading.

This is not a Markdown parser on purpose. Bots do not escape names such as `2*3*4`, `sort<int>` and
`Model.__init__`, and stored histories go by the names that these rules give.
"""

import html
import re
from functools import lru_cache

_MAX_CELL_CHARS = 1000

_ADDRESS = re.compile(r'(?<=\]\()https?://[^\s()]++| href="[^"]*+"')
_CODE = re.compile(r"(`+)(.+?)\1")
_LINK = re.compile(r"(!?)\[((?:[^\[\]]|\[[^\[\]]*\])*+)\]\((?:[^()]|\([^()]*\))*+\)")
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
_NO_MARKUP = re.compile(r"(?!_)[\wµ .,%/±+()-]*+", re.ASCII)


def plain(cell: str) -> str:
    """The cell as GitHub shows it, without emoji. Code keeps its characters."""
    if len(cell) > _MAX_CELL_CHARS:
        cell = _ADDRESS.sub("", cell)[:_MAX_CELL_CHARS]
    return " ".join((cell if _NO_MARKUP.fullmatch(cell.lstrip()) else _without_markup(cell)).split())


@lru_cache(maxsize=4096)  # names and headings come again in every comment
def _without_markup(cell: str) -> str:
    parts = _CODE.split(cell)
    text = "\0".join(part.replace("\0", "") for part in parts[::3])
    text = _LINK.sub(lambda link: "\0" * link[2].count("\0") if link[1] else link[2], text)
    text = _STRONG.sub(r"\2", _EMOJI.sub(" ", _TAG.sub("", _BREAK.sub(" ", text))))
    text = html.unescape(_ESCAPED.sub(r"\1", _WHOLLY_UNDERSCORED.sub(r"\2", text.strip())))
    code = iter(parts[2::3])
    return re.sub("\0", lambda _: next(code, ""), text)
