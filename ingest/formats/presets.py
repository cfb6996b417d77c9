"""The ready formats for comments and printed output. `PRESETS`, at the end, is the list of them."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ingest.formats import comparers
from ingest.formats.entries import Found, ResultLine, Unread, declared_entries, pattern_entries, table_entries
from ingest.formats.figures import split_aggregate, without_go_unit
from ingest.formats.markup import plain, tables
from ingest.formats.spec import Columns, Format

_PER_CENT = re.compile(r"([-+]\d\d?(?:\.\d+)?)%")
_ROUNDED = re.compile(r"(\d+(?:\.\d+)?)( \w+)")
_SAVED_RUN = re.compile(r" \(\d{4}_[^()]*\)$")
_HYPERFINE_TEXT = r"^Benchmark #?\d+: (?P<name>.+)|^Time \((?:mean|abs) [^)]*\): ++(?P<value>[^\[]+)"
_HYPERFINE_RANGE = re.compile(r"Range \(min … max\): ++(\S+ \S+)")
_BENCHER_UNIT = re.compile(
    r"(?:[^(]*Results? )?(?:1(e\d+) x )?(.+?)(?: \(([^()%]+)\))?(?: x 1(e\d+))?(?: \|)?(?: \([^()]*%\))?"
)
_BENCHER_VALUE = re.compile(r"(?:<\w+>\s*)*+(-?\d[\d,.]*)")


def _action(lines: Sequence[str], spec: Format) -> Found:
    """Reads github-action-benchmark, leaving out its copies of Go's figures and Google's aggregates."""
    found = list(declared_entries(lines, spec))
    names = {each.name for each in found if isinstance(each, ResultLine)}
    for each in found:
        if isinstance(each, Unread):
            yield each
            continue
        name, aggregate = split_aggregate(each.name, names) if "/iter" in each.value else (each.name, None)
        name = without_go_unit(name, each.value) if name.startswith("Benchmark") else name
        if name == each.name or (name not in names and aggregate in (None, "median")):
            yield each._replace(name=name)


def _codspeed(lines: Sequence[str], spec: Format) -> Found:
    """Reads CodSpeed's two sides and its change by position, since branch names once headed them."""
    columns = Columns(name="Benchmark", base=-3, value=-2, reference=-1, section="Mode")
    found = list(table_entries(lines, spec.table or columns))
    for each in found:
        if isinstance(each, ResultLine):
            change, rounded = _PER_CENT.fullmatch(each.reference), _ROUNDED.fullmatch(each.value)
            if change and rounded and each.base == each.value:  # the change is lost in the last digit
                each = each._replace(base=f"{float(rounded[1]) * (1 + float(change[1]) / 100):f}{rounded[2]}")
            each = each._replace(reference="", section=each.section.replace("Instrumentation", "Simulation"))
        yield each
    if not any(isinstance(each, ResultLine) for each in found):
        claims = (number for number, line in enumerate(lines, 1) if "degrade performance" in line)
        yield from (
            Unread(number, "it reports a slowdown, but has no table of it", True) for number in claims
        )


def _size_limit(lines: Sequence[str], spec: Format) -> Found:
    """Reads size-limit, whose KB is 1,024 bytes, and which lists a file that is gone as 0 B."""
    for each in table_entries(lines, spec.table or Columns(name="Path", value="Size")):
        if isinstance(each, Unread):
            yield each
        elif not each.value.startswith("0 B (-100%"):
            binary = "KB" in each.value or "%" in each.value
            yield each._replace(value=re.sub(r"([KMG])B", r"\1iB", each.value)) if binary else each


def _pytest_benchmark(lines: Sequence[str], spec: Format) -> Found:
    """Reads its table, less the saved runs of --benchmark-compare, which are from other jobs."""
    headings = (spec.statistic, "mean", "median")
    usual = [Columns(name="Name", value=heading, spread="StdDev") for heading in headings]
    for each in table_entries(lines, *([spec.table] if spec.table else usual)):
        if isinstance(each, Unread):
            yield each
        elif not _SAVED_RUN.search(each.name):
            yield each._replace(name=each.name.removesuffix(" (NOW)"), value=each.value.partition(" ")[0])


def _hyperfine(lines: Sequence[str], spec: Format) -> Found:
    """Reads its table or its text. Neither has the median, and only the text marks a failure."""
    wanted = Columns(name="Command", value="Min" if spec.statistic == "min" else "Mean")
    yield from table_entries(lines, spec.table or wanted)
    timed: list[ResultLine] = []
    for each in pattern_entries(lines, spec.pattern or _HYPERFINE_TEXT):
        line = lines[each.line_number - 1]
        if isinstance(each, ResultLine):
            timed.append(each)
        elif timed and line.startswith("Warning: Ignoring non-zero exit code"):
            failed = timed.pop()
            yield Unread(failed.line_number, f"{failed.name} failed, so it has no figure", is_loss=True)
        elif timed and spec.statistic == "min" and (quickest := _HYPERFINE_RANGE.match(line)):
            timed[-1] = timed[-1]._replace(value=quickest[1])
    yield from timed


