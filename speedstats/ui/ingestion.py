"""The state of ingestion, and uploads."""

import streamlit as st

from ingest.jobs.importing import ImportResult, import_files
from ingest.model import MAX_PR
from ingest.text import counted
from speedstats.history.frames import History
from speedstats.ui import prose
from speedstats.ui.context import Context


def state(history: History) -> None:
    source = history.source
    facts = [
        f"{counted(len(history.patches), 'pull request')}, {counted(len(history.runs), 'run')} and "
        f"{counted(len(history.measurements), 'comparison')}; "
        f"{counted(len(history.warnings), 'unreadable line')}."
    ]
    if source.fetched_at:
        facts.append(f"Last fetched from GitHub on {source.fetched_at:%Y-%m-%d at %H:%M} UTC.")
    if source.complete is None:
        facts.append("It was never fetched from GitHub. `speedstats ingest OWNER/REPO` gets a whole history.")
    else:
        facts.append("The history is complete." if source.complete else f"Incomplete. {source.problem or ''}")
    prose.section("Ingestion", items=facts)


def uploads(context: Context) -> None:
    if context.read_only or context.history.source.origin == "simulated":
        why = (
            "This dashboard is read-only."
            if context.read_only
            else "Real data is kept out of the simulated history."
        )
        prose.section("Uploads are off", why)
        return
    prose.section(
        "Upload",
        "Saved pages, pasted comments, or JSON from the GitHub API or “gh”. Importing twice changes nothing.",
    )
    with st.form("upload", clear_on_submit=True):
        files = st.file_uploader("Files", accept_multiple_files=True, label_visibility="collapsed")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            repo = st.text_input("Repository, if the file does not say", placeholder="OWNER/REPO", width=260)
            pr = st.number_input("PR, if the file does not say", 1, MAX_PR, None, width=220)
            submitted = st.form_submit_button("Import", type="primary")
    if submitted and not files:
        prose.callout("Choose a file first.", "warn")
    elif submitted:
        contents = [(file.name, file.getvalue()) for file in files]
        st.session_state["_imported"] = import_files(
            context.db, context.settings, contents, repo=repo.strip() or None, pr=pr
        )
        st.rerun()
    result: ImportResult | None = st.session_state.get("_imported")
    if result:
        tone: prose.Tone = "bad" if result.errors else "warn" if result.warnings else "good"
        prose.callout(result.summary, tone, result.errors + result.warnings)
