"""The main line at two points, as Markdown for release notes."""

import polars as pl

from speedstats.answers import headings
from speedstats.answers.facts import is_echo
from speedstats.answers.findings import culprit, details, gist
from speedstats.answers.periods import comparison_title, tell_comparison, tell_period
from speedstats.answers.quantities import against, capitalised, change_of
from speedstats.answers.two_points import Comparison
from speedstats.history.frames import History
from speedstats.outputs import markdown as md


def render_comparison(history: History, comparison: Comparison) -> str:
    links = md.github_links(history)
    first, *rest = tell_comparison(history, comparison)
    blocks = [
        f"## {md.text(comparison_title(comparison), links=links)}",
        md.caveats(history),
        f"**{md.text(first)}** {md.text(' '.join([tell_period(comparison), *rest]), links=links)}",
    ]
    is_whole = pl.col("before").is_not_null() & pl.col("after").is_not_null()
    listed = comparison.rows.filter("moved", is_whole).filter(~is_echo(history))
    blocks.append(_table(history, listed))
    for kind, heading in headings.SECTIONS.items():
        found = sorted((f for f in comparison.findings if f.kind == kind), key=lambda f: -abs(f.change_pct))
        items = [
            " ".join([f"{capitalised(culprit(f, 100))}: {gist(history, f)}", *details(history, f)])
            for f in found
        ]
        blocks += [f"### {heading}", md.bullets(items, links)] if items else []
    others = comparison.rows.join(
        listed, on=["benchmark", "runner"], how="anti", nulls_equal=True, maintain_order="left"
    )
    summary = headings.more_benchmarks(len(others), after_some=len(listed) > 0)
    return md.document(*blocks, md.folded(summary, _table(history, others)))


def _table(history: History, rows: pl.DataFrame) -> str:
    several = rows["runner"].n_unique() > 1
    speeds = [name for name in ("relative_speed_before", "relative_speed_after") if history.has_reference]
    lines = [
        md.line([
            md.name_cell(row, several), md.figure_cell(row, "before"), md.figure_cell(row, "after"),
            change_of(row), *(against(row[speed]) if row[speed] else "–" for speed in speeds),
        ])
        for row in rows.iter_rows(named=True)
    ]  # fmt: skip
    return md.table(headings.comparison_columns(history), lines)
