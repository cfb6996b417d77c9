"""How does throughput scale with the batch size, and with DDP?"""

import streamlit as st

from speedstats.answers.scaling import has_batches, latest_of, scaling, workloads
from speedstats.charts.sizes import by_size, efficiency_over_time
from speedstats.outputs.elements import callout
from speedstats.outputs.throughput import scaling_list, scaling_tiles
from speedstats.ui import display, filters, query, router

history = router.begin().history
selection = filters.heading(history, "Throughput and scaling")
if not has_batches(history.benchmarks):
    display.show(callout("No benchmark has a batch size, so there is no throughput to show."))
    st.stop()
sized = scaling(history, selection)
filters.stop_if_empty(sized, history)
workload, others = query.switch("workload", {name: name for name in workloads(sized)})
display.controls(others)

sized = sized.filter(workload=workload)
now = latest_of(sized)
display.show(scaling_tiles(history, now))
display.chart(by_size(history, now, display.chart_px()))
display.show(scaling_list(history, now))
display.chart(efficiency_over_time(history, sized, display.chart_px()))
