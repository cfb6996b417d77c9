"""One patch as its page shows it: the verdict, what changed, and whether everything ran."""

import polars as pl
from markupsafe import Markup

from ingest.text import counted
from speedstats.answers.assessment import Assessment, headline, next_step
from speedstats.answers.findings import rows_of
from speedstats.answers.names import branch_name, byline, describe_families, reference_name, short
from speedstats.answers.quantities import capitalised, day, listed
from speedstats.answers.reasons import reasons
from speedstats.history.frames import Conclusion, History
from speedstats.history.notes import Note
from speedstats.outputs.cards import moves_table, status_line
from speedstats.outputs.elements import (
    Tone,
    bullets,
    callout,
    card,
    element,
    folded,
    link,
    quiet,
    section,
    sentence,
)
from speedstats.outputs.report import OWN_RUN, run_table

_TONES: dict[str, Tone] = {
    Conclusion.SLOWER: "bad",
    Conclusion.MIXED: "bad",
    Conclusion.FASTER: "good",
    Conclusion.RUN_AGAIN: "warn",
}


def heading(verdict: Assessment) -> Markup:
    patch = verdict.patch
    state = f"merged {day(patch['merged_at'])}" if patch["merged_at"] else patch["state"]
    facts = [state, patch["author"] and f"by {patch['author']}", counted(patch["runs"] or 0, "run")]
    has_url = (patch["url"] or "").startswith("http")
    away = [" · ", link("Open on GitHub", patch["url"], target="_blank")] if has_url else []
    below = quiet(capitalised(" · ".join(filter(None, facts))), *away)
    return element("h1", f"{short(patch['patch'])} {patch['title'] or ''}") + below


def verdict_box(history: History, verdict: Assessment, note: Note) -> Markup:
    why = reasons(history, verdict)
    return callout(
        headline(history, verdict),
        _TONES.get(verdict.conclusion, "plain"),
        element("p", sentence(next_step(history, verdict, note))),
        folded("Why", bullets(why)) if why else "",
        status_line(note, capitalised(byline(verdict.patch, 60))),
    )


def what_changed(history: History, verdict: Assessment) -> Markup:
    """Show what is known now. Once later commits have spoken, the patch's own run is folded away."""
    aftermath, own_run = verdict.aftermath, measured(history, verdict.rows)
    if not (aftermath.caused or aftermath.clears):
        return own_run
    lasting = [moves_table(history, rows_of(history, finding)).html() for finding in aftermath.caused]
    said = (
        f"By the commits of {branch_name(history)} before and after it."
        if lasting
        else "Nothing that lasted."
    )
    return Markup().join([quiet(said), *lasting, folded(OWN_RUN, own_run) if len(verdict.rows) else ""])


def measured(history: History, rows: pl.DataFrame) -> Markup:
    said = (
        "Noise is how much runs of the same code differ. The grey band spans twice that, and right is worse."
    )
    if rows["reference_change_pct"].count():
        said += f" The orange tick is {reference_name(history)}, which shows what the runner did."
    return run_table(history, rows).html() + quiet(said if rows["noise_pct"].count() else "")


def coverage(history: History, verdict: Assessment, offer: Markup) -> Markup:
    """Say whether everything ran. The `offer` of more is made if its runs differ in what they measured."""
    differ = verdict.own.group_by("run").agg(pl.col("benchmark").unique().sort())["benchmark"].n_unique() > 1
    said = []
    if verdict.missing:
        said.append(f"No. Not measured: {describe_families(history, verdict.missing)}.")
    elif len(verdict.rows) and verdict.expected:
        said.append(
            f"Yes: its latest results have the {counted(len(verdict.expected), 'benchmark')} expected."
        )
    if len(empty := history.runs.filter(pl.col("suite_id").is_null(), patch=verdict.patch["patch"])):
        said.append(f"Empty: run {listed(map(str, empty['run'].sort()), 12)}.")
    notices = history.notices.filter(pl.col("pr").eq_missing(verdict.patch["pr"])).select("job", "after_run")
    failures = [
        f"{job} failed {f'after run {run}' if run else 'before the first run'}."
        for job, run in notices.rows()
    ]
    reported = folded(f"The bot reported {counted(len(failures), 'CI failure')}", bullets(failures))
    parts = section("Did everything run?", aside=offer if differ else ""), element("p", " ".join(said))
    return card(*parts, reported if failures else "") if said or failures else Markup()
