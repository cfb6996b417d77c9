"""The parts that pages are made of, as HTML. A `str` is text and gets escaped; only `Markup` is HTML."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal
from urllib.parse import quote

from markupsafe import Markup, escape

from ingest.text import printable
from speedstats.answers.names import PATCH_MENTION, patch_address
from speedstats.charts.style import NEUTRAL, SUBJECT, Chart

Tone = Literal["bad", "good", "warn", "plain"]

_COMMAND = re.compile(r"`(speedstats [\w /-]+)`")  # as our own messages write one
_BEFORE_UNIT = re.compile(r"(?<=\d) (?=\S{1,20}(?: →|\)))")
_WIDTH, _HEIGHT, _EDGE = 120, 32, 3  # of a sparkline


def _escaped(text: str) -> str:
    if isinstance(text, Markup):
        return text
    # Quotes stay as they are, since &#39; would look like a pull request.
    return _COMMAND.sub(r"<code>\1</code>", html.escape(printable(text), quote=False))


def element(name: str, *content: str, look: str = "", **attributes: object) -> Markup:
    """Write an element. `look` holds classes of style.css. An attribute that is None is left out."""
    given = {key: value for key, value in {"class": look or None, **attributes}.items() if value is not None}
    written = "".join(f' {key.replace("_", "-")}="{escape(value)}"' for key, value in given.items())
    return Markup(f"<{name}{written}>{''.join(map(_escaped, content))}</{name}>")


def link(text: str, address: str, look: str = "", **attributes: object) -> Markup:
    return element("a", text, look=look, href=address, **attributes)


def sentence(text: str) -> Markup:
    """Escape a text. Pull requests become links, and in "(1 ms → 2 ms)" no unit parts from its figure."""
    if isinstance(text, Markup):
        return text
    escaped = _escaped(_BEFORE_UNIT.sub("\u00a0", text))
    return Markup(PATCH_MENTION.sub(lambda found: link(found[0], patch_address(found[0])), escaped))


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


def callout(text: str, tone: Tone = "plain", *more: str) -> Markup:
    """Set a text apart in a box. With `more`, the text is a headline above that."""
    lead = element("p", sentence(text), look="lead" if more else "")
    return element("div", lead, *more, look=f"callout {tone}", role="status")


def folded(summary: str, *content: str) -> Markup:
    return element("details", element("summary", summary), *content) if any(content) else Markup()


def field(
    name: str, value: str, label: str, hint: str = "", *, replaces: str = "", width: int = 200
) -> Markup:
    """Make a text box that sets the URL parameter `name` when Enter is pressed, and drops it when emptied.

    It keeps no state of its own, so Back restores it. `replaces` lists other parameters that it drops.
    Without a `hint`, the label stands inside the box.
    """
    binding = {"data_name": name, "data_replaces": replaces, "aria_label": label, "autocomplete": "off"}
    box = element("input", type="search", value=value, placeholder=hint or label, **binding)
    return element("label", label if hint else "", box, look="field", style=f"--width:{width}px")


def choice(name: str, value: str, label: str, options: Mapping[str, str], replaces: str = "") -> Markup:
    """Make a list that sets the URL parameter `name` to one of the keys of `options`; "" drops it."""
    each = (element("option", options[key], value=key, selected=key == value or None) for key in options)
    select = element("select", *each, data_name=name, data_replaces=replaces, aria_label=label)
    return element("label", label, select, look="field")


def chart_heading(chart: Chart) -> Markup:
    saves = [element("button", kind.upper(), data_save=kind, title="Download") for kind in ("png", "svg")]
    return section(chart.title, chart.note, element("span", *saves, look="saves"))


def tile(
    label: str, figure: str, below: str = "", *, tone: Tone = "plain", trend: str = "", to: str | None = None
) -> Markup:
    """Show a headline figure between its label and a remark. With `to`, it is a link."""
    above, remark = element("span", label, look="label"), element("span", below, look="quiet")
    large = element("strong", figure, look=f"change {tone}")
    return element("a" if to else "div", above, large, trend, remark, look="tile card", href=to)


def tiles(*each: Markup) -> Markup:
    return element("div", *each, look="tiles")


def sparkline(values: Sequence[float], colour: str = SUBJECT, *, least_span: float = 0) -> Markup:
    """Draw a line the size of a word. With a `least_span`, mere noise looks flat."""
    if len(values) < 2:
        return Markup()
    path = " ".join(f"{x},{y}" for x, y in _spots(values, least_span))
    return _image(f"<polyline points='{path}' fill='none' stroke='{colour}' stroke-width='1.5'/>")


def before_and_after(before: Sequence[float], after: Sequence[float], colour: str) -> Markup:
    """Draw runs as small dots: the earlier ones in grey, and the later ones in a colour."""
    dots = zip(_spots([*before, *after], 0), [NEUTRAL] * len(before) + [colour] * len(after), strict=True)
    return _image("".join(f"<circle cx='{x}' cy='{y}' r='1.6' fill='{fill}'/>" for (x, y), fill in dots))


def _spots(values: Sequence[float], least_span: float) -> list[tuple[float, float]]:
    middle, span = (max(values) + min(values)) / 2, max(max(values) - min(values), least_span) or 1
    across, up = (_WIDTH - 2 * _EDGE) / max(len(values) - 1, 1), (_HEIGHT - 2 * _EDGE) / span
    heights = (_HEIGHT / 2 - up * (value - middle) for value in values)
    return [(round(_EDGE + n * across, 1), round(y, 1)) for n, y in enumerate(heights)]


def _image(shapes: str) -> Markup:
    """Wrap SVG shapes in an image, since Streamlit strips SVG from HTML."""
    svg = f"<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {_WIDTH} {_HEIGHT}'>{shapes}</svg>"
    return Markup('<img class="spark" alt="" src="data:image/svg+xml,{}">').format(quote(svg, safe=" ,/:='"))
