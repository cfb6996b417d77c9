"""Explains what the formats read from some comments, and what they skip and why."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ingest.errors import SpeedstatsError
from ingest.files.sources import sources
from ingest.formats import declared
from ingest.formats.parsing import Parser
from ingest.github.auth import connect
from ingest.github.repository import chosen_pulls
from ingest.jobs.explaining import advice, how_it_was_read
from ingest.jobs.importing import read_source
from ingest.jobs.options import say
from ingest.model import REPORT_MARKER, TIME, Benchmark, Comment, Notice, Reading, ResultFile, Run
from ingest.settings import Settings
from ingest.store import file
from ingest.store.records import load
from ingest.store.repos import default_repo, find_repo, read_repos
from ingest.text import counted, plain_lines, shortened

_UNITS = ((1e3, "s"), (1.0, "ms"), (1e-3, "µs"))
_LINE_CHARS = 100


def from_file(
    path: str, db: Path, settings: Settings | None
) -> tuple[Sequence[Comment | ResultFile], Parser]:
    parser, comments = _parser(db, settings), list[Comment | ResultFile]()
    for source in sources([path], say):
        try:
            contents = read_source(source, parser)
        except SpeedstatsError as error:
            raise SpeedstatsError(f"{source.name}: {error}") from error
        for problem in filter(None, [*contents.warnings, contents.error]):
            say(f"Warning: {source.name}: {problem}")
        comments += [*contents.comments, *contents.results]
    return comments, parser


def from_pull(
    repo: str | None, pr: int, api_url: str, db: Path, settings: Settings | None
) -> tuple[list[Comment], Parser]:
    """Gets a pull request's comments, from the database if it has them, so that no network is needed."""
    parser = _parser(db, settings)
    if db.exists():
        with file.opened(db) as con:
            repos = read_repos(con).values()
            repo = repo or default_repo(repos, parser.settings)
            stored = find_repo(repos, repo)
            seen = list(load(con, Comment, "WHERE repo = ? AND pr = ?", stored.repo if stored else repo, pr))
        if seen:
            return [each.record for each in seen], parser
    with connect(api_url) as hub:
        steps = chosen_pulls(
            hub, repo or default_repo((), parser.settings), [pr], parser.settings.need_reviews
        )
        return [comment for step in steps for comment in step.comments], parser


def _parser(db: Path, settings: Settings | None) -> Parser:
    if settings is None and db.exists():
        with file.opened(db) as con:
            settings = file.remembered_settings(con)
    return Parser(settings or Settings())


def is_run(record: Comment | ResultFile, parser: Parser) -> bool:
    if isinstance(record, ResultFile):
        return any(run.measurements for run in parser.runs_of_file(record.content, record.runner))
    return isinstance(parser(record), Reading)


def explain(comments: Sequence[Comment | ResultFile], parser: Parser) -> Iterator[str]:
    ready = set()
    files = (each for each in comments if isinstance(each, ResultFile))
    if runs := [run for each in files for run in parser.runs_of_file(each.content, each.runner)]:
        yield f"A result file with {counted(len(runs), 'run')}" + (". The last has:" if runs[1:] else ":")
        yield from _run_lines(runs[-1])
    for number, comment in enumerate((each for each in comments if isinstance(each, Comment)), 1):
        title = f"Comment {number}" + (f" by {comment.author}" if comment.author else "")
        content = parser(comment)
        if isinstance(content, Reading):
            for run in content.runs:
                yield f"{title}: a run with {counted(len(run.measurements), 'measurement')}"
                yield from _run_lines(run)
            ready.add(how_it_was_read(content.format, comment))
        elif isinstance(content, Notice):
            yield f"{title}: a notice that the job {content.job} failed"
        else:
            yield f"{title}: skipped, because {_why_not(comment, parser)}"
            yield from _near_misses(comment, parser)
    for said in sorted(filter(None, ready)):
        yield from f"Read by {said}".split("\n")


def _run_lines(run: Run) -> Iterator[str]:
    if run.suite:
        yield f"  Suite: {run.suite}"
    yield f"  Runner: {run.runner or 'not named'}"
    width = min(_LINE_CHARS, max((len(each.benchmark.name) for each in run.measurements), default=0))
    for each in run.measurements:
        sides = {"base": each.base, run.reference or "reference": each.reference}
        more = [f"{side} {_shown(each.benchmark, at)}" for side, at in sides.items() if at is not None]
        more += [f"in {each.benchmark.section}"] * bool(each.benchmark.section)
        more += ["not judged until `better` says which way"] * (each.benchmark.worse is None)
        yield "  ".join(
            ["", each.benchmark.name.ljust(width), _shown(each.benchmark, each.value).rjust(12), *more]
        )
    remarks = [("warning", each) for each in run.warnings] + [("skipped", each) for each in run.skipped]
    for kind, remark in sorted(remarks, key=lambda pair: pair[1].line_number):
        if kind == "warning" or any(map(str.isdigit, remark.line)) or remark.family or not run.measurements:
            line = shortened(remark.line, _LINE_CHARS)
            yield f"  Line {remark.line_number}, {kind}: {remark.reason}: {line}"


def _why_not(comment: Comment, parser: Parser) -> str:
    if REPORT_MARKER in comment.body:
        return "it is a report by speedstats"
    if not comment.pasted and not parser.is_bot(comment.author):
        readable = isinstance(parser(replace(comment, author=None, github_id=None)), Reading)
        return "its author is not in `authors`" + (", though it has results" if readable else "")
    return "no format finds its marker or any result"


def _near_misses(comment: Comment, parser: Parser) -> Iterator[str]:
    """Shows someone who is writing a format what each one makes of the text, and what might read it."""
    is_trusted = comment.pasted or parser.is_bot(comment.author)
    for number, spec in enumerate(parser.settings.formats if is_trusted else (), 1):
        for run in declared.parse(plain_lines(comment.body), spec):
            if run.measurements or comment.pasted:
                marker = f" with the marker {spec.marker!r}" if spec.marker else ""
                yield f"  Format {number}, for {', '.join(spec.authors)}{marker}, would read:"
                yield from (f"  {line}" for line in _run_lines(run))
    if (is_trusted or "bot" in (comment.author or "")) and (said := advice(comment)):
        yield from (f"  {line}" for line in f"It has {said}".split("\n"))


def _shown(benchmark: Benchmark, value: float) -> str:
    if benchmark.metric != TIME:
        return f"{value:,.10g} {benchmark.unit}"
    if benchmark.rate:
        return f"{1e3 / value:,.6g} {benchmark.rate}"
    size, unit = next(((size, unit) for size, unit in _UNITS if value >= size), (1e-6, "ns"))
    return f"{value / size:.6g} {unit}"
