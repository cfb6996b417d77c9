"""Fold traces together. Plotly's time goes by the number of traces far more than by that of points."""

from collections import defaultdict

from speedstats.charts.style import CLEAR, Spec

_MARKER_DEFAULTS = {"symbol": "circle", "color": CLEAR, "size": 6}


def packed(traces: list[Spec]) -> list[Spec]:
    """The same picture: lines that look alike become one with gaps, and all plain markers one, on top."""
    lines: dict[str, list[Spec]] = defaultdict(list)
    markers, others = [], []
    for trace in traces:
        if trace["mode"] == "lines":
            lines[repr((trace["line"], trace.get("fillcolor")))].append(trace)
        elif trace["mode"] == "markers":
            markers.append(trace)
        else:
            others.append(trace)
    return [*map(_one_line, lines.values()), *others, *([_one_cloud(markers)] if markers else [])]


def _one_line(traces: list[Spec]) -> Spec:
    return traces[0] | {
        axis: [value for trace in traces for value in (*trace[axis], None)][:-1] for axis in "xy"
    }


def _one_cloud(traces: list[Spec]) -> Spec:
    looks = [_MARKER_DEFAULTS | trace["marker"] for trace in traces for _ in trace["x"]]
    marker: Spec = {name: [look[name] for look in looks] for name in _MARKER_DEFAULTS}
    # A list of sizes makes a bubble chart of it, which by default is pale and outlined.
    marker |= {"opacity": 1, "line": {"width": 0}}
    columns = "x", "y", "customdata", "hovertext"
    return (
        traces[0]
        | {name: [value for trace in traces for value in trace[name]] for name in columns}
        | {"marker": marker}
    )
