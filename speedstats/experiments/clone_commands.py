"""The commands `measure` and `bisect`."""

import sys
from pathlib import Path

import click

from ingest.errors import SpeedstatsError
from ingest.jobs.options import Command, config_option, say, show
from ingest.progress import progress_line
from ingest.settings import Settings
from ingest.text import counted, shortened
from speedstats.answers.quantities import change_of, day, from_to
from speedstats.commands import CHECK_FAILED
from speedstats.experiments import bisecting, measuring
from speedstats.experiments.running import BenchmarkCommand, Workspace

_command_argument = click.argument("arguments", metavar="-- COMMAND...", nargs=-1, required=True)
_results_option = click.option(
    "--results",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file that the command writes, relative to each tree. Default: what it prints.",
)
_setup_option = click.option("--setup", metavar="CMD", help="A shell command to run once in each tree first.")


@click.command(cls=Command)
@_command_argument
@click.option(
    "--base", metavar="REF", help="What to compare with. Default: where you left the default branch."
)
@_results_option
@_setup_option
@click.option(
    "--max-runs",
    type=click.IntRange(2, measuring.MOST_RUNS),
    metavar="N",
    default=measuring.DEFAULT_MAX_RUNS,
    show_default=True,
    help="Run the command at most this often, both sides together.",
)
@click.option("--check", is_flag=True, help=f"Exit {CHECK_FAILED} if it is slower.")
@config_option
def measure(
    arguments: tuple[str, ...],
    base: str | None,
    results: Path | None,
    setup: str | None,
    max_runs: int,
    check: bool,
    settings: Settings | None,
) -> None:
    """Say whether your change is slower than its base."""
    verdict = measuring.measure(BenchmarkCommand(arguments, results, setup), base, settings, max_runs)
    click.echo(verdict.markdown.encode(), nl=False)
    if check and verdict.slower:
        sys.exit(CHECK_FAILED)
    if check and (verdict.undecided or verdict.missing):
        say(f"Warning: it passes, but not every benchmark was judged. {verdict.headline}")


@click.command(cls=Command)
@click.argument("good")
@click.argument("bad")
@_command_argument
@click.option(
    "--benchmark", metavar="NAME", help="The benchmark to follow. Default: the one that moved most."
)
@_results_option
@_setup_option
@config_option
def bisect(
    good: str,
    bad: str,
    arguments: tuple[str, ...],
    benchmark: str | None,
    results: Path | None,
    setup: str | None,
    settings: Settings | None,
) -> None:
    """Find the commit in a range that changed a benchmark."""
    with (
        Workspace(BenchmarkCommand(arguments, results, setup), settings) as space,
        progress_line() as progress,
    ):
        commits = bisecting.commits_between(good, bad)
        say(f"Searching {counted(len(commits) - 1, 'commit')}.")
        found = bisecting.bisect(len(commits), lambda at: space.run(commits[at].sha), benchmark, progress)

    (first, last), overall = found.span, vars(found.overall)
    change = f"{found.overall.benchmark}: {from_to(overall)} ({change_of(overall)}) from {good} to {bad}"
    if found.step and last == first + 1:
        culprit = commits[last]
        show(f"{culprit.sha} {culprit.title}")
        show(f"By {culprit.author} on {day(culprit.committed_at)}.")
        show(f"{change}, and {change_of(vars(found.step))} at this commit.")
        skipped = f", skipping {counted(len(found.skipped), 'commit')} that failed" if found.skipped else ""
        say(f"Found in {found.runs} runs{skipped}.")
        return
    if found.step:
        why = f"All but the last could not be measured. {found.skipped[last - 1]}"
    else:
        why = f"After {found.runs} runs none stands out: the change may be gradual, or small for this noise."
    remaining = [f"  {each.sha[:7]} {shortened(each.title, 80)}" for each in commits[first + 1 : last + 1]]
    if len(remaining) > 20:
        remaining[10:-9] = ["  …"]
    heading = f"{change}, but {counted(last - first, 'commit')} could have done it:"
    raise SpeedstatsError("\n".join([heading, *remaining, why]))
