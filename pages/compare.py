"""What changed between two releases, dates, pull requests or commits, and who did it?"""

import streamlit as st

from speedstats.answers.course import usual_start
from speedstats.answers.two_points import compare, compare_table
from speedstats.outputs import cards
from speedstats.outputs.comparisons import comparison_list, comparison_tiles
from speedstats.outputs.release_notes import render_comparison
from speedstats.ui import display, filters, query, router

history = router.begin().history
selection = filters.heading(history, "Compare", "The main line at two points.", period=False, search=True)
filters.stop_if_empty(history.measurements, history)
tags = history.releases["tag"].reverse().to_list()
bar = st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall")
with bar:
    hint = "Tag, date, #PR or commit"
    start = query.text("from", "From", tags, default=usual_start(history), placeholder=hint)
    end = query.text("to", "To", tags, default="", placeholder="The latest")

comparison = compare(history, start, end or None, selection)
with bar:
    display.to_copy("Markdown for release notes", lambda: render_comparison(history, comparison), "notes")
    display.download("Download CSV", lambda: compare_table(comparison), "compare")
display.show(comparison_tiles(history, comparison))
display.show(comparison_list(history, comparison))
display.show(cards.listing(history, "What happened between", comparison.findings, by_date=False))
