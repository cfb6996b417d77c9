"""Can the benchmarks themselves be trusted?"""

import polars as pl

from speedstats.answers import health
from speedstats.answers.public import published
from speedstats.charts.runs import runs_by_runner
from speedstats.outputs import checkup
from speedstats.ui import display, filters, router

history = router.begin().history
selection = filters.heading(history, "Health")
rows, runs = selection.measurements(history), selection.runs(history)
filters.stop_if_empty(runs, history)

display.show(checkup.problems(history, health.problems(history, selection)))
display.chart(runs_by_runner(history, runs, checkup.empty_runs(runs), display.chart_px()))

noise = health.noise_table(history, rows)
with display.card("noise"):
    display.show(checkup.noise(history, noise))
    if len(noise):
        display.download("Download CSV", lambda: published(history, noise), "noise")

gates = health.gate_table(history, rows)
with display.card("gates"):
    display.show(checkup.gates(history, gates))
    if gates["checked"].sum():
        display.download("Download gates", lambda: gates.with_columns(repo=pl.lit(history.repo)), "gates")

display.show(checkup.unreadable(history, runs))
