"""The records that sources give, and the runs that formats read from them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from ingest.errors import SpeedstatsError
from ingest.text import shortened

DEFAULT_REPO = "Oneflow-Inc/oneflow"
REPORT_MARKER = "<!-- speedstats:report -->"
MAX_PR = 2**31 - 1
NO_PR = 0
TIME = "time"
USUAL_WORLD_SIZE = 2
SMALLEST, LARGEST = 1e-15, 1e15  # a figure lies between these, so that ratios cannot overflow
COMMIT_HASH = re.compile(r"[0-9a-f]{7,64}")
REPO_NAME = re.compile(r"(?a)(?:https?://[^/\s]+/)?(\w[\w.-]{0,99}/(?!\.+/?$)[\w.-]{1,100}?)(?:\.git)?/?")

Statistic = Literal["mean", "median", "min"]

# As GitHub's merges, bors, and GitHub's squashes name the pull request.
_MERGE = re.compile(r"(?:Merge pull request|Auto merge of|Merge) #(\d{1,9})\b(?: from ([\w-]{1,39})/)?")
_SQUASH = re.compile(r" ?\(#(\d{1,9})\)$")


@dataclass(frozen=True, kw_only=True, slots=True)
class PullRequest:
    """What one source says about a pull request. `state` is open, closed (unmerged) or merged."""

    repo: str
    pr: int
    title: str | None = None
    author: str | None = None
    state: str | None = None
    base_branch: str | None = None
    default_branch: str | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    closed_at: datetime | None = None
    merged_at: datetime | None = None
    merge_commit: str | None = None
    url: str | None = None
    from_page: bool = False  # read off a saved page, so it yields to what GitHub's data says
    head_commit: str | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Comment:
    """One text of a comment, as of `updated_at`. With neither an author nor an id, the user pasted it."""

    repo: str
    pr: int
    body: str
    author: str | None = None
    github_id: int | None = None
    posted_at: datetime | None = None
    updated_at: datetime | None = None
    url: str | None = None
    hour_only: bool = False  # the source gave no minutes for `posted_at`
    node_id: str | None = None  # its id in GraphQL
    commit: str | None = None  # that a review is about
    edits_read: bool | None = None  # its earlier texts have been fetched, each as a comment of its own

    @property
    def pasted(self) -> bool:
        return self.author is None and self.github_id is None


@dataclass(frozen=True, kw_only=True, slots=True)
class ResultFile:
    """One run as a tool wrote it, and what the user said of it. With no `pr`, it is of a branch's commit."""

    repo: str
    pr: int = NO_PR
    content: bytes  # UTF-8
    commit: str | None = None
    measured_at: datetime | None = None
    runner: str | None = None
    branch: str | None = None  # of a commit that is not on the default branch
    reimported: int = 0  # how often it was forgotten before, which makes it a new record to `sync`


@dataclass(frozen=True, kw_only=True, slots=True)
class BranchCommit:
    """A commit of the default branch, measured or not, as a clone knows it. `parent` is its first."""

    repo: str
    sha: str
    parent: str | None = None
    merged_pr: int | None = None
    title: str | None = None
    author: str | None = None
    committed_at: datetime | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Release:
    repo: str
    tag: str
    commit: str | None = None
    released_at: datetime | None = None
    url: str | None = None


Record = PullRequest | Comment | ResultFile | Release


@dataclass(frozen=True)
class Listing:
    """Every comment that GitHub has now in a repository, or on one pull request of it."""

    repo: str
    pr: int | None
    github_ids: Collection[int]


@dataclass(frozen=True)
class Benchmark:
    """One metric of a model with its parameters. `details` holds those that have no field of their own."""

    model: str
    mode: str = "single"
    batch_size: int | None = None
    world_size: int | None = None
    num_workers: int | None = None
    details: tuple[str, ...] = ()
    inferred: bool = False  # DDP by its place in the comment, not by a label
    metric: str = TIME  # a metric has one unit
    unit: str = "ms"
    worse: int | None = 1  # 1 if a higher value is worse, -1 if a lower one is
    rate: str | None = None  # for a time that was printed as a rate, that rate's unit
    section: str | None = None  # such as a Go package; `store/naming.py` adds it to the name where needed
    version: str | None = None  # asv's hash of the benchmark's code; each version has a history of its own

    @cached_property
    def name(self) -> str:
        return self._joined_name("DDP (inferred)" if self.inferred else "DDP", self._world + self.details)

    @cached_property
    def family(self) -> str:
        """Returns the name for a reader, to whom inferred DDP and the usual world size are both just DDP."""
        return self._joined_name("DDP", (self.qualifiers,) if self.qualifiers else ())

    @cached_property
    def qualifiers(self) -> str | None:
        usual = self.mode == "ddp" and self.world_size == USUAL_WORLD_SIZE
        return ", ".join(self.details if usual else self._world + self.details) or None

    @property
    def _world(self) -> tuple[str, ...]:
        return () if self.world_size is None else (f"world size {self.world_size}",)

    def _joined_name(self, ddp: str, rest: tuple[str, ...]) -> str:
        parts = [self.model]
        if self.mode == "ddp":
            parts.append(ddp)
        if self.batch_size is not None:
            parts.append(f"batch {self.batch_size}")
        if self.num_workers is not None:
            parts.append(f"{self.num_workers} worker{'' if self.num_workers == 1 else 's'}")
        return ", ".join([*parts, *rest] if self.metric == TIME else [*parts, *rest, self.metric])


