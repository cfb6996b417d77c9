"""The text that a browser would show of a saved HTML page, with folded sections open."""

import html
import re

# The standard library's parser takes quadratic time on unclosed tags, and this needs no tree.
_TOKEN = re.compile(r"<!--|<(/?)([a-zA-Z][\w-]*+)(?:[^<>\"']++|\"[^\"<]*+\"|'[^'<]*+')*+>|<[!?][^<>]*+>")
_UNSEEN = {"script", "style", "template", "textarea", "svg", "noscript"}
_BLOCKS = {
    "article", "blockquote", "body", "button", "clipboard-copy", "dd", "details", "div", "dt", "footer",
    "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "main", "nav", "p", "pre", "section",
    "summary", "table", "title", "tr", "ul",
}  # fmt: skip
_SPACE = re.compile(r"[ \t\r\n]+")
_DECIMAL_ENTITY = re.compile(r"&#\d{9,}")


def visible_text(page: str) -> str:
    """A table's cells are separated by tabs, as when the page is copied."""
    lines: list[list[str]] = [[]]
    at, preformatted = 0, False
    while found := _TOKEN.search(page, at):
        _add_text(lines, page[at : found.start()], preformatted)
        at, closing, tag = found.end(), bool(found[1]), (found[2] or "").lower()
        if found[0] == "<!--" or (tag in _UNSEEN and not closing and not found[0].endswith("/>")):
            end = re.compile(f"</{tag}\\s*>" if tag else "-->", re.IGNORECASE).search(page, at)
            at = end.end() if end else len(page)
        elif tag in ("td", "th") and not closing and lines[-1]:
            lines[-1].append("\t")
        elif tag == "br" or (tag in _BLOCKS and lines[-1]):
            lines.append([])
        if tag == "pre":
            preformatted = not closing
        elif tag == "table":
            lines.append([])
    _add_text(lines, page[at:], preformatted)
    return "\n".join("".join(line).strip(" ") for line in lines)


def _add_text(lines: list[list[str]], source: str, preformatted: bool) -> None:
    source = _DECIMAL_ENTITY.sub("\ufffd", source)  # `unescape` fails on thousands of digits
    text = html.unescape(source if preformatted else _SPACE.sub(" ", source))
    first, *rest = text.split("\n")
    if first.strip() or (first and lines[-1]):
        lines[-1].append(first)
    lines += [[line] if line else [] for line in rest]
