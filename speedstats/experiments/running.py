"""Runs the user's benchmark command in the working tree or at a commit, and cleans up however that ends."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.files.one_run import read_figures
from ingest.jobs.options import say
from ingest.settings import Settings
from ingest.text import shortened, without_log_marks
from speedstats.experiments.checkouts import check_out
from speedstats.experiments.pairs import Observations, observations_of

_SHOWN_LINES = 30  # of a failed command's output, for each stream
_GRACE_S = 2  # for an interrupted command to end by itself


@dataclass(frozen=True)
class BenchmarkCommand:
    """What to run in each tree. With no `results` file, the figures are read from what it prints."""

    arguments: tuple[str, ...]
    results: Path | None = None
    setup: str | None = None  # for the shell, once in each tree


class UnmeasurableError(SpeedstatsError):
    """The setup or the command failed in some tree, or gave no figures there."""


def clone_root() -> Path:
    """Returns the top of the working tree, or says why there is none."""
    git.run("--version")
    if top := git.root():
        return top
    raise SpeedstatsError(
        "This folder is not in a git clone. Change to the project that you want to measure."
    )


def commit_named(revision: str) -> str:
    """Returns the hash of a revision that the user gave."""
    if sha := git.resolve(revision):
        return sha
    raise SpeedstatsError(f"This clone has no commit {revision!r}. Check the name, or fetch it.")


class Workspace:
    """Owns the checkouts of one experiment. Each is made, and set up, when it is first needed."""

    def __init__(self, command: BenchmarkCommand, settings: Settings | None) -> None:
        self._command, self._settings, self._clone = command, settings, clone_root()
        self._folders: dict[str | None, Path] = {}
        self._warned: set[str] = set()
        self._cleanup = ExitStack()

    def __enter__(self) -> "Workspace":
        _warn_of_installed_copy(self._clone, self._command)
        # Polars sets Ctrl-C to resume system calls, so it would go unheard until the command had ended.
        signal.siginterrupt(signal.SIGINT, True)
        for ending in (signal.SIGTERM, signal.SIGHUP):  # these now unwind as Ctrl-C does
            if signal.getsignal(ending) == signal.SIG_DFL:
                signal.signal(ending, signal.default_int_handler)
                self._cleanup.callback(signal.signal, ending, signal.SIG_DFL)
        self._scratch = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="speedstats-")))
        return self

    def __exit__(self, *_failure: object) -> None:
        self._cleanup.close()

    def run(self, sha: str | None) -> Observations:
        """Calls the command once at a commit, or for None in the working tree, and reads its figures."""
        where = f"at {sha[:7]}" if sha else "in the working tree"
        if sha not in self._folders:
            self._folders[sha] = self._prepare(sha, where)
        folder, results = self._folders[sha], self._command.results
        what = f"`{shortened(shlex.join(self._command.arguments))}` {where}"
        if results is None:
            streams = _call(self._command.arguments, folder, what)
            return self._read(streams, f"The output of {what} was not understood", streams)
        with _kept_aside(folder / results, self._scratch / "earlier-results"):
            streams = _call(self._command.arguments, folder, what)
            if not (folder / results).is_file():
                raise _failure(f"{what} did not write {results}. Check --results.", streams)
            written = (folder / results).read_bytes()
        return self._read([written], f"{results}, written by {what}, was not understood", streams)

    def _prepare(self, sha: str | None, where: str) -> Path:
        """Returns the folder to run in, which is as deep in its tree as the user's working folder is."""
        folder = Path.cwd()
        if sha:
            tree = self._scratch / sha[:12] / self._clone.name
            check_out(self._clone, sha, tree)
            folder = tree / folder.relative_to(self._clone)
            folder.mkdir(parents=True, exist_ok=True)
        if self._command.setup:
            _call(["/bin/sh", "-c", self._command.setup], folder, f"The setup {where}")
        return folder

    def _read(self, contents: Sequence[bytes], complaint: str, streams: Sequence[bytes]) -> Observations:
        """Reads the first of the contents that has figures, and gives each kind of warning once."""
        refusals = []
        for content in contents:
            try:
                run = read_figures(content, self._settings)
            except SpeedstatsError as refusal:
                refusals.append(refusal)
                continue
            doubts = {each.reason: f"{each.reason}: {shortened(each.line)}" for each in run.warnings[:5]}
            if run.guessed:
                doubts["guess"] = "no format knows this table, so its columns are a guess."
            for reason in sorted(doubts.keys() - self._warned):
                say(f"Warning: {doubts[reason]}")
            self._warned.update(doubts)
            return observations_of(run)
        hint = "" if self._command.results else " If it writes a file, name that with --results."
        raise _failure(f"{complaint}: {refusals[0]}{hint}", streams)


def _warn_of_installed_copy(clone: Path, command: BenchmarkCommand) -> None:
    """A Python command that imports the installed package measures it on both sides, and finds no change."""
    if command.setup or "PYTHONPATH" in os.environ or "PYTHONPATH=" in " ".join(command.arguments):
        return
    for package in distributions():
        if f'"{clone.as_uri()}"' in (package.read_text("direct_url.json") or ""):
            say(
                f"Warning: {package.name} is installed from this clone, so both sides may import the same "
                "code. Start the command with `env PYTHONPATH=src`, or `env PYTHONPATH=.`, to rule that out."
            )


@contextmanager
def _kept_aside(results: Path, spare: Path) -> Iterator[None]:
    """Moves an earlier results file away for one call, so that it is neither read as new nor lost."""
    if results.is_symlink() or (results.exists() and not results.is_file()):
        raise SpeedstatsError(
            f"{results} is not a plain file. Give --results the file that the command writes."
        )
    if results.exists():
        shutil.move(results, spare)
    try:
        yield
    finally:
        if spare.exists():
            shutil.move(spare, results)
        else:
            results.unlink(missing_ok=True)


def _call(arguments: Sequence[str], folder: Path, what: str) -> tuple[bytes, bytes]:
    """Runs a program to its end, and returns its standard output and error."""
    # A git hook sets these to the user's repository, which a checkout's command must not see.
    hook_variables = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    env = {key: value for key, value in os.environ.items() if key not in hook_variables} | {
        "PWD": str(folder)
    }
    # Files, not pipes: reading a pipe would compete with the benchmark, and a daemon may hold one open.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            process = subprocess.Popen(
                arguments, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                start_new_session=True,
            )  # fmt: skip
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
        streams = out.read(), err.read()
    if status:
        ending = f"exit status {status}" if status > 0 else f"signal {-status}"
        raise _failure(f"{what} failed with {ending}.", streams)
    return streams


def _end_with_children(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, subprocess.TimeoutExpired, KeyboardInterrupt):
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(_GRACE_S)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _failure(message: str, streams: Sequence[bytes]) -> UnmeasurableError:
    """Quotes the end of each stream, behind a bar so that a CI log does not take any line as a command."""
    texts = (without_log_marks(stream.decode(errors="replace")) for stream in streams)
    lines = [f"  | {shortened(line)}" for text in texts for line in text.splitlines()[-_SHOWN_LINES:]]
    output = "\n".join(["It printed:", *lines]) if lines else "It printed nothing."
    return UnmeasurableError(git.without_credentials(f"{message} {output}"))
