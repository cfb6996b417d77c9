"""Explains what the formats read from comments, and what would read the figures that nothing does."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from ingest.formats import declared
from ingest.formats.guessing import guessed_format
from ingest.formats.parsing import ASSISTANT, GUESS, KNOWN_BOTS, Parser, parse
from ingest.formats.presets import PRESETS
from ingest.formats.spec import ACTIONS_BOT
from ingest.model import REPORT_MARKER, TIME, Benchmark, Comment, Notice, Reading, ResultFile, Run
from ingest.settings import Settings
from ingest.store.queries import load_comments, settings_in_force
from ingest.text import counted, plain_lines, shortened

_LATEST_OF_EACH_BOT = f"""
WHERE repo = ? AND regexp_matches(lower(author), 'bot\\b|^app/|{"|".join(sorted(KNOWN_BOTS))}')
QUALIFY row_number() OVER (PARTITION BY author ORDER BY posted_at DESC, arrival DESC) <= 200
"""
_FIGURE = re.compile(
    r"\d ?(?:[nµμum]?s\b|sec|[kKMG]i?B\b|bytes|ops/s|±|[%x×] (?:faster|slower))|[-+−][\d.]{1,9} ?%"
)
_TOPIC = re.compile(r"bench|/op\b|perf(?:ormance)?\b|faster|slower|latency|throughput|size", re.IGNORECASE)
_ALERTS = "only alerts, which hold part of a run. Set its `comment-always`, or import its data.js."
_UNREAD = "figures that are not read. Declare a [[format]], but a history needs the figures themselves."
_UNITS = ((1e3, "s"), (1.0, "ms"), (1e-3, "µs"))
_LINE_CHARS = 100


def survey(db: Path, settings: Settings | None, repo: str) -> list[str]:
    """Returns lines about each bot's latest comments. Settings that are ready to paste are indented."""
    parser, texts = Parser(settings_in_force(db, settings)), []
    comments = load_comments(db, _LATEST_OF_EACH_BOT, repo)
    for author in sorted({each.author for each in comments if each.author}):
        own = [each for each in comments if each.author == author and not ASSISTANT.search(author.casefold())]
        read = {found.format: each for each in own if isinstance(found := parser(each), Reading)}
        texts += [f"{author} is read by {how}" for name in sorted(read) if (how := _how(name, read[name]))]
        for comment in reversed(own):  # the latest that is not read is the example
            if not parser(comment) and (said := advice(comment)) and not (said == _ALERTS and read):
                texts += [
                    f"{author} posts {said}",
                    f"For an example, run `speedstats try --pr {comment.pr}`.",
                ]
                break
    return [line for text in texts for line in text.split("\n")]


def explain(records: Sequence[Comment | ResultFile], parser: Parser) -> Iterator[str]:
    """Yields what the formats read from each comment and from the last result, and what they skip."""
    files = (each for each in records if isinstance(each, ResultFile))
    if runs := [run for each in files for run in parser.runs_of_file(each.content, each.runner)]:
        yield f"A result file with {counted(len(runs), 'run')}" + (". The last has:" if runs[1:] else ":")
        yield from _run_lines(runs[-1])
    formats = set()
    for number, comment in enumerate((each for each in records if isinstance(each, Comment)), 1):
        title = f"Comment {number}" + (f" by {comment.author}" if comment.author else "")
        if isinstance(content := parser(comment), Reading):
            for run in content.runs:
                yield f"{title}: a run with {counted(len(run.measurements), 'measurement')}"
                yield from _run_lines(run)
            formats.add(_how(content.format, comment))
        elif isinstance(content, Notice):
            yield f"{title}: a notice that the job {content.job} failed"
        else:
            yield f"{title}: skipped, because " + "\n  ".join(_why_skipped(comment, parser))
    yield from (f"Read by {how}" for how in sorted(filter(None, formats)))


def is_run(record: Comment | ResultFile, parser: Parser) -> bool:
    if isinstance(record, ResultFile):
        return any(run.measurements for run in parser.runs_of_file(record.content, record.runner))
    return isinstance(parser(record), Reading)


