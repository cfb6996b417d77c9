"""What the Markdown outputs share: text that stays text, and links."""

import html
import re
from collections.abc import Callable, Iterable
from urllib.parse import quote, urlencode

from markupsafe import Markup

from ingest.settings import Settings
from ingest.text import printable, shortened
from speedstats.answers.names import label_of, short
from speedstats.history.frames import History

MAX_NAME, MAX_SENTENCE = 120, 900

Links = Callable[[str], str | None]


def text(words: str, most: int = MAX_SENTENCE, links: Links | None = None) -> str:
    return to_markdown(shortened(words, most), links)


def bullets(sentences: Iterable[str], links: Links | None = None) -> str:
    return "\n".join(f"- {text(sentence, links=links)}" for sentence in sentences)


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def document(*blocks: str | None) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def command(lead: str, line: str | None) -> str:
    """Set a command apart, to be copied. It is indented, since a name in it could close a fence."""
    return f"{lead}\n\n    {printable(line).replace(chr(10), ' ')}" if line else ""


def caveats(history: History) -> str:
    """Say what must be said of the data wherever it goes."""
    said = [f"{label}."] if (label := label_of(history)) else []
    if history.source.complete is False:
        said.append("The stored history is incomplete, so this may be out of date.")
    return f"_{' '.join(said)}_" if said else ""


def github_links(history: History) -> Links:
    """Look up the address of a patch by the name that a sentence gives it."""
    return {short(patch): url for patch, url in history.patches.select("patch", "url").rows()}.get


def on_dashboard(settings: Settings | None, history: History, address: str) -> str | None:
    """Complete an address with a query within the dashboard, if the settings say where that is."""
    if settings is None or not settings.dashboard_url:
        return None
    return (
        f"{settings.dashboard_url.rstrip('/')}{address.removeprefix('.')}&{urlencode({'repo': history.repo})}"
    )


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
