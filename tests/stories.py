"""Small histories told merge by merge, with OneFlow's comments, a table bot's, or straight in frames."""

import random
from datetime import UTC, datetime, timedelta

import polars as pl

from ingest.model import Comment, PullRequest
from ingest.store import columns
from ingest.store.writer import save
from speedstats.answers.public import comparisons_table
from speedstats.history.build import analyse
from speedstats.history.cache import load_histories

REPO = "example/engine"
BOT = "github-actions[bot]"
TIMES = {16: 140.0, 8: 85.0, 4: 58.0, 2: 45.0, 1: 40.0}
ALL = tuple(TIMES)
HOSTILE = '=SUM(1,2) | "a" *b* __c__ @someone <b>d</b> $e$ ![](http://127.0.0.1:9/x.png) 多卡'

TABLE_SETTINGS = """
repo = "example/engine"

[[format]]
authors = ["perf-bot"]
marker = "Nightly numbers"
table = { name = "Case", value = "Mean" }
"""


def by(percent, *benchmarks):
    return dict.fromkeys(benchmarks or ALL, 1 + percent / 100)


class Story:
    """Benchmarks are batch sizes. A change is a factor for some of them; a merge keeps it."""

    author = BOT

    def __init__(self, db, *, noise=0.004, times=TIMES, repo=REPO, start=None):
        self.db, self.noise, self.repo, self.level = db, noise, repo, dict(times)
        self.times, self.machine = times, {}
        self.pulls, self.comments = {}, []
        self.now = start or datetime(2023, 1, 2, tzinfo=UTC)
        self._random = random.Random(7)

    def open(self, title="A change"):
        pr = 100 + len(self.pulls)
        self._set(pr, title=title, state="open", created_at=self._tick())
        return pr

    def run(self, pr, change=(), *, runner="A", level=None, busy=1.0, only=None):
        machine = busy * self.machine.get(runner, 1.0)
        factors = dict(change)
        rows = [
            (
                name,
                time * factors.get(name, 1) * machine * self._random.gauss(1, self.noise),
                self.times[name] * 1.2 * machine * self._random.gauss(1, 3 * self.noise),
            )
            for name, time in (level or self.level).items()
            if only is None or name in only
        ]
        self.say(pr, self.body(rows, runner))
        return pr

    def body(self, rows, runner):
        lines = [f"GPU Name: {runner}"] if rows else []
        for batch, ours, theirs in rows:
            lines += [
                f"{name} net time: {ms:.1f}ms (= {100 * ms:.1f}ms / 100, input_shape=[{batch}, 3, 224, 224])"
                for name, ms in (("OneFlow", ours), ("PyTorch", theirs))
            ]
        return "\n".join(["Speed stats:", *lines])

    def say(self, pr, body):
        at, github_id = self._tick(), 1 + len(self.comments)
        self.comments.append(
            Comment(
                repo=self.repo,
                pr=pr,
                body=body,
                author=self.author,
                github_id=github_id,
                posted_at=at,
                updated_at=at,
            )
        )

    def merge(self, pr, change=(), **facts):
        self._set(pr, state="merged", merged_at=self._tick(), **facts)
        self.level = {name: time * dict(change).get(name, 1) for name, time in self.level.items()}
        return pr

    def land(self, change=(), *, title="A change", **options):
        """Opens, runs and merges a PR."""
        return self.merge(self.run(self.open(title), change, **options), change)

    def quiet(self, merges, **options):
        for _ in range(merges):
            self.land(**options)
        return self

    def wait(self, days):
        self.now += timedelta(days=days)

    def save(self, settings=None):
        save(self.db, settings, self.pulls.values(), self.comments)
        return self

    def history(self, settings=None):
        return load_histories(self.save(settings).db, settings)[self.repo]

    def _tick(self):
        self.now += timedelta(hours=1)
        return self.now

    def _set(self, pr, **facts):
        old = self.pulls.get(pr)
        kept = {"title": old.title, "created_at": old.created_at} if old else {}
        usual = {
            "base_branch": "main",
            "default_branch": "main",
            "url": f"https://github.com/{self.repo}/pull/{pr}",
        }
        self.pulls[pr] = PullRequest(repo=self.repo, pr=pr, updated_at=self.now, **usual | kept | facts)


