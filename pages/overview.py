"""Where do we stand, and what needs attention?"""

import streamlit as st

from speedstats.answers import health
from speedstats.answers.inbox import findings, needing_attention, tally
from speedstats.answers.versus import Claim, position
from speedstats.charts.heat import MAX_ROWS, overview_map
from speedstats.ui import display, filters, prose, router, triage

context = router.begin()
history = context.history
top = st.container()
selection = filters.filter_bar(history)
rows = selection.comparisons(history)
filters.stop_if_empty(rows, history)
standing = position(history, rows)
found = findings(history, context.notes, selection)
with top:
    prose.title(standing.headline if standing else tally(found))


def with_evidence(claim: Claim) -> str:
    trend = prose.page_url("trends", benchmark=claim.families, show="Relative speed")
    return prose.sentence(claim.text, ("See the trend", trend))


with st.container(horizontal=True, gap="medium"):
    words, picture = st.container(key="overview-words"), st.container(key="overview-picture")

with picture:
    legend = (
        f"Relative speed: {history.reference}'s time divided by {history.subject}'s."
        if standing
        else "Time against the start of the period."
    )
    if selection.benchmarks(history)["family"].n_unique() > MAX_ROWS:
        legend += f" These are the {MAX_ROWS} benchmarks that moved most; search for others."
    display.chart(overview_map(history, rows), legend, clickable=True)

with words:
    if standing and (claims := standing.behind + standing.was_behind):
        prose.section(f"Against {history.reference}", items=map(with_evidence, claims))
    items = [f"{triage.heading(f)}<br>{triage.story(context, f)}" for f in needing_attention(found)]
    prose.section("Needs attention", tally(found) if standing else "", items)
    st.page_link("pages/regressions.py", label="All regressions", icon=":material/arrow_forward:")

with picture:
    problems = [problem for problem in health.problems(history, rows) if problem.is_current]
    if problems:
        details = ("Details", prose.page_url("health"))
        prose.section(
            "The benchmarks themselves", items=(prose.sentence(p.text, details) for p in problems[:3])
        )
