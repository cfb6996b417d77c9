"""Sentences as escaped HTML, since Markdown would act on titles and notes.

A `str` is text, and only `Markup` is HTML.
"""

import re
from collections.abc import Iterable
from typing import Literal

from markupsafe import Markup

from speedstats.answers.addresses import patch_address
from speedstats.answers.escaping import to_html
from speedstats.charts.style import Chart

Tone = Literal["bad", "good", "warn", "plain"]

_BEFORE_UNIT = re.compile(r"(?<=\d) (?=\S{1,20}(?: →|\)))")


def element(name: str, *content: str, look: str = "", **attributes: object) -> Markup:
    """`look` holds classes of style.css. An attribute that is None is left out."""
    pairs = ((key.replace("_", "-"), value) for key, value in {"class": look or None, **attributes}.items())
    written = Markup().join(Markup(' {}="{}"').format(*pair) for pair in pairs if pair[1] is not None)
    return Markup("<{0}{1}>{2}</{0}>").format(name, written, Markup().join(map(to_html, content)))


def link(text: str, address: str, look: str = "", **attributes: object) -> Markup:
    return element("a", text, look=look, href=address, **attributes)


def sentence(text: str) -> Markup:
    """Pull requests become links, and in "(1 ms → 2 ms)" no unit parts from its figure."""
    whole = text if isinstance(text, Markup) else _BEFORE_UNIT.sub("\u00a0", text)
    return to_html(whole, patch_address)


def tag(text: str, tone: Tone = "plain") -> Markup:
    return element("span", text, look=f"tag {tone}")


def quiet(*content: str) -> Markup:
    return element("p", *map(sentence, content), look="quiet") if any(content) else Markup()


def bullets(items: Iterable[str]) -> Markup:
    listed = [element("li", sentence(item)) for item in items]
    return element("ul", *listed) if listed else Markup()


def section(heading: str, below: str = "", aside: str = "") -> Markup:
    return element("header", element("h2", heading), aside, look="section") + quiet(below)


def card(*content: str) -> Markup:
    return element("section", *content, look="card")


def pair(*cards: str) -> Markup:
    """Side by side where there is room."""
    return element("div", *cards, look="pair")


def callout(text: str, tone: Tone = "plain", *more: str) -> Markup:
    """With `more`, the text is a headline above it."""
    lead = element("p", sentence(text), look="lead" * bool(more))
    return element("div", lead, *more, look=f"callout {tone}", role="status")


def folded(summary: str, *content: str) -> Markup:
    return element("details", element("summary", summary), *content)


def chart_heading(chart: Chart) -> Markup:
    saves = (
        element("button", kind.upper(), data_save=kind, title="Download this chart")
        for kind in ("png", "svg")
    )
    return section(chart.title, chart.note, element("span", *saves, look="saves"))


def tile(
    label: str, figure: str, below: str = "", *, tone: Tone = "plain", trend: str = "", to: str | None = None
) -> Markup:
    parts = element("span", label, look="label"), element("strong", figure, look=f"change {tone}"), trend
    return element(
        "a" if to else "div", *parts, element("span", below, look="quiet"), look="tile card", href=to
    )


def tiles(*each: Markup) -> Markup:
    return element("div", *each, look="tiles")
