"""Plain text into HTML and Markdown, where it stays text."""

import html
import re
from collections.abc import Callable

from ingest.text import printable

_PR = re.compile(r"#\d{1,10}\b")
_COMMAND = re.compile(r"`(speedstats [\w /-]+)`")  # as our own messages write one
_MARKDOWN = re.compile(r"[\\`*_\[\]|~$!]")
# GitHub finds mentions, emoji and addresses even in escaped text; a joiner hides them.
_LIVE = re.compile(r"@|(?<=GH)-(?=\d)|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def to_html(text: str, link_to: Callable[[str], str | None] | None = None) -> str:
    """With `link_to`, each "#123" that it gives an address for becomes a link."""

    def linked(found: re.Match[str]) -> str:
        url = link_to and link_to(found[0])
        return anchor(found[0], url) if url else found[0]

    return _COMMAND.sub(r"<code>\1</code>", _PR.sub(linked, html.escape(printable(text), quote=False)))


def anchor(text: str, url: str) -> str:
    return f'<a href="{html.escape(url)}" target="_self">{to_html(text)}</a>'


def to_markdown(text: str) -> str:
    """One line for GitHub that cannot break a table, format, link or notify."""
    text = _LIVE.sub("\\g<0>\u2060", " ".join(printable(text).split()))
    text = _MARKDOWN.sub(r"\\\g<0>", html.escape(text, quote=False))
    return _PR.sub(r"`\g<0>`", text)  # a bare reference would leave a backlink in that pull request
