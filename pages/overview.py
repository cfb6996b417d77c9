"""Where do we stand, and what needs attention?"""

from speedstats.answers.findings import open_findings
from speedstats.answers.summary import summarise
from speedstats.charts.heat import overview_map
from speedstats.charts.sizes import versus_by_size
from speedstats.charts.trends import selected_table
from speedstats.outputs import overview
from speedstats.ui import display, filters, query, router

PER_PAGE = 50

context = router.begin()
history = context.history
selection = filters.heading(history, overview.overview_title(history), download=selected_table)
summary = summarise(history, selection).still_running()
filters.stop_if_empty(summary.rows, history)
waiting = open_findings(history, context.notes, selection)
display.controls(filters.runner_switch(history, summary))
display.show(overview.headline_tiles(summary, waiting))

attention = overview.attention(selection, summary, waiting)
if by_size := versus_by_size(history, summary, display.chart_px(0.55)):
    words, picture = display.beside(0.45)
    with words:
        display.show(attention)
    with picture:
        display.chart(by_size)
else:
    display.show(attention)
display.chart(overview_map(history, summary, display.chart_px()))
display.show(overview.benchmark_list(summary, *query.paged(summary.rows, PER_PAGE)))
