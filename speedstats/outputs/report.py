"""A patch's verdict as Markdown for GitHub."""

import polars as pl

from ingest.model import REPORT_MARKER
from ingest.settings import Settings
from speedstats.answers import headings
from speedstats.answers.assessment import Assessment
from speedstats.answers.escaping import markdown_link
from speedstats.answers.findings import tell_note
from speedstats.answers.names import byline, verdict_name
from speedstats.answers.quantities import against, capitalised, change_of
from speedstats.answers.reasons import reasons
from speedstats.answers.verdict_line import headline, next_step
from speedstats.history.frames import SLOWER, History, Row, Standing, Verdict
from speedstats.history.notes import ACCEPTED, Note, Status
from speedstats.outputs import markdown as md

MAX_LENGTH = 65_536  # GitHub's limit, which we keep in bytes so that it holds however they count

_ICONS = {
    Standing.SLOWER: "🔺",
    Standing.MIXED: "🔺",
    Standing.FASTER: "🚀",
    Standing.UNCHANGED: "✅",
    Standing.RUN_AGAIN: "🔁",
    Standing.CANNOT_TELL: "❔",
}


def render_report(history: History, verdict: Assessment, note: Note | None, settings: Settings | None) -> str:
    """The same data always gives the same text, so that posting it again changes nothing."""
    patch, is_slower = verdict.patch["patch"], verdict.standing in SLOWER
    is_partial = verdict.missing and verdict.standing in (Standing.UNCHANGED, Standing.FASTER)
    icon = _ICONS[Standing.CANNOT_TELL if is_partial else verdict.standing]
    first = f"**{md.text(headline(history, verdict))}** {md.text(next_step(history, verdict, note))}"
    blocks = [f"{REPORT_MARKER}\n{icon} {first}", md.caveats(history)]
    if note and (note.status != Status.NEW or note.note):
        outgrown = is_slower and note.status in ACCEPTED and not verdict.accepted_by(note)
        blocks.append(md.text(f"{tell_note(note, outgrown)} {note.note}"))
    footer = [md.text(capitalised(byline(verdict.patch)))]
    if url := md.patch_page(settings, history.repo, patch):
        footer.append(markdown_link(headings.CHARTS, url))

    rows, caused = verdict.rows, verdict.sequel.caused if verdict.sequel else []
    changed = len(rows.filter(~pl.col("verdict").is_in([Verdict.UNCHANGED, Verdict.NO_BASELINE])))
    is_outranked = bool(caused or (verdict.sequel and verdict.sequel.clears))
    shown = 0 if is_outranked else min(changed, md.MAX_UNFOLDED)
    with_reference = rows["reference"].count() > 0
    header = headings.verdict_columns(history, with_reference)
    several = rows["runner"].n_unique() > 1
    lines = [_line(row, several, with_reference) for row in rows.iter_rows(named=True)]
    steps = history.changes.filter(pl.col("kind").is_in([finding.way for finding in caused]), patch=patch)
    blocks += [md.steps_table(history, steps), md.table(header, lines[:shown], 2)]
    blocks += [md.bullets(reasons(history, verdict)), " · ".join(footer)]
    if rest := lines[shown:]:
        room = MAX_LENGTH - len(md.document(*blocks, md.table(header, [""])).encode()) - 300
        fitting = int((pl.Series([len(line.encode()) + 1 for line in rest]).cum_sum() <= room).sum())
        summary = headings.more_benchmarks(
            len(rest), after_some=shown > 0, changed=changed - shown, own_run=is_outranked
        )
        cut = f"\n\n{headings.did_not_fit(len(rest) - fitting)}" if fitting < len(rest) else ""
        blocks.append(md.folded(summary, md.table(header, rest[:fitting], 2) + cut))
    return md.document(*blocks)


def _line(row: Row, with_runner: bool, with_reference: bool) -> str:
    change, noise, speed = change_of(row), row["noise_pct"], row["relative_speed"]
    cells = [
        md.name_cell(row, with_runner),
        verdict_name(row),
        md.figure_cell(row, "baseline"),
        md.figure_cell(row, "value"),
        f"**{change}**" if row["verdict"] in (Verdict.REGRESSED, Verdict.IMPROVED) else change,
        "–" if noise is None else f"{noise:.1f}%",
    ]
    if with_reference:
        cells += [change_of(row, "reference_change_pct"), against(speed) if speed else "–"]
    return md.line(cells)
