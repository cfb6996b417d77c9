"""The main line at two points, as Markdown for release notes."""

import polars as pl

from ingest.text import counted
from speedstats.answers.inbox import Topic
from speedstats.answers.two_points import Comparison
from speedstats.history.frames import History
from speedstats.outputs import markdown as md
from speedstats.words.findings import culprit, details, gist
from speedstats.words.names import reference_name
from speedstats.words.periods import point_name, tell_comparison, tell_period
from speedstats.words.quantities import against, capitalised, change_of

_SECTIONS = {Topic.IMPROVEMENT: "Improvements", Topic.REGRESSION: "Regressions", Topic.DRIFT: "Drifts"}


def render_comparison(history: History, comparison: Comparison) -> str:
    links = md.github_links(history)
    first, *rest = tell_comparison(history, comparison)
    title = f"Performance from {point_name(comparison.start)} to {point_name(comparison.end)}"
    blocks = [
        f"## {md.text(title, links=links)}",
        md.caveats(history),
        f"**{md.text(first)}** {md.text(' '.join([tell_period(comparison), *rest]), links=links)}",
    ]
    is_listed = pl.col("moved") & pl.col("before").is_not_null() & pl.col("after").is_not_null()
    blocks.append(_table(history, comparison, comparison.rows.filter(is_listed)))
    for kind, heading in _SECTIONS.items():
        found = sorted((f for f in comparison.findings if f.kind == kind), key=lambda f: -abs(f.change_pct))
        items = [
            " ".join([f"{capitalised(culprit(f, 100))}: {gist(history, f)}", *details(history, f)])
            for f in found
        ]
        blocks += [f"### {heading}", md.bullets(items, links)] if items else []
    others = comparison.rows.filter(~is_listed)
    summary = counted(len(others), "other row" if len(others) < len(comparison.rows) else "row")
    return md.document(*blocks, md.folded(summary, _table(history, comparison, others)))


def _table(history: History, comparison: Comparison, rows: pl.DataFrame) -> str:
    several = comparison.rows["runner"].n_unique() > 1
    speeds = [name for name in ("relative_speed_before", "relative_speed_after") if history.has_reference]
    reference = md.text(reference_name(history), md.MAX_NAME)
    header = ["Benchmark", "Then", "Now", "Change", f"Against {reference} then", "And now"][: 4 + len(speeds)]
    lines = [
        md.line([
            md.name_cell(row, several), md.figure_cell(row, "before"), md.figure_cell(row, "after"),
            change_of(row), *(against(row[speed]) if row[speed] else "–" for speed in speeds),
        ])
        for row in rows.iter_rows(named=True)
    ]  # fmt: skip
    return md.table(header, lines)
