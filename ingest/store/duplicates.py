"""Merges the runs that several sources give of one pull request or commit, so that each appears once.

A source is a saved page, pasted text or a result file, none of which has GitHub's ids. One rule matches
them all. Two entries are the same run if one has all the figures of the other, and they disagree on nothing
that both state: the time, the commit, the runner or the suite. Within a page the match is one to one, so
two comments with equal figures stay two runs.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, KeysView, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import chain

from ingest.model import Comment, Notice, Reading, Run

EARLIEST = datetime.min.replace(tzinfo=UTC)

_Figure = tuple[str, str, int, str]  # the benchmark, its unit, the side, and the value as an export rounds it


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

    @cached_property
    def figures(self) -> KeysView[_Figure]:
        """Gives them as a set that keeps the printed order."""
        return {
            (each.benchmark.model, each.benchmark.unit, side, f"{value:.10g}"): None
            for run in self.runs
            for each in run.measurements
            for side, value in enumerate((each.value, each.reference, each.base))
            if value is not None
        }.keys()


_Matches = dict[Entry, Entry]  # from a new entry to the one that the history has for it


def merged(history: list[Entry], sources: Collection[list[Entry]]) -> list[Entry]:
    """Adds the sources to a history, oldest first. A lone run with no date counts as the newest."""
    pages = [source for source in sources if len(source) > 1]
    lone = [source[0] for source in sources if len(source) == 1]
    # Comparing figures is the costly part of a large import, and most often there is nothing to compare.
    if len(sources) + bool(history) <= 1 or _have_runners_of_their_own([*history, *chain(*sources)]):
        history = [*history, *chain(*pages)]
    else:
        index = _Index([history, *sources])
        index.add(history)
        for page in sorted(pages, key=len, reverse=True):  # the fullest knows most about the order
            history = by_date(_with_page(history, page, index))
        lone = _not_yet_known(lone, history, index)
    dated = [entry for entry in lone if entry.posted_at]
    return by_date(history + dated) + [entry for entry in lone if not entry.posted_at]


def by_date(history: list[Entry]) -> list[Entry]:
    """Sorts by date. An entry with none, or with only its hour, stays behind the one that it follows."""
    moments, last = {}, EARLIEST
    for entry in history:
        at = entry.posted_at
        if at and not (entry.hour_only and timedelta(0) <= last - at < timedelta(hours=1)):
            last = at
        moments[entry] = last
    return sorted(history, key=moments.__getitem__)


class _Index:
    """Finds an entry's possible copies. Whichever has all of the other also has the other's first figure."""

    def __init__(self, sources: Iterable[list[Entry]]) -> None:
        versions = (each for source in sources for entry in source for each in (entry, *entry.earlier))
        self._firsts = {next(iter(each.figures)) for each in versions if each.figures}
        self._entries: defaultdict[_Figure, dict[Entry, None]] = defaultdict(dict)

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            for version in (entry, *entry.earlier):
                for figure in self._firsts.intersection(version.figures):
                    self._entries[figure].setdefault(entry)

    def candidates(self, entry: Entry) -> Iterable[Entry]:
        shared = (figure for figure in entry.figures if figure in self._firsts)
        return {known: None for figure in shared for known in self._entries[figure]}


def _not_yet_known(lone: list[Entry], history: list[Entry], index: _Index) -> list[Entry]:
    """Gives the entries that repeat neither the history nor each other, in their first copies' order."""
    kept: _Matches = {}
    for entry in sorted(lone, key=lambda entry: -len(entry.figures)):  # a whole run before its parts
        candidates = index.candidates(entry) if entry.figures else chain(history, kept.values())
        same = (known for known in candidates if _is_same_run(known, entry, whole=not entry.figures))
        kept[entry] = next(same, entry)
        if kept[entry] is not entry:
            _take_best(kept[entry], entry)
        index.add([kept[entry]])
    placed = set(history)
    return [entry for entry in dict.fromkeys(map(kept.__getitem__, lone)) if entry not in placed]


def _with_page(history: list[Entry], page: list[Entry], index: _Index) -> list[Entry]:
    """Adds the page's new entries, each next to the neighbours that it has there."""
    matches = _match_by_figures(page, index)
    matches |= _match_by_place(history, page, matches)
    leading: list[Entry] = []  # the new entries before the first match
    following: dict[Entry, list[Entry]] = {}  # those after each match
    new = leading
    for entry in page:
        if known := matches.get(entry):
            _take_best(known, entry)
            new = following[known] = []
        else:
            new.append(entry)
    index.add(matches.get(entry, entry) for entry in page)
    if not matches:
        return history + leading
    first = history.index(next(iter(following)))
    history = history[:first] + leading + history[first:]
    return [each for entry in history for each in (entry, *following.get(entry, ()))]


