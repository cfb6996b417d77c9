"""What the Markdown outputs share: text that stays text, and links."""

from collections.abc import Callable, Iterable
from urllib.parse import urlencode

from ingest.settings import Settings
from ingest.text import printable, shortened
from speedstats.answers.escaping import to_markdown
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
