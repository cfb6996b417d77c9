"""The report of `measure`. Its rows come sorted by conclusion, and then largest change first."""

from collections.abc import Sequence

from ingest.text import counted, shortened
from speedstats.answers.quantities import change_of, figure_of, listed, moved, shown_pct, signed
from speedstats.experiments.pairs import Conclusion, Estimate
from speedstats.outputs import markdown as md
from speedstats.stats.sequential import MARGIN

_COLUMNS = ("Benchmark", "Verdict", "Base", "Now", "Change", "95% interval")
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
_MAX_FOLDED_BYTES = 30_000  # leaves room for the rest in one comment on GitHub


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
    lines = [_line(row) for row in rows]
    room, folded = _MAX_FOLDED_BYTES, []
    for line in lines[md.MAX_UNFOLDED :]:
        if (room := room - len(line.encode())) > 0:
            folded.append(line)
    left_out = len(lines[md.MAX_UNFOLDED :]) - len(folded)
    return md.document(
        f"{_ICONS.get(rows[0].conclusion, '❔')} **{md.text(summary(rows, base, runs))}**",
        md.table(_COLUMNS, lines[: md.MAX_UNFOLDED], 2),
        md.folded(counted(len(folded), "more benchmark"), md.table(_COLUMNS, folded, 2)),
        f"{left_out:,} more did not fit." if left_out else None,
        md.bullets(remarks),
        f'{runs} runs, in turns on one machine. "No change" means an interval within ±{MARGIN:.0%}.',
    )


def _line(row: Estimate) -> str:
    verdict = _OF_TIMES.get(row.conclusion, row.conclusion) if row.unit == "ms" else row.conclusion
    change = change_of(vars(row))
    ends = sorted(shown_pct(end, row.rate) for end in row.interval_pct or ())
    figures = [md.text(figure_of(vars(row), side), md.MAX_NAME) for side in ("before", "after")]
    return md.line(
        [
            md.text(row.benchmark, md.MAX_NAME),
            verdict,
            *figures,
            f"**{change}**" if row.conclusion in (Conclusion.WORSE, Conclusion.BETTER) else change,
            " to ".join(map(signed, ends)) or "–",
        ]
    )
