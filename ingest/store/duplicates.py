"""Merges the runs that several sources give of one pull request or commit, so that each appears once.

A source is a saved page, pasted text or a run of a result file, none of which has GitHub's ids. One rule
matches them all. Two entries are the same run if one has all the figures of the other, and they disagree on
nothing that both state: the time, the commit, the runner or the suite. Within a source the match is one to
one, so two comments with equal figures stay two runs.
"""

from collections.abc import Collection, KeysView, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property

from ingest.model import Comment, Notice, Reading, Run

EARLIEST = datetime.min.replace(tzinfo=UTC)


@dataclass(eq=False)
class Entry:
    """What one comment, or one run of a result file, adds to a history."""

    key: str  # of the raw record
    content: Reading | Notice
    posted_at: datetime | None
    commit: str | None = None
    comment: Comment | None = None  # None for a result file
    hour_only: bool = False  # the source gave no minutes for `posted_at`
    earlier: tuple["Entry", ...] = ()  # what it said before it was corrected
    deleted: bool = False

    @property
    def runs(self) -> Sequence[Run]:
        return self.content.runs if isinstance(self.content, Reading) else ()

    @property
    def size(self) -> int:
        return sum(len(run.measurements) for run in self.runs)

    @cached_property
    def runners(self) -> set[str]:
        return {run.runner for run in self.runs if run.runner}

    @cached_property
    def figures(self) -> KeysView[tuple[str, str, int, str]]:
        """Returns each figure's benchmark, unit, side and value, which is rounded as in an export."""
        return dict.fromkeys(
            (each.benchmark.model, each.benchmark.unit, side, f"{value:.10g}")
            for run in self.runs
            for each in run.measurements
            for side, value in enumerate((each.value, each.reference, each.base))
            if value is not None
        ).keys()


def merged(history: list[Entry], sources: Collection[list[Entry]]) -> list[Entry]:
    """Adds the sources to a history, oldest first. A single run with no date counts as the newest."""
    pages = [source for source in sources if len(source) > 1]
    for page in sorted(pages, key=len, reverse=True):  # the fullest knows most about the order
        history = list(history)
        _merge_into(history, page)
        history = by_date(history)
    singles = [source[0] for source in sources if len(source) == 1]
    known, originals = list(history), dict[Entry, Entry]()
    for entry in sorted(singles, key=lambda entry: -entry.size):  # a whole run before its parts
        originals |= _merge_into(known, [entry])
    added = set(known[len(history) :])
    new = [entry for entry in dict.fromkeys(originals[single] for single in singles) if entry in added]
    dated = [entry for entry in new if entry.posted_at]
    return by_date(history + dated) + [entry for entry in new if not entry.posted_at]


def by_date(history: list[Entry]) -> list[Entry]:
    """Sorts by date. An entry with none, or with only its hour, stays behind the one that it follows."""
    moments, last = {}, EARLIEST
    for entry in history:
        at = entry.posted_at
        if at and not (entry.hour_only and timedelta(0) <= last - at < timedelta(hours=1)):
            last = at
        moments[entry] = last
    return sorted(history, key=moments.__getitem__)


def _merge_into(history: list[Entry], source: list[Entry]) -> dict[Entry, Entry]:
    """Inserts the source's new entries beside their neighbours. Returns what the history has for each."""
    originals: dict[Entry, Entry] = {}

    def gap(at: int) -> tuple[int, int]:
        """Returns the part of the history between the entry's nearest neighbours that are found there."""
        before = (history.index(originals[each]) + 1 for each in reversed(source[:at]) if each in originals)
        after = (history.index(originals[each]) for each in source[at + 1 :] if each in originals)
        return next(before, 0), next(after, len(history))

    def match(entry: Entry, candidates: list[Entry], whole: bool) -> None:
        taken = set(originals.values())
        for known in _at_the_same_time(entry, candidates):
            if known not in taken and _is_same_run(known, entry, whole):
                originals[entry] = known
                _take_best(known, entry)
                return

    for whole in (True, False):  # whole copies first, and then those that were cut off or filtered
        for entry in source:
            if entry.size and entry not in originals:
                match(entry, history, whole)
    for at, entry in enumerate(source):
        if not entry.size:  # empty runs and notices all look alike, so only their place tells them apart
            match(entry, history[slice(*gap(at))], whole=True)
    for at, entry in enumerate(source):
        if entry not in originals:
            start, end = gap(at)
            history.insert(start if at else end, entry)
            originals[entry] = entry
    return originals


def _at_the_same_time(entry: Entry, candidates: list[Entry]) -> list[Entry]:
    if not entry.posted_at:
        return candidates
    start = entry.posted_at.replace(microsecond=0)
    end = start + timedelta(seconds=1)
    # A page's time zone is unknown. Figures identify a run anyway, but an empty run has only its date.
    leeway = timedelta.max if entry.size else timedelta(days=1)
    return [
        known
        for known in candidates
        if not known.posted_at
        or start <= known.posted_at < end
        or ((known.hour_only or entry.hour_only) and abs(known.posted_at - start) <= leeway)
    ]


def _is_same_run(known: Entry, entry: Entry, whole: bool) -> bool:
    if isinstance(known.content, Notice) or isinstance(entry.content, Notice):
        return known.content == entry.content
    if known.commit and entry.commit and known.commit != entry.commit:
        return False
    for version in (known, *known.earlier):
        # Listing the figures is the costly part of a large import, so the runner is compared first.
        if version.runners and entry.runners and version.runners.isdisjoint(entry.runners):
            continue
        ours, theirs = version.figures, entry.figures
        agree = ours == theirs if whole else ours and (ours <= theirs or theirs <= ours)
        if agree and not _suites(version).isdisjoint(_suites(entry)):
            return True
    return False


def _suites(entry: Entry) -> set[str | None]:
    """Returns the suites that the runs may be of. An export names as the suite what was a heading."""
    return {suite for run in entry.runs for suite in (run.suite, run.suite or run.heading)}


def _take_best(known: Entry, copy: Entry) -> None:
    """Takes the copy's date and content where they are better. A comment with an id keeps its content."""
    is_more_exact = known.hour_only and copy.comment and not copy.hour_only
    if copy.posted_at and (known.posted_at is None or is_more_exact):
        known.posted_at, known.hour_only = copy.posted_at, copy.hour_only
    known.commit = known.commit or copy.commit
    if not (known.comment and known.comment.github_id) and _quality(copy) > _quality(known):
        known.key, known.comment = copy.key, copy.comment
        known.content, known.figures, known.runners = copy.content, copy.figures, copy.runners


def _quality(entry: Entry) -> tuple[int, ...]:
    """Returns a key by which the better of two copies of a run compares higher.

    More figures count first, then fewer warnings, then more detail. Last, a comment beats a result file, and
    one with an exact time and a URL beats one without.
    """
    measurements = [each for run in entry.runs for each in run.measurements]
    warnings = sum(len(run.warnings) for run in entry.runs)
    distinct = len({each.benchmark for each in measurements})
    spreads = sum(each.spread is not None for each in measurements)
    comment = entry.comment
    provenance = (True, bool(comment.posted_at), not comment.hour_only, bool(comment.url)) if comment else ()
    return len(entry.figures), -warnings, bool(entry.runners), distinct, spreads, *provenance
