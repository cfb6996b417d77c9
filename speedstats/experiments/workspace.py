"""Runs the user's benchmark command in the working tree or at a commit, and cleans up however that ends."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

import click

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.files.one_run import read_figures
from ingest.jobs.options import say
from ingest.model import Run
from ingest.settings import Settings
from ingest.text import shortened, without_log_marks
from speedstats.experiments.pairs import Observations, observations_of

_SHOWN_LINES = 30  # of a failed command's output, for each stream
_GRACE_S = 2  # for an interrupted command to end by itself
_SUBMODULE_MODE = "160000"
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # in a git hook, these name the user's clone

command_argument = click.argument("arguments", metavar="-- COMMAND...", nargs=-1, required=True)
setup_option = click.option("--setup", metavar="CMD", help="A shell command to run once in each tree first.")
results_option = click.option(
    "--results",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file that the command writes, relative to each tree. Default: what it prints.",
)


@dataclass(frozen=True)
class BenchmarkCommand:
    """What to run in each tree. With no `results` file, the figures are read from what it prints."""

    arguments: tuple[str, ...]
    results: Path | None = None
    setup: str | None = None  # for the shell, once in each tree


class UnmeasurableError(SpeedstatsError):
    """The setup or the command failed in some tree, or gave no figures there."""


def commit_named(revision: str) -> str:
    """Returns the hash of a revision that the user gave."""
    if sha := git.resolve(revision):
        return sha
    raise SpeedstatsError(f"This clone has no commit {revision!r}. Check the name, or fetch it.")


@contextmanager
def workspace(
    command: BenchmarkCommand, settings: Settings | None
) -> Iterator[Callable[[str | None], Observations]]:
    """Gives a function that runs the command once at a commit, or for None in the working tree."""
    git.run("--version")  # says so if git is missing
    if not (clone := git.root()):
        raise SpeedstatsError("This folder is not in a git clone. Change to the project to be measured.")
    _warn_of_editable_install(clone, command)
    warned: set[str] = set()

    @cache
    def prepare(sha: str | None, where: str) -> Path:
        """Returns the folder to run in, which is as deep in its tree as the user's working folder is."""
        folder = Path.cwd()
        if sha:
            tree = scratch / sha[:12] / clone.name
            _check_out(clone, sha, tree)
            folder = tree / folder.relative_to(clone)
            folder.mkdir(parents=True, exist_ok=True)
        if command.setup:
            _call(["/bin/sh", "-c", command.setup], folder, f"The setup {where}")
        return folder

    def run(sha: str | None) -> Observations:
        where = f"at {sha[:7]}" if sha else "in the working tree"
        found = _run_and_read(command, prepare(sha, where), where, scratch, settings)
        warnings = {each.reason: shortened(each.line) for each in found.warnings[:5]}
        if found.guessed:
            warnings["no format knows this table"] = "its columns are a guess."
        for reason in sorted(warnings.keys() - warned):
            say(f"Warning: {reason}: {warnings[reason]}")
        warned.update(warnings)
        return observations_of(found)

    with ExitStack() as cleanup:
        # Polars sets Ctrl-C to resume system calls, so it would go unheard until the command had ended.
        signal.siginterrupt(signal.SIGINT, True)
        for ending in (signal.SIGTERM, signal.SIGHUP):  # make these unwind as Ctrl-C does
            if signal.getsignal(ending) == signal.SIG_DFL:
                signal.signal(ending, signal.default_int_handler)
                cleanup.callback(signal.signal, ending, signal.SIG_DFL)
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="speedstats-")))
        yield run


def _warn_of_editable_install(clone: Path, command: BenchmarkCommand) -> None:
    """Warns that a Python command may import the installed package on both sides, and find no change."""
    if command.setup or "PYTHONPATH" in os.environ or "PYTHONPATH=" in " ".join(command.arguments):
        return
    for package in distributions():
        if f'"{clone.as_uri()}"' in (package.read_text("direct_url.json") or ""):
            say(
                f"Warning: {package.name} is installed from this clone, so both sides may import the same "
                "code. Start the command with `env PYTHONPATH=src`, or `env PYTHONPATH=.`, to rule that out."
            )


