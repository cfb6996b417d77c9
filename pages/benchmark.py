"""How has one benchmark fared, change by change?"""

from dataclasses import replace

from speedstats.answers.findings import Topic, findings
from speedstats.answers.names import address, families_of, with_kinds
from speedstats.answers.summary import summarise
from speedstats.charts.trends import trends
from speedstats.outputs import cards
from speedstats.outputs.elements import choice, link
from speedstats.outputs.overview import benchmark_tiles
from speedstats.ui import display, filters, router
from speedstats.ui.trend_controls import chosen_view

context = router.begin()
history = context.history
filters.stop_if_empty(history.benchmarks, history)
families = families_of(with_kinds(history.benchmarks))["family"]
family = filters.one_family(history) or families[0]
selection = replace(filters.heading(history, family, benchmarks=False), families=[family])
summary = summarise(history, selection)
if len(summary.rows):
    display.show(benchmark_tiles(summary))

view = chosen_view(
    history, selection.benchmarks(history), filters.runner_switch(history, summary), large=True
)
chart = trends(summary, selection, view, context.notes, display.chart_px())
display.chart(chart or filters.nothing_selected(history))
changes = [finding for finding in findings(history, context.notes, selection) if finding.kind != Topic.SLOWER]
display.show(cards.listing(history, "Its changes in this period", changes))
if len(families) > filters.MOST_CHOICES:
    display.controls(link("Search for another benchmark", address("trends")))
else:
    display.controls(choice("benchmark", family, "Another benchmark", {name: name for name in families}))
