"""Simulate a history whose truth is known, for the demo, the tests and the benchmarks.

It is played forward merge by merge. It holds what makes real histories hard: noise that a run's
benchmarks share, spikes, busy machines, a machine that changes for good, a second runner, stale
branches, reverts, PRs without runs, empty runs, and benchmarks that vanish for months.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np

from ingest.model import Comment, PullRequest
from speedstats.stats.arrays import Floats, Mask

REPO = "simulated/framework"
USUAL_PULLS = 4000
BOT = "github-actions[bot]"

_END = datetime(2024, 6, 28, tzinfo=UTC)
_DAYS_PER_PULL = 0.275
_RUNNERS = ("Simulated GPU A", "Simulated GPU B")
_VERBS = ("Fuse", "Refactor", "Fix", "Vectorize", "Cache", "Simplify", "Add checks to", "Rewrite")
_PARTS = ("conv backward", "the allocator", "all-reduce", "batch norm", "op dispatch", "the data reader")

# A column for each benchmark. The size is the batch size or the number of workers; noise is in per cent.
_KIND = np.repeat(["single", "loader", "ddp"], [5, 3, 5])
_SIZE = np.array([16, 8, 4, 2, 1, 1, 4, 8, 16, 8, 4, 2, 1])
_SUBJECT_MS = np.array([128, 75, 48, 37, 31, 250, 69, 41, 139, 85, 58, 46, 52])
_SUBJECT_NOISE = np.array([0.25, 0.4, 1, 2, 3, 2.5, 4, 3.5, 0.2, 0.5, 0.6, 1, 1.5])
_REFERENCE_MS = np.array([141, 85, 60, 45, 42, 150, 42, 22, 162, 104, 79, 60, 50])
_REFERENCE_NOISE = np.array([0.8, 1.5, 3, 5, 6, 1, 2, 2, 1.3, 4, 4, 6, 6])
_COUNT = len(_KIND)


@dataclass
class Simulation:
    pulls: list[PullRequest] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    slow_runs: dict[tuple[int, int], bool] = field(default_factory=dict)  # by PR and run, if not empty
    changes: dict[int, str] = field(default_factory=dict)  # the kind of each change, by its culprit


def simulate(
    pulls: int = USUAL_PULLS, *, seed: int = 0, noise: float = 1.0, drift: float = 0.0
) -> Simulation:
    """Play a history. `noise` scales the subject's noise; `drift` adds a wander of that many times it."""
    rng = np.random.default_rng(seed)
    span = min(pulls, USUAL_PULLS) * _DAYS_PER_PULL
    ends = np.sort(rng.uniform(0, span, pulls))
    opens = ends - np.minimum(0.05 + rng.lognormal(0.5, 1.2, pulls), 90)
    numbers = 1001 + opens.argsort().argsort()
    project = _Project(rng, span, noise, drift, changes=max(1, pulls // 1000))
    for number, opened, ended in zip(numbers.tolist(), opens.tolist(), ends.tolist(), strict=True):
        project.play(number, opened, ended)
    story = project.story
    story.comments.sort(key=lambda comment: comment.github_id or 0)
    story.pulls.sort(key=lambda pull: pull.pr)
    return story


class _Project:
    """The simulated project as it stands. Times are days since the start, and levels are logarithms."""

    def __init__(
        self, rng: np.random.Generator, span: float, noise: float, drift: float, changes: int
    ) -> None:
        self.story = Simulation()
        self._rng, self._span, self._noise = rng, span, noise * _SUBJECT_NOISE / 100
        self._merged: list[tuple[float, Floats]] = [(-np.inf, np.zeros(_COUNT))]  # when the level changed
        self._to_revert: list[tuple[float, int, Floats]] = []
        self._machine_days = rng.uniform(0.1, 0.9, changes) * span
        self._machine_sizes = rng.uniform(0.03, 0.09, changes) * (-1) ** np.arange(changes)
        self._wander = drift * _SUBJECT_NOISE / 100, rng.uniform(8, 25, _COUNT), rng.uniform(0, 7, _COUNT)
        self._outage = rng.uniform(0.3, 0.7) * span

    def play(self, pr: int, opened: float, ended: float) -> None:
        """Play one pull request: what it does to the benchmarks, its runs, and its merge if it has one."""
        rng = self._rng
        merged = rng.random() < 0.8 and (ended < self._span - 6 or rng.random() < 0.5)
        count = 0 if rng.random() < 0.06 else int(rng.geometric(0.25))
        times = np.sort(rng.uniform(opened + 0.01, ended - 0.01, count))
        if merged and count:
            times[-1] = ended - 2e-5
        title = f"{rng.choice(_VERBS)} {rng.choice(_PARTS)}"
        effect, affected = np.zeros(_COUNT), range(0)  # the latter are the runs that show the effect
        is_pending = not merged and ended > self._span - 6
        if merged and count and self._to_revert and self._to_revert[0][0] < ended:
            _, culprit, undone = self._to_revert.pop(0)
            title, effect, affected = f"Revert #{culprit}", -undone, range(count)
        elif merged and count and len(self.story.pulls) > 40 and rng.random() < 0.012:
            effect = self._effect(None)  # a lasting change, which sometimes comes only with a later push
            affected = range(int(rng.integers(count)) * (rng.random() < 0.3), count)
            if effect.max() > 0 and rng.random() < 0.4:
                self._to_revert.append((ended + rng.uniform(5, 40), pr, effect))
        elif count > merged and rng.random() < (0.25 if is_pending else 0.04):
            effect = self._effect(1)  # a slowdown, which is fixed before any merge
            affected = range(int(rng.integers(1, count)) if merged else count)

        synced = opened - rng.exponential(0.7)  # when the branch last took in master
        for index, at in enumerate(times.tolist()):
            is_final = merged and index == count - 1
            synced = at if is_final or rng.random() < 0.5 else synced
            self._run(pr, index + 1, at, synced, effect * (index in affected), may_crash=not is_final)
        if merged and count - 1 in affected:
            self._merged.append((ended, self._merged[-1][1] + effect))
            self.story.changes[pr] = "regression" if effect.max() > 0 else "improvement"
        state = "merged" if merged else "open" if ended > self._span - 20 else "closed"
        self.story.pulls.append(
            PullRequest(
                repo=REPO,
                pr=pr,
                title=title,
                state=state,
                base_branch="master",
                default_branch="master",
                created_at=self._date(opened),
                updated_at=self._date(ended),
                closed_at=None if state == "open" else self._date(ended),
                merged_at=self._date(ended) if merged else None,
            )
        )

    def _effect(self, sign: int | None) -> Floats:
        """Draw a change of some kinds of benchmark. With no `sign`, it tends to undo the earlier ones."""
        rng = self._rng
        hit = np.isin(_KIND, rng.choice(["single", "loader", "ddp"], rng.integers(1, 4), replace=False))
        if rng.random() < 0.5:  # only the small sizes, or only the large
            limit = rng.choice(_SIZE[hit])
            hit &= (limit >= _SIZE) if rng.random() < 0.5 else (limit <= _SIZE)
        if sign is None:
            sign = 1 if rng.random() < 0.5 - 3 * self._merged[-1][1][hit].mean() else -1
        least = max(0.01, 4 * _SUBJECT_NOISE[hit].min() / 100)
        size = np.exp(rng.uniform(np.log(least), np.log(0.2)))
        effect: Floats = sign * size * rng.uniform(0.75, 1.25, _COUNT) * hit
        return effect

    def _run(self, pr: int, run: int, at: float, synced: float, own: Floats, *, may_crash: bool) -> None:
        rng = self._rng
        shown = np.full(_COUNT, not (may_crash and rng.random() < 0.03))
        if 0 < at - self._outage < 0.06 * self._span:
            shown &= _KIND != "loader"
        runner = int(rng.random() < 0.12)
        machine = 0.04 * np.log2(32 / _SIZE) if runner else self._machine_sizes[self._machine_days < at].sum()
        if rng.random() < 0.01:  # the machine is busy
            machine = machine + rng.uniform(0.05, 0.3) * rng.uniform(0.7, 1.3, _COUNT)
        amplitude, period, phase = self._wander
        level = next(level for day, level in reversed(self._merged) if day < synced)
        level = level + own + amplitude * np.sin(at / period + phase)
        spikes = (rng.random(_COUNT) < 0.006) * rng.exponential(10, _COUNT)
        jitter = 0.55 * rng.standard_normal() + 0.75 * rng.standard_t(10, _COUNT) + spikes
        subject = _SUBJECT_MS * np.exp(level + machine + self._noise * jitter)
        modes = 1.8 * (rng.random(_COUNT) < 0.3) + 0.55 * rng.standard_normal(_COUNT)
        reference = _REFERENCE_MS * np.exp(machine + _REFERENCE_NOISE / 100 * modes)
        self._post(pr, at, BOT, _body(_RUNNERS[runner], shown, subject, reference))
        if shown.any():
            self.story.slow_runs[pr, run] = bool((own[shown] > 0).any())
        else:
            self._post(pr, at + 1e-3, BOT, "CI failed when running job: cuda-speed-test.")
        for _ in range(rng.poisson(1.6)):
            self._post(pr, at + rng.uniform(2e-3, 0.01), "simulated-reviewer", "A simulated remark.")

    def _post(self, pr: int, at: float, author: str, body: str) -> None:
        posted_at = self._date(at)
        github_id = int(posted_at.timestamp()) * 10**6 + len(self.story.comments) % 10**6  # grows with time
        comment = Comment(
            repo=REPO,
            pr=pr,
            body=body,
            author=author,
            github_id=github_id,
            posted_at=posted_at,
            updated_at=posted_at,
        )
        self.story.comments.append(comment)

    def _date(self, day: float) -> datetime:
        return _END + timedelta(seconds=int((day - self._span) * 86_400))


def _body(runner: str, shown: Mask, subject: Floats, reference: Floats) -> str:
    """Write the `shown` benchmarks as OneFlow's bot does."""
    lines = [f"GPU Name: {runner}", ""] if shown.any() else []
    columns = [column[shown].tolist() for column in (_KIND, _SIZE, subject, reference)]
    for kind, size, ours, theirs in zip(*columns, strict=True):
        model, tags = "resnet50", f"input_shape=[{size:.0f}, 3, 224, 224]"
        time_gate, speed_gate = "", "✔️ " if theirs / ours >= 0.95 else "❌ "
        if kind == "loader":
            model, tags, speed_gate = "swin dataloader", f"num_workers={size:.0f}", ""
        elif kind == "ddp":
            tags += ", ddp, world size=2"
            time_gate = "" if size < 16 else "✔️ " if ours <= 120 else "❌ "
        lines += [
            f"{time_gate}OneFlow {model} time: {ours:.1f}ms (= {100 * ours:.1f}ms / 100, {tags})",
            f"PyTorch {model} time: {theirs:.1f}ms (= {100 * theirs:.1f}ms / 100, {tags})",
            f"{speed_gate}Relative speed: {theirs / ours:.2f} (= {theirs:.1f}ms / {ours:.1f}ms)",
            "",
        ]
    return "<details>\n<summary>Speed stats:</summary>\n\n```\n" + "\n".join(lines) + "\n```\n</details>"
