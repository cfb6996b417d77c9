"""A pull request's verdict as Markdown for GitHub, and whether it should stop a merge."""

from urllib.parse import urlencode

import polars as pl

from ingest.model import REPORT_MARKER
from ingest.settings import Settings
from ingest.text import counted, shortened
from speedstats.answers.assessment import Assessment
from speedstats.history.frames import History, Row
from speedstats.history.notes import ACCEPTED, Note
from speedstats.history.standing import SLOWER
from speedstats.words.escaping import to_markdown
from speedstats.words.quantities import VERDICTS, capitalised, duration, signed

MAX_LENGTH = 65_536  # GitHub's limit, which we keep in bytes so that it holds however they count

_ICONS = {
    "slower": "🔺",
    "mixed": "🔺",
    "faster": "🚀",
    "unchanged": "✅",
    "run again": "🔁",
    "cannot tell": "❔",
}
_MAX_NAME, _MAX_SENTENCE = 120, 900
_MAX_UNFOLDED = 25


def render_report(history: History, verdict: Assessment, note: Note | None, settings: Settings | None) -> str:
    """The same data always gives the same text, so that posting it again changes nothing."""
    blocks = [f"{REPORT_MARKER}\n{_ICONS[verdict.standing]} **{_text(verdict.headline)}**"]
    if history.label:
        blocks.append(f"_{history.label}._")
    if history.source["complete"][0] is False:
        blocks.append("_The stored history is incomplete, so the baseline may be out of date._")
    if note and (note.status != "new" or note.note):
        blocks.append(f"Marked **{_text(note.status)}**. {_text(note.note)}".strip())
    ending = ["\n".join(f"- {_text(reason)}" for reason in verdict.reasons)]
    if settings and settings.dashboard_url:
        link = f"[Charts and every run]({pr_page(settings.dashboard_url, history.repo, verdict.pull['pr'])})"
        ending.append(link)

    rows = verdict.rows
    changed = len(rows.filter(~pl.col("verdict").is_in(["unchanged", "no_baseline"])))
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


def failure(verdict: Assessment, note: Note | None, *, strict: bool) -> str | None:
    """Why `--check` fails, or None if it passes."""
    if verdict.standing in SLOWER and not (note and note.status in ACCEPTED):
        return "it is slower as it stands"
    if strict and not verdict.has_result:
        return "it has no result"
    if strict and (verdict.standing == "run again" or verdict.pull["runs"] > verdict.pull["judged_run"]):
        return "it needs another run"
    if strict and verdict.missing:
        return f"{counted(len(verdict.missing), 'benchmark')} did not run"
    return None


def pr_page(dashboard_url: str, repo: str, pr: int) -> str:
    return f"{dashboard_url.rstrip('/')}/pull_request?{urlencode({'pr': pr, 'repo': repo})}"


def _text(text: str, most: int = _MAX_SENTENCE) -> str:
    return to_markdown(shortened(text, most))


def _header(history: History, rows: pl.DataFrame) -> list[str]:
    header = ["Benchmark", "Verdict", "Baseline", "Now", "Change", "Usual noise"]
    if rows["reference_ms"].count():
        header += [f"{_text(capitalised(history.reference or ''), _MAX_NAME)}'s change", "Relative speed"]
    return header


def _line(row: Row, with_reference: bool) -> str:
    change, noise, speed = signed(row["change_pct"]), row["noise_pct"], row["relative_speed"]
    cells = [
        _text(row["benchmark"], _MAX_NAME),
        VERDICTS[row["verdict"]],
        duration(row["baseline_ms"]),
        duration(row["subject_ms"]),
        f"**{change}**" if row["verdict"] in ("regressed", "improved") else change,
        "–" if noise is None else f"{noise:.1f}%",
    ]
    if with_reference:
        cells += [signed(row["reference_change_pct"]), "–" if speed is None else f"{speed:.2f}"]
    return f"| {' | '.join(cells)} |"


def _table(header: list[str], lines: list[str]) -> str:
    rule = "|:--|:--|" + "--:|" * (len(header) - 2)
    return "\n".join([f"| {' | '.join(header)} |", rule, *lines]) if lines else ""
