"""Sentences on a page. They go out as escaped HTML, since Markdown would act on titles and notes."""

from collections.abc import Iterable, Sequence
from typing import Literal
from urllib.parse import urlencode

import streamlit as st

from speedstats.answers.facts import bare
from speedstats.words.escaping import anchor, to_html

Tone = Literal["bad", "good", "warn", "plain"]

FILTERS = ("repo", "model", "mode", "batch", "benchmark", "search", "runner", "first_pr", "last_pr", "dates")


def page_url(page: str, **query: object) -> str:
    """An address within the dashboard that carries the current filters along."""
    filters = {name: values for name in FILTERS if (values := st.query_params.get_all(name))}
    return f"./{page}?{urlencode(filters | query, doseq=True)}".removesuffix("?")


def patch_url(patch: str) -> str:
    return page_url("pull_request", pr=bare(patch))


def sentence(text: str, link: tuple[str, str] | None = None) -> str:
    """HTML in which pull requests are links, followed by one more `link`: its words and address."""
    return to_html(text, patch_url) + (f" {anchor(link[0], link[1])}" if link else "")


def tag(text: str, tone: Tone = "plain") -> str:
    return f'<span class="tag {tone}">{to_html(text)}</span>'


def prose(*html: str) -> None:
    st.html(f'<div class="prose">{"".join(html)}</div>')


def title(text: str, below: str = "") -> None:
    prose(f"<h1>{to_html(text)}</h1>", _quiet(below))


def section(heading: str, below: str = "", items: Iterable[str] = ()) -> None:
    """`items` are HTML, from `sentence`."""
    prose(f"<h2>{to_html(heading)}</h2>", _quiet(below), _bullets(items))


def caption(text: str) -> None:
    prose(_quiet(text))


def callout(text: str, tone: Tone = "plain", details: Sequence[str] | None = None) -> None:
    """With `details`, the text is a headline above them."""
    lead = f'<p class="{"" if details is None else "lead"}">{sentence(text)}</p>'
    st.html(f'<div class="callout {tone}" role="status">{lead}{_bullets(map(sentence, details or ()))}</div>')


def source_line(label: str | None, facts: str) -> None:
    st.html(f'<div class="source">{tag(label, "warn") if label else ""}{to_html(facts)}</div>')


def _quiet(text: str) -> str:
    return f'<p class="quiet">{sentence(text)}</p>' if text else ""


def _bullets(items: Iterable[str]) -> str:
    listed = "".join(f"<li>{item}</li>" for item in items)
    return f"<ul>{listed}</ul>" if listed else ""
