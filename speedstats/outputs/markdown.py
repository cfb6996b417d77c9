"""Plain text as Markdown for GitHub, where it cannot format anything, break a table or notify anyone."""

import html
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, urlencode

from ingest.settings import Settings
from ingest.text import printable, shortened
from speedstats.answers.names import PATCH_MENTION, label_of, short
from speedstats.history.frames import History

MAX_NAME, MAX_SENTENCE = 120, 900
URL_SIGNS = ":/?#&=%+@,;"  # that an address keeps when it is quoted

_SYNTAX = re.compile(r"[\\`*_\[\]|~$!]")
_ESCAPED_COMMAND = re.compile(r"\\`(speedstats [a-z /-]+)\\`")  # as our own messages write one
# GitHub finds mentions, emoji and addresses even in escaped text; a word joiner hides them.
_LIVE = re.compile(r"@|(?<=GH)-(?=\d)|:(?=//|[\w+-]+:)|(?<=www)\.", re.IGNORECASE)


def to_markdown(words: str, urls: Mapping[str, str] | None = None) -> str:
    """Escape a line of text. "#123" and "commit 74473d7" become links if `urls` has them."""

    def linked(found: re.Match[str]) -> str:
        url = urls and urls.get(found[0])
        # A bare reference would leave a backlink in that pull request.
        return markdown_link(found[0], url) if url else f"`{found[0]}`"

    words = _LIVE.sub("\\g<0>\u2060", " ".join(printable(words).split()))
    words = _SYNTAX.sub(r"\\\g<0>", html.escape(words, quote=False))
    return _ESCAPED_COMMAND.sub(r"`\1`", PATCH_MENTION.sub(linked, words))


def text(words: str, most: int = MAX_SENTENCE, urls: Mapping[str, str] | None = None) -> str:
    """Escape a text, cut to `most` characters so that a comment stays within GitHub's limit."""
    return to_markdown(shortened(words, most), urls)


def markdown_link(markdown: str, url: str) -> str:
    return f"[{markdown}]({quote(url, safe=URL_SIGNS)})"


def links(*places: tuple[str, str | None] | None) -> str:
    """Write links side by side, each given as its words and its address. Those with none are left out."""
    known = dict(place for place in places if place)
    return " · ".join(markdown_link(text(words), url) for words, url in known.items() if url)


def bullets(sentences: Iterable[str], urls: Mapping[str, str] | None = None) -> str:
    return "\n".join(f"- {text(sentence, urls=urls)}" for sentence in sentences)


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def document(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def command(lead: str, line: str | None) -> str:
    """Set a command apart, to be copied. It is indented, since a name in it could close a fence."""
    return f"{lead}\n\n    {' '.join(printable(line).splitlines())}" if line else ""


def caveats(history: History) -> str:
    """Say what must be said of the data wherever it goes."""
    said = [f"{label}."] if (label := label_of(history)) else []
    if history.source.complete is False:
        said.append("The stored history is incomplete, so this may be out of date.")
    return f"_{' '.join(said)}_" if said else ""


def patch_urls(history: History) -> dict[str, str]:
    """Map each patch, as a sentence mentions it, to its page on GitHub."""
    return {short(patch): url for patch, url in history.patches.select("patch", "url").drop_nulls().rows()}


def on_dashboard(settings: Settings | None, history: History, address: str) -> str | None:
    """Complete an address that has a query, if the settings say where the dashboard is."""
    if settings is None or not settings.dashboard_url:
        return None
    repo = urlencode({"repo": history.repo})
    return f"{settings.dashboard_url.rstrip('/')}{address.removeprefix('.')}&{repo}"