def _bencher(lines: Sequence[str], spec: Format) -> Found:
    """Reads Bencher's columns, one of links and one of results for each measure, but not its alerts."""
    testbed = ""
    for head, *rows in tables(lines):
        testbed = next((plain(row.cells[-1]) for row in (head, *rows) if row.cells[0] == "Testbed"), testbed)
        titles = [plain(cell) for cell in head.cells]
        if titles[0] != "Benchmark" or "View" in titles:
            continue
        for row in rows:
            for measure, title, links, cell in zip(
                titles[1:], titles[2:], row.cells[1:], row.cells[2:], strict=False
            ):
                unit, value = _BENCHER_UNIT.fullmatch(title), _BENCHER_VALUE.match(plain(cell))
                if "plot</a>" in links and unit and value:
                    yield ResultLine(
                        row.line_number,
                        plain(row.cells[0]),
                        value[1] + (unit[1] or unit[4] or ""),
                        unit=unit[3] or unit[2],
                        runner=testbed,
                        parameters=() if measure.casefold() in ("latency", unit[2]) else (("", measure),),
                    )


class Preset(NamedTuple):
    sign: str  # a regular expression that the tool's output matches, and little else does
    keys: dict[str, Any]  # as in a settings file, which may override any of them
    read: Callable[[Sequence[str], Format], Found] = declared_entries
    all_quiet: str | None = None  # its words for a run in which nothing changed, and so nothing is listed


_GO = {"runner": r"^cpu: (.+)", "section": r"^pkg: ?(\S+)"}
_GO_FIGURES = r"(?P<iterations>\d++)\s++(?P<value>\d\S*+\s++{}(?:\s++[-+\dN]\S*+\s++[^\s`]++)*+)"
_EDITED = {"edited_in_place": True}

PRESETS = {
    "github-action-benchmark": Preset(
        r"Benchmark suite\W+Current",
        {
            "marker": "Benchmark suite",
            # An alert repeats the worst rows of a run. "Previous" is from another job, so it is no base.
            "unless": ["Performance Alert", "Possible performance regression was detected"],
            "table": {"name": "Benchmark suite", "value": "Current"},
            "suite": r"^# (.+)",
            "commit": r"\| Current: (\w+)",
            "in_reviews": True,
            **_EDITED,
        },
        _action,
    ),
    "codspeed": Preset(
        r"CODSPEED_PERFORMANCE_REPORT|CodSpeed Performance Report",
        {
            "authors": "codspeed-hq[bot]",
            "commit": r"Comparing .*?\((\w+)\) with",
            "only_changes": True,
            **_EDITED,
        },
        _codspeed,
        all_quiet="not alter",
    ),
    "bencher": Preset(r"bencher\.dev|Bencher Report", _EDITED, _bencher),
    "size-limit": Preset(r"size-limit report", _EDITED, _size_limit),
    "critcmp": Preset(r"(?m)^group  |\| Test +\| Base +\| PR ", _EDITED, comparers.critcmp),
    "benchstat": Preset(
        r"│ +sec/op|vs base|(?m:^name  +(?:old |time/op))", _GO | _EDITED, comparers.benchstat
    ),
    "asv": Preset(
        r"before +after +ratio|Benchmark \(Parameter\)|BENCHMARKS NOT SIGNIFICANTLY",
        {"only_changes": True, **_EDITED},
        comparers.asv,
        all_quiet="BENCHMARKS NOT SIGNIFICANTLY CHANGED",
    ),
    "go": Preset(
        r"(?m)^Benchmark(?:[^a-z\s]\S*+\s|\s++\d++\s++\S++ ns/op)",
        {
            # What a benchmark prints comes between its name and its figures.
            "pattern": r"^(?P<name>Benchmark(?![a-z])(?:\S++|(?=\s++\d|$)))(?:\s++"
            + _GO_FIGURES.format(r"[^\W\d][^\s`]*+")
            + ")?"
            r"|(?<!\S)" + _GO_FIGURES.format("ns/op"),
            **_GO,
        },
    ),
    "cargo": Preset(
        r"\.\.\. bench: ",
        {
            "pattern": r"^test (?P<name>.*?\S) ++\.\.\. (?:bench: ++(?P<value>[^=]+))?"
            r"|^bench: ++(?P<value>[^=]+)",
            "section": r"^Running (?:unittests )?(\S+\.rs)",
            **_EDITED,
        },
    ),
    "criterion": Preset(
        r"time: +\[",
        {
            # A long name has a line of its own. The middle figure is the estimate.
            "pattern": r"^(?:(?P<name>.*\S)\s++)?time: ++\[\d\S* \S+ (?P<value>\S+ \S+) \S+ \S+\]"
            r"|^(?P<name>.+)",
            **_EDITED,
        },
    ),
    "pytest-benchmark": Preset(r"Name \(time in ", _EDITED, _pytest_benchmark),
    "hyperfine": Preset(r"\| Command \| Mean|Time \((?:mean|abs) ", _EDITED, _hyperfine),
}
