"""Folds everything seen of one pull request, by any route and in any order, into one history.

Copies with GitHub's id are versions of one comment. `twins.py` matches those that have none.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import fields, replace

from ingest.model import Comment, Notice, PullRequest, Reading, account
from ingest.store.twins import EARLIEST, Copy, Event, by_date, figures_of, with_pages

_Parse = Callable[[Comment], Reading | Notice | None]


def facts(seen: Sequence[PullRequest]) -> PullRequest:
    """The newest value of each fact, from sightings in their order of arrival."""
    best, *later = sorted(seen, key=lambda pull: (not pull.from_page, pull.updated_at or EARLIEST))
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
    history = by_date(history)
    _retire(history, deleted)
    history = with_pages(history, pages.values())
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
    moments, latest = {}, EARLIEST
    for copy in versions:  # a review has no time of edit, but it is no older than what was known by then
        latest = max(latest, copy.record.updated_at or latest)
        moments[copy.key] = copy.record.updated_at or (
            latest if (copy.record.github_id or 0) < 0 else EARLIEST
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
        return figures_of(content), tuple(run.commit for run in runs)

    # A review, or a copy from `gh`, has no time of edit. It counts if no dated copy has its figures.
    dated = {said(content) for copy, content in read if copy.record.updated_at}
    read = [(copy, content) for copy, content in read if copy.record.updated_at or said(content) not in dated]
    previous = None
    for copy, content in read:
        if said(content) != previous and (figures_of(content) or copy is read[-1][0]):
            first_posted_at = copy.record.posted_at if previous is None else None
            # A review keeps the commit that its first text was about.
            edit = copy if copy is read[0][0] else copy._replace(record=replace(copy.record, commit=None))
            yield Event(edit, content, copy.record.updated_at or first_posted_at)
            previous = said(content)
