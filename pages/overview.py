"""Where do we stand, and what needs attention?"""

import streamlit as st

from speedstats.answers.findings import open_findings
from speedstats.answers.summary import summarise
from speedstats.charts.heat import overview_map
from speedstats.charts.sizes import versus_by_size
from speedstats.outputs import overview
from speedstats.ui import display, filters, query, router

PER_PAGE = 50
SIDE_BY_SIDE_PX = 1050

context = router.begin()
history = context.history
selection = filters.heading(history, overview.overview_title(history), download=True)
summary = summarise(history, selection).still_running()
filters.stop_if_empty(summary.rows, history)
waiting = open_findings(history, context.notes, selection)
display.controls(filters.runner_switch(summary))
display.show(overview.headline_tiles(summary, waiting))

is_wide = display.page_px() >= SIDE_BY_SIDE_PX
by_size = versus_by_size(history, summary, display.chart_px(0.545 if is_wide else 1))
words, picture = st.columns([0.45, 0.55]) if by_size and is_wide else (st.container(), st.container())
with words:
    display.show(overview.attention(selection, summary, waiting))
with picture:
    display.chart(by_size)
display.chart(overview_map(history, summary, display.chart_px()))
display.show(overview.benchmark_list(summary, *query.paged(summary.rows, PER_PAGE)))
