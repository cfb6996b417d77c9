"""One patch's verdict, as Markdown for GitHub and as its page shows it."""

import polars as pl
from markupsafe import Markup

from ingest.model import REPORT_MARKER
from ingest.settings import Settings
from ingest.text import counted
from speedstats.answers.assessment import Assessment, headline, next_step, reasons
from speedstats.answers.findings import rows_of
from speedstats.answers.names import (
    branch_name,
    byline,
    describe,
    patch_address,
    reference_name,
    short,
    verdict_name,
)
from speedstats.answers.quantities import capitalised, day, listed
from speedstats.answers.statuses import tell_note
from speedstats.answers.two_runs import ChosenRun
from speedstats.history.frames import SLOWER, Conclusion, History, Verdict
from speedstats.history.notes import ACCEPTED, Note, Status
from speedstats.outputs import markdown as md
from speedstats.outputs import tables
from speedstats.outputs.cards import moves_table, status_line
from speedstats.outputs.elements import (
    Tone,
    bullets,
    callout,
    card,
    element,
    folded,
    link,
    quiet,
    section,
    sentence,
)

MAX_LENGTH = 65_536  # GitHub's limit, which we keep in bytes so that it holds however they count

_OWN_RUN = "Its own run, as it was judged before later commits were known"
_UNFOLDED_ROWS = 25
_SPARE_BYTES = 300  # for the fold around the last table
_SIGNS: dict[Conclusion, tuple[str, Tone]] = {
    Conclusion.SLOWER: ("🔺", "bad"),
    Conclusion.MIXED: ("🔺", "bad"),
    Conclusion.FASTER: ("🚀", "good"),
    Conclusion.UNCHANGED: ("✅", "plain"),
    Conclusion.RUN_AGAIN: ("🔁", "warn"),
    Conclusion.CANNOT_TELL: ("❔", "plain"),
}


def run_table(history: History, rows: pl.DataFrame) -> tables.Table:
    """Tabulate measurements against their baselines, or those of a `ChosenRun` against the other run."""
    reference = reference_name(history)
    return tables.Table(
        rows,
        tables.benchmark(),
        tables.custom("Verdict", "verdict", lambda row: tables.Cell(verdict_name(row), tables.tone_of(row))),
        tables.figure("Baseline" if rows["verdict"].count() else "Other run", "baseline"),
        tables.figure("This run", "value"),
        tables.change(),
        tables.bar(),
        tables.number("Noise", "noise_pct", "{:.1f}%"),
        tables.change(f"{capitalised(reference)}'s change", "reference_change_pct"),
        tables.ratio(f"Time against {reference}"),
        history=history,
    )


def render_report(verdict: Assessment, note: Note | None, settings: Settings | None) -> str:
    """Write the report. The same data always gives the same text, so posting it again changes nothing."""
    history, aftermath, conclusion = verdict.history, verdict.aftermath, verdict.conclusion
    is_partial = verdict.missing and conclusion in (Conclusion.UNCHANGED, Conclusion.FASTER)
    icon, _ = _SIGNS[Conclusion.CANNOT_TELL if is_partial else conclusion]
    first = f"{icon} **{md.text(headline(verdict))}** {md.text(next_step(verdict, note))}"
    blocks = [f"{REPORT_MARKER}\n{first.strip()}", md.caveats(history)]
    if note and (note.status != Status.NEW or note.note):
        is_outgrown = conclusion in SLOWER and note.status in ACCEPTED and not verdict.accepted_by(note)
        blocks.append(md.text(f"{tell_note(note, is_outgrown)} {note.note}"))

    is_overruled = bool(aftermath.caused or aftermath.clears)
    is_notable = ~pl.col("verdict").is_in([Verdict.UNCHANGED, Verdict.NO_BASELINE])
    is_notable |= pl.col("passed_by").is_not_null() | (conclusion == Conclusion.CANNOT_TELL)
    shown = verdict.rows.filter(is_notable).head(0 if is_overruled else _UNFOLDED_ROWS)
    blocks += [moves_table(history, rows_of(finding)).markdown() for finding in aftermath.caused]
    blocks += [run_table(history, shown).markdown(), md.bullets(reasons(verdict))]
    if regression := aftermath.harm or aftermath.suspected:
        blocks.append(md.command("To find the commit:", regression.bisect_line))
    blocks.append(_footer(verdict, settings))

    rest = verdict.rows.join(shown, on=["run_id", "benchmark"], how="anti", maintain_order="left")
    label = _OWN_RUN if is_overruled else counted(len(rest), "more benchmark" if len(shown) else "benchmark")
    room = MAX_LENGTH - len(md.document(*blocks).encode()) - _SPARE_BYTES
    return md.document(*blocks, md.folded(label, run_table(history, rest).markdown(room)))


