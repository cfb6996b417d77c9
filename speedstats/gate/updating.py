"""What a job works with, and how it brings its database up to date from git and from GitHub."""

import base64
import os
import sys
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.github.client import GitHub
from ingest.github.pulls import one_pull
from ingest.jobs.fetching import PAUSED, Request, fetch
from ingest.jobs.options import say
from ingest.settings import Settings
from ingest.store.writer import save, writing
from speedstats.gate.trigger import Trigger
from speedstats.sync.data_branch import BRANCH, GitSetting, PushRefusedError
from speedstats.sync.exchange import exchanging

# What a pull request's job fetches if no history was saved. All of it could use up the shared quota.
_WITHOUT_HISTORY = timedelta(days=90)
_UPGRADE = (
    "The history is only in the Actions cache, which can lose it. To keep it on the branch speedstats-data, "
    "give this workflow the permission `contents: write`, and let it push to that branch."
)


@dataclass(frozen=True)
class Gate:
    hub: GitHub
    token: str
    trigger: Trigger
    db: Path
    settings: Settings | None
    strict: bool

    def beside_db(self, suffix: str) -> Path:
        return self.db.with_name(f"{self.db.name}.{suffix}")

    @property
    def credentials(self) -> list[GitSetting]:
        """Gives git the job's token for this server alone. The empty value drops that of the checkout."""
        key = f"http.{self.trigger.server_url}/.extraheader"
        basic = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        return [(key, ""), (key, f"Authorization: basic {basic}")]


def update_for_pulls(gate: Gate, prs: list[int], *, has_results: bool) -> None:
    """Only reads the shared history, since a stranger may have started the job."""
    repo, had_history = gate.trigger.repo, gate.db.exists()
    if not sync_history(gate, write=False) and has_results and not had_history:
        raise SpeedstatsError(f"Neither the cache nor the branch {BRANCH} could be read. Run this again.")
    if had_history or not has_results:
        floor = None if had_history else (gate.trigger.began_at or datetime.now(UTC)) - _WITHOUT_HISTORY
        # GitHub's lists of what changed lag, and never show an edited review.
        fetch_news(gate, Request(repo, since=floor), Request(repo, prs=prs))
    else:  # the branch had the whole history, and only these pull requests' titles and bases are lacking
        save(gate.db, gate.settings, filter(None, (one_pull(gate.hub, repo, pr) for pr in prs)))


def sync_history(gate: Gate, *, write: bool) -> bool:
    """Says whether it succeeded. A failure is only a warning, as the cache may have the history too."""
    trigger, origin = gate.trigger, git.ask("config", "--get", "remote.origin.url")
    is_own_checkout = origin and (git.repo_at(origin) or trigger.repo).casefold() == trigger.repo.casefold()
    remote = "origin" if is_own_checkout else f"{trigger.server_url}/{trigger.repo}"
    try:
        with exchanging(gate.db, gate.settings, remote, gate.credentials) as exchange:
            transfers = {"Received": exchange.receive()}
            if write:
                transfers["Sent"] = exchange.send(trigger.repo)
    except SpeedstatsError as error:
        say(str(error))
        _warn(_UPGRADE if isinstance(error, PushRefusedError) else "The shared history was not synced.")
        return False
    for verb, transfer in transfers.items():
        say("\n".join([f"{verb} {transfer}.", *transfer.problems]))
        if transfer.problems:
            _warn("Some records of the shared history were left out. The job's log names them.")
    return True


def fetch_news(gate: Gate, *requests: Request) -> None:
    with writing(gate.db, gate.settings) as writer:
        writer.catch_up()
        before = writer.totals
        for request in requests:
            fetched = fetch(gate.hub, writer, request)
            for remark in [*fetched.remarks, PAUSED] if fetched.paused else fetched.remarks:
                say(remark)
    say(f"Fetched {gate.trigger.repo}: {writer.totals.news_since(before)}.")


def set_output(name: str) -> None:
    """Tells the action's later steps that `name` is true."""
    if output := os.environ.get("GITHUB_OUTPUT"):
        with Path(output).open("a", encoding="utf-8") as file:
            file.write(f"{name}=true\n")


def _warn(constant: str) -> None:
    """Shows a warning on the run's page. The runner obeys this line, so it must hold no outside text."""
    print(f"::warning title=speedstats::{constant}", file=sys.stderr)
