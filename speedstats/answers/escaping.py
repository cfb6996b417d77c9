"""Plain text into HTML and Markdown, where it stays text."""

import html
import re
from collections.abc import Callable
from urllib.parse import quote

from markupsafe import Markup

from ingest.text import printable

_PR = re.compile(r"#\d{1,10}\b")
_PATCH = re.compile(_PR.pattern + r"|(?<=\b[Cc]ommit )[0-9a-f]{7}\b")
_COMMAND = re.compile(r"`(speedstats [\w /-]+)`")  # as our own messages write one
_COMMAND_ESCAPED = re.compile(r"\\`(speedstats [a-z /-]+)\\`")
_MARKDOWN = re.compile(r"[\\`*_\[\]|~$!]")
# GitHub finds mentions, emoji and addresses even in escaped text; a joiner hides them.
_LIVE = re.compile(r"@|(?<=GH)-(?=\d)|:(?=//|[\w+-]+:)|(?<=www)\.", re.IGNORECASE)


def to_html(text: str, link_to: Callable[[str], str | None] | None = None) -> Markup:
    """Escape text, but not `Markup`. With `link_to`, "#123" and "commit 74473d7" become links."""
    if isinstance(text, Markup):
        return text

    def linked(found: re.Match[str]) -> str:
        url = link_to and link_to(found[0])
        return f'<a href="{html.escape(url)}">{found[0]}</a>' if url else found[0]

    escaped = html.escape(printable(text), quote=False)  # an escaped quote, &#39;, would look like a PR
    return Markup(_COMMAND.sub(r"<code>\1</code>", _PATCH.sub(linked, escaped)))


def to_markdown(text: str, link_to: Callable[[str], str | None] | None = None) -> str:
    """Write a line for GitHub that cannot break a table, format or notify. It links as `to_html` does."""

    def linked(found: re.Match[str]) -> str:
        url = link_to and link_to(found[0])
        # A bare reference would leave a backlink in that pull request.
        return markdown_link(found[0], url) if url else f"`{found[0]}`"

    text = _LIVE.sub("\\g<0>\u2060", " ".join(printable(text).split()))
    text = _MARKDOWN.sub(r"\\\g<0>", html.escape(text, quote=False))
    return _COMMAND_ESCAPED.sub(r"`\1`", _PATCH.sub(linked, text))


def markdown_link(markdown: str, url: str) -> str:
    return f"[{markdown}]({quote(url, safe=':/?#&=%+@,;')})"
