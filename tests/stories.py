"""Small histories, told merge by merge.

A story is analysed from frames in memory, which is quick. Give it a database only where a command or a page
must read it: its runs then go through OneFlow's comments, or a table bot's.
"""

import random
from datetime import UTC, datetime, timedelta
from types import MappingProxyType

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
TIME = {"metric": "time", "unit": "ms", "worse": 1}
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
    sides = MappingProxyType({"subject": "OneFlow", "reference": "PyTorch"})

    def __init__(self, db=None, *, noise=0.004, times=TIMES, repo=REPO, start=None):
        self.db, self.noise, self.repo, self.level = db, noise, repo, dict(times)
        self.times, self.machine = times, {}
        self.pulls, self.comments = {}, []
        self.commits, self.runs, self.figures = [], [], []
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
        if self.db:
            self.say(pr, self.body(rows, runner))
        else:
            figures = {
                name: {"value": round(ours, 3), "reference": round(theirs, 3)} for name, ours, theirs in rows
            }
            self._record(self._next_run(pr) | {"runner": runner if rows else None}, figures)
        return pr

    def benchmark(self, batch):
        names = dict.fromkeys(("benchmark", "family"), f"net, batch {batch}")
        return names | {"model": "net", "mode": "single", "batch_size": batch} | TIME

    def body(self, rows, runner):
        lines = [f"GPU Name: {runner}"] if rows else []
        for batch, ours, theirs in rows:
            lines += [
                f"{name} net time: {ms:.1f}ms (= {100 * ms:.1f}ms / 100, input_shape=[{batch}, 3, 224, 224])"
                for name, ms in (("OneFlow", ours), ("PyTorch", theirs))
            ]
        return "\n".join(["Speed stats:", *lines])

    def say(self, pr, body):
        assert self.db, "Comments are read only from a database."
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

    def retarget(self, pr, branch):
        self._set(pr, state="open", base_branch=branch)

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
        if self.db:
            return load_histories(self.save(settings).db, settings)[self.repo]
        rules = settings.rules if settings else ()
        return analyse(
            columns.Source(self.repo, "files", None, None, None, (), "", rules=rules), self.stored()
        )

    def stored(self):
        facts = (
            "pr",
            "title",
            "state",
            "created_at",
            "updated_at",
            "merged_at",
            "merge_commit",
            "head_commit",
            "url",
        )
        pulls = [
            {name: getattr(pull, name) for name in facts}
            | {"branch": None if pull.base_branch == "main" else pull.base_branch}
            for pull in self.pulls.values()
        ]
        benchmarks = {name: self.benchmark(name) for name in (figure["benchmark"] for figure in self.figures)}
        figures = [each | {"benchmark": benchmarks[each["benchmark"]]["benchmark"]} for each in self.figures]
        rows = {
            "pulls": pulls, "commits": self.commits,
            "runs": sorted(self.runs, key=lambda run: run["pr"] or 0),
            "benchmarks": list(benchmarks.values()), "measurements": figures,
            "warnings": [], "notices": [], "releases": [],
        }  # fmt: skip
        frames = {name: pl.DataFrame(rows[name], getattr(columns, name.upper())) for name in rows}
        return columns.Stored(**frames)

    def _next_run(self, pr):
        return {"pr": pr, "run": 1 + sum(run["pr"] == pr for run in self.runs), "on_branch": False}

    def _record(self, facts, figures):
        run_id = 1 + self.runs[-1]["run_id"] if self.runs else 0
        self.runs.append(
            {"run_id": run_id, "posted_at": self._tick(), "only_changes": False, **self.sides} | facts
        )
        self.figures += [{"run_id": run_id, "benchmark": name} | figure for name, figure in figures.items()]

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
    """Any project's CI, with no comments and no database. Benchmarks are letters, with no reference.

    Each job draws one of `machines`, a factor for all its times, and rounds its figures to `resolution`.
    """

    sides = MappingProxyType({})

    def __init__(self, names="abcdef", *, noise=0.004, machines=(1,), base=False, resolution=None, **kind):
        super().__init__(None, noise=noise, times={name: 100.0 + 10 * n for n, name in enumerate(names)})
        self.machines, self.base, self.resolution = machines, base, resolution
        self.kind = TIME | kind

    def run(self, pr, change=(), **job):
        self._job(self._next_run(pr), dict(change), **job)
        return pr

    def commit(self, change=(), *, branch=None, measured=True, **job):
        """A commit that names no pull request, by default a measured one of the default branch."""
        commit = f"{len(self.commits):07x}".ljust(40, "c")
        self.commits.append(
            {
                "commit": commit,
                "title": "A commit",
                "committed_at": self._tick(),
                "branch": branch,
                "contiguous": True,
            }
        )
        self.level = {name: time * dict(change).get(name, 1) for name, time in self.level.items()}
        if measured:
            self._job({"pr": None, "commit": commit, "run": 1, "on_branch": True}, {}, **job)
        return commit

    def benchmark(self, name):
        return dict.fromkeys(("benchmark", "family", "model"), name) | self.kind

    def _job(self, facts, factors, *, runner=None, level=None, busy=1.0, only=None, only_changes=False):
        machine = busy * self.machine.get(runner, 1.0) * self._random.choice(self.machines)
        figures = {
            name: {
                "value": self._timed(time * factors.get(name, 1) * machine),
                "base": self._timed(time * machine) if self.base else None,
                "resolution": self.resolution,
            }
            for name, time in (level or self.level).items()
            if only is None or name in only
        }
        self._record(facts | {"runner": runner, "only_changes": only_changes}, figures)

    def _timed(self, time):
        time *= self._random.gauss(1, self.noise)
        return round(time / self.resolution) * self.resolution if self.resolution else time


def conclusion(history, pr):
    return history.patches.filter(pr=pr)["conclusion"].item()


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
