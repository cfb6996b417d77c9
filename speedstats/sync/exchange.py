"""The `sync` command: a database and the data branch each get the results, removals and notes that they lack.

It compares the ids on both sides and remembers nothing, so a database that was lost or restored from a
backup needs no special care. docs/reference.md describes the files on the branch.
"""

import hashlib
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

import click
import msgspec

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.jobs.clone_facts import fill_from_clone
from ingest.jobs.options import Command, checked_repo, config_option, db_option, say
from ingest.limits import MIB
from ingest.model import MAX_PR, ResultFile
from ingest.progress import progress_line
from ingest.settings import Settings
from ingest.store.queries import file_ids, forgotten_ids, load_files
from ingest.store.records import FileId
from ingest.store.repos import Repo, find_repo
from ingest.store.writer import writing
from ingest.text import counted
from ingest.whole_files import locked
from speedstats.history.notes import merge_notes, stored_notes
from speedstats.sync.data_branch import DataBranch, GitSetting

_RESULTS, _FORGOTTEN, _NOTES = "results", "forgotten", "notes"  # the folders of the branch
_PATH = re.compile(r"(\w+)/([\w.-]+/[\w.-]+)/[0-9a-f]{2}/([0-9a-f]+)-(\d{1,10})\.json", re.ASCII)
_SECRET = re.compile(rb"gh[pousr]_\w{30}|github_pat_\w{30}|://[^\s/:@\"]{1,99}:[^\s/@\"]{1,999}@")
_MAX_RECORD_MIB = 50  # GitHub warns above this, and refuses twice as much
_LOCK_WAIT_S = 60
_FACTS = ("commit", "branch", "measured_at", "runner", "reimported")  # of a ResultFile and a _SharedResult

_Record = TypeVar("_Record")


class _SharedResult(msgspec.Struct, omit_defaults=True, kw_only=True):
    """A result file on the branch. `order` keeps results that have no date in their order of arrival."""

    order: int
    commit: str | None = None
    branch: str | None = None
    measured_at: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    runner: str | None = None
    reimported: int = 0
    content: str
    checksum: str


@click.command("sync", cls=Command)
@click.argument("remote", default="origin")
@click.option("--repo", metavar="OWNER/REPO", callback=checked_repo, help="Also share this repository.")
@db_option
@config_option
def sync_command(remote: str, repo: str | None, db: Path, settings: Settings | None) -> None:
    """Exchange results and notes with the branch speedstats-data of a git remote.

    REMOTE is a remote of this clone, by default origin, or a URL. Comments are never sent.
    """
    url = git.ask("config", "--get", f"remote.{remote}.url") or remote
    if url == remote and ":" not in remote and not Path(remote).exists():
        raise SpeedstatsError(f"There is no remote {remote!r} here. Run this in a clone, or give a URL.")
    if problems := sync(db, settings, remote, repo or (settings and settings.repo) or git.repo_at(url)):
        raise SpeedstatsError("\n".join(problems))


def sync(
    db: Path,
    settings: Settings | None,
    remote: str,
    repo: str | None,
    credentials: Sequence[GitSetting] = (),
    send: bool = True,
) -> list[str]:
    """Receives and then sends, and returns a sentence on each record that had to be left out."""
    folder = db.with_name(f"{db.name}.sync")
    with locked(folder, _LOCK_WAIT_S):
        exchange = _Exchange(db, DataBranch(folder, remote, credentials))
        exchange.receive(settings)
        if send:
            exchange.send(repo)
    return exchange.problems


