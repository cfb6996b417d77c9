"""Removes what was filed wrongly. The `forget` command and the dashboard's undo both come through here."""

from pathlib import Path

from ingest.errors import SpeedstatsError
from ingest.settings import Settings
from ingest.store.imports import Removal, read_imports
from ingest.store.repos import find_repo
from ingest.store.writer import Writer, writing
from ingest.text import counted


def forget(
    db: Path,
    settings: Settings | None,
    *,
    import_id: int | None = None,
    pr: int | None = None,
    repo: str | None = None,
    preview: bool = False,
) -> str:
    """Removes an import, else a pull request, else a repository, and says what went, or what would."""
    if not db.exists():
        raise SpeedstatsError(f"There is no database at {db}, so there is nothing to forget.")
    with writing(db, settings) as writer:
        removal, name = _removal(writer, import_id, pr, repo)
        before, after = writer.remove(removal, preview=preview)
    if pr and before == after:
        raise SpeedstatsError(f"Nothing is filed under {name}. `speedstats status` lists the imports.")
    counts = {"pull request": before.pulls - after.pulls, "commit": before.commits - after.commits}
    lost = [counted(before.runs - after.runs, "run"), *(counted(n, noun) for noun, n in counts.items() if n)]
    told = f"Forgetting {name} {'removes' if preview else 'removed'} {', '.join(lost)}."
    told += f" {counted(after.runs, 'run')} {'stays' if after.runs == 1 else 'stay'} in the database."
    if pr and writer.repos[removal.repo].fetched_at:
        told += f" `speedstats ingest --pr {pr}` brings back what GitHub has of it."
    return told


def _removal(writer: Writer, import_id: int | None, pr: int | None, repo: str | None) -> tuple[Removal, str]:
    if import_id is not None:
        if found := next((each for each in read_imports(writer.db) if each.id == import_id), None):
            return Removal(found.repo, import_id), f"import {import_id} of {found.repo} ({found.description})"
        raise SpeedstatsError(f"There is no import {import_id}. `speedstats status` lists them.")
    only = next(iter(writer.repos)) if pr and len(writer.repos) == 1 else None
    stored = find_repo(writer.repos.values(), repo or only or (pr and writer.parser.settings.repo) or "")
    if stored is None:
        raise SpeedstatsError(
            f"Choose one of the database's repositories with --repo: {', '.join(writer.repos)}."
        )
    return Removal(stored.repo, pr=pr), f"#{pr} of {stored.repo}" if pr else f"all of {stored.repo}"
