"""When did each benchmark change, and who did it?"""

from dataclasses import replace

from speedstats.answers.names import branch_name
from speedstats.answers.summary import summarise
from speedstats.charts.panels import MAX_PANELS
from speedstats.ui import filters, query, router
from speedstats.ui.trend_section import show_trends

context = router.begin()
history = context.history
selection, _ = filters.asked(history)
summary = summarise(history, selection)
shown = "All runs" if history.is_short else f"The runs of {branch_name(history)}"
subtitle = f"{shown}{summary.where}, {summary.when}. Click a name for more."
filters.heading(history, "Trends", subtitle if len(summary.rows) else "")
filters.stop_if_empty(selection.benchmarks(history), history)
rows, pages = query.paged(summary.largest_first(), MAX_PANELS)
show_trends(context, replace(summary, rows=rows), selection, large=False, pages=pages)
