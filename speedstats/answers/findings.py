"""What may need a person, as data and in words: changes and drifts of the branch, and slower patches."""

import math
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime
from pathlib import Path

import polars as pl

from ingest.model import COMMIT_HASH
from ingest.text import counted
from speedstats.answers.facts import kept, main_runners, require_patch, with_facts
from speedstats.answers.moves import CONFIRMING_MERGES, changes_by, moves
from speedstats.answers.moves import Topic as Topic
from speedstats.answers.names import branch_name, byline, name_of, named, patch_list, short
from speedstats.answers.public import published
from speedstats.answers.quantities import capitalised, day, figure_of, from_to, moved
from speedstats.answers.selection import Selection
from speedstats.answers.statuses import assign_notes, harms_of, is_reopened, mark
from speedstats.history.frames import History, Kind, Row
from speedstats.history.notes import SETTLED, Note, read_notes, split_key

LIKELY_CULPRIT = 0.3  # below this chance, no single patch is blamed
GUESSED_ORDER = (
    "It is not known which pull requests were merged, so all count as merged, in the order of their numbers. "
    "`speedstats ingest` finds out."
)


@dataclass(frozen=True)
class Finding:
    """Benchmarks that moved together. Its figures are those of the one that costs most today."""

    history: History
    number: int  # of its rows in `moves`
    kind: Topic
    way: Kind  # for the worse, for the better, or by the runner
    patch: str  # the likeliest culprit; for a drift, the commit in its middle
    pr: int | None
    title: str | None
    author: str | None
    state: str | None
    candidates: list[str]  # the likeliest first
    chance: float
    at: datetime | None
    since: datetime | None  # when a drift began
    merge: int | None
    first_merge: int | None  # the last commit before it
    last_merge: int | None  # and the first that surely has all of it
    guessed: bool | None  # it is not known which pull requests were merged, or when
    contiguous: bool | None  # False if commits may have been skipped before the culprit
    like_machine: bool
    one_digit: bool | None  # it moved by no more than its last printed digit
    benchmarks: list[str]
    benchmark: str
    runner: str | None
    unit: str
    rate: str | None
    worse: int
    before: float
    after: float
    now: float | None
    change_pct: float  # infinite from zero
    size: float  # of all its benchmarks together, as a sum of logarithms
    lost: float  # the part of that which is still lost today, or would be if it were merged
    harmed: int  # how many benchmarks it made worse
    lasting: list[str]  # and those that still are
    fixed_by: list[str]  # the patches that undid it, in any benchmark
    passed_by: str | None  # a team's rule
    retired: bool
    later: int | None  # how many commits have run since a slower patch was merged
    part_of: str | None  # they are slower too, and this other patch is blamed
    note: Note  # with the key under which the next one is saved
    reopened: bool = False  # its status no longer covers it

    @property
    def key(self) -> str:
        return self.note.key

    @property
    def row(self) -> Row:
        return vars(self)

    @property
    def is_open(self) -> bool:
        return bool(self.lasting) and (self.reopened or self.note.status not in SETTLED)

    @property
    def is_tolerated(self) -> bool:
        return self.passed_by is not None and not self.lasting

    @property
    def blames(self) -> bool:
        return self.way != Kind.ENVIRONMENT and self.chance >= LIKELY_CULPRIT

    @property
    def is_pinned_down(self) -> bool:
        """Whether just one patch can be the cause."""
        return len(self.candidates) == 1 and self.contiguous is not False

    def mentions(self, words: str) -> bool:
        """Tell whether each word is in one of its commits or benchmarks, or its title, author or note."""
        parts = [*self.candidates, *self.benchmarks, self.title, self.author, self.note.note] if words else []
        text = " ".join(filter(None, parts)).lower()
        return all(word in text for word in words.lower().split())


