"""How has one benchmark fared, step by step?"""

from dataclasses import replace

import streamlit as st

from speedstats.answers.course import course
from speedstats.answers.headlines import headlines
from speedstats.answers.inbox import Topic, findings
from speedstats.answers.names import families_of, with_kinds
from speedstats.charts.trends import large
from speedstats.outputs import cards
from speedstats.outputs.summaries import benchmark_tiles
from speedstats.ui import display, filters, query, router
from speedstats.ui.trend_controls import chosen_view

context = router.begin()
history = context.history
filters.stop_if_empty(history.measurements, history)
families = families_of(with_kinds(history.benchmarks))["family"].to_list()
family = filters.one_family(history) or families[0]
selection = replace(filters.heading(history, family, benchmarks=False), families=[family])
rows = course(history, selection)
filters.stop_if_empty(rows, history)
found = findings(history, context.notes, selection)
display.show(benchmark_tiles(history, headlines(history, selection, rows, found)))

view = chosen_view(history, selection.benchmarks(history), large=True)
display.chart(
    large(history, selection, view, context.notes, display.chart_px()) or filters.nothing_selected(history)
)
display.show(cards.listing(history, "Its steps", [f for f in found if f.kind != Topic.SLOWER]))
if (other := st.selectbox("Another benchmark", families, families.index(family), width=520)) != family:
    query.go(benchmark=other)
