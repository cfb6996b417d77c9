"""A patch's verdict as Markdown for GitHub, and the tables that its page shares with that."""

import polars as pl

from ingest.model import REPORT_MARKER
from ingest.settings import Settings
from ingest.text import counted
from speedstats.answers.addresses import patch_address
from speedstats.answers.assessment import Assessment, headline, next_step
from speedstats.answers.escaping import markdown_link
from speedstats.answers.findings import bisect_line, diff_link, rows_of
from speedstats.answers.names import byline, reference_name, verdict_name
from speedstats.answers.quantities import capitalised
from speedstats.answers.reasons import reasons
from speedstats.answers.statuses import tell_note
from speedstats.answers.two_runs import ChosenRun
from speedstats.history.frames import SLOWER, Conclusion, History, Row, Verdict
from speedstats.history.notes import ACCEPTED, Note, Status
from speedstats.outputs import columns as col
from speedstats.outputs import markdown as md
from speedstats.outputs.cards import moves_table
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

    def verdict(row: Row) -> col.Cell:
        return col.Cell(row.get("outcome") or verdict_name(row), col.tone_of(row))

    reference = reference_name(history)
    return Table(
        rows,
        col.benchmark(),
        col.custom("Verdict", "verdict", verdict),
        col.figure("Other run" if "outcome" in rows.columns else "Baseline", "baseline"),
        col.figure("This run", "value"),
        col.change(),
        col.bar(),
        col.number("Noise", "noise_pct", "{:.1f}%"),
        col.change(f"{capitalised(reference)}'s change", "reference_change_pct"),
        col.ratio(f"Time against {reference}"),
    )


def render_report(history: History, verdict: Assessment, note: Note | None, settings: Settings | None) -> str:
    """Write the report. The same data always gives the same text, so posting it again changes nothing."""
    is_partial = verdict.missing and verdict.conclusion in (Conclusion.UNCHANGED, Conclusion.FASTER)
    icon = _ICONS[Conclusion.CANNOT_TELL if is_partial else verdict.conclusion]
    first = f"{icon} **{md.text(headline(history, verdict))}** {md.text(next_step(history, verdict, note))}"
    blocks = [f"{REPORT_MARKER}\n{first.strip()}", md.caveats(history)]
    if note and (note.status != Status.NEW or note.note):
        outgrown = verdict.conclusion in SLOWER and note.status in ACCEPTED and not verdict.accepted_by(note)
        blocks.append(md.text(f"{tell_note(note, outgrown)} {note.note}"))

    rows, aftermath = verdict.rows, verdict.aftermath
    is_outranked = bool(aftermath.caused or aftermath.clears)
    is_notable = ~pl.col("verdict").is_in([Verdict.UNCHANGED, Verdict.NO_BASELINE])
    is_notable |= pl.col("passed_by").is_not_null() | (verdict.conclusion == Conclusion.CANNOT_TELL)
    shown = rows.filter(is_notable).head(0 if is_outranked else _UNFOLDED_ROWS)
    blocks += [moves_table(history, rows_of(history, finding)).markdown() for finding in aftermath.caused]
    blocks += [run_table(history, shown).markdown(), md.bullets(reasons(history, verdict))]
    if regression := aftermath.harm or aftermath.suspected:
        blocks.append(md.command("To find the commit:", bisect_line(history, regression)))
    blocks.append(_footer(history, verdict, settings))

    rest = rows.join(shown, on=["run_id", "benchmark"], how="anti", maintain_order="left")
    summary = OWN_RUN if is_outranked else counted(len(rest), "more benchmark" if len(shown) else "benchmark")
    room = MAX_LENGTH - len(md.document(*blocks).encode()) - _SPARE_BYTES
    return md.document(*blocks, md.folded(summary, run_table(history, rest).markdown(room)))


def render_chosen_run(
    history: History, verdict: Assessment, chosen: ChosenRun, settings: Settings | None
) -> str:
    """Write what a page shows of a chosen run, in place of the verdict."""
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
