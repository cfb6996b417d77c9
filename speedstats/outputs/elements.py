"""Sentences as escaped HTML, since Markdown would act on titles and notes.

A `str` is text, and only `Markup` is HTML.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal
from urllib.parse import quote

from markupsafe import Markup, escape

from speedstats.answers.names import patch_address
from speedstats.charts.style import NEUTRAL, SUBJECT, Chart
from speedstats.outputs.markdown import to_html

Tone = Literal["bad", "good", "warn", "plain"]

_BEFORE_UNIT = re.compile(r"(?<=\d) (?=\S{1,20}(?: →|\)))")


def element(name: str, *content: str, look: str = "", **attributes: object) -> Markup:
    """Write an element. `look` holds classes of style.css. An attribute that is None is left out."""
    pairs = {"class": look or None, **attributes}.items()
    written = "".join(
        f' {key.replace("_", "-")}="{escape(value)}"' for key, value in pairs if value is not None
    )
    return Markup(f"<{name}{written}>{''.join(map(to_html, content))}</{name}>")


def link(text: str, address: str, look: str = "", **attributes: object) -> Markup:
    return element("a", text, look=look, href=address, **attributes)


def sentence(text: str) -> Markup:
    """Escape a text. Pull requests become links, and in "(1 ms → 2 ms)" no unit parts from its figure."""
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
    """Set cards side by side where there is room."""
    return element("div", *cards, look="pair")


def callout(text: str, tone: Tone = "plain", *more: str) -> Markup:
    """Set a text apart in a box. With `more`, it is a headline above it."""
    lead = element("p", sentence(text), look="lead" * bool(more))
    return element("div", lead, *more, look=f"callout {tone}", role="status")


def folded(summary: str, *content: str) -> Markup:
    return element("details", element("summary", summary), *content)


def field(
    name: str, value: str, label: str, hint: str = "", *, replaces: str = "", width: int = 200
) -> Markup:
    """Make a text box that sets the URL parameter `name` when Enter is pressed, and drops it when emptied.

    It keeps no state of its own, so Back restores it. `replaces` lists other parameters that it drops.
    Without a `hint`, the label stands inside the box.
    """
    box = element(
        "input",
        type="search",
        data_name=name,
        value=value,
        placeholder=hint or label,
        aria_label=label,
        data_replaces=replaces,
        autocomplete="off",
    )
    return element("label", label if hint else "", box, look="field", style=f"--width:{width}px")


def choice(name: str, value: str, label: str, options: Mapping[str, str], replaces: str = "") -> Markup:
    """Make a list that sets the URL parameter `name` to one of the keys of `options`; "" drops it."""
    each = (
        element("option", text, value=key, selected="" if key == value else None)
        for key, text in options.items()
    )
    return element(
        "label",
        label,
        element("select", *each, data_name=name, data_replaces=replaces, aria_label=label),
        look="field",
    )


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


_WIDTH, _HEIGHT, _EDGE = 120, 32, 3


def sparkline(values: Sequence[float], colour: str = SUBJECT, *, least_span: float = 0) -> Markup:
    """Draw a small line. With a `least_span`, mere noise looks flat."""
    if len(values) < 2:
        return Markup()
    spots = _spots(values, least_span)
    path = " ".join(f"{x},{y}" for x, y in spots)
    line = f"<polyline points='{path}' fill='none' stroke='{colour}' stroke-width='1.5'/>"
    return _image(line + _dot(*spots[-1], 2.3, colour))


def before_and_after(before: Sequence[float], after: Sequence[float], colour: str) -> Markup:
    spots = _spots([*before, *after], 0)
    return _image(
        "".join(_dot(*spot, 1.6, NEUTRAL if n < len(before) else colour) for n, spot in enumerate(spots))
    )


def _spots(values: Sequence[float], least_span: float) -> list[tuple[float, float]]:
    middle, span = (max(values) + min(values)) / 2, max(max(values) - min(values), least_span) or 1
    across = (_WIDTH - 2 * _EDGE) / max(len(values) - 1, 1)
    return [
        (
            round(_EDGE + n * across, 1),
            round(_HEIGHT / 2 - (_HEIGHT - 2 * _EDGE) * (value - middle) / span, 1),
        )
        for n, value in enumerate(values)
    ]


def _dot(x: float, y: float, radius: float, colour: str) -> str:
    return f"<circle cx='{x}' cy='{y}' r='{radius}' fill='{colour}'/>"


def _image(shapes: str) -> Markup:
    svg = f"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {_WIDTH} {_HEIGHT}'>{shapes}</svg>"
    return Markup('<img class="spark" alt="" src="data:image/svg+xml,{}">').format(quote(svg, safe=" ,/:='"))
