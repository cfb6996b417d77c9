"""The report of `measure`. Its rows come sorted by conclusion, and then largest change first."""

from collections.abc import Sequence

from ingest.text import counted, shortened
from speedstats.answers.quantities import listed, moved, shown_pct, signed
from speedstats.experiments.pairs import Conclusion, Estimate
from speedstats.history.frames import Row
from speedstats.outputs import markdown as md
from speedstats.outputs import tables
from speedstats.outputs.tables import Table
from speedstats.stats.sequential import MARGIN

_TONES = {Conclusion.WORSE: "bad", Conclusion.BETTER: "good"}
_OF_TIMES = {Conclusion.WORSE: "slower", Conclusion.BETTER: "faster"}
_ICONS = {
    Conclusion.WORSE: "🔺",
    Conclusion.BETTER: "🚀",
    Conclusion.UNCHANGED: "✅",
    Conclusion.TOLERATED: "✅",
}
_REMARKS = {
    Conclusion.UNDECIDED: "Undecided: {}. Allow more runs with --max-runs, or make each run longer.",
    Conclusion.MISSING: "Only the base has {}.",
    Conclusion.TOLERATED: "A rule in the settings tolerates {}.",
    Conclusion.IGNORED: "A rule in the settings ignores {}.",
    Conclusion.REDEFINED: "Not compared, because the unit or the version differs from the base's: {}.",
}
_UNFOLDED_ROWS = 25
_MAX_TABLE_BYTES = 25_000  # two tables and the remarks fit in one comment on GitHub


def summary(rows: Sequence[Estimate], base: str, runs: int) -> str:
    """Sums up the rows in one plain sentence, by the gravest conclusion among them."""
    gravest = rows[0]
    alike = [row for row in rows if row.conclusion == gravest.conclusion]
    name = shortened(gravest.benchmark, md.MAX_NAME)
    some = name if len(alike) == 1 else f"{len(alike):,} of {len(rows):,} benchmarks"
    match gravest.conclusion:
        case Conclusion.UNDECIDED:
            return f"Cannot tell after {runs} runs whether {some} changed against {base}."
        case Conclusion.MISSING:
            return f"Cannot tell for {some}, which only {base} measured."
        case Conclusion.IGNORED:
            return f"Nothing was judged against {base}, because the rules ignore all that can be compared."
        case Conclusion.UNCHANGED:
            return f"No change against {base} in {counted(len(alike), 'benchmark')}, to within {MARGIN:.0%}."
    others = f", and {len(alike) - 1:,} more of {len(rows):,} too" if len(alike) > 1 else ""
    excuse = ", which a rule tolerates" if gravest.conclusion == Conclusion.TOLERATED else ""
    return f"Against {base}, {name} is {moved(vars(gravest))}{excuse}{others}."


def paired_report(rows: Sequence[Estimate], base: str, runs: int) -> str:
    """Writes the verdict, the table and the remarks as Markdown."""
    remarks = [
        remark.format(listed(names))
        for conclusion, remark in _REMARKS.items()
        if (names := [row.benchmark for row in rows if row.conclusion == conclusion])
    ]
    first, rest = rows[:_UNFOLDED_ROWS], rows[_UNFOLDED_ROWS:]
    return md.document(
        f"{_ICONS.get(rows[0].conclusion, '❔')} **{md.text(summary(rows, base, runs))}**",
        _table(first),
        md.folded(counted(len(rest), "more benchmark"), _table(rest)),
        md.bullets(remarks),
        f'{runs} runs, in turns on one runner. "Unchanged" means an interval within ±{MARGIN:.0%}.',
    )


def _table(rows: Sequence[Estimate]) -> str:
    return Table(
        [vars(row) | {"tone": _TONES.get(row.conclusion)} for row in rows],
        tables.benchmark(),
        tables.custom("Verdict", "conclusion", _verdict_cell),
        tables.figure("Base", "before"),
        tables.figure("Now", "after"),
        tables.change(),
        tables.custom("95% interval", "interval_pct", _interval_cell, "figure"),
    ).markdown(_MAX_TABLE_BYTES)


def _verdict_cell(row: Row) -> str:
    conclusion: Conclusion = row["conclusion"]
    return _OF_TIMES.get(conclusion, conclusion) if row["unit"] == "ms" else conclusion


def _interval_cell(row: Row) -> str:
    return " to ".join(map(signed, sorted(shown_pct(end, row["rate"]) for end in row["interval_pct"])))
