"""Plain text into HTML and Markdown, where it stays text."""

import html
import re
from collections.abc import Callable

from markupsafe import Markup

from ingest.text import printable

_PR = re.compile(r"#\d{1,10}\b")
_COMMAND = re.compile(r"`(speedstats [\w /-]+)`")  # as our own messages write one
_MARKDOWN = re.compile(r"[\\`*_\[\]|~$!]")
# GitHub finds mentions, emoji and addresses even in escaped text; a joiner hides them.
_LIVE = re.compile(r"@|(?<=GH)-(?=\d)|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def to_html(text: str, link_to: Callable[[str], str | None] | None = None) -> Markup:
    """With `link_to`, each "#123" that it gives an address for becomes a link. `Markup` stays as it is."""
    if isinstance(text, Markup):
        return text

    def linked(found: re.Match[str]) -> str:
        url = link_to and link_to(found[0])
        return anchor(found[0], url) if url else found[0]

    escaped = html.escape(printable(text), quote=False)  # an escaped quote, &#39;, would look like a PR
    return Markup(_COMMAND.sub(r"<code>\1</code>", _PR.sub(linked, escaped)))


def anchor(text: str, url: str) -> Markup:
    return Markup('<a href="{}" target="_self">{}</a>').format(url, to_html(text))


def to_markdown(text: str) -> str:
    """One line for GitHub that cannot break a table, format, link or notify."""
    text = _LIVE.sub("\\g<0>\u2060", " ".join(printable(text).split()))
    text = _MARKDOWN.sub(r"\\\g<0>", html.escape(text, quote=False))
    return _PR.sub(r"`\g<0>`", text)  # a bare reference would leave a backlink in that pull request
