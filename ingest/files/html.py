"""The text that a browser would show of a saved HTML page, with folded sections open."""

import re
from collections.abc import Iterator
from itertools import accumulate

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ingest.errors import SpeedstatsError
from ingest.limits import MAX_HTML_DEPTH

_UNSEEN = ["script", "style", "template", "textarea", "svg", "noscript"]
_BLOCKS = {
    "article", "blockquote", "body", "button", "clipboard-copy", "dd", "details", "div", "dt", "footer",
    "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "main", "nav", "p", "pre", "section",
    "summary", "table", "title", "tr", "ul",
}  # fmt: skip
_PAIRED_TAG = re.compile(r"<(/?)(?!(?:br|hr|img|input|link|meta|li|p|t[dhr])\b)[a-z][^<>]*+(?<!/)>", re.I)
_SPACE = re.compile(r"[ \t\r\n]+")


def visible_text(page: str) -> str:
    """A table's cells are separated by tabs, as when the page is copied."""
    # Parsing takes time in proportion to the tags times their depth.
    if max(accumulate(-1 if tag[1] else 1 for tag in _PAIRED_TAG.finditer(page)), default=0) > MAX_HTML_DEPTH:
        raise SpeedstatsError(f"its HTML is nested deeper than the limit of {MAX_HTML_DEPTH:,}.")
    tree = LexborHTMLParser(page)
    tree.strip_tags(_UNSEEN)
    lines: list[list[str]] = [[]]
    preformatted = False
    for node, entering in _walk(tree.root):
        if node.is_text_node:
            text = node.text_content or ""
            first, *rest = (text if preformatted else _SPACE.sub(" ", text)).split("\n")
            if first.strip() or (first and lines[-1]):
                lines[-1].append(first)
            lines += [[line] if line else [] for line in rest]
        elif node.tag in ("td", "th") and entering and lines[-1]:
            lines[-1].append("\t")
        elif node.tag == "br" or (node.tag in _BLOCKS and lines[-1]):
            lines.append([])
        if node.tag == "pre":
            preformatted = entering
        elif node.tag == "table":
            lines.append([])
    return "\n".join("".join(line).strip(" ") for line in lines)


def _walk(root: LexborNode | None) -> Iterator[tuple[LexborNode, bool]]:
    """Each node as it is entered, and again as it is left if it has children."""
    stack = [(root, True)] if root else []
    while stack:
        node, entering = stack.pop()
        yield node, entering
        if entering and (children := list(node.iter(include_text=True))):
            stack += [(node, False), *((child, True) for child in reversed(children))]
