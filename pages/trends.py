"""When did each benchmark change, and who did it?"""

from dataclasses import replace

from speedstats.answers.findings import Topic, findings
from speedstats.answers.names import branch_name
from speedstats.answers.summary import summarise
from speedstats.charts.panels import MAX_PANELS
from speedstats.charts.trends import trends
from speedstats.outputs import cards
from speedstats.ui import display, filters, query, router
from speedstats.ui.trend_controls import chosen_view

context = router.begin()
history = context.history
summary = summarise(history, filters.asked(history))
subtitle = f"The runs of {branch_name(history)}{summary.where}, {summary.when}."
selection = filters.heading(
    history, "Trends", f"{subtitle} Click a name for more." if len(summary.rows) else ""
)
benchmarks = selection.benchmarks(history)
filters.stop_if_empty(benchmarks, history)

rows, pages = query.paged(summary.largest_first(), MAX_PANELS)
view = chosen_view(history, benchmarks, filters.runner_switch(history, summary), pages, large=False)
chart = trends(replace(summary, rows=rows), selection, view, context.notes, display.chart_px())
display.chart(chart or filters.nothing_selected(history))
display.controls(pages)
changes = [finding for finding in findings(history, context.notes, selection) if finding.kind != Topic.SLOWER]
display.show(cards.listing(history, "Changes in this period", changes, most=40))
