"""Brings a job's database up to date, from the data branch, from GitHub and from the job's own results."""

import os
import shutil
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.files.sources import sources
from ingest.github.repository import one_pull
from ingest.jobs.fetching import PAUSED, Request, fetch
from ingest.jobs.importing import import_sources
from ingest.jobs.options import say
from ingest.jobs.placing import Given, checked
from ingest.model import COMMIT_HASH
from ingest.store.records import digest
from ingest.store.writer import save, writing
from speedstats.gate.workflow import Gate
from speedstats.sync.data_branch import BRANCH, PushRefusedError
from speedstats.sync.exchange import sync

# What a pull request's job fetches if no history was saved. All of it could use up the shared quota.
_WITHOUT_HISTORY = timedelta(days=90)
_KEPT_PUSHES = 5  # each is imported again by every later job
_TIME = "%Y%m%dT%H%M%S.%f%z"
_UPGRADE = (
    "The history is only in the Actions cache, which can lose it. To keep it on the branch speedstats-data, "
    "give this workflow the permission `contents: write`, and let it push to that branch."
)


def extend_history(gate: Gate) -> None:
    """Adds a branch's results to the history. They are shared before the fetch, which can be repeated."""
    _set_output("keeps-history")  # first, so that even half a fetch is saved
    if gate.results:
        import_pushes(gate, gate.beside_db("pushes"))
    _sync(gate, send=True)
    if gate.event.on_default_branch:
        _fetch(gate, Request(gate.event.repo))
        _set_output("has-news")


def read_history(gate: Gate, prs: list[int], *, has_results: bool) -> None:
    """Gets what it takes to judge pull requests. It sends nothing, as a stranger may have started the job."""
    repo, was_cached = gate.event.repo, gate.db.exists()
    is_synced = _sync(gate, send=False)
    if was_cached or not has_results:
        since = None if was_cached else (gate.event.began_at or datetime.now(UTC)) - _WITHOUT_HISTORY
        # GitHub's lists of what changed lag, and never show an edited review, so ask for these by number too.
        _fetch(gate, Request(repo, since=since), Request(repo, prs=prs))
    elif is_synced:  # the branch had the whole history, and lacks only these pull requests' titles and bases
        save(gate.db, gate.settings, filter(None, (one_pull(gate.hub, repo, pr) for pr in prs)))
    else:
        raise SpeedstatsError(f"Neither the cache nor the branch {BRANCH} could be read. Run this again.")


def import_pushes(gate: Gate, store: Path, pr: int | None = None) -> None:
    """Imports the results of the job's last few pushes from `store`, and then its new ones, which join them.

    A pull request's job may not write the shared history, yet it takes a second run to tell a slowdown from a
    spike. On a branch, they restore the run of a job that could not save the history.
    """
    event = gate.event
    given = checked(event.repo, pr, event.commit, runner=gate.job.runner, overrides=True, trusted=True)
    if not pr:
        branch = None if event.on_default_branch else event.branch
        given = replace(given, date=event.committed_at, branch=branch)
    # The folder of a pull request with no runner is just its number, as release 0.2.0 named it.
    owner = digest(given.branch, given.runner) if given.runner or not pr else None
    folder = store / "-".join(str(part) for part in (pr, owner) if part)
    earlier = sorted(folder.glob("*_*"))
    for push in earlier[:-_KEPT_PUSHES]:
        shutil.rmtree(push)
    for push in earlier[-_KEPT_PUSHES:]:
        import_sources(gate.db, gate.settings, sources([str(push)], say), _as_of_push(given, push.name))
    if gate.results:
        _import_and_keep(gate, given, folder)


def _import_and_keep(gate: Gate, given: Given, folder: Path) -> None:
    now = datetime.now(UTC)
    date, files = (given.date or now).astimezone(UTC), list(sources(gate.results, say))
    result = import_sources(gate.db, gate.settings, files, replace(given, date=date))
    for warning in result.warnings:
        say(f"Warning: {warning}")
    if result.errors:  # the figures of a file that cannot be read might be the slow ones
        raise SpeedstatsError(" ".join(result.errors))
    say(result.summary)
    push = folder / f"{date:{_TIME}}_{given.commit}_{now:{_TIME}}"  # a job that runs again differs in `now`
    push.mkdir(parents=True)
    for number, file in enumerate(files):
        with file.open() as content:
            (push / f"{number}-{Path(file.name).name}").write_bytes(content.read())


def _as_of_push(given: Given, name: str) -> Given:
    """Takes the date and the commit from the name of a push's folder, which a fork may have chosen."""
    at, commit, *_ = name.split("_")
    try:
        if COMMIT_HASH.fullmatch(commit):
            return replace(given, commit=commit, date=datetime.strptime(at, _TIME).astimezone(UTC))
    except (ValueError, OverflowError):
        pass
    raise SpeedstatsError(f"The saved results {name!r} are not named by a time and a commit.")


def _sync(gate: Gate, *, send: bool) -> bool:
    """Syncs, and says whether it could. A failure is only a warning, as the cache may have the history."""
    repo, origin = gate.event.repo, git.ask("config", "--get", "remote.origin.url")
    is_own_checkout = origin and (git.repo_at(origin) or repo).casefold() == repo.casefold()
    remote = "origin" if is_own_checkout else f"{gate.event.server_url}/{repo}"
    try:
        problems = sync(gate.db, gate.settings, remote, repo, gate.git_credentials(), send)
    except SpeedstatsError as error:
        _warn(_UPGRADE if isinstance(error, PushRefusedError) else "The history was not synced.", str(error))
        return False
    if problems:
        _warn("Some records of the history were left out. The job's log names them.", "\n".join(problems))
    return True


def _fetch(gate: Gate, *requests: Request) -> None:
    with writing(gate.db, gate.settings) as writer:
        writer.catch_up()
        before = writer.totals
        for request in requests:
            fetched = fetch(gate.hub, writer, request)
            for remark in [*fetched.remarks, PAUSED] if fetched.paused else fetched.remarks:
                say(remark)
    say(f"Fetched {gate.event.repo}: {writer.totals.news_since(before)}.")


def _set_output(name: str) -> None:
    """Tells the action's later steps that `name` is true."""
    if output := os.environ.get("GITHUB_OUTPUT"):
        with Path(output).open("a", encoding="utf-8") as file:
            file.write(f"{name}=true\n")


def _warn(warning: str, details: str) -> None:
    """Shows a warning on the run's page. The runner obeys that line, so outside text goes in `details`."""
    say(details)
    print(f"::warning title=speedstats::{warning}", file=sys.stderr)
