"""Findings in words: what each was, how many are open, and when the main line last shifted."""

from collections.abc import Iterator

from ingest.text import counted, shortened
from speedstats.answers.facts import main_runners
from speedstats.answers.inbox import Finding, Shift, still_open
from speedstats.answers.moves import Topic
from speedstats.answers.names import byline, describe, name_of, named, patch_list
from speedstats.answers.quantities import agreeing, capitalised, day, from_to, listed, moved, on_day
from speedstats.history.frames import History, Kind
from speedstats.history.notes import Note, Status

KINDS: dict[str, str] = {
    Topic.REGRESSION: "Regression",
    Topic.SLOWER: "Slower PR",
    Topic.DRIFT: "Drift",
    Topic.IMPROVEMENT: "Improvement",
    Topic.ENVIRONMENT: "Machine",
}
GUESSED_ORDER = (
    "Pull requests whose fate is unknown are taken as merged, in the order of their numbers. "
    "`speedstats ingest` fetches the facts."
)

SAMPLE_NOTES = "Notes on the bundled sample stay with it. They will not show on your own data."
_MAX_TITLE_NAME = 120


def kind_of(finding: Finding) -> str:
    return "Slower commit" if finding.kind == Topic.SLOWER and not finding.pr else KINDS[finding.kind]


def culprit(finding: Finding, most: int = 300) -> str:
    """Who is blamed, with at most `most` characters of the title. Where nobody is, when it happened."""
    if finding.kind == Topic.DRIFT:
        return f"over {counted(len(set(finding.candidates)), 'merge')}"
    if not finding.blames:
        return f"around {named(finding.patch)}"
    return byline(finding.row, most)


def subject_of(history: History, finding: Finding) -> str:
    """The benchmark whose figures a finding has, with its runner unless that is the usual one."""
    where = f" on {finding.runner}" if finding.runner and main_runners(history) != [finding.runner] else ""
    return name_of(history, finding.benchmark) + where


def gist(history: History, finding: Finding) -> str:
    """One sentence: the largest move, beside its benchmark."""
    verb = {Topic.SLOWER: "is" if finding.lasting else "was", Topic.DRIFT: "gradually got"}.get(
        finding.kind, "got"
    )
    how = moved(finding.row)
    if how.endswith("zero"):
        verb = "went"
    return f"{subject_of(history, finding)} {verb} {how} ({from_to(finding.row)})."


def details(history: History, finding: Finding) -> list[str]:
    """The rest of the story: what else moved, who else may have done it, and what became of it."""
    said = []
    same = set(history.benchmarks.filter(benchmark=finding.benchmark)["family"])
    moved_too = history.benchmarks.filter(history.benchmarks["benchmark"].is_in(finding.benchmarks))
    if others := [
        name for name, family in moved_too.select("benchmark", "family").rows() if family not in same
    ]:
        said.append(f"It also shows in {describe(history, others, 2)}.")
    said += _of_slower(finding) if finding.kind == Topic.SLOWER else _origin(finding)
    if finding.guessed:
        said.append(GUESSED_ORDER)
    if finding.way == Kind.REGRESSION and finding.kind != Topic.SLOWER:
        said.append(outcome(history, finding))
    return said


def explain(history: History, finding: Finding) -> str:
    return " ".join([gist(history, finding), *details(history, finding)])


def outcome(history: History, finding: Finding) -> str:
    """What became of a regression, or of a drift for the worse."""
    menders = patch_list(finding.mended_by)
    if finding.recovered_by:
        return f"Recovered by {menders}."
    if finding.recovered:
        share = f"{len(finding.recovered):,} of its {len(finding.benchmarks):,} benchmarks"
        who = menders if len(finding.mended_by) <= 2 else "later merges"
        return f"Partly recovered: {who} won back {share}."
    if finding.lasting:
        return "Not recovered."
    return "What it slowed no longer runs." if finding.retired else "It has since been won back."


def _landed(finding: Finding) -> str:
    return "Merged" if finding.pr else "Committed"


