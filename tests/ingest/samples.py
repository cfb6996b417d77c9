"""Comments, pages and histories for the tests, written as the bot and the websites write them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

import polars as pl

from ingest.formats.parsing import parse
from ingest.model import Comment, PullRequest, Reading
from ingest.settings import Settings
from ingest.store.reading import read_bodies, read_sources, read_stored, snapshot
from tests.github_json import comment_json

REPO = "acme/flow"
BOT = "github-actions[bot]"
START = datetime(2022, 3, 1, tzinfo=UTC)
DDP = ", ddp, world size=2"


def timing(framework, ms, batch=16, labels="", model="resnet50"):
    shape = f"input_shape=[{batch}, 3, 224, 224]"
    return f"{framework} {model} time: {ms:.1f}ms (= {ms * 100:.1f}ms / 100, {shape}{labels})"


def result(ms, batch=16, labels="", reference=150.0, mark=""):
    ratio = f"{mark}Relative speed: {reference / ms:.2f} (= {reference:.1f}ms / {ms:.1f}ms)"
    return "\n".join(
        [timing("OneFlow", ms, batch, labels), timing("PyTorch", reference, batch, labels), ratio]
    )


def output(*results, runner="GeForce GTX 1080"):
    return f"GPU Name: {runner} \n\n " + "\n\n".join(results) if results else ""


def body(*results, runner="GeForce GTX 1080"):
    text = output(*results, runner=runner)
    return f"<details>\n <summary>Speed stats:</summary>\n\n ``` \n{text}\n ``` \n\n</details>"


def shown(ms):
    """A run as a page shows it; with None, an empty one."""
    results = [result(ms, mark="✔️ "), result(ms / 2, 8, mark="❌ ")] if ms else []
    return f"Speed stats:\n\n{output(*results)}"


def page(*times, title="Fuse two kernels"):
    return f"{title}\n\n[dev]\n\nReady.\n\n" + "".join(f"[{BOT}]\n\n{shown(ms)}\n\n" for ms in times)


def dated_page(*times):
    runs = (f"{shown(ms)}\n\nMar 01 '22 {hour:02}:03 {BOT}\n\n" for hour, ms in enumerate(times, 1))
    footer = "flow flow copied to clipboard\n\nFuse two kernels\n"
    return "flow Fuse two kernels\n\nFeb 28 '22 23:02 dev\n\n" + "".join(runs) + footer


def at(minutes):
    return START + timedelta(minutes=minutes)


def pull(pr, **facts):
    usual = {"repo": REPO, "title": f"Change {pr}", "author": "dev", "state": "open", "created_at": at(pr)}
    return PullRequest(pr=pr, **usual | facts)


def comment(pr, text, minutes=0, **fields):
    usual = {"repo": REPO, "author": BOT, "github_id": 1000 + minutes, "posted_at": at(minutes)}
    return Comment(pr=pr, body=text, **usual | {"updated_at": at(minutes)} | fields)


def run(pr, ms, minutes=0, **fields):
    """The comment that `shown(ms)` shows."""
    results = [result(ms, mark="✔️ "), result(ms / 2, 8, mark="❌ ")] if ms else []
    return comment(pr, body(*results), minutes, **fields)


def history(pulls=30, runs=450, **fields):
    """Pull requests from 1, and runs that each have a time of their own."""
    comments = [run(1 + n % pulls, 100 + n, n, **fields) for n in range(runs)]
    return [pull(pr) for pr in range(1, pulls + 1)], comments


def gh_view(pr, comments):
    url = f"https://github.com/{REPO}/pull/{pr}"
    listed = [
        {"id": "IC_x", "author": {"login": "github-actions"}, "body": c.body,
         "createdAt": f"{c.posted_at:%FT%TZ}", "url": f"{url}#issuecomment-{c.github_id}"}
        for c in comments
    ]  # fmt: skip
    return {"title": "多卡", "state": "OPEN", "mergedAt": None, "comments": listed}


GITHUB_PAGE = f"""Skip to content
Fuse two kernels #77

Merged
dev
Copy link
Collaborator

Follows #12.

@github-actions
Copy link
Contributor

{shown(100)}

@dev dev requested review from reviewer March 1, 2022 09:15
@reviewer
Copy link
Member

reviewer commented Mar 1, 2022

{shown(55)}

github-actions bot commented Mar 2, 2022

{shown(110)}

@dev dev merged commit 0a1b2c3 into master Mar 2, 2022
"""
REST = [comment_json(run(7, 100 + n, n)) for n in range(4)]


def read(text, author=BOT, settings=None):
    """The comment's one run, else its notice or None."""
    content = parse(text, author, settings or Settings())
    [found] = content.runs if isinstance(content, Reading) else [content]
    return found


def read_tables(db, settings):
    return _Tables(db, settings)


@dataclass
class _Tables:
    """The frames of all repositories together, their sources, and the `comparisons` view, read on demand."""

    db: Path
    settings: Settings | None

    @cached_property
    def repos(self):
        return pl.DataFrame(
            [vars(source) | {"rules": None} for source in read_sources(self.db, self.settings)]
        )

    @cached_property
    def comparisons(self):
        with snapshot(self.db, self.settings) as con:
            return con.sql("FROM comparisons").pl()

    @cached_property
    def _stored(self):
        repos = self.repos["repo"].to_list()
        return dict(zip(repos, read_stored(self.db, self.settings, repos), strict=True))

    def __getattr__(self, name):
        return pl.concat(
            getattr(each, name).with_columns(repo=pl.lit(repo)) for repo, each in self._stored.items()
        )


def frames_of(stored):
    return {name: frame for name, frame in vars(stored).items() if name != "version"}


def body_of(db, pr, number):
    runs = read_tables(db, None).runs.filter(pr=pr, run=number)
    [text] = read_bodies(db, None, runs["repo"].item(), runs["run_id"].to_list()).values()
    return text


def times(db, pr=None, settings=None):
    """The first time of each stored run, in order; None for an empty run."""
    query = """
        SELECT round(arg_min(value, position), 6) FROM runs LEFT JOIN measurements USING (repo, run_id)
        WHERE pr = coalesce(?, pr) GROUP BY repo, run_id ORDER BY repo, run_id
    """
    with snapshot(db, settings) as con:
        return [value for (value,) in con.sql(query, params=[pr]).fetchall()]
