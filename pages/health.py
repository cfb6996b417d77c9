"""Can the benchmarks themselves be trusted?"""

from speedstats.answers import health
from speedstats.answers.public import published
from speedstats.charts.heat import runner_map
from speedstats.outputs import checkup
from speedstats.outputs.elements import section
from speedstats.ui import display, filters, query, router

ROWS = 25  # on a page

history = router.begin().history
selection = filters.heading(history, "Health")
rows, runs = health.latest_rows(history, selection), selection.runs(history)
filters.stop_if_empty(runs, history)
if len(history.benchmarks):  # with none at all, this is the page that says why
    filters.stop_if_empty(selection.benchmarks(history), history)

display.show(checkup.problems(health.problems(history, selection)))
display.chart(runner_map(history, runs, checkup.empty_runs(runs), display.chart_px()))

noise = health.noise_table(history, rows)
with display.card("noise"):
    shown, pages = query.paged(noise, ROWS)
    said = f"How much runs of the same code differ. {health.tell_detectable(noise)}"
    display.show(section("Noise", said), checkup.noise(history, shown))
    display.controls(pages)
    if len(noise):
        display.download("Download CSV", lambda: published(history, noise), "noise")

if len(limits := health.limit_table(history, rows)):
    with display.card("limits"):
        display.show(checkup.limits(history, limits))
        display.download("Download limits", lambda: published(history, limits), "limits")

display.show(checkup.unreadable(history, runs))