def _origin(finding: Finding) -> Iterator[str]:
    candidates = finding.candidates
    if finding.kind == Topic.DRIFT:
        if finding.since and finding.at:
            yield f"It built up from {day(finding.since)} to {day(finding.at)}."
        yield "No single merge is to blame."
    elif finding.at:
        verb = _landed(finding) if finding.blames and not finding.guessed else "First seen"
        yield f"{verb}{on_day(finding.at)}."
    if finding.way == Kind.ENVIRONMENT:
        yield f"The cause is {finding.runner or 'the machine'}, not the code."
    elif finding.kind != Topic.DRIFT and not finding.blames:
        likeliest = patch_list(candidates[:3], last="or")
        many = f"Any of {len(candidates):,} merges may have done it, such as {likeliest}."
        yield many if len(candidates) > 3 else f"The cause is unsure. It may be {likeliest}."
    elif finding.kind != Topic.DRIFT and len(candidates) > 1:
        yield f"The cause may also be {patch_list(candidates[1:], last='or')}."
    if finding.like_machine and finding.way != Kind.ENVIRONMENT:
        yield "Everything moved at once, so a new machine would look the same."


def _of_slower(finding: Finding) -> Iterator[str]:
    if finding.merge is None:
        yield {
            "closed": "It was closed without merging.",
            "open": "It is still open.",
            "merged": "It was merged into another branch.",
        }.get(finding.state or "", "It is not known to be merged.")
        if finding.at:
            yield f"It last ran{on_day(finding.at)}."
    else:
        yield GUESSED_ORDER if finding.state is None else f"{_landed(finding)}{on_day(finding.at)}."
    if finding.part_of:
        yield f"The main line has kept such a slowdown, but {named(finding.part_of)} is the likelier cause."
    elif finding.faded:
        yield "Later merges do not show it."
    elif finding.lasting and finding.merge is not None:
        yield "Too few merges have run since to tell whether it lasts."
    elif not finding.lasting and finding.state != "closed":
        yield (
            "What it slowed no longer runs." if finding.retired else "That is too long ago to need attention."
        )


def issue_title(history: History, finding: Finding) -> str:
    cause = f"{'in' if finding.kind == Topic.SLOWER else 'since'} {named(finding.patch)}"
    name = shortened(name_of(history, finding.benchmark), _MAX_TITLE_NAME)
    return f"{name} is {moved(finding.row)} {cause if finding.blames else culprit(finding)}"


def tell_noise(history: History, finding: Finding) -> list[str]:
    name = name_of(history, finding.benchmark)
    return [f"The usual noise of {name} is {finding.noise_pct:.1f}%."] if finding.noise_pct else []


def tell_note(note: Note, reopened: bool = False) -> str:
    """A status with its date, without the note's own text."""
    marked = f"Marked {note.status}{on_day(note.saved_at)}"
    if not reopened:
        return f"{marked}."
    since = {Status.FIXED: "later runs still show it", Status.EXPECTED: "it has grown clearly worse since"}
    return f"{marked}, but {since.get(Status(note.status), 'later runs show more of it')}."


def tally(found: list[Finding]) -> str:
    said = []
    kinds = ((Topic.REGRESSION, "open regression"), (Topic.DRIFT, "drift"))
    if lasting := [counted(count, noun) for kind, noun in kinds if (count := len(still_open(found, kind)))]:
        said.append(f"The main line has {listed(lasting)}.")
    slower = still_open(found, Topic.SLOWER)
    pulls = sum(finding.pr is not None for finding in slower)
    counts = ((pulls, "pull request"), (len(slower) - pulls, "commit"))
    said += [f"{agreeing(count, noun)} slower." for count, noun in counts if count]
    return " ".join(said) or "No regression is open."


def tell_shift(history: History, shift: Shift) -> str:
    if last := shift.latest:
        where = f"with {named(last.patch)}" if last.blames else culprit(last)
        verb = "drifted" if last.kind == Topic.DRIFT else "last shifted"
        return f"The main line {verb} {where}. {gist(history, last)}"
    if shift.machine_steps:
        return f"{capitalised(agreeing(shift.machine_steps, 'step'))} the machine's. None is the code's."
    if shift.could_confirm:
        return "No lasting step was found here."
    slower = (
        f" Slower when merged: {patch_list(shift.slower_when_merged)}." if shift.slower_when_merged else ""
    )
    merges = agreeing(shift.merges, "merge", "has", "have")
    return f"Only {merges} a run, too few to confirm a lasting step.{slower}"