def _check_out(clone: Path, sha: str, folder: Path) -> None:
    """Fills a new folder with a commit, and with those of its submodules that the clone has.

    `git worktree` would register the folder in the clone, and a killed process would leave that entry behind.
    """
    # The folder becomes a repository that reads the clone's objects, for builds that ask git for a version.
    own, shared = folder / ".git", clone / (git.ask("rev-parse", "--git-common-dir", cwd=clone) or ".git")
    env = {"GIT_DIR": str(own), "GIT_WORK_TREE": str(folder)}
    hashing = git.ask("rev-parse", "--show-object-format", cwd=clone)
    folder.mkdir(parents=True, exist_ok=True)
    git.run("init", "--template=", f"--object-format={hashing}", cwd=folder, env=env)
    (own / "objects/info/alternates").write_bytes(bytes(shared / "objects"))
    (own / "HEAD").write_text(f"{sha}\n")
    tags = git.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags", cwd=clone)
    (own / "packed-refs").write_bytes(tags)
    if (shared / "shallow").exists():
        shutil.copy(shared / "shallow", own)

    # The clone's own git writes the files, because it has the filters, and can complete a partial clone.
    options = ("-c", "core.splitIndex=false", "-c", "core.fsmonitor=false", f"--work-tree={folder}")
    read_tree = ("read-tree", "--reset", "-u", "--no-sparse-checkout", "--no-recurse-submodules", sha)
    git.run(*options, *read_tree, cwd=clone, env={"GIT_INDEX_FILE": str(own / "index")})
    for entry in (git.ask("ls-tree", "-r", "-d", "-z", sha, cwd=clone) or "").split("\0"):
        facts, _, path = entry.partition("\t")
        if facts.startswith(_SUBMODULE_MODE) and (clone / path / ".git").exists():
            _check_out(clone / path, facts.split()[-1], folder / path)


def _run_and_read(
    command: BenchmarkCommand, folder: Path, where: str, scratch: Path, settings: Settings | None
) -> Run:
    """Runs the command, and reads its results file, or else the first of its streams that has figures."""
    what, results = f"`{shortened(shlex.join(command.arguments))}` {where}", command.results
    if results is None:
        contents = streams = _call(command.arguments, folder, what)
    else:
        with _set_aside(folder / results, scratch / "earlier-results"):
            streams = _call(command.arguments, folder, what)
            if not (folder / results).is_file():
                raise _failure(f"{what} did not write {results} in its folder. Check --results.", streams)
            contents = [(folder / results).read_bytes()]
    refusals = []
    for content in contents:
        try:
            return read_figures(content, settings)
        except SpeedstatsError as refusal:
            refusals.append(refusal)
    hint = "" if results else " If it writes a file, name that with --results."
    raise _failure(f"{results or 'The output'} of {what} was not understood: {refusals[0]}{hint}", streams)


@contextmanager
def _set_aside(results: Path, spare: Path) -> Iterator[None]:
    """Moves an earlier results file away for one run, so that it is neither read as new nor lost."""
    if results.is_symlink() or (results.exists() and not results.is_file()):
        raise SpeedstatsError(f"{results} is no plain file. Give --results the file that the command writes.")
    if results.exists():
        shutil.move(results, spare)
    try:
        yield
    finally:
        if spare.exists():
            shutil.move(spare, results)
        else:
            results.unlink(missing_ok=True)


def _call(arguments: Sequence[str], folder: Path, what: str) -> list[bytes]:
    """Runs a program to its end, and returns its standard output and error."""
    env = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    # Files, not pipes: reading a pipe would compete with the benchmark, and a daemon may hold one open.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            process = subprocess.Popen(
                arguments,
                cwd=folder,
                env=env | {"PWD": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except OSError as error:
            raise UnmeasurableError(
                f"{what} could not start: {error.strerror}. It runs with no shell, and a checkout has only "
                "committed files: build the rest with --setup."
            ) from error
        try:
            status = process.wait()
        except BaseException:
            _end_with_children(process)
            raise
        out.seek(0)
        err.seek(0)
        streams = [out.read(), err.read()]
    if status:
        ending = f"exit status {status}" if status > 0 else f"signal {-status}"
        raise _failure(f"{what} failed with {ending}.", streams)
    return streams


def _end_with_children(process: subprocess.Popen[bytes]) -> None:
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired, KeyboardInterrupt):
            os.killpg(process.pid, ending)
            process.wait(_GRACE_S)


def _failure(message: str, streams: Sequence[bytes]) -> UnmeasurableError:
    """Quotes the end of each stream, behind a bar so that a CI log does not take any line as a command."""
    texts = (without_log_marks(stream.decode(errors="replace")) for stream in streams)
    lines = [f"  | {shortened(line)}" for text in texts for line in text.splitlines()[-_SHOWN_LINES:]]
    output = "\n".join(["It printed:", *lines]) if lines else "It printed nothing."
    return UnmeasurableError(git.without_credentials(f"{message} {output}"))
