"""What may need a person, as data and in words: changes and drifts of the branch, and slower patches."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.model import COMMIT_HASH
from ingest.text import counted
from speedstats.answers import statuses
from speedstats.answers.facts import main_runners, once_per_history, require_patch, with_facts
from speedstats.answers.levels import evidence_address, has_line
from speedstats.answers.moves import CONFIRMING_MERGES, changes_by, moves
from speedstats.answers.moves import Topic as Topic
from speedstats.answers.names import branch_name, byline, describe, named, short
from speedstats.answers.public import published
from speedstats.answers.quantities import capitalised, day, figure_of, from_to, listed, moved
from speedstats.answers.selection import Selection
from speedstats.history.frames import History, Kind, Row
from speedstats.history.notes import SETTLED, Note, read_notes, save_note, split_key

LIKELY_CULPRIT = 0.3  # below this chance, no single patch is blamed
GUESSED_ORDER = (
    "It is not known which pull requests were merged, so all count as merged, in the order of their numbers. "
    "`speedstats ingest` finds out."
)

_UNMERGED_STATES = {
    "closed": "It was closed without merging.",
    "open": "It is not merged yet.",
    "merged": "It was merged into another branch.",
    None: "It is not known to be merged.",
}


@dataclass(frozen=True)
class Finding:
    """Benchmarks that moved together. Its figures are those of the one that costs most today."""

    history: History = field(repr=False, compare=False)
    number: int  # of its rows in `moves`
    kind: Topic
    direction: Kind  # for the worse, for the better, or by the runner
    patch: str  # the likeliest culprit; for a drift, the commit in its middle
    pr: int | None
    title: str | None
    author: str | None
    state: str | None
    candidates: list[str]  # the likeliest first
    chance: float  # of the first
    at: datetime | None
    since: datetime | None  # when a drift began
    merge: int | None
    first_merge: int | None  # the last commit before it
    last_merge: int | None  # and the first that surely has all of it
    guessed: bool | None  # it is not known which pull requests were merged, or when
    contiguous: bool | None  # False if commits may have been skipped before the culprit
    like_machine: bool  # nearly all benchmarks moved at once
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
    part_of: str | None  # those commits are slower too, and this other patch is blamed
    note: Note  # with the key under which the next one is saved
    reopened: bool  # its status no longer covers it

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
        return self.direction != Kind.ENVIRONMENT and self.chance >= LIKELY_CULPRIT

    def mentions(self, words: str) -> bool:
        """Tell whether each word is in one of its commits or benchmarks, or its title, author or note."""
        parts = [*self.candidates, *self.benchmarks, self.title, self.author, self.note.note] if words else []
        text = " ".join(filter(None, parts)).lower()
        return all(word in text for word in words.lower().split())

    @property
    def evidence(self) -> str:
        return evidence_address(self.history, self.row)

    @property
    def commit_range(self) -> tuple[str, str] | None:
        """The last good and the first bad commit, if several may be the cause and both are known."""
        is_pinned_down = len(self.candidates) == 1 and self.contiguous is not False
        if is_pinned_down or self.first_merge is None or self.last_merge is None or self.first_merge < 0:
            return None
        good, bad = self.history.merges["commit"].gather([self.first_merge, self.last_merge])
        return (good, bad) if all(COMMIT_HASH.fullmatch(commit or "") for commit in (good, bad)) else None

    @property
    def diff(self) -> tuple[str, str] | None:
        """The words and the address of a link to the code that changed."""
        url = require_patch(self.history, self.patch)["url"] or ""
        if not url.startswith("http"):
            return None
        if ends := self.commit_range:
            repository = url.rsplit("/", 2)[0]  # the address ends in pull/12 or commit/74473d7
            return f"Diff {'…'.join(map(short, ends))}", f"{repository}/compare/{'...'.join(ends)}"
        return f"Diff of {short(self.patch)}", f"{url}/files" if "/pull/" in url else url

    @property
    def bisect_line(self) -> str | None:
        """The command that narrows it down to one commit."""
        if self.direction == Kind.ENVIRONMENT or not (ends := self.commit_range):
            return None
        good, bad = (commit[:12] for commit in ends)
        return f"speedstats bisect {good} {bad} --benchmark {shlex.quote(self.benchmark)} -- YOUR_COMMAND"

    @property
    def label(self) -> str:
        if self.direction == Kind.ENVIRONMENT:
            return "Runner change"
        if self.kind == Topic.SLOWER:
            is_unmerged = self.merge is None and self.pr is not None
            return "Regression in a pull request" if is_unmerged else "Possible regression"
        if self.kind == Topic.DRIFT:
            return f"Gradual {self.direction}"
        return capitalised(self.direction) + (" or runner change" if self.like_machine else "")

    def cause(self, most: int = 100) -> str:
        """Say who is blamed, with at most `most` characters of the title, or else where it happened."""
        if self.kind == Topic.DRIFT:
            return f"over {counted(len(self.candidates), 'commit')}"
        if not self.blames:
            return f"around {named(self.patch)}"
        return ("first seen at " if self.contiguous is False else "") + byline(self.row, most)

    @property
    def gist(self) -> str:
        """One sentence on what moved most, and how much moved with it."""
        where = f" on {self.runner}" if self.runner and main_runners(self.history) != [self.runner] else ""
        how = moved(self.row)
        verb = "went" if how.endswith("zero") else "was" if self.kind == Topic.SLOWER else "got"
        said = f"{describe(self.history, self.benchmark)}{where} {verb} {how} ({from_to(self.row)})"
        if others := len(self.benchmarks) - 1:
            every = "all " if others > 1 and others + 1 == len(self.history.benchmarks) else ""
            said += f", and {every}{counted(others, 'other benchmark')} moved with it"
        return f"{said}."

    def details(self) -> Iterator[str]:
        """Yield the sentences that follow the gist: how sure the cause is, and what became of it."""
        if self.since:
            yield f"It built up from {day(self.since)} to {day(self.at)}."
        if self.direction == Kind.ENVIRONMENT:
            yield "The runner or its software changed, not the code."
        elif self.like_machine:
            why = "Nearly all benchmarks moved at once" if self.benchmarks[1:] else "Nothing else ran"
            yield f"{why}, so the runner may have changed."
        if self.one_digit:
            yield "That is one printed digit, so the true change may be much smaller."
        if self.blames and len(self.candidates) > 1:
            yield f"The cause may also be {listed(map(named, self.candidates[1:]), last='or')}."
        elif not self.blames and self.kind in (Topic.REGRESSION, Topic.IMPROVEMENT):
            likeliest = listed(map(named, self.candidates[:3]), last="or")
            if len(self.candidates) <= 3:
                yield f"The cause is unclear: it may be another commit than {likeliest}."
            else:
                yield f"Any of {len(self.candidates):,} commits may be the cause, such as {likeliest}."
        if self.direction == Kind.REGRESSION:
            yield self.outcome
        if self.guessed:
            yield GUESSED_ORDER

    @property
    def paragraph(self) -> str:
        return " ".join([f"{self.cause()}:", self.gist, *self.details()])

    @property
    def outcome(self) -> str:
        """A sentence on what became of a regression, and one on where the benchmark is now."""
        if self.kind == Topic.SLOWER and self.merge is None:
            is_stale = not self.lasting and self.state != "closed"
            return _UNMERGED_STATES[self.state] + (" It has not run for half a year." if is_stale else "")
        said = self._fate_of_merged() if self.kind == Topic.SLOWER else self._fate_of_change()
        now = figure_of(self.row, "now")
        is_news = not self.retired and now not in ("–", figure_of(self.row, "after"))
        return f"{said} It is now typically {now}." if is_news else said

    def _fate_of_change(self) -> str:
        fixers = listed(map(named, self.fixed_by)) if len(self.fixed_by) <= 2 else "later commits"
        if len(self.lasting) == self.harmed:
            return "Not fixed."
        if self.lasting:
            still = f"Not fixed in {len(self.lasting):,} of the {self.harmed:,} benchmarks that got worse"
            return f"{still}; {fixers} fixed others." if fixers else f"{still}."
        if set(self.fixed_by) & set(self.history.changes.filter("like_machine")["patch"]):
            return f"It went away with {fixers}, where the runner may have changed."
        if fixers:
            return f"Fixed by {fixers}."
        if self.retired:
            return "It is no longer measured there."
        return "Your settings tolerate it." if self.passed_by else "It has gone away since."

    def _fate_of_merged(self) -> str:
        if self.part_of:
            return f"Later commits are slower too, but {named(self.part_of)} is the likelier cause."
        if (self.later or 0) >= CONFIRMING_MERGES:
            return "Later commits do not show it."
        if not self.lasting:
            return "It was never confirmed, and is over half a year old."
        return f"Too few commits of {branch_name(self.history)} have run since to tell whether it lasts."


def findings(
    history: History, notes: Mapping[str, Note], selection: Selection | None = None
) -> list[Finding]:
    """List the findings of a selection: the open ones by how much is still lost, and then the others."""
    whole = [Finding(history, **values) for values in _all_grouped(history)]
    assigned = statuses.assign_notes(history, notes, whole)
    rows = (selection or Selection()).narrow(moves(history), history, "at")
    found = []
    for values in _all_grouped(history) if len(rows) == len(moves(history)) else _grouped(history, rows):
        finding = replace(Finding(history, **values), note=assigned[values["number"]])
        if finding.lasting and not finding.is_open:
            lasting = rows.filter(pl.col("lost") > 0, number=finding.number)
            finding = replace(finding, reopened=statuses.is_reopened(finding, lasting))
        found.append(finding)
    return sorted(found, key=_rank)


def _rank(finding: Finding) -> tuple[float, ...]:
    is_harmless = finding.direction != Kind.REGRESSION
    costs_nothing_yet = finding.is_open and finding.merge is None
    return not finding.is_open, is_harmless, costs_nothing_yet, -finding.lost, -finding.size, finding.number


@once_per_history
def _all_grouped(history: History) -> list[Row]:
    return _grouped(history, moves(history))


def _grouped(history: History, rows: pl.DataFrame) -> list[Row]:
    """Group some rows of `moves` into the fields of their findings, as yet without notes."""
    rows = _one_per_benchmark(history, rows).with_columns(pl.col("change_pct").fill_null(math.inf))
    grouped = rows.group_by("number").agg(
        pl.exclude("size", "lost", "state").first(),
        pl.sum("size", "lost"),
        benchmarks="benchmark",
        harmed=(pl.col("kind") == Kind.REGRESSION).sum(),
        lasting=pl.col("benchmark").filter(pl.col("lost") > 0),
        fixed_by=pl.col("recovered_by").drop_nulls().unique(maintain_order=True),
    )
    patches, found = history.merges["patch"].to_list(), []
    for row in with_facts(history, grouped.sort("number"), "title", "author", "state").iter_rows(named=True):
        row.update(kind=Topic(row["topic"]), direction=Kind(row["direction"]), note=Note(""), reopened=False)
        if row["kind"] == Topic.DRIFT:
            within = patches[row["first_merge"] + 1 : row["last_merge"] + 1]
            row["candidates"] = list(dict.fromkeys([row["patch"], *within]))
        found.append({each.name: row[each.name] for each in fields(Finding) if each.name != "history"})
    return found


def _one_per_benchmark(history: History, rows: pl.DataFrame) -> pl.DataFrame:
    """Keep one row of `moves` for each benchmark of a finding: that of the busiest runner where it lasts."""
    rank = pl.col("runner").fill_null("").cast(pl.Enum([runner or "" for runner in history.runners]))
    goes_the_other_way = pl.col("kind") != pl.col("direction")
    order = pl.col("lost") == 0, rank, goes_the_other_way, -pl.col("lost"), -pl.col("size"), "benchmark"
    return rows.sort(order).unique(["number", "benchmark"], keep="first", maintain_order=True)


def rows_of(finding: Finding) -> pl.DataFrame:
    """Return a finding's rows of `moves`, one for each of its benchmarks, the costliest first."""
    rows = moves(finding.history).filter(pl.col("benchmark").is_in(finding.benchmarks), number=finding.number)
    return _one_per_benchmark(finding.history, rows)


