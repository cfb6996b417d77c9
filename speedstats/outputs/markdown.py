"""What the Markdown outputs share: text that stays text, tables, and links."""

from collections.abc import Callable, Iterable, Sequence
from urllib.parse import urlencode

import polars as pl

from ingest.settings import Settings
from ingest.text import shortened
from speedstats.answers import headings
from speedstats.answers.escaping import to_markdown
from speedstats.answers.facts import bare, is_echo, with_facts
from speedstats.answers.names import short
from speedstats.answers.quantities import change_of, figure_of
from speedstats.history.frames import History, Row

MAX_NAME, MAX_SENTENCE = 120, 900
MAX_UNFOLDED = 25  # rows of a table

Links = Callable[[str], str | None]


def text(words: str, most: int = MAX_SENTENCE, links: Links | None = None) -> str:
    return to_markdown(shortened(words, most), links)


def bullets(sentences: Iterable[str], links: Links | None = None) -> str:
    return "\n".join(f"- {text(sentence, links=links)}" for sentence in sentences)


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table(header: Sequence[str], lines: Sequence[str], words: int = 1) -> str:
    """The first `words` columns are aligned left, and the figures after them right."""
    rule = "|" + ":--|" * words + "--:|" * (len(header) - words)
    return "\n".join([line(text(cell, MAX_NAME) for cell in header), rule, *lines]) if lines else ""


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def document(*blocks: str | None) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def caveats(history: History) -> str:
    said = headings.caveats(history)
    return said and f"_{said}_"


def name_cell(row: Row, with_runner: bool) -> str:
    runner = f" on {text(row['runner'], MAX_NAME)}" if with_runner and row["runner"] else ""
    return text(row["benchmark"], MAX_NAME) + runner


def figure_cell(row: Row, column: str) -> str:
    return text(figure_of(row, column), MAX_NAME)  # a unit is whatever a bot printed


def steps_table(history: History, rows: pl.DataFrame) -> str:
    """The largest of some changes or drifts."""
    rows = with_facts(history, rows.filter(~is_echo(history)), "unit", "rate").sort(
        -pl.col("change_pct").abs(), maintain_order=True
    )
    several = rows["runner"].n_unique() > 1
    lines = [
        line([name_cell(row, several), figure_cell(row, "before"), figure_cell(row, "after"), change_of(row)])
        for row in rows.head(MAX_UNFOLDED).iter_rows(named=True)
    ]
    cut = f"\n\n{headings.did_not_fit(len(rows) - len(lines))}" if len(rows) > len(lines) else ""
    return table(headings.STEP_COLUMNS, lines) + cut


def github_links(history: History) -> Links:
    """The address of each patch, by the name that a sentence gives it."""
    return {short(patch): url for patch, url in history.patches.select("patch", "url").rows()}.get


def dashboard_page(settings: Settings | None, repo: str, page: str, **query: str) -> str | None:
    """Its address, if the settings say where the dashboard is."""
    if settings is None or not settings.dashboard_url:
        return None
    return f"{settings.dashboard_url.rstrip('/')}/{page}?{urlencode(query | {'repo': repo})}"


def patch_page(settings: Settings | None, repo: str, patch: str) -> str | None:
    key = "pr" if patch.startswith("#") else "commit"
    return dashboard_page(settings, repo, "pull_request", **{key: bare(patch)})
