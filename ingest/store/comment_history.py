"""Works out what a pull request's comments say now, from every version of them that was seen."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import fields, replace

from ingest.model import Comment, Notice, PullRequest, Reading, account
from ingest.store.duplicates import EARLIEST, Entry, by_date
from ingest.store.records import Seen

_Parse = Callable[[Comment], Reading | Notice | None]


def newest_facts(seen: Sequence[PullRequest]) -> PullRequest:
    """Returns the newest value of each fact, from copies in their order of arrival."""
    best, *later = sorted(seen, key=lambda pull: (not pull.from_page, pull.updated_at or EARLIEST))
    for pull in later:
        known = {field.name: value for field in fields(pull) if (value := getattr(pull, field.name))}
        best = replace(best, **known)
    is_merged = any(pull.state == "merged" or pull.merged_at for pull in seen)  # nothing undoes a merge
    if is_merged and best.state != "merged":
        return replace(best, state="merged")
    return replace(best, closed_at=None) if best.state == "open" else best


def read_comments(
    copies: Sequence[Seen[Comment]], deleted: Collection[int], parse: _Parse
) -> tuple[list[Entry], list[list[Entry]]]:
    """Returns the entries of the comments that have an id, oldest first, and those of each page with none."""
    versions: dict[int, list[Seen[Comment]]] = defaultdict(list)
    pages: dict[str | None, list[Entry]] = defaultdict(list)
    for copy in _without_exported_reviews(copies):
        if copy.record.github_id is not None:
            versions[copy.record.github_id].append(copy)
        elif entry := _entry(copy, parse):
            pages[copy.page].append(entry)
    history = by_date([entry for each in sorted(versions) for entry in _from_versions(versions[each], parse)])
    _mark_deleted(history, deleted)
    return history, list(pages.values())


def _entry(copy: Seen[Comment], parse: _Parse) -> Entry | None:
    comment = copy.record
    if not (content := parse(comment)):
        return None
    return Entry(copy.key, content, comment.posted_at, comment.commit, comment, comment.hour_only)


def _mark_deleted(history: list[Entry], deleted: Collection[int]) -> None:
    """Marks the deleted comments, except those that a bot deleted to post its next run in their place."""
    posted_again = set()
    for entry in reversed(history):
        assert entry.comment
        is_only_one = isinstance(entry.content, Reading) and entry.content.edited_in_place
        bot = (entry.comment.author, getattr(entry.content, "format", None))
        if entry.comment.github_id in deleted:
            entry.deleted |= not (is_only_one and bot in posted_again)
        elif is_only_one:
            posted_again.add(bot)


def _without_exported_reviews(copies: Sequence[Seen[Comment]]) -> Iterable[Seen[Comment]]:
    """Drops the reviews that `gh` exported with no id and no time of edit, if a copy has the id."""

    def marks(comment: Comment) -> set[Hashable]:
        posted = comment.posted_at and (account(comment.author or ""), comment.posted_at)
        return {mark for mark in (comment.node_id, posted) if mark}

    reviews = {mark for copy in copies if _is_review(copy.record) for mark in marks(copy.record)}
    return [copy for copy in copies if copy.record.github_id or reviews.isdisjoint(marks(copy.record))]


def _is_review(comment: Comment) -> bool:
    return (comment.github_id or 0) < 0


def _from_versions(versions: list[Seen[Comment]], parse: _Parse) -> list[Entry]:
    """Returns one comment's entries. An edit corrects a run, unless the bot edits it for every new run."""
    edited_at, latest = {}, EARLIEST
    for copy in versions:  # a review has no time of edit, but it is no older than what was known by then
        latest = max(latest, copy.record.updated_at or latest)
        edited_at[copy.key] = copy.record.updated_at or (latest if _is_review(copy.record) else EARLIEST)
    versions.sort(key=lambda copy: (edited_at[copy.key], bool(copy.record.posted_at)))
    if not (entries := [entry for copy in versions if (entry := _entry(copy, parse))]):
        return []
    last = entries[-1]
    if isinstance(last.content, Reading) and last.content.edited_in_place:
        return list(_edits_as_runs(entries))
    last.posted_at = next(filter(None, (copy.record.posted_at for copy in reversed(versions))), None)
    last.earlier = tuple(entries[:-1])
    last.deleted = last.key != versions[-1].key  # its newest text holds no run
    return [last]


def _edits_as_runs(versions: list[Entry]) -> Iterator[Entry]:
    """Yields a run for each new set of figures or new commit. "Running…" between two is not an empty run."""
    edited_at = {entry: entry.comment and entry.comment.updated_at for entry in versions}
    said = {
        entry: (tuple(entry.figures), tuple((run.suite, run.commit) for run in entry.runs))
        for entry in versions
    }
    # A review, or a copy from `gh`, has no time of edit. It counts if no dated copy has its figures.
    dated = {said[entry] for entry in versions if edited_at[entry]}
    versions = [entry for entry in versions if edited_at[entry] or said[entry] not in dated]
    previous = None
    for entry in versions:
        if said[entry] != previous and (entry.figures or entry is versions[-1]):
            entry.posted_at = edited_at[entry] or (entry.posted_at if previous is None else None)
            if entry is not versions[0]:
                entry.commit = None  # a review keeps the commit that its first text was about
            yield entry
            previous = said[entry]
