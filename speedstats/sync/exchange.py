"""Brings a database and the data branch level: each gets the results, removals and notes that it lacks.

It compares the ids on both sides and remembers nothing, so a database that was lost or restored from a
backup needs no special care.
"""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from ingest.jobs.clone_facts import fill_from_clone
from ingest.limits import MIB
from ingest.progress import progress_line
from ingest.settings import Settings
from ingest.store.queries import FileId, file_ids, forgotten_ids, load_files
from ingest.store.repos import Repo, find_repo
from ingest.store.writer import Writer, writing
from ingest.text import counted
from ingest.whole_files import locked
from speedstats.history.notes import merge_notes, stored_notes
from speedstats.sync.data_branch import DataBranch, GitSetting
from speedstats.sync.layout import (
    FORGOTTEN,
    NOTES,
    RESULTS,
    decode_note,
    decode_result,
    encode_note,
    encode_result,
    parse_path,
    path_of,
)

MAX_RECORD_BYTES = 50 * MIB  # GitHub warns above this, and refuses twice as much

_LOCK_WAIT_S = 60
_Record = TypeVar("_Record")
_SECRET = re.compile(rb"gh[pousr]_\w{30}|github_pat_\w{30}|://[^\s/:@\"]{1,99}:[^\s/@\"]{1,999}@")


@dataclass
class Transfer:
    """What went one way, and a sentence on each record that was left out."""

    results: int = 0
    removals: int = 0
    notes: int = 0
    problems: list[str] = field(default_factory=list)
    other_repos: list[str] = field(default_factory=list)  # whose results are not shared on this branch

    def __str__(self) -> str:
        counts = {"result": self.results, "removal": self.removals, "note": self.notes}
        return ", ".join(counted(count, noun) for noun, count in counts.items() if count) or "nothing"


class Exchange:
    """Call `receive`, and then `send` if this machine may write."""

    def __init__(self, db: Path, settings: Settings | None, branch: DataBranch) -> None:
        self.db, self.settings, self.branch = db, settings, branch
        self.repos: list[Repo] = []  # of the database
        self._shared: dict[str, dict[FileId, str]] = defaultdict(dict)  # the branch's paths, by folder and id

    def receive(self) -> Transfer:
        """Stores what the database lacks. A damaged record is left out and named."""
        self.branch.fetch()
        received = Transfer()
        with progress_line() as show, writing(self.db, self.settings, progress=show) as writer:
            self.repos = list(writer.repos.values())
            for path in self.branch.paths:
                if parsed := parse_path(path):
                    folder, (repo, pr, key) = parsed
                    self._shared[folder][self._stored_name(repo), pr, key] = path
            self._receive_results(writer, received)
        notes = self._decoded(self._shared[NOTES], decode_note, received)
        received.notes = merge_notes(self.db, notes.values())
        return received

    def send(self, repo: str | None) -> Transfer:
        """Sends what the database has of `repo`, and of the repositories that the branch holds already."""
        wanted = {name for folder in self._shared.values() for name, _, _ in folder}
        wanted |= {self._stored_name(repo)} if repo else set()
        sent, files = Transfer(), {}

        def offer(path: str, data: bytes, what: str) -> bool:
            if _SECRET.search(data):
                sent.problems.append(f"{what} holds a token or password, so it was not sent.")
            elif len(data) > MAX_RECORD_BYTES:
                sent.problems.append(f"{what} is over {MAX_RECORD_BYTES // MIB} MiB, so it was not sent.")
            else:
                files[path] = data
            return path in files

        unshared = file_ids(self.db) - self._shared[RESULTS].keys()
        sent.other_repos = sorted({name for name, _, _ in unshared} - wanted)
        new = {file_id for file_id in unshared if file_id[0] in wanted}
        for order, (file_id, file) in enumerate(load_files(self.db, new), time.time_ns() // 1000):
            what = f"A result of {f'#{file.pr}' if file.pr else file.commit or file.repo}"
            sent.results += offer(path_of(RESULTS, file_id), encode_result(file, order), what)
        for file_id in (forgotten_ids(self.db) & self._shared[RESULTS].keys()) - self._shared[
            FORGOTTEN
        ].keys():
            sent.removals += offer(path_of(FORGOTTEN, file_id), b"{}\n", "A removal")
        for entry in stored_notes(self.db):
            path, data = encode_note(entry)
            if self._stored_name(entry["repo"]) in wanted and path not in self.branch.paths:
                sent.notes += offer(path, data, f"The note of {entry.get('saved_at', entry['repo'])}")
        self.branch.add(files)
        return sent

    def _receive_results(self, writer: Writer, received: Transfer) -> None:
        stored, forgotten = file_ids(self.db), forgotten_ids(self.db)
        removals = self._shared[FORGOTTEN].keys() - forgotten
        known = stored | forgotten | removals
        missing = {file_id: path for file_id, path in self._shared[RESULTS].items() if file_id not in known}
        records = self._decoded(missing, decode_result, received)
        if not records and not removals:
            return
        in_order = sorted((order, file_id, file) for file_id, (order, file) in records.items())
        writer.add_files({file_id: file for _, file_id, file in in_order})
        writer.forget_files(removals)
        writer.publish()
        for repo in {repo for repo, _, _ in records}:
            fill_from_clone(writer, repo)
        writer.publish()
        received.results, received.removals = len(records), len(removals & stored)

    def _decoded(
        self, paths: dict[FileId, str], decode: Callable[[bytes, FileId], _Record], received: Transfer
    ) -> dict[FileId, _Record]:
        contents, records = self.branch.read(paths.values()), {}
        for file_id, path in paths.items():
            try:
                records[file_id] = decode(contents[path], file_id)
            except (ValueError, RecursionError) as error:
                received.problems.append(
                    f"{path} on {self.branch.name} is damaged, and was left out: {error}. Restore or delete "
                    "it with a commit to that branch."
                )
        return records

    def _stored_name(self, name: str) -> str:
        """Returns the database's name for a repository, which the branch may have under a former one."""
        repo = find_repo(self.repos, name)
        return repo.repo if repo else name


@contextmanager
def exchanging(
    db: Path, settings: Settings | None, remote: str, credentials: Sequence[GitSetting] = ()
) -> Iterator[Exchange]:
    """Gives the exchange, once no other sync of this database is under way."""
    folder = db.with_name(f"{db.name}.sync")
    with locked(folder, _LOCK_WAIT_S):
        yield Exchange(db, settings, DataBranch(folder, remote, credentials))