def advice(comment: Comment) -> str | None:
    """Says what figures an unread comment has, and what would read them. It follows "posts" or "has"."""
    found = parse(comment.body, None, Settings())
    lines = [line for line in plain_lines(comment.body) if line[:1] != ">"]
    if isinstance(found, Reading) and found.measurements and found.format != GUESS:
        return f"results in the format of {found.format}. To read them:{_as_settings(comment, found.format)}"
    if REPORT_MARKER in comment.body:
        return None
    if any(text in comment.body for text in PRESETS["github-action-benchmark"].keys["unless"]):
        return _ALERTS
    if guessed_format(lines):
        return f"a table of figures that is not read. These settings may read it:{_as_settings(comment)}"
    return _UNREAD if _TOPIC.search(comment.body) and any(map(_FIGURE.search, lines)) else None


def _how(name: str, comment: Comment) -> str | None:
    """Describes a format that the user did not choose, with settings that would read the same."""
    if name == GUESS:
        return f"a guess at its columns. Check it with `speedstats try`. As settings:{_as_settings(comment)}"
    return f"the ready format {name}. As settings:{_as_settings(comment, name)}" if name in PRESETS else None


def _as_settings(comment: Comment, name: str = GUESS) -> str:
    """Returns indented lines of TOML that read this comment by the named format."""
    lines = ["[[format]]", f"authors = {_toml([comment.author or ACTIONS_BOT])}", "edited_in_place = true"]
    if name in PRESETS:
        lines.append(f'preset = "{name}"')
    elif name == GUESS and (guess := guessed_format(plain_lines(comment.body))):
        columns = (f"{role} = {_toml(column)}" for role, column in asdict(guess.columns).items() if column)
        lines.append(f"table = {{ {', '.join(columns)} }}")
    else:
        lines = lines[1:2]  # OneFlow's format needs only its author
    return "".join(f"\n  {line}" for line in lines)


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _why_skipped(comment: Comment, parser: Parser) -> Iterator[str]:
    """Yields the reason, and then what each declared format makes of the text and what might read it."""
    if REPORT_MARKER in comment.body:
        yield "it is a report by speedstats"
        return
    said = advice(comment)
    if is_trusted := comment.pasted or parser.is_bot(comment.author):
        yield "no format finds its marker or any result"
    else:
        yield "its author is not in `authors`" + (", though it has results" if said else "")
    for number, spec in enumerate(parser.settings.formats if is_trusted else (), 1):
        for run in declared.parse(plain_lines(comment.body), spec):
            if run.measurements or comment.pasted:
                marker = f" with the marker {spec.marker!r}" if spec.marker else ""
                yield f"Format {number}, for {', '.join(spec.authors)}{marker}, would read:"
                yield from _run_lines(run)
    if said and (is_trusted or "bot" in (comment.author or "")):
        yield from f"It has {said}".split("\n")


def _run_lines(run: Run) -> Iterator[str]:
    if run.suite:
        yield f"  Suite: {run.suite}"
    yield f"  Runner: {run.runner or 'not named'}"
    width = min(_LINE_CHARS, max((len(each.benchmark.name) for each in run.measurements), default=0))
    for each in run.measurements:
        benchmark, sides = each.benchmark, {"base": each.base, run.reference or "reference": each.reference}
        cells = [benchmark.name.ljust(width), _as_printed(benchmark, each.value).rjust(12)]
        cells += [f"{side} {_as_printed(benchmark, at)}" for side, at in sides.items() if at is not None]
        cells += [f"in {benchmark.section}"] if benchmark.section else []
        cells += ["not judged until `better` says which way"] if benchmark.worse is None else []
        yield "  " + "  ".join(cells)
    remarks = [("warning", each) for each in run.warnings] + [("skipped", each) for each in run.skipped]
    for kind, remark in sorted(remarks, key=lambda pair: pair[1].line_number):
        if kind == "warning" or any(map(str.isdigit, remark.line)) or remark.family or not run.measurements:
            line = shortened(remark.line, _LINE_CHARS)
            yield f"  Line {remark.line_number}, {kind}: {remark.reason}: {line}"


def _as_printed(benchmark: Benchmark, value: float) -> str:
    if benchmark.metric != TIME:
        return f"{value:,.10g} {benchmark.unit}"
    if benchmark.rate:
        return f"{1e3 / value:,.6g} {benchmark.rate}"
    size, unit = next(((size, unit) for size, unit in _UNITS if value >= size), (1e-6, "ns"))
    return f"{value / size:.6g} {unit}"
