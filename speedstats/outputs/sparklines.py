"""Pictures the size of a word. They are images, since Streamlit strips SVG from HTML."""

from collections.abc import Sequence
from urllib.parse import quote

from markupsafe import Markup

from speedstats.charts.style import NEUTRAL, SUBJECT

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