def findings(
    history: History, notes: Mapping[str, Note], selection: Selection | None = None
) -> list[Finding]:
    """List the findings of a selection: the open ones by how much is still lost, and then the others."""
    whole = _all_findings(history)
    rows = (selection or Selection()).narrow(moves(history), history, "at")
    assigned, found = assign_notes(history, notes, whole), []
    for finding in whole if len(rows) == len(moves(history)) else _grouped(history, rows):
        note, reopened = assigned[finding.number], False
        if finding.lasting and note.status in SETTLED:
            harms = harms_of(history, rows.filter(pl.col("lost") > 0, number=finding.number))
            reopened = is_reopened(history, note, finding, harms)
        found.append(replace(finding, note=note, reopened=reopened))
    return sorted(found, key=_rank)


def _rank(finding: Finding) -> tuple[float, ...]:
    """An unmerged pull request costs nothing yet, so it comes after what is open on the branch."""
    is_harmless, is_unmerged = finding.way != Kind.REGRESSION, finding.is_open and finding.merge is None
    return not finding.is_open, is_harmless, is_unmerged, -finding.lost, -finding.size, finding.number


def open_findings(history: History, notes: Mapping[str, Note], selection: Selection) -> list[Finding]:
    """List what is open in the selected benchmarks, whatever the selected period."""
    return [finding for finding in findings(history, notes, selection.at_any_time()) if finding.is_open]


def note_of(history: History, notes: Mapping[str, Note], patch: str) -> Note:
    """Give a patch's own note, or the one that followed a regression to it, or else an empty one."""
    followed = findings(history, notes) if patch not in notes and len(changes_by(history, patch)) else []
    return next((finding.note for finding in followed if finding.key == patch), notes.get(patch, Note(patch)))


def set_status(
    db: Path, history: History, key: str, status: str, text: str, shown_text: str | None = None
) -> Note:
    """Save a status and a note under a finding's key, or under a patch, which need have no finding."""
    found = findings(history, read_notes(db, history.source)) if split_key(key)[1] else []
    return mark(db, history, key, status, text, next((f for f in found if f.key == key), None), shown_text)


def rows_of(finding: Finding) -> pl.DataFrame:
    """Return a finding's rows of `moves`, one for each of its benchmarks, in their order."""
    history = finding.history
    rows = moves(history).filter(pl.col("benchmark").is_in(finding.benchmarks), number=finding.number)
    return _speaking(history, rows)


