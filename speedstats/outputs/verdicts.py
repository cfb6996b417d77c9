"""One patch as its page shows it: the verdict, what changed, and whether everything ran."""

import polars as pl
from markupsafe import Markup

from ingest.text import counted
from speedstats.answers.assessment import Assessment
from speedstats.answers.names import describe, describe_families, reference_name, short
from speedstats.answers.quantities import capitalised, day, listed
from speedstats.answers.reasons import reasons
from speedstats.answers.verdict_line import headline, next_step
from speedstats.history.frames import History, Standing
from speedstats.history.notes import Note
from speedstats.outputs.cards import note_line
from speedstats.outputs.checkup import unreadable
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
from speedstats.outputs.tables import table

_TONES: dict[str, Tone] = {
    Standing.SLOWER: "bad",
    Standing.MIXED: "bad",
    Standing.FASTER: "good",
    Standing.RUN_AGAIN: "warn",
}


def heading(verdict: Assessment) -> Markup:
    patch = verdict.patch
    state = f"merged {day(patch['merged_at'])}" if patch["merged_at"] else patch["state"]
    facts = [state, patch["author"] and f"by {patch['author']}", counted(patch["runs"] or 0, "run")]
    away = (
        [" · ", link("Open on GitHub", patch["url"], target="_blank")]
        if (patch["url"] or "").startswith("http")
        else []
    )
    below = quiet(capitalised(" · ".join(filter(None, facts))), *away)
    return element("h1", f"{short(patch['patch'])} {patch['title'] or ''}") + below


def verdict_box(history: History, verdict: Assessment, note: Note | None) -> Markup:
    why = reasons(history, verdict)
    return callout(
        headline(history, verdict),
        _TONES.get(verdict.standing, "plain"),
        element("p", sentence(next_step(history, verdict, note))),
        note_line(note) if note else "",
        folded("Why", bullets(why)) if why else "",
    )


def changes(history: History, rows: pl.DataFrame) -> Markup:
    """What has no baseline is named in a sentence, unless that is all."""
    judged = rows.drop_nulls("baseline")
    if "outcome" in rows.columns:
        judged = judged.with_columns(verdict=pl.col("outcome").cast(pl.String))
    if judged.is_empty():
        return table(history, rows, "benchmark value reference? relative_speed runner")
    rest = rows.filter(pl.col("baseline").is_null())["benchmark"]
    said = "The grey band is the usual noise, and right is worse."
    if judged["reference_change_pct"].count():
        said += f" The orange tick is {reference_name(history)} and shows what the machine did."
    columns = "benchmark change_pct bar? verdict baseline?? value? relative_speed?? runner"
    return table(history, judged, columns) + quiet(
        said, f" No baseline: {describe(history, rest)}." if len(rest) else ""
    )


def coverage(history: History, verdict: Assessment, offer: Markup) -> Markup:
    """The `offer` of more is made where its runs differ in what they measured."""
    own = history.measurements.filter(patch=verdict.patch["patch"])
    differ = own.group_by("run").agg(pl.col("benchmark").unique().sort())["benchmark"].n_unique() > 1
    runs = history.runs.filter(patch=verdict.patch["patch"]).sort("run")
    said = []
    if verdict.missing:
        said.append(f"No. Not measured: {describe_families(history, verdict.missing)}.")
    elif len(verdict.rows) and verdict.expected:
        said.append(
            f"The latest results have all that is expected: {counted(len(verdict.expected), 'benchmark')}."
        )
    if len(empty := runs.filter(pl.col("suite_id").is_null())["run"]):
        said.append(f"Empty: run {listed(map(str, empty), 12)}.")
    notices = history.notices.filter(pl.col("pr").eq_missing(verdict.patch["pr"])).select("job", "after_run")
    failures = [
        f"{job} failed {f'after run {run}' if run else 'before the first run'}."
        for job, run in notices.rows()
    ]
    reported = (
        folded(f"The bot reported {counted(len(failures), 'CI failure')}", bullets(failures))
        if failures
        else ""
    )
    if not (said or failures):
        return unreadable(history, runs)
    return card(
        section("Did everything run?", aside=offer * differ), element("p", " ".join(said)), reported
    ) + unreadable(history, runs)
