"""One patch's verdict as it stands, and whether it should stop a merge."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto

import polars as pl

from speedstats.answers.case import Case, case_of
from speedstats.answers.facts import is_commit, is_moot, main_runners, require_patch, with_facts
from speedstats.answers.inbox import Finding, findings_in
from speedstats.answers.moves import CONFIRMING_MERGES, change_moves, merges_since
from speedstats.answers.statuses import harms_of, is_outgrown
from speedstats.history.coverage import missing_of
from speedstats.history.frames import SLOWER, History, Kind, Row, Standing, Verdict
from speedstats.history.notes import ACCEPTED, Note

_FACTS = ("metric", "unit", "rate", "worse", "posted_at", "sorted_at", "commit", "on_branch", "only_changes")


@dataclass(frozen=True)
class Sequel:
    """What the main line has shown since a patch was merged."""

    caused: list[Finding]  # the changes that it is blamed for, the worse first
    suspected: Finding | None  # a regression that it may have caused, though it is not the one blamed
    merges: int  # that have measured what its own runs flagged; 0 if they flagged nothing

    @property
    def clears(self) -> bool:
        """Whether a slowdown would have shown by now, and has not."""
        return self.merges >= CONFIRMING_MERGES and not self.suspected and not self.harm

    @property
    def harm(self) -> Finding | None:
        return next((finding for finding in self.caused if finding.way == Kind.REGRESSION), None)


@dataclass(frozen=True)
class Assessment:
    history: History = field(repr=False)
    patch: Row
    standing: Standing  # by the main line if that has spoken, and else by its own runs
    rows: pl.DataFrame  # the measurements that decide the latter, the worst first
    expected: list[str]  # the families that its latest runs should have
    missing: list[str]  # and those that they lack
    silent: list[str | None]  # the runners of a matrix that have not reported
    case: Case | None  # None if nothing could be judged
    elsewhere: dict[str | None, list[int]]  # its runs on runners that do not decide it
    commit: str | None  # the only one whose figures count, if one was asked for
    sequel: Sequel | None  # None unless it was merged into the default branch
    ends_empty: bool  # it has results, and an empty run after them
    is_quiet: bool  # it has no rows since its bot lists only changes, and found none

    def accepted_by(self, note: Note | None) -> bool:
        """Whether the note lets its slowdown pass, which is no more than was seen when that was written."""
        if note is None or note.status not in ACCEPTED:
            return False
        changes = self.history.changes.filter(patch=self.patch["patch"], kind=Kind.REGRESSION)
        slower = self.rows.filter(verdict=Verdict.REGRESSED), changes
        rows = pl.concat(part.select("benchmark", "change_pct") for part in slower)
        return not is_outgrown(self.history, note, harms_of(self.history, rows))


class Failure(Enum):
    SLOWER = auto()
    WORSE_THAN_MARKED = auto()
    NO_RESULT = auto()
    RUN_AGAIN = auto()
    MISSING = auto()


def assess(
    history: History, patch: str, commit: str | None = None, since: datetime | None = None
) -> Assessment:
    """With `commit`, only its figures count, and those that name none and were posted from `since` on."""
    whole, history = history, _of_commit(history, patch, commit, since) if commit else history
    count, posted = require_patch(history, patch)["runs"], history.runs.filter(patch=patch)
    if len(telling := posted.filter(~is_moot(history))) < len(posted):
        history = history.with_runs(patch, telling)
    facts, is_quiet = require_patch(history, patch), telling.is_empty() and not posted.is_empty()
    standing = Standing.UNCHANGED if is_quiet else Standing(facts["standing"] or Standing.CANNOT_TELL)
    own = with_facts(history, history.measurements.filter(patch=patch), *_FACTS)
    rows = worst_first(own.filter("deciding"))
    expected, missing = missing_of(history, patch)
    runs = history.runs.filter(patch=patch).drop_nulls("suite_id").sort("run")
    elsewhere = runs.join(rows, on="runner", how="anti", nulls_equal=True, maintain_order="left")
    sequel = None if facts["merge"] is None or (commit and rows.is_empty()) else _sequel(whole, patch, rows)
    return Assessment(
        history=whole,
        patch=facts | {"runs": count},
        standing=_standing(standing, sequel),
        rows=rows,
        expected=expected,
        missing=missing,
        silent=_silent(history, rows, missing),
        case=case_of(history, own, rows.filter(pl.col("verdict") != Verdict.NO_BASELINE)),
        elsewhere=dict(elsewhere.group_by("runner", maintain_order=True).agg("run").iter_rows()),
        commit=commit,
        sequel=sequel,
        ends_empty=not rows.is_empty() and facts["runs"] > facts["judged_run"],
        is_quiet=is_quiet,
    )


def failure(verdict: Assessment, note: Note | None, *, strict: bool) -> Failure | None:
    """Why `--check` fails, or None if it passes."""
    if verdict.standing in SLOWER and not verdict.accepted_by(note):
        return Failure.WORSE_THAN_MARKED if note and note.status in ACCEPTED else Failure.SLOWER
    if (strict or verdict.commit) and verdict.rows.is_empty() and verdict.standing == Standing.CANNOT_TELL:
        return Failure.NO_RESULT
    if not strict:
        return None
    if verdict.standing == Standing.RUN_AGAIN or verdict.ends_empty:
        return Failure.RUN_AGAIN
    return Failure.MISSING if verdict.missing else None


def worst_first(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("verdict", -pl.col("change_pct").abs(), nulls_last=True, maintain_order=True)


def _silent(history: History, rows: pl.DataFrame, missing: list[str]) -> list[str | None]:
    """A benchmark can be both measured and missing only if another runner should have had it too."""
    if set(with_facts(history, rows, "family")["family"]).isdisjoint(missing):
        return []
    return [runner for runner in main_runners(history) if runner not in rows["runner"].to_list()]


def _sequel(history: History, patch: str, rows: pl.DataFrame) -> Sequel:
    involved = history.changes.filter(
        pl.col("candidates").list.contains(patch), pl.col("kind") != Kind.ENVIRONMENT
    )
    changes = change_moves(history, history.changes.join(involved, on=["patch", "kind"], how="semi"))
    found = sorted(findings_in(history, {}, changes), key=lambda finding: finding.way != Kind.REGRESSION)
    caused = [finding for finding in found if finding.patch == patch and finding.blames]
    flagged = rows.filter(pl.col("verdict").is_in([Verdict.REGRESSED, Verdict.SUSPECT, Verdict.ENVIRONMENT]))
    return Sequel(
        caused,
        suspected=next((f for f in found if f.way == Kind.REGRESSION and f not in caused), None),
        merges=min(merges_since(history, flagged)["later"], default=0),
    )


def _standing(own: Standing, sequel: Sequel | None) -> Standing:
    """Many later runs outrank a patch's own few."""
    if sequel is None:
        return own
    if sequel.harm:
        return Standing.MIXED if len(sequel.caused) > 1 else Standing.SLOWER
    if own in SLOWER and not sequel.clears:
        return own
    if sequel.caused:
        return Standing.FASTER
    return Standing.UNCHANGED if sequel.clears else own


def _of_commit(history: History, patch: str, commit: str, since: datetime | None) -> History:
    """The history as if a patch had only one commit's runs, and the slow ones that those left standing."""
    runs = history.runs.filter(patch=patch)
    unnamed = pl.col("commit").is_null() & (pl.col("posted_at") >= since if since else False)
    own = runs.filter(is_commit(commit) | unnamed)
    if own.is_empty() and len(history.patches.filter(is_commit(commit), patch=patch)):
        return history  # what a pull request became has no run of its own, so its last run stands for it
    measured = own.drop_nulls("suite_id")["run"].max() or 0
    slow = history.measurements.filter(
        "deciding", pl.col("run") < measured, patch=patch, verdict=Verdict.REGRESSED
    )
    return history.with_runs(patch, runs.filter(pl.col("run_id").is_in([*own["run_id"], *slow["run_id"]])))
