"""Findings in words: what each was, how many are open, and when the main line last shifted."""

from ingest.text import counted, shortened
from speedstats.answers.inbox import Finding, Shift, Topic, still_open
from speedstats.history.frames import History
from speedstats.words.names import describe
from speedstats.words.quantities import capitalised, day, listed, quantity, signed

KINDS: dict[str, str] = {
    Topic.REGRESSION: "Regression",
    Topic.SLOWER: "Slower PR",
    Topic.IMPROVEMENT: "Improvement",
    Topic.ENVIRONMENT: "Machine",
}

_UNMERGED: dict[str | None, str] = {"closed": "Closed without merging", "open": "Still open"}


def culprit(finding: Finding, most: int = 300) -> str:
    """Who is blamed, with at most `most` characters of the title."""
    if not finding.blames:
        return f"around {finding.patch}"
    return f"{finding.patch} {shortened(finding.title or '', most)}".strip()


def explain(history: History, finding: Finding) -> str:
    """What moved, by how much, who else may have done it, and what became of it."""
    before, after = (quantity(value, finding.unit, finding.rate) for value in (finding.before, finding.after))
    size = f"{'up to ' if len(finding.benchmarks) > 1 else ''}{signed(finding.change_pct)}"
    parts = [f"{describe(history, finding.benchmarks)}: {size} ({before} → {after}).", _fate(finding)]
    candidates = finding.candidates
    if finding.kind == Topic.ENVIRONMENT:
        parts.append(f"{finding.runner or 'The runner'} changed, not the code.")
    elif not finding.blames:
        parts.append(f"Any of {len(candidates):,} merges may have done it, such as {listed(candidates[:3])}.")
    elif len(candidates) > 1:
        parts.append(f"It may also be {listed(candidates[1:])}.")
    if finding.recovered_by:
        parts.append(f"Recovered by {finding.recovered_by}.")
    elif finding.kind == Topic.REGRESSION:
        parts.append("Not recovered.")
    return " ".join(parts)


def _fate(finding: Finding) -> str:
    when = day(finding.at)
    if finding.kind != Topic.SLOWER:
        return f"{'Merged' if finding.blames else 'Seen on'} {when}."
    if finding.state != "merged":
        return f"{_UNMERGED.get(finding.state, 'Not known to be merged')}; last run {when}."
    if finding.faded:
        return f"Merged {when}; later merges do not show it."
    return f"Merged {when}; too few merges have runs to tell whether this PR brought it."


def tally(found: list[Finding]) -> str:
    parts = []
    if slower := len(still_open(found, Topic.SLOWER)):
        parts.append(f"{counted(slower, 'pull request')} {'is' if slower == 1 else 'are'} slower")
    if regressions := len(still_open(found, Topic.REGRESSION)):
        parts.append(f"the main line has {counted(regressions, 'open regression')}")
    return capitalised(f"{', and '.join(parts)}.") if parts else "No regression is open."


def tell_shift(history: History, shift: Shift) -> str:
    if last := shift.latest:
        where = f"{'with' if last.blames else 'around'} {last.patch}"
        return f"The main line last shifted {where}. {explain(history, last)}"
    if shift.could_confirm:
        return "The main line has no lasting step here."
    slower = f" Slower when merged: {listed(shift.slower_when_merged)}." if shift.slower_when_merged else ""
    merges = counted(shift.merges, "merge")
    return f"The main line has {merges} with a run, too few to confirm a lasting step.{slower}"
