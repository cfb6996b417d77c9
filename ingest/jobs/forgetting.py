"""Removes what was filed wrongly. The `forget` command and the dashboard's undo both come through here."""

from pathlib import Path

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.model import COMMIT_HASH
from ingest.progress import Progress, no_progress
from ingest.settings import Settings
from ingest.store.queries import read_imports
from ingest.store.reading import snapshot
from ingest.store.removal import Removal
from ingest.store.repos import find_repo
from ingest.store.writer import Totals, Writer, writing
from ingest.text import counted


def forget(
    db: Path,
    settings: Settings | None,
    *,
    import_id: int | None = None,
    pr: int | None = None,
    commit: str | None = None,
    repo: str | None = None,
    preview: bool = False,
    progress: Progress = no_progress,
) -> str:
    """Removes an import, a pull request, a commit, or a whole repository if none of those is given.

    Returns sentences on what was removed. With `preview`, nothing is removed, and they say what would be.
    """
    if not db.exists():
        raise SpeedstatsError(f"There is no database at {db}, so there is nothing to forget.")
    with writing(db, settings, progress=progress) as writer:
        removal, name = _of_repo(writer, repo, pr, commit) if import_id is None else _of_import(db, import_id)
        before, after = writer.remove(removal, preview=preview)
    if (pr or commit) and before == after:
        raise SpeedstatsError(f"Nothing is filed under {name}. `speedstats status` lists the imports.")
    told = f"Forgetting {name} {'removes' if preview else 'removed'} {_difference(before, after)}."
    told += f" {counted(after.runs, 'run')} {'stays' if after.runs == 1 else 'stay'} in the database."
    if writer.is_synced:
        told += " The next `speedstats sync` removes its result files for the whole team."
    return told


def _difference(before: Totals, after: Totals) -> str:
    """Says what goes. The runs may also become more, since an import can have replaced earlier copies."""
    if after.runs > before.runs:
        return f"its records, which brings back {counted(after.runs - before.runs, 'run')} that they hid"
    lost = {"pull request": before.pulls - after.pulls, "commit": before.commits - after.commits}
    places = [counted(number, noun) for noun, number in lost.items() if number > 0]
    return ", ".join([counted(before.runs - after.runs, "run"), *places])


def _of_import(db: Path, import_id: int) -> tuple[Removal, str]:
    if not (found := [each for each in read_imports(db) if each.id == import_id]):
        raise SpeedstatsError(f"There is no import {import_id}. `speedstats status` lists them.")
    repos = " and ".join(each.repo for each in found)
    return Removal(import_id), f"import {import_id} of {repos} ({found[0].description})"


def _of_repo(writer: Writer, repo: str | None, pr: int | None, commit: str | None) -> tuple[Removal, str]:
    if not repo and (pr or commit):  # a whole repository goes only when it is named
        repo = next(iter(writer.repos)) if len(writer.repos) == 1 else writer.parser.settings.repo
    if not (stored := find_repo(writer.repos.values(), repo or "")):
        raise SpeedstatsError(f"Choose one of these with --repo: {', '.join(writer.repos)}.")
    if commit:
        spellings = _spellings(writer, stored.repo, commit.strip())
        return Removal(repo=stored.repo, commits=spellings), f"commit {commit} of {stored.repo}"
    return Removal(repo=stored.repo, pr=pr), f"#{pr} of {stored.repo}" if pr else f"all of {stored.repo}"


def _spellings(writer: Writer, repo: str, revision: str) -> tuple[str, ...]:
    """Returns each name that runs may have for this commit, as a file may have only the start of a hash."""
    with snapshot(writer.db, writer.parser.settings, repo) as con:
        query = "SELECT DISTINCT commit FROM runs WHERE repo = ? AND commit NOTNULL"
        measured = [commit for (commit,) in con.sql(query, params=[repo]).fetchall()]
    sha = git.resolve(revision) or revision.lower()
    hashes = filter(COMMIT_HASH.fullmatch, measured if COMMIT_HASH.fullmatch(sha) else ())
    found = sorted((each for each in hashes if each.startswith(sha) or sha.startswith(each)), key=len)
    if not all(found[-1].startswith(each) for each in found):
        raise SpeedstatsError(f"Several commits begin with {revision}. Give the full hash.")
    return tuple(found[-1][:length] for length in range(7, len(found[-1]) + 1)) if found else (revision,)
