"""A patch's verdict as Markdown for GitHub."""

from urllib.parse import urlencode

import polars as pl

from ingest.model import REPORT_MARKER
from ingest.settings import Settings
from ingest.text import counted, shortened
from speedstats.answers.assessment import Assessment
from speedstats.answers.facts import bare
from speedstats.history.frames import History, Row, Standing, Verdict
from speedstats.history.notes import Note, Status
from speedstats.words.escaping import to_markdown
from speedstats.words.names import VERDICTS, label_of, reference_name
from speedstats.words.quantities import capitalised, figure_of, ratio, signed
from speedstats.words.reasons import headline, reasons

MAX_LENGTH = 65_536  # GitHub's limit, which we keep in bytes so that it holds however they count

_ICONS = {
    Standing.SLOWER: "🔺",
    Standing.MIXED: "🔺",
    Standing.FASTER: "🚀",
    Standing.UNCHANGED: "✅",
    Standing.RUN_AGAIN: "🔁",
    Standing.CANNOT_TELL: "❔",
}
_MAX_NAME, _MAX_SENTENCE = 120, 900
_MAX_UNFOLDED = 25


def render_report(history: History, verdict: Assessment, note: Note | None, settings: Settings | None) -> str:
    """The same data always gives the same text, so that posting it again changes nothing."""
    blocks = [f"{REPORT_MARKER}\n{_ICONS[verdict.standing]} **{_text(headline(history, verdict))}**"]
    if label_of(history):
        blocks.append(f"_{label_of(history)}._")
    if history.source.complete is False:
        blocks.append("_The stored history is incomplete, so the baseline may be out of date._")
    if note and (note.status != Status.NEW or note.note):
        blocks.append(f"Marked **{_text(note.status)}**. {_text(note.note)}".strip())
    ending = ["\n".join(f"- {_text(reason)}" for reason in reasons(history, verdict))]
    if url := patch_page(settings, history.repo, verdict.patch["patch"]):
        ending.append(f"[Charts and every run]({url})")

    rows = verdict.rows
    changed = len(rows.filter(~pl.col("verdict").is_in([Verdict.UNCHANGED, Verdict.NO_BASELINE])))
    shown = min(changed, _MAX_UNFOLDED)
    header = _header(history, rows)
    lines = [_line(row, len(header) > 6) for row in rows.iter_rows(named=True)]
    blocks += [_table(header, lines[:shown]), *ending]
    if rest := lines[shown:]:
        room = MAX_LENGTH - len("\n\n".join(blocks).encode()) - len(_table(header, [""]).encode()) - 300
        fitting = int((pl.Series([len(line.encode()) + 1 for line in rest]).cum_sum() <= room).sum())
        summary = counted(len(rest), "more benchmark" if shown else "benchmark")
        summary += f", {changed - shown:,} of them changed" if changed > shown else ""
        cut = f"\n\n{len(rest) - fitting:,} more did not fit." if fitting < len(rest) else ""
        blocks.append(
            f"<details><summary>{summary}</summary>\n\n{_table(header, rest[:fitting])}{cut}\n\n</details>"
        )
    return "\n\n".join(filter(None, blocks)) + "\n"


def patch_page(settings: Settings | None, repo: str, patch: str) -> str | None:
    """Its address on the dashboard, if the settings say where that is."""
    if settings is None or not settings.dashboard_url:
        return None
    query = urlencode({"pr" if patch.startswith("#") else "commit": bare(patch), "repo": repo})
    return f"{settings.dashboard_url.rstrip('/')}/pull_request?{query}"


def _text(text: str, most: int = _MAX_SENTENCE) -> str:
    return to_markdown(shortened(text, most))


def _header(history: History, rows: pl.DataFrame) -> list[str]:
    header = ["Benchmark", "Verdict", "Baseline", "Now", "Change", "Usual noise"]
    if rows["reference"].count():
        header += [f"{_text(capitalised(reference_name(history)), _MAX_NAME)}'s change", "Relative speed"]
    return header


def _line(row: Row, with_reference: bool) -> str:
    change, noise, speed = signed(row["change_pct"]), row["noise_pct"], row["relative_speed"]
    cells = [
        _text(row["benchmark"], _MAX_NAME),
        VERDICTS[row["verdict"]],
        figure_of(row, "baseline"),
        figure_of(row, "value"),
        f"**{change}**" if row["verdict"] in (Verdict.REGRESSED, Verdict.IMPROVED) else change,
        "–" if noise is None else f"{noise:.1f}%",
    ]
    if with_reference:
        cells += [signed(row["reference_change_pct"]), ratio(speed)]
    return f"| {' | '.join(cells)} |"


def _table(header: list[str], lines: list[str]) -> str:
    rule = "|:--|:--|" + "--:|" * (len(header) - 2)
    return "\n".join([f"| {' | '.join(header)} |", rule, *lines]) if lines else ""
