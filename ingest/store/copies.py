"""Folds everything seen of one pull request, by any route and in any order, into one history.

Copies with GitHub's id are versions of one comment. A saved page has no ids, so its comments are matched
by their figures, one to one: two comments with equal figures stay two runs.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, timedelta

from ingest.model import Comment, Notice, PullRequest, Reading, account
from ingest.store.records import Seen

_EARLIEST = datetime.min.replace(tzinfo=UTC)
_Parse = Callable[[Comment], Reading | Notice | None]
Copy = Seen[Comment]


@dataclass(eq=False)
class Event:
    """A run or a notice, as its best copy gives it."""

    copy: Copy
    content: Reading | Notice
    posted_at: datetime | None
    earlier: tuple[Reading | Notice, ...] = ()  # what it said before it was corrected
    deleted: bool = False


def facts(seen: Sequence[PullRequest]) -> PullRequest:
    """The newest value of each fact, from sightings in their order of arrival."""
    best, *later = sorted(seen, key=lambda pull: (not pull.from_page, pull.updated_at or _EARLIEST))
    for pull in later:
        known = {field.name: value for field in fields(pull) if (value := getattr(pull, field.name))}
        best = replace(best, **known)
    if any(pull.state == "merged" or pull.merged_at for pull in seen):  # nothing undoes a merge
        return replace(best, state="merged")
    return replace(best, closed_at=None) if best.state == "open" else best


def events(copies: Iterable[Copy], deleted: Collection[int], parse: _Parse) -> list[Event]:
    """Each run and notice once, oldest first, from copies in their order of arrival."""
    versions: dict[int, list[Copy]] = defaultdict(list)
    pages: dict[str | None, list[Event]] = defaultdict(list)
    for copy in _without_exported_reviews(list(copies)):
        if copy.record.github_id is not None:
            versions[copy.record.github_id].append(copy)
        elif content := parse(copy.record):
            pages[copy.page].append(Event(copy, content, copy.record.posted_at))
    history = []
    for github_id in sorted(versions):
        history += _from_versions(versions[github_id], parse)
    history = _by_date(history)
    _retire(history, deleted)
    # The fullest page goes first because it knows most about the order.
    for page in sorted(pages.values(), key=len, reverse=True):
        history = _by_date(_with_page(history, page))
    return [event for event in history if not event.deleted]


def _retire(history: list[Event], deleted: Collection[int]) -> None:
    """A bot that keeps one comment may post anew and delete the last, which is an edit by other means."""
    posted_again = set()
    for event in reversed(history):
        comment, content = event.copy.record, event.content
        bot = (
            (comment.author, content.format)
            if isinstance(content, Reading) and content.edited_in_place
            else None
        )
        if comment.github_id in deleted:
            event.deleted |= bot not in posted_again
        elif bot:
            posted_again.add(bot)


def _without_exported_reviews(copies: list[Copy]) -> list[Copy]:
    """`gh` exports a review with no id and no time of edit, so its text yields to a copy that has the id."""

    def marks(comment: Comment) -> set[Hashable]:
        posted = comment.posted_at and (account(comment.author or ""), comment.posted_at)
        return {mark for mark in (comment.node_id, posted) if mark}

    reviews = {mark for copy in copies if (copy.record.github_id or 0) < 0 for mark in marks(copy.record)}
    return [copy for copy in copies if copy.record.github_id or reviews.isdisjoint(marks(copy.record))]


def _from_versions(versions: list[Copy], parse: _Parse) -> list[Event]:
    moments, latest = {}, _EARLIEST
    for copy in versions:  # a review has no time of edit, but it is no older than what was known by then
        latest = max(latest, copy.record.updated_at or latest)
        moments[copy.key] = copy.record.updated_at or (
            latest if (copy.record.github_id or 0) < 0 else _EARLIEST
        )
    versions.sort(key=lambda copy: (moments[copy.key], bool(copy.record.posted_at)))
    read = [(copy, content) for copy in versions if (content := parse(copy.record))]
    if not read:
        return []
    copy, content = read[-1]
    if isinstance(content, Reading) and content.edited_in_place:
        return list(_edits_as_runs(read))
    posted_at = next(filter(None, (version.record.posted_at for version in reversed(versions))), None)
    earlier = tuple(content for _, content in read[:-1])
    return [Event(copy, content, posted_at, earlier, deleted=copy is not versions[-1])]


def _edits_as_runs(read: list[tuple[Copy, Reading | Notice]]) -> Iterator[Event]:
    """A run for each new set of figures, or new commit. "Running…" between two sets is not an empty run."""

    def said(content: Reading | Notice) -> Hashable:
        runs = content.runs if isinstance(content, Reading) else ()
        return _figures(content), tuple(run.commit for run in runs)

    # A review, or a copy from `gh`, has no time of edit. It counts if no dated copy has its figures.
    dated = {said(content) for copy, content in read if copy.record.updated_at}
    read = [(copy, content) for copy, content in read if copy.record.updated_at or said(content) not in dated]
    previous = None
    for copy, content in read:
        if said(content) != previous and (_figures(content) or copy is read[-1][0]):
            first_posted_at = copy.record.posted_at if previous is None else None
            # A review keeps the commit that its first text was about.
            edit = copy if copy is read[0][0] else copy._replace(record=replace(copy.record, commit=None))
            yield Event(edit, content, copy.record.updated_at or first_posted_at)
            previous = said(content)


def _with_page(history: list[Event], page: list[Event]) -> list[Event]:
    """Adds what is new on the page, next to the neighbours that it has there."""
    twins = _twins_by_figures(history, page) if history else {}
    twins |= _twins_by_place(history, page, twins)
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


def _twins_by_figures(history: list[Event], page: list[Event]) -> dict[Event, Event]:
    """Pairs the page's runs with known ones: first by equal figures, then as copies that were cut off."""
    twins: dict[Event, Event] = {}
    taken: set[Event] = set()
    for length in (None, 1):
        candidates: dict[Hashable, list[Event]] = defaultdict(list)
        for known in (known for known in history if known not in taken):
            for start in {_figures(content)[:length] for content in (known.content, *known.earlier)}:
                candidates[start].append(known)
        for event in (event for event in page if event not in twins and _is_measured(event)):
            rivals = candidates[_figures(event.content)[:length]]
            if twin := next((known for known in rivals if known not in taken and _same(known, event)), None):
                twins[event] = twin
                taken.add(twin)
                rivals.remove(twin)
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
            same = (k for k in alike if _figures(k.content) == _figures(event.content) and _same(k, event))
            if twin := next(same, None):
                found[event] = twin
                taken.add(twin)
        if twin := twins.get(event) or found.get(event):
            start = places[twin] + 1
    return found


