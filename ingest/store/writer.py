"""The one writer of a database: it holds the lock, collects records, and publishes them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field, replace
from itertools import chain
from pathlib import Path

from duckdb import DuckDBPyConnection

from ingest.formats.parsing import Parser
from ingest.model import BranchCommit, Comment, Listing, Record, ResultFile
from ingest.progress import Progress, no_progress
from ingest.settings import Settings
from ingest.store import derive, file, removal
from ingest.store.records import TABLES, FileId, Import, Seen, Thread, append, digest, key_of, store
from ingest.store.repos import Repo, find_repo, read_repos, write_repos
from ingest.text import counted
from ingest.whole_files import locked


@dataclass(frozen=True)
class Totals:
    """How much a database holds. Each field counts the derived table of its name."""

    pulls: int = 0
    runs: int = 0
    measurements: int = 0
    warnings: int = 0
    commits: int = 0

    def news_since(self, before: "Totals") -> str:
        """Returns the end of a summary: the runs that were added, and what there is now."""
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

    arrived: Import = field(default_factory=Import)
    commits: list[BranchCommit] = field(default_factory=list)
    forgotten: set[FileId] = field(default_factory=set)
    listings: list[Listing] = field(default_factory=list)  # what they lack has been deleted
    renames: list[tuple[str, str]] = field(default_factory=list)


class Writer:
    """Made by `writing`. Nothing reaches the file before `publish`."""

    def __init__(self, db: Path, settings: Settings | None, progress: Progress = no_progress) -> None:
        self.db, self._progress = db, progress
        self.is_synced = Path(f"{db}.sync").exists()
        self.batch, self.totals = Batch(), Totals()
        self.repos: dict[str, Repo] = {}
        self.import_id: int | None = None  # of the records that were published last, if any was new
        self._forgotten: set[FileId] = set()
        self._stale = False
        if db.exists():
            with file.verified(db) as con:
                settings = settings or file.remembered_settings(con)
                self.repos = read_repos(con)
                self._forgotten = set(con.sql("FROM forgotten_files").fetchall())
                self._stale = not file.is_current(con, settings)
                self.totals = Totals() if self._stale else _totals(con)
        self.parser = Parser(settings or Settings())

    def catch_up(self) -> None:
        """Parses the stored records again if the parser or the settings have changed."""
        if self._stale:
            self.publish()

    def add(
        self, *records: Iterable[Record], origin: str = "files", name: str = "", revive: bool = True
    ) -> None:
        """Adds what one source holds, such as the file `name`. Comments without ids are in page order.

        A result file that was forgotten is left out, or with `revive` stored as a new record.
        """
        pages: dict[Thread, list[Comment]] = defaultdict(list)
        for record in chain(*records):
            if isinstance(record, Comment) and record.github_id is None:
                pages[record.repo, record.pr].append(record)
                continue
            while revive and isinstance(record, ResultFile) and self._is_forgotten(record, key_of(record)):
                record = replace(record, reimported=record.reimported + 1)
            self._collect(Seen(key_of(record), None, record), origin)
        for comments in pages.values():
            page = digest(*map(key_of, comments))
            for place, comment in enumerate(comments):
                self._collect(Seen(key_of(comment, page, place), page, comment), origin)
        self.batch.arrived.names += [name] if name else []

    def add_files(self, files: Mapping[FileId, ResultFile]) -> None:
        """Adds result files that another database stored, under the keys that they have there."""
        for (_, _, key), record in files.items():
            self._collect(Seen(key, None, record), "sync")

    def forget_files(self, ids: Iterable[FileId]) -> None:
        """Removes result files for good, and keeps out those that have not arrived yet."""
        self.batch.forgotten.update((self.stored_name(repo), pr, key) for repo, pr, key in ids)

    def stored_name(self, repo: str) -> str:
        found = self.repos.get(repo) or find_repo(self.repos.values(), repo)
        return found.repo if found else repo

    def rename(self, old: str, new: str) -> None:
        """Moves a repository's history to its new name, joining what is there already."""
        moved = self.repos.pop(old)
        kept = self.repos.get(new, moved)
        resumed = replace(kept if kept.cursor else moved, repo=new)
        self.repos[new] = resumed.also_called(old, *moved.former_names, *kept.former_names)
        self.batch.renames.append((old, new))

    def remove(self, what: removal.Removal, *, preview: bool) -> tuple[Totals, Totals]:
        """Returns what the database holds before and after. A preview is made on a draft that is dropped."""
        with file.drafting(self.db) as draft:
            self.apply(draft.con)
            before = _totals(draft.con)
            while threads := removal.remove(draft.con, what):  # a removed run may have hidden a copy of it
                derive.refresh(draft.con, self.parser, threads, self._progress)
            removal.tidy(draft.con)
            # A synced database must outlast its records, or the next sync would bring them back.
            if not self.is_synced or draft.con.sql("FROM imports LIMIT 1").fetchall():
                unused = "cursor ISNULL AND repo NOT IN (SELECT repo FROM imports)"
                draft.con.execute(f"DELETE FROM repos WHERE {unused}")
            after, is_empty = _totals(draft.con), not read_repos(draft.con)
            draft.keep = not preview and not is_empty
        if is_empty and not preview:
            self.db.unlink()  # an empty file would only hide the sample
        return before, after

    def publish(self) -> None:
        """Makes what was added visible, all or nothing. If nothing is new, the file is not touched."""
        if not self.repos:
            return  # an empty file would only hide the sample
        with file.drafting(self.db) as draft:
            draft.keep = self.apply(draft.con)
            totals = _totals(draft.con)
        self._forgotten |= self.batch.forgotten
        self.batch, self.totals, self._stale = Batch(), totals, False

    def apply(self, con: DuckDBPyConnection) -> bool:
        """Brings the connection's tables up to date with the batch, and says whether anything changed."""
        self._progress(f"Writing {self.db.name}")
        batch = self.batch
        con.begin()
        if repos_changed := read_repos(con) != self.repos:
            write_repos(con, self.repos.values())
        for old, new in batch.renames:
            for table in (*TABLES.values(), "seen_commits", "deleted_comments", "forgotten_files", "imports"):
                con.execute(f"UPDATE {table} SET repo = ? WHERE repo = ?", [new, old])
        # The listings go before the new comments, some of which may be newer than they are.
        threads = {each for listing in batch.listings for each in removal.mark_deleted(con, listing)}
        self.import_id, with_new_records = store(con, batch.arrived)
        threads |= with_new_records
        append(con, "seen_commits", map(astuple, batch.commits))
        if forgotten := batch.forgotten - self._forgotten:
            threads |= removal.forget_files(con, forgotten)
        if batch.renames or not file.is_current(con, self.parser.settings):
            derive.rebuild(con, self.parser, None, self._progress)
        else:
            derive.refresh(con, self.parser, threads, self._progress)
        settings_changed = file.remember(con, self.parser.settings)
        con.commit()
        return any((repos_changed, settings_changed, self.import_id, threads, batch.commits, forgotten))

    def _is_forgotten(self, record: ResultFile, key: str) -> bool:
        return (self.stored_name(record.repo), record.pr, key) in self._forgotten

    def _collect(self, seen: Seen[Record], origin: str) -> None:
        if isinstance(seen.record, ResultFile) and self._is_forgotten(seen.record, seen.key):
            return
        if (repo := self.stored_name(seen.record.repo)) not in self.repos:
            self.repos[repo] = Repo(repo, "files" if origin == "sync" else origin)
        self.batch.arrived.kind = origin
        self.batch.arrived.seen[repo, seen.key, getattr(seen.record, "pr", None)] = seen


def _totals(con: DuckDBPyConnection) -> Totals:
    counts = ", ".join(f"(SELECT count(*) FROM {table})" for table in vars(Totals()))
    return Totals(*con.sql(f"SELECT {counts}").fetchall()[0])


@contextmanager
def writing(
    db: Path, settings: Settings | None, wait_s: float = 5, progress: Progress = no_progress
) -> Iterator[Writer]:
    """Yields the database's writer, once no other job has it."""
    with locked(db.resolve(), wait_s):
        yield Writer(db.resolve(), settings, progress)


def save(db: Path, settings: Settings | None, *records: Iterable[Record], origin: str = "files") -> Totals:
    """Stores the records and publishes them, in one call."""
    with writing(db, settings) as writer:
        writer.add(*records, origin=origin)
        writer.publish()
        return writer.totals