def _speaking(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Keep one row for each benchmark of a finding: the busiest runner has the best figures."""
    rank = pl.col("runner").fill_null("").cast(pl.Enum([runner or "" for runner in history.runners]))
    order = pl.col("lost") == 0, rank, -pl.col("lost"), -pl.col("size"), "benchmark"
    return rows.sort(order).unique(["number", "benchmark"], keep="first", maintain_order=True)


@kept
def _all_findings(history: History) -> list[Finding]:
    return _grouped(history, moves(history))


def _grouped(history: History, rows: pl.DataFrame) -> list[Finding]:
    together = {
        "benchmarks": pl.col("benchmark"),
        "harmed": (pl.col("kind") == Kind.REGRESSION).sum(),
        "lasting": pl.col("benchmark").filter(pl.col("lost") > 0),
        "fixed_by": pl.col("recovered_by").drop_nulls().unique(maintain_order=True),
        "size": pl.sum("size"),
        "lost": pl.sum("lost"),
    }
    rows = _speaking(history, rows).with_columns(pl.col("change_pct").fill_null(math.inf)).drop("state")
    grouped = rows.group_by("number").agg(pl.exclude("size", "lost").first(), **together).sort("number")
    patches, found = history.merges["patch"].to_list(), []
    for row in with_facts(history, grouped, "title", "author", "state").iter_rows(named=True):
        row |= {"kind": Topic(row["topic"]), "way": Kind(row["way"]), "note": Note(""), "reopened": False}
        row["history"] = history
        if row["kind"] == Topic.DRIFT:
            within = patches[row["first_merge"] + 1 : row["last_merge"] + 1]
            row["candidates"] = list(dict.fromkeys([row["patch"], *within]))
        found.append(Finding(**{field.name: row[field.name] for field in fields(Finding)}))
    return found


def findings_table(history: History, found: list[Finding]) -> pl.DataFrame:
    """Make a row for each finding, with its status and note."""
    names = "pr", "title", "kind", "at", "benchmark", "runner", "before", "after", "change_pct", "author"
    rows = [
        {name: getattr(f, name) for name in names}
        | {"commit": None if f.pr else f.patch, "status": f.note.status, "note": f.note.note}
        | {"open": f.is_open, "recovered_by": f.fixed_by[-1] if f.fixed_by and not f.lasting else None}
        | (dict.fromkeys(("pr", "commit", "title", "author")) if f.kind == Topic.DRIFT else {})
        | ({"change_pct": None} if math.isinf(f.change_pct) else {})
        for f in found
    ]
    return published(history, pl.DataFrame(rows, infer_schema_length=None))


def commit_range(history: History, finding: Finding) -> tuple[str, str] | None:
    """Give the last good and the first bad commit, where several may be the cause and both are known."""
    if finding.is_pinned_down or finding.first_merge is None or finding.first_merge < 0:
        return None
    good, bad = history.merges["commit"].gather([finding.first_merge, finding.last_merge])
    return (good, bad) if all(COMMIT_HASH.fullmatch(commit or "") for commit in (good, bad)) else None


def diff_link(history: History, finding: Finding) -> tuple[str, str] | None:
    """Give the words and the address of a link to the code that changed."""
    url = require_patch(history, finding.patch)["url"] or ""
    if not url.startswith("http"):
        return None
    if ends := commit_range(history, finding):
        repository = url.rsplit("/", 2)[0]  # the address ends in pull/12 or commit/74473d7
        return f"Diff {'…'.join(map(short, ends))}", f"{repository}/compare/{'...'.join(ends)}"
    return f"Diff of {short(finding.patch)}", f"{url}/files" if "/pull/" in url else url


def bisect_line(history: History, finding: Finding) -> str | None:
    """Write the command that narrows a finding down to one commit."""
    if finding.way == Kind.ENVIRONMENT or not (ends := commit_range(history, finding)):
        return None
    good, bad = (commit[:12] for commit in ends)
    return f"speedstats bisect {good} {bad} --benchmark {shlex.quote(finding.benchmark)} -- YOUR_COMMAND"


def kind_of(finding: Finding) -> str:
    if finding.way == Kind.ENVIRONMENT:
        return "Runner change"
    if finding.kind == Topic.SLOWER:
        is_unmerged = finding.merge is None and finding.pr is not None
        return "Regression in a pull request" if is_unmerged else "Possible regression"
    if finding.kind == Topic.DRIFT:
        return f"Gradual {finding.way}"
    return capitalised(finding.way) + (" or runner change" if finding.like_machine else "")


def culprit(finding: Finding, most: int = 300) -> str:
    """Say who is blamed, with at most `most` characters of the title, or else where it happened."""
    if finding.kind == Topic.DRIFT:
        return f"over {counted(len(finding.candidates), 'commit')}"
    if not finding.blames:
        return f"around {named(finding.patch)}"
    return ("first seen at " if finding.contiguous is False else "") + byline(finding.row, most)


def gist(history: History, finding: Finding) -> str:
    """Say in one sentence what moved most, and how much moved with it."""
    where = f" on {finding.runner}" if finding.runner and main_runners(history) != [finding.runner] else ""
    how = moved(finding.row)
    verb = "went" if how.endswith("zero") else "ran" if finding.kind == Topic.SLOWER else "got"
    said = f"{name_of(history, finding.benchmark)}{where} {verb} {how} ({from_to(finding.row)})"
    if others := len(finding.benchmarks) - 1:
        every = "all " if others > 1 and others + 1 == len(history.benchmarks) else ""
        said += f", and {every}{counted(others, 'other benchmark')} moved with it"
    return f"{said}."


def details(history: History, finding: Finding) -> list[str]:
    """Tell the rest: how sure the cause is, and what became of it."""
    said = [] if finding.kind == Topic.SLOWER else [*_doubts(finding)]
    if finding.way == Kind.REGRESSION:
        said.append(outcome(history, finding))
    return [*said, GUESSED_ORDER] if finding.guessed else said


def summary(history: History, finding: Finding) -> str:
    cause = f"{capitalised(culprit(finding, 100))}:"
    return " ".join([cause, gist(history, finding), *details(history, finding)])


def outcome(history: History, finding: Finding) -> str:
    """Say what became of a regression."""
    if finding.kind == Topic.SLOWER:
        return _state_of_slower(history, finding)
    fixers = patch_list(finding.fixed_by) if len(finding.fixed_by) <= 2 else "later commits"
    if finding.retired:
        return f"Fixed by {fixers}." if fixers else "It is no longer measured there."
    latest = figure_of(finding.row, "now")
    today = "" if latest in ("–", figure_of(finding.row, "after")) else f" The latest figure is {latest}."
    if not finding.lasting:
        gone = "Your settings tolerate it." if finding.passed_by else "It has gone away since."
        return (f"Fixed by {fixers}." if fixers else gone) + today
    if gone_count := finding.harmed - len(finding.lasting):
        share = f"{gone_count:,} of {finding.harmed:,} benchmarks"
        return f"Fixed in {share}{f' by {fixers}' if fixers else ''}, but not in this one.{today}"
    return f"Not fixed.{today}"


def _doubts(finding: Finding) -> Iterator[str]:
    candidates = finding.candidates
    if finding.kind == Topic.DRIFT and finding.since:
        yield f"It built up from {day(finding.since)} to {day(finding.at)}."
    if finding.way == Kind.ENVIRONMENT:
        yield "The runner or its software changed, not the code."
        return
    if finding.one_digit:
        yield "That is one printed digit, so the true change may be much smaller."
    if finding.like_machine:
        yield "Nearly all benchmarks moved at once, so the runner may have changed."
    if finding.kind == Topic.DRIFT:
        return
    if not finding.blames:
        likeliest = patch_list(candidates[:3], last="or")
        yield f"Any of {len(candidates):,} commits may be the cause, such as {likeliest}."
    elif len(candidates) > 1:
        yield f"The cause may also be {patch_list(candidates[1:], last='or')}."


def _state_of_slower(history: History, finding: Finding) -> str:
    if finding.merge is None:
        state = {
            "closed": "It was closed without merging.",
            "open": "It is not merged yet.",
            "merged": "It was merged into another branch.",
        }.get(finding.state or "", "It is not known to be merged.")
        is_stale = not finding.lasting and finding.state != "closed"
        return f"{state} It has not run for half a year." if is_stale else state
    if finding.part_of:
        return f"Later commits are slower too, but {named(finding.part_of)} is the likelier cause."
    if (finding.later or 0) >= CONFIRMING_MERGES:
        return "Later commits do not show it."
    return f"Too few commits of {branch_name(history)} have run since to tell whether it lasts."


def tally(history: History, found: list[Finding]) -> str:
    """Count the open findings in a sentence."""
    waiting = [finding for finding in found if finding.is_open]
    if not waiting:
        return "No regression is open."
    total, branch = counted(len(waiting), "open regression"), f"on {branch_name(history)}"
    unmerged = sum(finding.merge is None for finding in waiting)
    if unmerged in (0, len(waiting)):
        return f"{total} {'in pull requests' if unmerged else branch}."
    return f"{total}: {len(waiting) - unmerged:,} {branch} and {unmerged:,} in pull requests."