def render_chosen_run(verdict: Assessment, chosen: ChosenRun, settings: Settings | None) -> str:
    """Write what a page shows of a chosen run, in place of the verdict."""
    table = run_table(verdict.history, chosen.rows).markdown(MAX_LENGTH - 10 * _SPARE_BYTES)
    blocks = md.caveats(verdict.history), table, _footer(verdict, settings)
    return md.document(f"**{md.text(chosen.text)}**", *blocks)


def _footer(verdict: Assessment, settings: Settings | None) -> str:
    charts = md.on_dashboard(settings, verdict.history, patch_address(verdict.patch["patch"]))
    found = filter(None, [*verdict.aftermath.caused, verdict.aftermath.suspected])
    links = md.links(("Charts", charts), *(finding.diff for finding in found if finding.commit_range))
    return md.text(capitalised(byline(verdict.patch))) + (f" · {links}" if links else "")


def heading(verdict: Assessment) -> Markup:
    patch = verdict.patch
    state = f"merged {day(patch['merged_at'])}" if patch["merged_at"] else patch["state"]
    facts = [state, patch["author"] and f"by {patch['author']}", counted(patch["runs"] or 0, "run")]
    has_url = (patch["url"] or "").startswith("http")
    away = [" · ", link("Open on GitHub", patch["url"], target="_blank")] if has_url else []
    below = quiet(capitalised(" · ".join(filter(None, facts))), *away)
    return element("h1", f"{short(patch['patch'])} {patch['title'] or ''}") + below


def verdict_box(verdict: Assessment, note: Note) -> Markup:
    _, tone = _SIGNS[verdict.conclusion]
    step, why = element("p", sentence(next_step(verdict, note))), folded("Why", bullets(reasons(verdict)))
    status = status_line(note, capitalised(byline(verdict.patch, 60)))
    return callout(headline(verdict), tone, step, why, status)


def what_changed(verdict: Assessment) -> Markup:
    """Show the table of what a patch changed.

    At first that is its own run. Once later commits confirm a change or rule one out, their evidence is
    shown instead, and the patch's own run is folded away below it.
    """
    history, aftermath = verdict.history, verdict.aftermath
    own_run = measured(history, verdict.rows)
    if not (aftermath.caused or aftermath.clears):
        return own_run
    lasting = Markup().join(moves_table(history, rows_of(finding)).html() for finding in aftermath.caused)
    source = f"By the commits of {branch_name(history)} before and after it."
    return quiet(source if lasting else "Nothing that lasted.") + lasting + folded(_OWN_RUN, own_run)


def measured(history: History, rows: pl.DataFrame) -> Markup:
    remark = "Noise is how much runs of the same code differ." if rows["noise_pct"].count() else ""
    return run_table(history, rows).html() + quiet(remark)


def coverage(verdict: Assessment, offer: Markup) -> Markup:
    """Say whether everything ran. If the runs had different benchmarks, show `offer` beside the heading."""
    history, said = verdict.history, []
    if verdict.missing:
        said.append(f"No. Not measured: {describe(history, *verdict.missing)}.")
    elif len(verdict.rows) and verdict.expected:
        said.append(f"Yes: it has the {counted(len(verdict.expected), 'benchmark')} expected.")
    if len(empty := history.runs.filter(pl.col("suite_id").is_null(), patch=verdict.patch["patch"])):
        said.append(f"Empty: run {listed(map(str, empty['run'].sort()), 12)}.")
    notices = history.notices.filter(pl.col("pr").eq_missing(verdict.patch["pr"]))["job", "after_run"].rows()
    failures = [
        f"{job} failed {f'after run {run}' if run else 'before the first run'}." for job, run in notices
    ]
    reported = folded(f"The bot reported {counted(len(failures), 'CI failure')}", bullets(failures))
    lineups = verdict.own.group_by("run").agg(pl.col("benchmark").unique().sort())["benchmark"]
    title = section("Did everything run?", aside=offer if lineups.n_unique() > 1 else "")
    return card(title, element("p", " ".join(said)), reported) if said or failures else Markup()