class Measurement(NamedTuple):
    """One printed figure; `store/columns.py` explains the fields. A tuple, as a history has millions."""

    benchmark: Benchmark
    value: float
    spread: float | None = None
    resolution: float | None = None
    base: float | None = None
    base_spread: float | None = None
    reference: float | None = None
    iterations: int | None = None
    printed_speed: float | None = None
    time_gate: str | None = None
    speed_gate: str | None = None


@dataclass(frozen=True)
class Remark:
    """Says why a line gave no figure, or less than it should. `family` is its benchmark's, if known."""

    line_number: int
    line: str
    reason: str
    family: str | None = None


@dataclass(frozen=True)
class Commit:
    """A measured commit, as a result describes it. `pr` is the pull request that it merged, if known."""

    sha: str
    pr: int | None = None
    title: str | None = None
    author: str | None = None
    committed_at: datetime | None = None
    url: str | None = None


@dataclass(frozen=True, kw_only=True)
class Run:
    """The figures of one job. `warnings` are stored; `skipped` lines held nothing to lose."""

    measurements: Sequence[Measurement] = ()  # of a large file, a `MeasurementArrays`
    suite: str | None = None
    heading: str | None = None  # becomes its suite if the history shows that it names a job
    runner: str | None = None
    environment: str | None = None  # asv's; it becomes part of the runner's name
    commit: Commit | None = None
    measured_at: datetime | None = None  # else it has the time of its comment
    subject: str | None = None
    reference: str | None = None
    only_changes: bool = False
    failed: bool = False  # the tool says that its build or a benchmark failed, so it may truly be empty
    dirty: bool = False  # the tool says that it measured uncommitted changes
    guessed: bool = False  # no format knows its table, so its columns are a guess
    warnings: tuple[Remark, ...] = ()
    skipped: tuple[Remark, ...] = ()


@dataclass(frozen=True)
class Reading:
    """The runs that one comment holds, or one file holds of one commit. They share a number."""

    runs: tuple[Run, ...]
    edited_in_place: bool = False
    format: str = field(default="", compare=False)

    @property
    def measurements(self) -> list[Measurement]:
        return [each for run in self.runs for each in run.measurements]

    @property
    def warnings(self) -> list[Remark]:
        return [each for run in self.runs for each in run.warnings]


@dataclass(frozen=True)
class Notice:
    """The bot's word that a CI job failed."""

    job: str


def commit_from(
    sha: str, message: str, author: str | None, committed_at: datetime | None, url: str | None = None
) -> Commit:
    """Makes a commit, with the pull request and the title that its message gives."""
    title, *rest = [line.strip() for line in message.split("\n", 3) if line.strip()] or [""]
    pr = None
    if merge := _MERGE.match(title):
        # Its author pressed the button. The pull request's title comes next, and a fork names its author.
        pr, title = int(merge[1]), rest[0].partition("\n")[0] if rest else title
        if merge[2] and f"/{merge[2]}/" not in (url or ""):
            author = merge[2]
    elif squash := _SQUASH.search(title):
        pr, title = int(squash[1]), title[: squash.start()]
    return Commit(sha, pr or None, shortened(title) or None, author or None, committed_at, url)


def is_usable(number: float) -> bool:
    """Says whether a figure is usable, which zero, NaN and infinity are not."""
    return SMALLEST < number < LARGEST


def moment(said: object) -> datetime | None:
    """Reads a time from ISO 8601, as UTC if it has no zone, or from seconds or milliseconds since 1970."""
    try:
        if isinstance(said, int | float):
            found = datetime.fromtimestamp(said / 1000 if said > 1e10 else said, UTC)
        else:
            found = datetime.fromisoformat(str(said))
            found = found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        return None
    return found if 1970 < found.year < 2200 else None


def repo_name(text: str) -> str:
    """Returns OWNER/REPO, from that or from the repository's address."""
    if not (found := REPO_NAME.fullmatch(text.strip())):
        raise SpeedstatsError(f"{text!r} is not a repository. Write OWNER/REPO, such as {DEFAULT_REPO}.")
    return found[1]


@lru_cache(maxsize=1024)
def account(login: str) -> str:
    """Returns one spelling for a bot that REST calls `x[bot]`, and `gh` calls `x` or `app/x`."""
    return login.casefold().removeprefix("@").removeprefix("app/").removesuffix("[bot]")