def open_findings(history: History, notes: Mapping[str, Note], selection: Selection) -> list[Finding]:
    """List what is open in the selected benchmarks, whatever the selected period."""
    return [finding for finding in findings(history, notes, selection.at_any_time()) if finding.is_open]


def tally(history: History, found: list[Finding]) -> str:
    """Count the open findings in a sentence, by where they are."""

    def place(finding: Finding) -> str:
        if finding.merge is None:
            return "in pull requests"
        return "in just-merged code" if finding.kind == Topic.SLOWER else f"on {branch_name(history)}"

    counts = Counter(place(finding) for finding in found if finding.is_open)
    if not counts:
        too_few = "No regression was found, but too few commits were measured to tell."
        return "No regression is open." if has_line(history) else too_few
    each = listed(f"{count:,} {where}" for where, count in counts.items())
    total = counted(counts.total(), "open regression")
    return f"{total}: {each}." if len(counts) > 1 else f"{total} {next(iter(counts))}."


def findings_table(history: History, found: list[Finding]) -> pl.DataFrame:
    """Make a row to download for each finding, with its status and note."""
    names = "pr", "kind", "at", "benchmark", "runner", "before", "after", "change_pct"
    rows = [
        {name: each.row[name] for name in names}
        | {"cause": each.cause(300), "open": each.is_open, "status": each.note.status, "note": each.note.note}
        | ({"pr": None} if each.kind == Topic.DRIFT else {})
        | ({"change_pct": None} if math.isinf(each.change_pct) else {})
        for each in found
    ]
    return published(history, pl.DataFrame(rows, infer_schema_length=None))


def note_of(history: History, notes: Mapping[str, Note], patch: str) -> Note:
    """Return a patch's own note, or the one that followed a regression to it, or else an empty one."""
    followed = findings(history, notes) if patch not in notes and len(changes_by(history, patch)) else []
    return next((finding.note for finding in followed if finding.key == patch), notes.get(patch, Note(patch)))


def set_status(
    db: Path, history: History, key: str, status: str, text: str, shown_text: str | None = None
) -> Note:
    """Save a status and a note under a finding's key or under a patch, with what there was to see then."""
    if text.encode(errors="replace").decode() != text:
        raise SpeedstatsError("The note is not UTF-8 text. Check the encoding of your terminal or script.")
    patch, kind = split_key(key)
    found = findings(history, read_notes(db, history.source)) if kind else []
    seen, was_culprit = statuses.seen_now(history, key, next((f for f in found if f.key == key), None))
    # A pull request that only CI has measured is unknown here. The status covers its runs up to now.
    as_of = history.newest_at if history.patch(patch) else datetime.now(UTC)
    note = Note(key, status, text.strip(), as_of=as_of, seen=seen, was_culprit=was_culprit)
    return save_note(db, history.source, note, shown_text)
