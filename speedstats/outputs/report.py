"""A patch's verdict as Markdown for GitHub, and the tables that its page shares with that."""

import polars as pl
from markupsafe import Markup

from ingest.model import REPORT_MARKER
from ingest.settings import Settings
from ingest.text import counted
from speedstats.answers.assessment import Assessment, headline, next_step, reasons
from speedstats.answers.findings import bisect_line, diff_link, rows_of
from speedstats.answers.names import (
    branch_name,
    byline,
    describe_families,
    patch_address,
    reference_name,
    short,
    verdict_name,
)
from speedstats.answers.quantities import capitalised, day, listed
from speedstats.answers.statuses import tell_note
from speedstats.answers.two_runs import ChosenRun
from speedstats.history.frames import SLOWER, Conclusion, History, Row, Verdict
from speedstats.history.notes import ACCEPTED, Note, Status
from speedstats.outputs import markdown as md
from speedstats.outputs import tables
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
from speedstats.outputs.markdown import markdown_link
from speedstats.outputs.tables import Table

MAX_LENGTH = 65_536  # GitHub's limit, which we keep in bytes so that it holds however they count
OWN_RUN = "Its own run, as it was judged before later commits were known"

_UNFOLDED_ROWS = 25
_SPARE_BYTES = 300  # for the fold around the last table
_ICONS = {
    Conclusion.SLOWER: "🔺",
    Conclusion.MIXED: "🔺",
    Conclusion.FASTER: "🚀",
    Conclusion.UNCHANGED: "✅",
    Conclusion.RUN_AGAIN: "🔁",
    Conclusion.CANNOT_TELL: "❔",
}


def run_table(history: History, rows: pl.DataFrame) -> Table:
    """Tabulate measurements against their baselines, or those of a `ChosenRun` against the other run."""

    def verdict(row: Row) -> tables.Cell:
        return tables.Cell(row.get("outcome") or verdict_name(row), tables.tone_of(row))

    reference = reference_name(history)
    return Table(
        rows,
        tables.benchmark(),
        tables.custom("Verdict", "verdict", verdict),
        tables.figure("Other run" if "outcome" in rows.columns else "Baseline", "baseline"),
        tables.figure("This run", "value"),
        tables.change(),
        tables.bar(),
        tables.number("Noise", "noise_pct", "{:.1f}%"),
        tables.change(f"{capitalised(reference)}'s change", "reference_change_pct"),
        tables.ratio(f"Time against {reference}"),
    )


def render_report(verdict: Assessment, note: Note | None, settings: Settings | None) -> str:
    """Write the report. The same data always gives the same text, so posting it again changes nothing."""
    history = verdict.history
    is_partial = verdict.missing and verdict.conclusion in (Conclusion.UNCHANGED, Conclusion.FASTER)
    icon = _ICONS[Conclusion.CANNOT_TELL if is_partial else verdict.conclusion]
    first = f"{icon} **{md.text(headline(verdict))}** {md.text(next_step(verdict, note))}"
    blocks = [f"{REPORT_MARKER}\n{first.strip()}", md.caveats(history)]
    if note and (note.status != Status.NEW or note.note):
        outgrown = verdict.conclusion in SLOWER and note.status in ACCEPTED and not verdict.accepted_by(note)
        blocks.append(md.text(f"{tell_note(note, outgrown)} {note.note}"))

    rows, aftermath = verdict.rows, verdict.aftermath
    is_outranked = bool(aftermath.caused or aftermath.clears)
    is_notable = ~pl.col("verdict").is_in([Verdict.UNCHANGED, Verdict.NO_BASELINE])
    is_notable |= pl.col("passed_by").is_not_null() | (verdict.conclusion == Conclusion.CANNOT_TELL)
    shown = rows.filter(is_notable).head(0 if is_outranked else _UNFOLDED_ROWS)
    blocks += [moves_table(history, rows_of(finding)).markdown() for finding in aftermath.caused]
    blocks += [run_table(history, shown).markdown(), md.bullets(reasons(verdict))]
    if regression := aftermath.harm or aftermath.suspected:
        blocks.append(md.command("To find the commit:", bisect_line(history, regression)))
    blocks.append(_footer(history, verdict, settings))

    rest = rows.join(shown, on=["run_id", "benchmark"], how="anti", maintain_order="left")
    summary = OWN_RUN if is_outranked else counted(len(rest), "more benchmark" if len(shown) else "benchmark")
    room = MAX_LENGTH - len(md.document(*blocks).encode()) - _SPARE_BYTES
    return md.document(*blocks, md.folded(summary, run_table(history, rest).markdown(room)))


def render_chosen_run(verdict: Assessment, chosen: ChosenRun, settings: Settings | None) -> str:
    """Write what a page shows of a chosen run, in place of the verdict."""
    history = verdict.history
    return md.document(
        f"**{md.text(chosen.text)}**",
        md.caveats(history),
        run_table(history, chosen.rows).markdown(MAX_LENGTH - 10 * _SPARE_BYTES),
        _footer(history, verdict, settings),
    )


def _footer(history: History, verdict: Assessment, settings: Settings | None) -> str:
    charts = md.on_dashboard(settings, history, patch_address(verdict.patch["patch"]))
    unsure = (finding for finding in verdict.aftermath.caused if not finding.is_pinned_down)
    places = [charts and ("Charts", charts), *(diff_link(history, finding) for finding in unsure)]
    links = (markdown_link(md.text(words), url) for words, url in dict.fromkeys(filter(None, places)))
    return " · ".join([md.text(capitalised(byline(verdict.patch))), *links])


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


def verdict_box(verdict: Assessment, note: Note) -> Markup:
    why = reasons(verdict)
    return callout(
        headline(verdict),
        _TONES.get(verdict.conclusion, "plain"),
        element("p", sentence(next_step(verdict, note))),
        folded("Why", bullets(why)) if why else "",
        status_line(note, capitalised(byline(verdict.patch, 60))),
    )


def what_changed(verdict: Assessment) -> Markup:
    """Show what is known now. Once later commits have spoken, the patch's own run is folded away."""
    history = verdict.history
    aftermath, own_run = verdict.aftermath, measured(history, verdict.rows)
    if not (aftermath.caused or aftermath.clears):
        return own_run
    lasting = [moves_table(history, rows_of(finding)).html() for finding in aftermath.caused]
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


def coverage(verdict: Assessment, offer: Markup) -> Markup:
    """Say whether everything ran. The `offer` of more is made if its runs differ in what they measured."""
    history = verdict.history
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
