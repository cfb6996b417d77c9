"""When did the main line shift, and who did it?"""

from speedstats.answers.findings import tell_shift
from speedstats.answers.inbox import Topic, findings, latest_shift
from speedstats.charts.trends import trends
from speedstats.outputs import cards
from speedstats.ui import display, filters, router
from speedstats.ui.trend_controls import chosen_view

context = router.begin()
history = context.history
found = findings(history, context.notes, filters.asked(history))
selection = filters.heading(history, "Trends", tell_shift(history, latest_shift(history, found)), search=True)
benchmarks = selection.benchmarks(history)
filters.stop_if_empty(benchmarks, history)

view = chosen_view(history, benchmarks, large=False)
display.chart(
    trends(history, selection, view, context.notes, display.chart_px()) or filters.nothing_selected(history)
)
display.show(
    cards.listing(history, "Steps of the main line", [f for f in found if f.kind != Topic.SLOWER], most=40)
)