class TableStory(Story):
    """Benchmarks are names, and there is no reference, no runner and no batch size."""

    author = "perf-bot"

    def __init__(self, db, cases, **options):
        super().__init__(db, times={f"case_{n}": 0.002 * (1 + n) for n in range(cases)}, **options)

    def body(self, rows, runner):
        lines = [f"| `{name}` | {1000 * ms:,.3f} µs |" for name, ms, _ in rows]
        return "\n".join(["## Nightly numbers", "", "| Case | Mean |", "|---|--:|", *lines])


class FrameStory(Story):
    """Any project's CI, with no comments and no database. Benchmarks are letters, and there is no rival.

    Each job draws one of `machines`, a factor for all its times, and rounds its figures to `tick`.
    """

    def __init__(self, names="abcdef", *, noise=0.004, machines=(1,), base=False, tick=None, **kind):
        super().__init__(None, noise=noise, times={name: 100.0 + 10 * n for n, name in enumerate(names)})
        self.machines, self.base, self.tick = machines, base, tick
        self.kind = {"metric": "time", "unit": "ms", "worse": 1} | kind
        self.commits, self.runs, self.figures = [], [], []

    def run(self, pr, change=(), **job):
        number = 1 + sum(run["pr"] == pr for run in self.runs)
        self._job({"pr": pr, "run": number, "on_branch": False}, dict(change), **job)
        return pr

    def commit(self, change=(), **job):
        """A commit of the default branch that is measured, and names no pull request."""
        commit = f"{len(self.commits):07x}".ljust(40, "c")
        self.commits.append({"commit": commit, "title": "A commit", "committed_at": self._tick()})
        self.level = {name: time * dict(change).get(name, 1) for name, time in self.level.items()}
        self._job({"pr": None, "commit": commit, "run": 1, "on_branch": True}, {}, **job)
        return commit

    def history(self):
        return analyse(columns.Source(REPO, "simulated", None, None, None, (), ""), self.stored())

    def stored(self):
        pulls = [
            {name: getattr(pull, name) for name in ("pr", "title", "state", "created_at", "merged_at")}
            | {"branch": None if pull.base_branch == "main" else pull.base_branch}
            for pull in self.pulls.values()
        ]
        names = dict.fromkeys(figure["benchmark"] for figure in self.figures)
        benchmarks = [dict.fromkeys(("benchmark", "family", "model"), name) | self.kind for name in names]
        rows = {
            "pulls": pulls, "commits": self.commits, "benchmarks": benchmarks, "measurements": self.figures,
            "runs": sorted(self.runs, key=lambda run: run["pr"] or 0),
            "warnings": [], "notices": [], "releases": [],
        }  # fmt: skip
        frames = {name: pl.DataFrame(rows[name], getattr(columns, name.upper())) for name in rows}
        return columns.Stored(**frames)

    def _job(self, facts, factors, *, runner=None, level=None, busy=1.0, only=None, only_changes=False):
        run_id = len(self.runs)
        machine = busy * self.machine.get(runner, 1.0) * self._random.choice(self.machines)
        self.runs.append(
            facts
            | {"run_id": run_id, "runner": runner, "posted_at": self._tick(), "only_changes": only_changes}
        )
        for name, time in (level or self.level).items():
            if only is None or name in only:
                value = self._timed(time * factors.get(name, 1) * machine)
                base = self._timed(time * machine) if self.base else None
                self.figures.append(
                    {"run_id": run_id, "benchmark": name, "value": value, "base": base, "tick": self.tick}
                )

    def _timed(self, time):
        time *= self._random.gauss(1, self.noise)
        return round(time / self.tick) * self.tick if self.tick else time


def standing(history, pr):
    return history.patches.filter(pr=pr)["standing"].item()


def flagged(history, pr, verdict="regressed"):
    """The benchmarks with this verdict in the runs that decide."""
    return sorted(history.measurements.filter(pr=pr, verdict=verdict, deciding=True)["benchmark"])


def verdicts(history, pr, run=None):
    """By batch size, for a run or else the latest."""
    rows = comparisons_table(history).filter(pr=pr)
    return dict(rows.filter(run=run or rows["run"].max()).select("batch_size", "verdict").iter_rows())


def found(history, pr, run=None):
    return set(verdicts(history, pr, run).values())


def changes(history):
    return history.changes.select("pr", "kind").unique(maintain_order=True).rows()