def _is_measured(event: Event) -> bool:
    return isinstance(event.content, Reading) and bool(event.content.measurements)


def _same(known: Event, event: Event) -> bool:
    ours = set(_figures(event.content))
    if known.posted_at and event.posted_at:
        exact = not (known.copy.record.hour_only or event.copy.record.hour_only)
        # Figures identify a run whatever the page's time zone; an empty run has only its date.
        slack = timedelta(0) if exact else timedelta.max if ours else timedelta(days=1)
        if abs(known.posted_at - event.posted_at) > slack:
            return False
    for content in (known.content, *known.earlier):
        theirs = set(_figures(content))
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
    return len(_figures(content)), *whole, bool(comment.posted_at), not comment.hour_only, bool(comment.url)


def _runners(content: Reading | Notice) -> tuple[str, ...]:
    return tuple(run.runner for run in content.runs if run.runner) if isinstance(content, Reading) else ()


def _figures(content: Reading | Notice) -> tuple[Hashable, ...]:
    if isinstance(content, Notice):
        return (content.job,)
    return tuple(
        (run.suite, each.benchmark.name, side, value)
        for run in content.runs
        for each in run.measurements
        for side, value in enumerate((each.value, each.reference, each.base))
        if value is not None
    )


def _by_date(history: list[Event]) -> list[Event]:
    """Sorts by date. An event with none, or with only its hour, stays behind the one that it follows."""
    moments, last = {}, _EARLIEST
    for event in history:
        at = event.posted_at
        if at and not (event.copy.record.hour_only and timedelta(0) <= last - at < timedelta(hours=1)):
            last = at
        moments[event] = last
    return sorted(history, key=moments.__getitem__)
