"""The one writer of a database: it holds the lock, collects records, and publishes them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

from ingest.formats.parsing import Parser
from ingest.model import Comment, Listing, Record
from ingest.settings import Settings
from ingest.store import derive, file
from ingest.store.batch import Batch, Totals, apply, totals, write_draft
from ingest.store.imports import Removal, remove
from ingest.store.records import Import, Seen, Thread, digest, key_of
from ingest.store.repos import Repo, default_repo, find_repo, read_repos
from ingest.whole_files import locked

LOCK_WAIT_S = 5.0


class Writer:
    """Made by `writing`. Nothing reaches the file before `publish`."""

    def __init__(self, db: Path, settings: Settings | None) -> None:
        self.db = db
        self.repos: dict[str, Repo] = {}
        self.totals = Totals()
        self._stale = False
        if db.exists():
            file.prepare_for_writing(db)
            with file.opened(db) as con:
                settings = settings or file.remembered_settings(con)
                self.repos = read_repos(con)
                self._stale = not file.is_current(con, settings)
                self.totals = Totals() if self._stale else totals(con)
        self.parser = Parser(settings or Settings())
        self.batch = Batch(self.repos)

    def catch_up(self) -> None:
        """Parses the stored comments again if the parser or the settings have changed."""
        if self._stale:
            self.publish()
            self._stale = False

    def default_repo(self) -> str:
        return default_repo(self.repos.values(), self.parser.settings)

    def add(self, *records: Iterable[Record], origin: str = "files", name: str = "") -> None:
        """Adds what one source holds, such as the file `name`. Comments without ids are in page order."""
        imports: dict[str, Import] = {}
        pages: dict[Thread, list[Comment]] = defaultdict(list)

        def keep(record: Record, page: str | None = None, position: int = 0) -> None:
            if record.repo not in imports:
                repo = find_repo(self.repos.values(), record.repo) or Repo(record.repo, origin)
                self.repos.setdefault(repo.repo, repo)
                imports[record.repo] = self.batch.imports.setdefault(
                    (repo.repo, origin), Import(repo.repo, origin)
                )
                imports[record.repo].names += [name] if name else []
            key = key_of(record, page, position) if page else key_of(record)
            imports[record.repo].seen[key, getattr(record, "pr", None)] = Seen(key, page, record)

        for record in chain(*records):
            if isinstance(record, Comment) and record.github_id is None:
                pages[record.repo, record.pr].append(record)
            else:
                keep(record)
        for comments in pages.values():
            page = digest(*map(key_of, comments))
            for position, comment in enumerate(comments):
                keep(comment, page, position)

    def retire_others(self, listing: Listing) -> None:
        """Marks as deleted the stored comments that a complete listing no longer has."""
        self.batch.listings.append(listing)

    def rename(self, old: str, new: str) -> None:
        """Moves a repository's history to its new name, joining what is there already."""
        moved = self.repos.pop(old)
        kept = self.repos.get(new, moved)
        former = {*moved.former_names, *kept.former_names, old.casefold()} - {new.casefold()}
        self.repos[new] = replace(
            kept if kept.cursor else moved, repo=new, former_names=tuple(sorted(former))
        )
        self.batch.renames.append((old, new))

    def remove(self, removal: Removal, *, preview: bool) -> tuple[Totals, Totals]:
        """What the database holds before and after. A preview is worked out on a draft, which is dropped."""
        with file.draft_of(self.db) as draft:
            with file.copied(self.db, draft) as con:
                apply(con, self.batch, self.parser)
                before = totals(con)
                derive.refresh(con, self.parser, remove(con, removal))
                after, repos = totals(con), read_repos(con)
            if not preview and repos:
                file.publish(draft, self.db)
            elif not preview:
                self.db.unlink()  # an empty file would only hide the sample
        return before, after

    def publish(self) -> None:
        """Makes what was added visible, all or nothing. If nothing is new, the file is not touched."""
        if not self.repos:
            return  # an empty file would only hide the sample
        with file.draft_of(self.db) as draft:
            if written := write_draft(self.db, draft, self.batch, self.parser):
                file.publish(draft, self.db)
                self.totals = written
        self.batch = Batch(self.repos)


@contextmanager
def writing(db: Path, settings: Settings | None, wait_s: float = LOCK_WAIT_S) -> Iterator[Writer]:
    """The database's writer, once no other job has it."""
    db = db.resolve()
    with locked(db, wait_s):
        yield Writer(db, settings)


def save(
    db: Path,
    settings: Settings | None,
    *records: Iterable[Record],
    origin: str = "files",
) -> Totals:
    """Stores the records and publishes them, in one call."""
    with writing(db, settings) as writer:
        writer.add(*records, origin=origin)
        writer.publish()
        return writer.totals
