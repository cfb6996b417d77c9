"""The one writer of a database: it holds the lock, collects records, and publishes them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field, replace
from itertools import chain
from pathlib import Path

from duckdb import DuckDBPyConnection

from ingest.formats.parsing import Parser
from ingest.model import BranchCommit, Comment, Listing, Record, ResultFile
from ingest.progress import Progress, no_progress
from ingest.settings import Settings
from ingest.store import derive, file, imports
from ingest.store.records import TABLES, FileId, Import, Seen, Thread, append, digest, key_of, store
from ingest.store.repos import Repo, find_repo, read_repos, write_repos
from ingest.text import counted
from ingest.whole_files import locked

LOCK_WAIT_S = 5.0


@dataclass(frozen=True)
class Totals:
    """How much a database holds. Each field counts the derived table of its name."""

    pulls: int = 0
    runs: int = 0
    measurements: int = 0
    warnings: int = 0
    commits: int = 0

    def news_since(self, before: "Totals") -> str:
        """Words the end of a summary: the runs that were added, and what there is now."""
        added = self.runs - before.runs
        news = counted(added, "new run") if added >= 0 else f"{counted(-added, 'run')} fewer"
        held = f"{counted(self.runs, 'run')} with {counted(self.measurements, 'measurement')}"
        warnings = f", and {counted(self.warnings, 'warning')}" if self.warnings else ""
        places = [counted(self.pulls, "pull request")] if self.pulls or not self.commits else []
        places += [counted(self.commits, "commit")] if self.commits else []
        return f"{news}. The database has {held} on {' and '.join(places)}{warnings}"


@dataclass(frozen=True)
class Batch:
    """What has been collected since the last publish."""

    imports: dict[str, Import] = field(default_factory=dict)  # by kind
    commits: list[BranchCommit] = field(default_factory=list)
    forgotten: set[FileId] = field(default_factory=set)
    listings: list[Listing] = field(default_factory=list)  # what they lack has been deleted
    renames: list[tuple[str, str]] = field(default_factory=list)


class Writer:
    """Made by `writing`. Nothing reaches the file before `publish`."""

    def __init__(self, db: Path, settings: Settings | None, progress: Progress = no_progress) -> None:
        self.db, self._progress = db, progress
        self.batch = Batch()
        self.repos: dict[str, Repo] = {}
        self.totals = Totals()
        self.import_id: int | None = None  # of the records that were published last, if any was new
        self._forgotten: set[FileId] = set()
        self._stale = False
        if db.exists():
            with file.checked(db) as con:
                settings = settings or file.remembered_settings(con)
                self.repos = read_repos(con)
                self._forgotten = set(con.sql("FROM forgotten_files").fetchall())
                self._stale = not file.is_current(con, settings)
                self.totals = Totals() if self._stale else _totals(con)
        self.parser = Parser(settings or Settings())
        self.worker = ThreadPoolExecutor(1)
        self._background: Future[None] | None = None

    @property
    def is_synced(self) -> bool:
        return self.db.with_name(f"{self.db.name}.sync").exists()

    def catch_up(self) -> None:
        """Parses the stored records again if the parser or the settings have changed."""
        if self._stale:
            self.publish()
            self._stale = False

    def add(
        self, *records: Iterable[Record], origin: str = "files", name: str = "", revive: bool = True
    ) -> None:
        """Adds what one source holds, such as the file `name`. Comments without ids are in page order.

        A result file that was forgotten is left out, or with `revive` stored as a new record.
        """
        pages: dict[Thread, list[Comment]] = defaultdict(list)
        found: list[Seen[Record]] = []
        for record in chain(*records):
            if isinstance(record, Comment) and record.github_id is None:
                pages[record.repo, record.pr].append(record)
                continue
            seen = Seen(key_of(record), None, record)
            while revive and isinstance(record, ResultFile) and self._is_forgotten(seen):
                record = replace(record, reimported=record.reimported + 1)
                seen = Seen(key_of(record), None, record)
            found.append(seen)
        for comments in pages.values():
            page = digest(*map(key_of, comments))
            found += [Seen(key_of(each, page, place), page, each) for place, each in enumerate(comments)]
        self._collect(found, origin, name)

    def add_files(self, files: Mapping[FileId, ResultFile]) -> None:
        """Adds result files that another database stored, under the keys that they have there."""
        self._collect([Seen(key, None, each) for (_, _, key), each in files.items()], "sync", "sync")

    def forget_files(self, ids: Iterable[FileId]) -> None:
        """Removes result files for good, and keeps out those that have not arrived yet."""
        self.batch.forgotten.update((self.stored_name(repo), pr, key) for repo, pr, key in ids)

    def stored_name(self, repo: str) -> str:
        found = find_repo(self.repos.values(), repo)
        return found.repo if found else repo

    def rename(self, old: str, new: str) -> None:
        """Moves a repository's history to its new name, joining what is there already."""
        moved = self.repos.pop(old)
        kept = self.repos.get(new, moved)
        former = {*moved.former_names, *kept.former_names, old.casefold()} - {new.casefold()}
        resumed = kept if kept.cursor else moved
        self.repos[new] = replace(resumed, repo=new, former_names=tuple(sorted(former)))
        self.batch.renames.append((old, new))

    def remove(self, removal: imports.Removal, *, preview: bool) -> tuple[Totals, Totals]:
        """Gives what the database holds before and after. A preview is made on a draft that is dropped."""
        with file.draft_of(self.db) as draft:
            with file.copied(self.db, draft) as con:
                self.apply(con, self.batch, self.repos, self._progress)
                before = _totals(con)
                while threads := imports.remove(con, removal):  # a removed run may have hidden a copy of it
                    derive.refresh(con, self.parser, threads, self._progress)
                imports.tidy(con)
                # A synced database must outlast its records, or the next sync would bring them back.
                if not self.is_synced or con.sql("FROM imports LIMIT 1").fetchall():
                    con.execute(
                        "DELETE FROM repos WHERE cursor ISNULL AND repo NOT IN (SELECT repo FROM imports)"
                    )
                after, repos = _totals(con), read_repos(con)
            if not preview and repos:
                file.publish(draft, self.db)
            elif not preview:
                self.db.unlink()  # an empty file would only hide the sample
        return before, after

    def publish(self) -> None:
        """Makes what was added visible, all or nothing. If nothing is new, the file is not touched."""
        if self._background:
            self._background.result()  # after a failure nothing more is stored, as it would follow a gap
        self._write(self.batch, self.repos, self._progress)
        self.batch = Batch()

    def publish_in_background(self) -> bool:
        """Starts to publish while the caller collects more. Gives False if the last batch is not done."""
        if self._background:
            if not self._background.done():
                return False
            self._background.result()
        self._background = self.worker.submit(self._write, self.batch, dict(self.repos), no_progress)
        self.batch = Batch()
        return True

    def apply(
        self, con: DuckDBPyConnection, batch: Batch, repos: dict[str, Repo], progress: Progress = no_progress
    ) -> bool:
        """Brings the connection's tables up to date, and says whether anything changed."""
        con.begin()
        changed = read_repos(con) != repos
        write_repos(con, repos.values())
        for old, new in batch.renames:
            for table in (*TABLES.values(), "seen_commits", "deleted_comments", "forgotten_files", "imports"):
                con.execute(f"UPDATE {table} SET repo = ? WHERE repo = ?", [new, old])
        threads: set[Thread] = set()
        for listing in batch.listings:  # before the new comments, some of which may be newer than it
            threads |= imports.mark_deleted_comments(con, listing)
        for arrived in batch.imports.values():
            import_id, touched, written = store(con, arrived)
            self.import_id = import_id if written else None
            threads |= touched
            changed |= written
        append(con, "seen_commits", map(astuple, batch.commits))
        if forgotten := batch.forgotten - self._forgotten:
            threads |= imports.forget_files(con, forgotten)
        stale = bool(batch.renames) or not file.is_current(con, self.parser.settings)
        if stale:
            derive.rebuild(con, self.parser, None, progress)
        else:
            derive.refresh(con, self.parser, threads, progress)
        progress(f"Writing {self.db.name}")
        changed |= file.remember(con, self.parser.settings)
        con.commit()
        return any((changed, stale, threads, batch.commits, forgotten))

    def _is_forgotten(self, seen: Seen[Record]) -> bool:
        record = seen.record
        if not isinstance(record, ResultFile):
            return False
        return (self.stored_name(record.repo), record.pr, seen.key) in self._forgotten

    def _collect(self, found: list[Seen[Record]], origin: str, name: str) -> None:
        if not (found := [seen for seen in found if not self._is_forgotten(seen)]):
            return
        stored_names = {}
        for repo in dict.fromkeys(seen.record.repo for seen in found):
            stored = stored_names[repo] = self.stored_name(repo)
            self.repos.setdefault(stored, Repo(stored, "files" if origin == "sync" else origin))
        arrived = self.batch.imports.setdefault(origin, Import(origin))
        arrived.names += [name] if name else []
        for seen in found:
            arrived.seen[stored_names[seen.record.repo], seen.key, getattr(seen.record, "pr", None)] = seen

    def _write(self, batch: Batch, repos: dict[str, Repo], progress: Progress) -> None:
        if not repos:
            return  # an empty file would only hide the sample
        progress("Storing what is new")
        with file.draft_of(self.db) as draft:
            with file.copied(self.db, draft) as con:
                changed = self.apply(con, batch, repos, progress)
                totals = _totals(con)
            if changed:
                file.publish(draft, self.db)
        self.totals = totals
        self._forgotten |= batch.forgotten


def _totals(con: DuckDBPyConnection) -> Totals:
    counts = ", ".join(f"(SELECT count(*) FROM {table})" for table in vars(Totals()))
    return Totals(*con.sql(f"SELECT {counts}").fetchall()[0])


@contextmanager
def writing(
    db: Path, settings: Settings | None, wait_s: float = LOCK_WAIT_S, progress: Progress = no_progress
) -> Iterator[Writer]:
    """Gives the database's writer, once no other job has it."""
    db = db.resolve()
    with locked(db, wait_s):
        writer = Writer(db, settings, progress)
        with writer.worker:
            yield writer


def save(db: Path, settings: Settings | None, *records: Iterable[Record], origin: str = "files") -> Totals:
    """Stores the records and publishes them, in one call."""
    with writing(db, settings) as writer:
        writer.add(*records, origin=origin)
        writer.publish()
        return writer.totals
