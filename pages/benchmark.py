"""How has one benchmark fared, change by change?"""

from dataclasses import replace

from ingest.errors import SpeedstatsError
from speedstats.answers.names import address, families_of, with_kinds
from speedstats.answers.summary import summarise
from speedstats.outputs.elements import choice, link
from speedstats.outputs.overview import benchmark_tiles
from speedstats.ui import display, filters, router
from speedstats.ui.trend_section import show_trends

context = router.begin()
history = context.history
filters.stop_if_empty(history.benchmarks, history)
families = families_of(with_kinds(history.benchmarks))["family"]
named, unknown = filters.asked(history, ["benchmark"])
if unknown:
    raise SpeedstatsError(f"There is no benchmark “{unknown[0][1][:100]}”. The Overview lists them all.")
family = (named.families or families)[0]
selection = replace(filters.heading(history, family, without=filters.OF_BENCHMARKS), families=[family])
summary = summarise(history, selection)
if len(summary.rows):
    display.show(benchmark_tiles(summary))
show_trends(context, summary, selection, large=True, pages="")
if len(families) > filters.MOST_CHOICES:
    display.controls(link("Search for another benchmark", address("trends")))
else:
    display.controls(choice("benchmark", family, "Another benchmark", {name: name for name in families}))