def _match_by_figures(page: list[Entry], index: _Index) -> _Matches:
    """Pairs whole copies first, and then those that were cut off or filtered."""
    matches: _Matches = {}
    taken: set[Entry] = set()
    for whole in (True, False):
        for entry in (entry for entry in page if entry not in matches):
            free = (known for known in index.candidates(entry) if known not in taken)
            if known := next((known for known in free if _is_same_run(known, entry, whole)), None):
                matches[entry] = known
                taken.add(known)
    return matches


def _match_by_place(history: list[Entry], page: list[Entry], matches: _Matches) -> _Matches:
    """Empty runs and notices all look alike, so each is sought only between its neighbours' matches."""
    places = {known: place for place, known in enumerate(history)}
    ends, end = {}, len(history)
    for entry in reversed(page):
        ends[entry] = end = places[matches[entry]] if entry in matches else end
    found, taken, start = {}, set(matches.values()), 0
    for entry in page:
        if not entry.figures:
            between = (known for known in history[start : ends[entry]] if known not in taken)
            if known := next((known for known in between if _is_same_run(known, entry, whole=True)), None):
                found[entry] = known
                taken.add(known)
        if known := matches.get(entry) or found.get(entry):
            start = places[known] + 1
    return found


def _is_same_run(known: Entry, entry: Entry, whole: bool) -> bool:
    if known.posted_at and entry.posted_at:
        apart = abs(known.posted_at.replace(microsecond=0) - entry.posted_at.replace(microsecond=0))
        if apart and not (known.hour_only or entry.hour_only):
            return False
        # A page's time zone is unknown. Figures identify a run anyway, but an empty run has only its date.
        if not entry.figures and apart > timedelta(days=1):
            return False
    if known.commit and entry.commit and known.commit != entry.commit:
        return False
    return any(_is_same_content(version, entry, whole) for version in (known, *known.earlier))


def _is_same_content(known: Entry, entry: Entry, whole: bool) -> bool:
    if isinstance(known.content, Notice) or isinstance(entry.content, Notice):
        return known.content == entry.content
    fewer, more = sorted((known.figures, entry.figures), key=len)
    if not (fewer == more if whole else fewer <= more):
        return False
    runners = _runners(known), _runners(entry)
    other_runner = all(runners) and runners[0].isdisjoint(runners[1])
    return not other_runner and not _suites(known).isdisjoint(_suites(entry))


def _runners(entry: Entry) -> set[str]:
    return {run.runner for run in entry.runs if run.runner}


def _have_runners_of_their_own(entries: list[Entry]) -> bool:
    runners = list(map(_runners, entries))
    return all(runners) and sum(map(len, runners)) == len(set().union(*runners))


def _suites(entry: Entry) -> set[str | None]:
    """An export names as the suite what was a heading in the comment."""
    return {suite for run in entry.runs for suite in (run.suite, run.suite or run.heading)}


def _take_best(known: Entry, copy: Entry) -> None:
    """Takes the copy's date and content where they are better. A comment with an id is the original."""
    if copy.posted_at and (
        known.posted_at is None or (known.hour_only and copy.comment and not copy.hour_only)
    ):
        known.posted_at, known.hour_only = copy.posted_at, copy.hour_only
    known.commit = known.commit or copy.commit
    is_original = known.comment and known.comment.github_id is not None
    if not is_original and _quality(copy) > _quality(known):
        known.key, known.comment = copy.key, copy.comment
        known.content, known.figures = copy.content, copy.figures


def _quality(entry: Entry) -> tuple[int, ...]:
    """Ranks copies: the fullest first, then the one that tells more of its figures, then the best dated."""
    measurements = [each for run in entry.runs for each in run.measurements]
    warnings = sum(len(run.warnings) for run in entry.runs)
    distinct = len({each.benchmark for each in measurements})
    details = sum(each.spread is not None for each in measurements)
    comment = entry.comment
    provenance = (True, bool(comment.posted_at), not comment.hour_only, bool(comment.url)) if comment else ()
    return len(entry.figures), -warnings, bool(_runners(entry)), distinct, details, *provenance