class _Exchange:
    """What is known of both sides during one sync."""

    def __init__(self, db: Path, branch: DataBranch) -> None:
        self.db, self.branch = db, branch
        self.problems: list[str] = []
        self._repos: list[Repo] = []  # of the database
        self._paths: dict[str, dict[FileId, str]] = defaultdict(dict)  # on the branch, by folder and id

    def receive(self, settings: Settings | None) -> None:
        """Stores what the database lacks."""
        self.branch.fetch()
        with progress_line() as progress, writing(self.db, settings, progress=progress) as writer:
            self._repos = list(writer.repos.values())
            for found in filter(None, map(_PATH.fullmatch, self.branch.paths)):
                folder, repo, key, pr = found.groups()
                if int(pr) <= MAX_PR:
                    self._paths[folder][self._stored_name(repo), int(pr), key] = found[0]
            stored, forgotten = file_ids(self.db), forgotten_ids(self.db)
            removals = self._paths[_FORGOTTEN].keys() - forgotten
            lacking = self._paths[_RESULTS].keys() - stored - forgotten - removals
            results = sorted(self._read(_RESULTS, lacking, _decode_result))
            if results or removals:
                writer.add_files({file_id: file for _order, file_id, file in results})
                writer.forget_files(removals)
                writer.publish()
                for repo in {file.repo for *_, file in results}:
                    fill_from_clone(writer, repo)
                writer.publish()
        notes = merge_notes(self.db, self._read(_NOTES, self._paths[_NOTES], _decode_note))
        say(f"Received {_tally(len(results), len(removals & stored), notes)} from {self.branch.name}.")

    def send(self, repo: str | None) -> None:
        """Sends the records of `repo`, by default the only one, and of those that the branch has already.

        One database may hold several projects, and each has a remote of its own.
        """
        wanted = {name for ids in self._paths.values() for name, _, _ in ids}
        if repo or len(self._repos) == 1:
            wanted.add(self._stored_name(repo or self._repos[0].repo))
        unshared = file_ids(self.db) - self._paths[_RESULTS].keys()
        files = load_files(self.db, {file_id for file_id in unshared if file_id[0] in wanted})
        results, notes = {}, {}
        for order, (file_id, file) in enumerate(files, time.time_ns() // 1000):
            data = _encode_result(file, order)
            if self._may_send(data, f"A result of {f'#{file.pr}' if file.pr else file.commit or file.repo}"):
                results[_path_of(_RESULTS, file_id)] = data
        for note in stored_notes(self.db):
            data = msgspec.json.encode(note, order="sorted") + b"\n"
            path = _path_of(_NOTES, (note["repo"], note.get("pr") or 0, _checksum(data)))
            is_due = self._stored_name(note["repo"]) in wanted and path not in self.branch.paths
            if is_due and self._may_send(data, f"The note of {note.get('saved_at', note['repo'])}"):
                notes[path] = data
        still_shared = self._paths[_RESULTS].keys() - self._paths[_FORGOTTEN].keys()
        removals = {_path_of(_FORGOTTEN, each): b"{}\n" for each in forgotten_ids(self.db) & still_shared}
        self.branch.add(results | removals | notes)
        say(f"Sent {_tally(len(results), len(removals), len(notes))}.")
        for other in sorted({name for name, _, _ in unshared} - wanted):
            say(f"The results of {other} were not sent. To share them here, add --repo {other}.")

    def _may_send(self, data: bytes, what: str) -> bool:
        if _SECRET.search(data):
            self.problems.append(f"{what} holds a token or password, so it was not sent.")
        elif len(data) > _MAX_RECORD_MIB * MIB:
            self.problems.append(f"{what} is over {_MAX_RECORD_MIB} MiB, so it was not sent.")
        else:
            return True
        return False

    def _read(
        self, folder: str, ids: Iterable[FileId], decode: Callable[[bytes, FileId], _Record]
    ) -> list[_Record]:
        """Decodes records of the branch, and leaves out those that are damaged."""
        id_at = {self._paths[folder][file_id]: file_id for file_id in ids}
        records = []
        for path, data in self.branch.read(id_at).items():
            try:
                records.append(decode(data, id_at[path]))
            except (ValueError, RecursionError) as error:
                self.problems.append(
                    f"{path} on {self.branch.name} is damaged, and was left out: {error}. Restore or delete "
                    "it with a commit to that branch."
                )
        return records

    def _stored_name(self, name: str) -> str:
        """Returns the database's name for a repository, which the branch may have under a former one."""
        repo = find_repo(self._repos, name)
        return repo.repo if repo else name


def _path_of(folder: str, file_id: FileId) -> str:
    """Spreads records over 256 folders, so that adding one rewrites only a short list of its neighbours."""
    repo, pr, key = file_id
    return f"{folder}/{repo}/{key[:2]}/{key}-{pr}.json"


def _encode_result(file: ResultFile, order: int) -> bytes:
    facts = {name: getattr(file, name) for name in _FACTS}
    text, checksum = file.content.decode(), _checksum(file.content)
    record = _SharedResult(order=order, content=text, checksum=checksum, **facts)
    return msgspec.json.encode(record) + b"\n"


def _decode_result(data: bytes, file_id: FileId) -> tuple[int, FileId, ResultFile]:
    """Returns a tuple that sorts by the order of arrival."""
    record = msgspec.json.decode(data, type=_SharedResult)
    content = _verified(record.content.encode(), record.checksum)
    facts = {name: getattr(record, name) for name in _FACTS}
    return record.order, file_id, ResultFile(repo=file_id[0], pr=file_id[1], content=content, **facts)


def _decode_note(data: bytes, file_id: FileId) -> dict[str, Any]:
    return msgspec.json.decode(_verified(data, checksum=file_id[2]), type=dict[str, Any])


def _verified(data: bytes, checksum: str) -> bytes:
    if _checksum(data) != checksum:
        raise ValueError("it does not match its checksum")
    return data


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def _tally(results: int, removals: int, notes: int) -> str:
    counts = {"result": results, "removal": removals, "note": notes}
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count) or "nothing"
