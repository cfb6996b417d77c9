"""Adds saved pages and pasted text, which have no ids, to the history of a pull request.

Their comments are matched by their figures, one to one: two comments with equal figures stay two runs.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ingest.model import Comment, Notice, Reading
from ingest.store.records import Seen

EARLIEST = datetime.min.replace(tzinfo=UTC)
Copy = Seen[Comment]


@dataclass(eq=False)
class Event:
    """A run or a notice, as its best copy gives it."""

    copy: Copy
    content: Reading | Notice
    posted_at: datetime | None
    earlier: tuple[Reading | Notice, ...] = ()  # what it said before it was corrected
    deleted: bool = False


_Index = defaultdict[Hashable, dict[Event, None]]


def with_pages(history: list[Event], pages: Collection[list[Event]]) -> list[Event]:
    """Oldest first, as `history` is. A page with one undated run is added without going through it."""
    index = _Index(dict)
    _enter(index, history if pages else ())
    # The fullest page goes first because it knows most about the order.
    for page in sorted(pages, key=len, reverse=True):
        twins = _twins_by_figures(index, page)
        if len(page) > 1 or page[0].posted_at or not _is_measured(page[0]):
            twins |= _twins_by_place(history, page, twins)
            history = by_date(_with_page(history, page, twins))
        elif twins:
            _improve(twins[page[0]], page[0])
        else:
            history.append(page[0])
        _enter(index, [twins.get(event, event) for event in page])
    return history


def _enter(index: _Index, events: Iterable[Event]) -> None:
    """Files each under all its figures, and under its first."""
    for event in filter(_is_measured, events):
        for figures in map(figures_of, (event.content, *event.earlier)):
            index[figures].setdefault(event)
            index[figures[:1]].setdefault(event)


def _with_page(history: list[Event], page: list[Event], twins: dict[Event, Event]) -> list[Event]:
    """Adds what is new on the page, next to the neighbours that it has there."""
    before: dict[Event, list[Event]] = {}
    after: dict[Event, list[Event]] = {}
    new: list[Event] = []
    unanchored = new
    for event in page:
        twin = twins.get(event)
        if twin is None:
            new.append(event)
            continue
        if not after:
            before[twin], unanchored = new, []
        new = after[twin] = []
        _improve(twin, event)
    placed = [each for event in history for each in (*before.get(event, ()), event, *after.get(event, ()))]
    return placed + unanchored


def _twins_by_figures(index: _Index, page: list[Event]) -> dict[Event, Event]:
    """Pairs the page's runs with known ones: first by equal figures, then as copies that were cut off."""
    twins: dict[Event, Event] = {}
    taken: set[Event] = set()
    for length in (None, 1):
        for event in (event for event in page if event not in twins and _is_measured(event)):
            rivals = index[figures_of(event.content)[:length]]
            if twin := next((known for known in rivals if known not in taken and _same(known, event)), None):
                twins[event] = twin
                taken.add(twin)
    return twins


def _twins_by_place(history: list[Event], page: list[Event], twins: dict[Event, Event]) -> dict[Event, Event]:
    """Empty runs and notices all look alike, so each is sought only between its neighbours' twins."""
    places = {known: place for place, known in enumerate(history)}
    ends, end = {}, len(history)
    for event in reversed(page):
        ends[event] = end = places[twins[event]] if event in twins else end
    found, taken, start = {}, set(twins.values()), 0
    for event in page:
        if not _is_measured(event):
            between = (history[place] for place in range(start, ends[event]))
            alike = (known for known in between if known not in taken and not _is_measured(known))
            same = (
                k for k in alike if figures_of(k.content) == figures_of(event.content) and _same(k, event)
            )
            if twin := next(same, None):
                found[event] = twin
                taken.add(twin)
        if twin := twins.get(event) or found.get(event):
            start = places[twin] + 1
    return found


def _is_measured(event: Event) -> bool:
    return isinstance(event.content, Reading) and bool(event.content.measurements)


def _same(known: Event, event: Event) -> bool:
    ours = set(figures_of(event.content))
    if known.posted_at and event.posted_at:
        exact = not (known.copy.record.hour_only or event.copy.record.hour_only)
        # Figures identify a run whatever the page's time zone; an empty run has only its date.
        slack = timedelta(0) if exact else timedelta.max if ours else timedelta(days=1)
        if abs(known.posted_at - event.posted_at) > slack:
            return False
    for content in (known.content, *known.earlier):
        theirs = set(figures_of(content))
        runners = {_runners(content), _runners(event.content)} - {()}
        if len(runners) <= 1 and (ours <= theirs or theirs <= ours):
            return True
    return False


def _improve(known: Event, event: Event) -> None:
    """Takes from another copy what it has better. A copy with an id is the comment itself."""
    if event.posted_at and (known.posted_at is None or _is_dated_better(event, known)):
        known.posted_at = event.posted_at
    if known.copy.record.github_id is None and _quality(event) > _quality(known):
        known.copy, known.content = event.copy, event.content


def _is_dated_better(event: Event, known: Event) -> bool:
    return known.copy.record.hour_only and not event.copy.record.hour_only


def _quality(event: Event) -> tuple[int, ...]:
    comment, content = event.copy.record, event.content
    whole = (-len(content.warnings), bool(_runners(content))) if isinstance(content, Reading) else ()
    return len(figures_of(content)), *whole, bool(comment.posted_at), not comment.hour_only, bool(comment.url)


def _runners(content: Reading | Notice) -> tuple[str, ...]:
    return tuple(run.runner for run in content.runs if run.runner) if isinstance(content, Reading) else ()


def by_date(history: list[Event]) -> list[Event]:
    """Sorts by date. An event with none, or with only its hour, stays behind the one that it follows."""
    moments, last = {}, EARLIEST
    for event in history:
        at = event.posted_at
        if at and not (event.copy.record.hour_only and timedelta(0) <= last - at < timedelta(hours=1)):
            last = at
        moments[event] = last
    return sorted(history, key=moments.__getitem__)


def figures_of(content: Reading | Notice) -> tuple[Hashable, ...]:
    if isinstance(content, Notice):
        return (content.job,)
    return tuple(
        (run.suite, each.benchmark.name, side, value)
        for run in content.runs
        for each in run.measurements
        for side, value in enumerate((each.value, each.reference, each.base))
        if value is not None
    )
