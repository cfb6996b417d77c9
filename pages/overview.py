"""Where do we stand, and what needs attention?"""

import streamlit as st
from markupsafe import Markup

from speedstats.answers import health
from speedstats.answers.inbox import findings, needing_attention
from speedstats.answers.versus import position
from speedstats.charts.heat import MAX_ROWS, overview_map
from speedstats.ui import display, filters, prose, router, triage
from speedstats.words.claims import Claim, claims, tell_position
from speedstats.words.findings import tally
from speedstats.words.names import reference_name, subject_name
from speedstats.words.problems import tell_problem

context = router.begin()
history = context.history
top = st.container()
selection = filters.filter_bar(history)
rows = selection.measurements(history)
filters.stop_if_empty(rows, history)
standing = position(history, rows)
found = findings(history, context.notes, selection)
with top:
    prose.title(tell_position(history, standing) if standing else tally(found))


def with_evidence(claim: Claim) -> str:
    trend = prose.page_url("trends", benchmark=claim.families, show="Relative speed")
    return prose.sentence(claim.text, ("See the trend", trend))


with st.container(horizontal=True, gap="medium"):
    words, picture = st.container(key="overview-words"), st.container(key="overview-picture")

with picture:
    legend = (
        f"Relative speed: {reference_name(history)}'s time divided by {subject_name(history)}'s."
        if standing
        else "Time against the start of the period."
    )
    if selection.benchmarks(history)["family"].n_unique() > MAX_ROWS:
        legend += f" These are the {MAX_ROWS} benchmarks that moved most; search for others."
    display.chart(overview_map(history, rows), legend, clickable=True)

with words:
    if standing and (said := list(claims(history, standing))):
        prose.section(f"Against {reference_name(history)}", items=map(with_evidence, said))
    items = [triage.heading(f) + Markup("<br>") + triage.story(context, f) for f in needing_attention(found)]
    prose.section("Needs attention", tally(found) if standing else "", items)
    st.page_link("pages/regressions.py", label="All regressions", icon=":material/arrow_forward:")

with picture:
    problems = [problem for problem in health.problems(history, selection) if problem.is_current]
    if problems:
        details = ("Details", prose.page_url("health"))
        prose.section(
            "The benchmarks themselves",
            items=(prose.sentence(tell_problem(history, p), details) for p in problems[:3]),
        )
