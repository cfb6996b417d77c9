"""Sentences on a page. They go out as escaped HTML, since Markdown would act on titles and notes.

A `str` is text, and only `Markup` is HTML.
"""

from collections.abc import Iterable, Sequence
from typing import Literal
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup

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


def sentence(text: str, link: tuple[str, str] | None = None) -> Markup:
    """Pull requests become links, and one more `link` follows: its words and address."""
    return to_html(text, patch_url) + (" " + anchor(*link) if link else "")


def element(name: str, *content: str, look: str = "") -> Markup:
    """`look` is a class of style.css."""
    return Markup('<{0} class="{1}">{2}</{0}>').format(name, look, Markup().join(map(to_html, content)))


def tag(text: str, tone: Tone = "plain") -> Markup:
    return element("span", text, look=f"tag {tone}")


def prose(*content: str) -> None:
    st.html(element("div", *content, look="prose"))


def title(text: str, below: str = "") -> None:
    prose(element("h1", text), _quiet(below))


def section(heading: str, below: str = "", items: Iterable[str] = ()) -> None:
    prose(element("h2", heading), _quiet(below), _bullets(items))


def caption(text: str) -> None:
    prose(_quiet(text))


def callout(text: str, tone: Tone = "plain", details: Sequence[str] | None = None) -> None:
    """With `details`, the text is a headline above them."""
    lead = element("p", sentence(text), look="" if details is None else "lead")
    st.html(
        Markup('<div class="callout {}" role="status">{}{}</div>').format(tone, lead, _bullets(details or ()))
    )


def source_line(label: str | None, facts: str) -> None:
    st.html(element("div", tag(label, "warn") if label else "", facts, look="source"))


def _quiet(text: str) -> str:
    return text and element("p", sentence(text), look="quiet")


def _bullets(items: Iterable[str]) -> str:
    bullets = [element("li", sentence(item)) for item in items]
    return element("ul", *bullets) if bullets else ""
