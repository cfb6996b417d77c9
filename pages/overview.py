"""Where do we stand, and what needs attention?"""

from speedstats.answers.captions import overview_title
from speedstats.answers.course import course
from speedstats.answers.headlines import headlines
from speedstats.answers.inbox import findings
from speedstats.charts.heat import overview_map
from speedstats.charts.sizes import versus_by_size
from speedstats.outputs.attention import attention, lately
from speedstats.outputs.elements import pair
from speedstats.outputs.summaries import benchmark_list, headline_tiles
from speedstats.ui import display, filters, router

context = router.begin()
history = context.history
selection = filters.heading(history, overview_title(history), search=True)
rows = course(history, selection)
filters.stop_if_empty(rows, history)
found = findings(history, context.notes, selection)
told = headlines(history, selection, rows, found)
display.show(headline_tiles(history, told))

by_size, changes = versus_by_size(history, rows, display.chart_px(0.55)), lately(history, found)
waiting = attention(history, selection, rows, found)
if by_size:
    words, picture = display.beside(0.45)
    with words:
        display.show(waiting)
    with picture:
        display.chart(by_size)
    display.show(changes)
else:
    display.show(pair(waiting, changes))
display.chart(overview_map(history, rows, display.chart_px()))
display.show(benchmark_list(history, told))
