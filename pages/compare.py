"""What changed between two releases, dates, pull requests or commits, and who did it?"""

from speedstats.answers.names import branch_name
from speedstats.answers.two_points import compare, compare_table, findings_between, usual_start
from speedstats.outputs import cards
from speedstats.outputs.elements import choice, field
from speedstats.outputs.overview import comparison_list, comparison_tiles, render_comparison
from speedstats.ui import display, filters, query, router

PER_PAGE = 50

context = router.begin()
history = context.history
subtitle = f"Two points of {branch_name(history)}: each a release's tag, a date, a #PR or a commit."
selection = filters.heading(history, "Compare", subtitle, without=filters.OF_PERIOD)
filters.stop_if_empty(history.benchmarks, history)
start, end = query.text("from"), query.text("to")
usual = usual_start(history)
releases = {"": "Choose…"} | {tag: tag for tag in history.releases["tag"].reverse()}
bar = display.row()
with bar:
    display.controls(
        field("from", start, "From", usual, width=150),
        field("to", end, "To", "the latest", width=150),
        choice("from", start, "Since a release", releases) if len(releases) > 1 else "",
        fit=True,
    )

comparison = compare(history, start or usual, end or None, selection)
summary = comparison.summary
with bar:
    display.to_copy("Release notes", lambda: render_comparison(comparison, selection), "notes")
    display.download("Download CSV", lambda: compare_table(comparison), "compare")
filters.stop_if_empty(summary.rows, history)
display.controls(filters.runner_switch(summary))
display.show(comparison_tiles(comparison))
display.show(comparison_list(comparison, *query.paged(summary.rows, PER_PAGE)))
between = findings_between(history, context.notes, selection, summary.period)
display.show(cards.listing(history, "Changes in between", between, by_date=False))
