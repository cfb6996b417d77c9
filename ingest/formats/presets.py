"""The ready formats for comments and printed output. A new one gets an entry in `PRESETS`, at the end."""

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile, zip_longest
from typing import Any, NamedTuple

from ingest.formats.figures import asv_unit, split_aggregate, unit_of, without_go_unit
from ingest.formats.markup import PHRASE, TableRow, plain, tables
from ingest.formats.printouts import Printout, declared_rows, pattern_rows, rows_of_table, table_rows
from ingest.formats.rows import Row
from ingest.formats.spec import Columns
from ingest.limits import MAX_PATTERN_LINE_CHARS
from ingest.model import TIME

_PER_CENT = re.compile(r"([-+]\d\d?(?:\.\d+)?)%")
_ROUNDED = re.compile(r"(\d+(?:\.\d+)?)( \w+)")
_SAVED_RUN = re.compile(r" \(\d{4}_[^()]*\)$")
_HYPERFINE_TEXT = r"^Benchmark #?\d+: (?P<name>.+)|^Time \((?:mean|abs) [^)]*\): ++(?P<value>[^\[]+)"
_HYPERFINE_RANGE = re.compile(r"Range \(min … max\): ++(\S+ \S+)")
_BENCHER_UNIT = re.compile(
    r"(?:[^(]*Results? )?(?:1(e\d+) x )?(.+?)(?: \(([^()%]+)\))?(?: x 1(e\d+))?(?: \|)?(?: \([^()]*%\))?"
)
_BENCHER_VALUE = re.compile(r"(?:<\w+>\s*)*+(-?\d[\d,.]*)")

_BASE_WORDS = {"base", "baseline", "main", "master", "trunk", "develop", "before", "old", "target", "prev"}
_HEAD_WORDS = {"pr", "head", "new", "changes", "after", "current", "branch", "candidate", "pull"}
_CRITCMP_CELL = re.compile(r"(?<=  )\d++\.\d\d ++(\d[\d.]*+(?:±[\d.]++)?[^\W\d]{1,2})(?!\S)")
_CRITCMP_SLACK = 8  # how far left of its label a cell may begin, as wide letters in a name shift it

_BENCHSTAT_OLD_HEAD = re.compile(r"name  ++(?:old (?P<unit>\S++) ++new \S++ ++delta|(?P<alone>\S++))")
_BENCHSTAT_CELL = re.compile(r"(?<= )\d[\d.]*+[^\s±%]*+(?!%)(?: *+± *+\d++%)?")
_BENCHSTAT_ASIDE = re.compile(r"geomean |\[Geo mean|\w+:|[¹²³⁴⁵⁶⁷⁸⁹]")
_BENCHSTAT_OLD_UNITS = {"time/op": "sec/op", "alloc/op": "B/op", "speed": "B/s"}

_ASV_CELL = r"n/a|failed|\d[^\s|]*+"
_ASV_ROW = (
    rf"^[-+!x~|\s]*+(?P<base>{_ASV_CELL})[\s|]++(?P<value>{_ASV_CELL})[\s|]++(?:~?[\d.]++|n/a)[\s|]++"
    r"(?P<name>[^\W\d](?:.*[^\s|])?)"
)
_ASV_MACHINE = re.compile(r"(?<= \[)[^\s/\[\]]++/(?=[^\s\[\]]++\]$)")


def _action(printout: Printout) -> Iterator[Row]:
    """Reads github-action-benchmark, leaving out its copies of Go's figures and Google's aggregates."""
    rows = list(declared_rows(printout))
    names = {row.name for row in rows}
    for row in rows:
        name, aggregate = split_aggregate(row.name, names) if "/iter" in str(row.value) else (row.name, None)
        name = without_go_unit(name, str(row.value)) if name.startswith("Benchmark") else name
        if name == row.name or (name not in names and aggregate in (None, "median")):
            row.name = name
            yield row


def _codspeed(printout: Printout) -> list[Row]:
    """Reads CodSpeed's two sides and its change by position, since branch names once headed them."""
    columns = Columns(name="Benchmark", base=-3, value=-2, reference=-1, section="Mode")
    rows = list(table_rows(printout, printout.spec.table or columns))
    for row in rows:
        change, rounded = _PER_CENT.fullmatch(row.reference), _ROUNDED.fullmatch(str(row.value))
        if change and rounded and row.base == row.value:  # the change is lost in the last digit
            row.base = f"{float(rounded[1]) * (1 + float(change[1]) / 100):f}{rounded[2]}"
        row.reference, row.section = "", (row.section or "").replace("Instrumentation", "Simulation")
    for number, line in enumerate(printout.lines, 1):
        if not rows and "degrade performance" in line:
            printout.remark(number, "it reports a slowdown, but has no table of it", is_loss=True)
    return rows


def _size_limit(printout: Printout) -> Iterator[Row]:
    """Reads size-limit, whose KB is 1,024 bytes, and which lists a file that is gone as 0 B."""
    for row in table_rows(printout, printout.spec.table or Columns(name="Path", value="Size")):
        size = str(row.value)
        row.value = re.sub(r"([KMG])B", r"\1iB", size) if "KB" in size or "%" in size else size
        if not size.startswith("0 B (-100%"):
            yield row


def _pytest_benchmark(printout: Printout) -> Iterator[Row]:
    """Reads its table, less the saved runs of --benchmark-compare, which are from other jobs."""
    own = [printout.spec.table] if printout.spec.table else []
    usual = [Columns(name="Name", value=of, spread="StdDev") for of in (printout.statistic, "mean", "median")]
    for row in table_rows(printout, *(own or usual)):
        if not _SAVED_RUN.search(row.name):
            row.name, row.value = row.name.removesuffix(" (NOW)"), str(row.value).partition(" ")[0]
            yield row


def _hyperfine(printout: Printout) -> Iterator[Row]:
    """Reads its table or its text. Neither has the median, and only the text marks a failure."""
    lines, spec, wants_min = printout.lines, printout.spec, printout.statistic == "min"
    columns = Columns(name="Command", value="Min" if wants_min else "Mean")
    yield from table_rows(printout, spec.table or columns)
    rows = list(pattern_rows(Printout(lines, spec), spec.pattern or _HYPERFINE_TEXT))
    for row, following in zip_longest(rows, rows[1:]):
        for line in lines[row.line_number : following.line_number if following else None]:
            if line.startswith("Warning: Ignoring non-zero exit code"):
                row.value = None
            elif wants_min and row.value and (quickest := _HYPERFINE_RANGE.match(line)):
                row.value = quickest[1]
        yield row


def _bencher(printout: Printout) -> Iterator[Row]:
    """Reads Bencher's columns, one of links and one of results for each measure, but not its alerts."""
    testbed = ""
    for table in tables(printout.lines):
        testbed = next((plain(row.cells[-1]) for row in table if row.cells[0] == "Testbed"), testbed)
        titles = [plain(cell) for cell in table[0].cells]
        if titles[0] != "Benchmark" or "View" in titles:
            continue
        for number, cells in table[1:]:
            for at in range(2, min(len(titles), len(cells))):
                measure, links = titles[at - 1], cells[at - 1]
                unit, value = _BENCHER_UNIT.fullmatch(titles[at]), _BENCHER_VALUE.match(plain(cells[at]))
                if "plot</a>" in links and unit and value:
                    exponent, printed_unit = unit[1] or unit[4] or "", unit[3] or unit[2]
                    row = Row(plain(cells[0]), value[1] + exponent, printed_unit, line_number=number)
                    row.runner = testbed
                    row.parameters = () if measure.casefold() in ("latency", unit[2]) else (("", measure),)
                    yield row


def _critcmp(printout: Printout) -> Iterator[Row]:
    """Reads critcmp, whose columns are in alphabetical order, so only their names tell the base."""
    found = [table for table in _critcmp_tables(printout.lines) if len(table) > 1]
    for table in found:
        labels = table[0].cells[1:]
        base = _base_among(labels)
        if printout.spec.table:
            yield from rows_of_table(printout, table, printout.spec.table)
        elif base is not None:
            yield from rows_of_table(printout, table, Columns(name=1, base=2 + base, value=3 - base))
        # `base` is Criterion's name for any run, but `main` alone is no pull request.
        elif len(labels) == 1 and labels[0] not in _BASE_WORDS - {"base"}:
            yield from rows_of_table(printout, table, Columns(name=1, value=2))
        else:
            reason = "it is not clear which column is the base; set `table` in a [[format]]"
            printout.remark(table[0].line_number, reason, is_loss=True)
    if not found:  # as criterion-compare-action lays the same figures out
        yield from table_rows(printout, Columns(name="Test", base="Base", value="PR"))


def _critcmp_tables(lines: Sequence[str]) -> list[list[TableRow]]:
    found: list[list[TableRow]] = []
    starts: list[int] = []  # where each column of figures but the first begins
    for number, line in enumerate(lines, 1):
        cells = list(_CRITCMP_CELL.finditer(line))
        if line.startswith("group  ") and not cells:
            labels = list(PHRASE.finditer(line[:MAX_PATTERN_LINE_CHARS]))
            found.append([TableRow(number, tuple(label[0] for label in labels))])
            starts = [label.start() - _CRITCMP_SLACK for label in labels[2:]]
        elif found and cells:
            figures = [cell[1] for cell in cells]
            if len(figures) != len(starts) + 1:  # a cell is blank, so go by the labels above the others
                by_column = {bisect(starts, cell.start()): cell[1] for cell in cells}
                figures = [by_column.get(at, "") for at in range(len(starts) + 1)]
            found[-1].append(TableRow(number, (line[: cells[0].start()], *figures)))
    return found


def _base_among(labels: Sequence[str]) -> int | None:
    """Tells which of two labels names the base, if their words tell."""
    words = [set(re.findall("[a-z]+", label.casefold())) for label in labels]
    likeness = [bool(each & _BASE_WORDS) - bool(each & _HEAD_WORDS) for each in words]
    return likeness.index(max(likeness)) if len(set(likeness)) == len(labels) == 2 else None


def _benchstat(printout: Printout) -> Iterator[Row]:
    """Reads the layouts from before and after 2023. The base is on the left unless file names say not."""
    lines = printout.lines
    for at, (line, below) in enumerate(zip_longest(lines, lines[1:], fillvalue="")):
        if old := _BENCHSTAT_OLD_HEAD.fullmatch(line):
            unit, width, base = old["unit"] or old["alone"], 0, 0
            units = [_BENCHSTAT_OLD_UNITS.get(unit, unit)] * (2 if old["unit"] else 1)
        elif line.startswith("│") and not below.startswith("│"):
            columns = line.strip("│").split("│")
            units, width = [each.split()[0] for each in columns if each.strip()], len(columns[0])
            base = _base_among(lines[at - 1].strip("│").split("│")) or 0
        else:
            continue
        if len(units) not in (1, 2):
            printout.remark(at + 1, "it compares more than a base and a pull request", is_loss=True)
            continue
        unit = units[0]
        # A custom metric such as sec/item would else be taken for a repeat of the time.
        parameters = (("", unit),) if unit != "sec/op" and unit_of(unit).metric == TIME else ()
        for number, (name, *cells) in _benchstat_table(lines, at + 1, len(units), width):
            cells = [re.sub(r"B\b", "", cell) for cell in cells] if unit == "B/op" else cells
            before = cells.pop(base) if len(cells) == 2 else None
            yield Row(name, cells[0], unit, base=before, parameters=parameters, line_number=number)


def _benchstat_table(lines: Sequence[str], start: int, sides: int, left_width: int) -> Iterator[TableRow]:
    """Returns the name and one cell for each side, of each row from `start` on."""
    below = (lines[at] for at in range(start, len(lines)))
    table = takewhile(lambda row: row and not row.startswith(("│", "`", "name  ")), below)
    rows = [row.lstrip("+-! ") for row in table]  # bots colour rows as a diff
    right_start = max((len(row.partition(" ")[0]) for row in rows), default=0) + left_width + 2
    for number, row in enumerate(rows, start + 1):
        if (found := list(_BENCHSTAT_CELL.finditer(row))[:sides]) and not _BENCHSTAT_ASIDE.match(row):
            cells = [cell[0] for cell in found]
            if len(cells) < sides:
                cells = [*cells, ""] if found[0].start() < right_start else ["", *cells]
            yield TableRow(number, (row.partition(" ")[0], *cells))


def _asv(printout: Printout) -> Iterator[Row]:
    """Reads the layouts from before and after 0.6. A benchmark's prefix tells what it measures."""
    lines = printout.lines
    for row in pattern_rows(Printout(lines, printout.spec), _ASV_ROW):  # its log needs no remarks
        unit, value, base = asv_unit(row.name.partition(" [")[0]), str(row.value), str(row.base)
        if unit or "track_" in row.name or value.endswith("s") or "|" in lines[row.line_number - 1]:
            m_means = "min" if unit == "s" else "M"
            row.value, row.base = (
                re.sub("m$", m_means, cell) for cell in (value, base.replace("failed", ""))
            )
            row.name = _ASV_MACHINE.sub("", row.name)  # a shared runner has a new name in each job
            row.unit = unit or "units"
            yield row


class Preset(NamedTuple):
    sign: str  # a regular expression that the tool's output matches, and little else does
    find_rows: Callable[[Printout], Iterable[Row]] = declared_rows
    keys: Mapping[str, Any] = {}  # those of a [[format]], with `edited_in_place` true unless it is here
    all_quiet: str | None = None  # its words for a run in which nothing changed, and so nothing is listed


_GO = {"runner": r"^cpu: (.+)", "section": r"^pkg: ?(\S+)"}
_GO_FIGURES = r"(?P<iterations>\d++)\s++(?P<value>\d\S*+\s++{}(?:\s++[-+\dN]\S*+\s++[^\s`]++)*+)"
_GO_NAME = r"^(?P<name>Benchmark(?![a-z])(?:\S++|(?=\s++\d|$)))"
# What a benchmark prints comes between its name and its figures, which then stand alone.
_GO_LINE = r"{}(?:\s++{})?|(?<!\S){}".format(
    _GO_NAME, _GO_FIGURES.format(r"[^\W\d][^\s`]*+"), _GO_FIGURES.format("ns/op")
)
_CARGO_LINE = r"^test (?P<name>.*?\S) ++\.\.\. (?:bench: ++(?P<value>[^=]+))?|^bench: ++(?P<value>[^=]+)"
# A long name has a line of its own. The middle figure is the estimate.
_CRITERION_LINE = r"^(?:(?P<name>.*\S)\s++)?time: ++\[\d\S* \S+ (?P<value>\S+ \S+) \S+ \S+\]|^(?P<name>.+)"

PRESETS = {
    "github-action-benchmark": Preset(
        r"Benchmark suite\W+Current",
        _action,
        keys={
            "marker": "Benchmark suite",
            # An alert repeats the worst rows of a run. "Previous" is from another job, so it is no base.
            "unless": ["Performance Alert", "Possible performance regression was detected"],
            "table": {"name": "Benchmark suite", "value": "Current"},
            "suite": r"^# (.+)",
            "commit": r"\| Current: (\w+)",
            "in_reviews": True,
        },
    ),
    "codspeed": Preset(
        r"CODSPEED_PERFORMANCE_REPORT|CodSpeed Performance Report",
        _codspeed,
        keys={"authors": "codspeed-hq[bot]", "commit": r"Comparing .*?\((\w+)\) with", "only_changes": True},
        all_quiet="not alter",
    ),
    "bencher": Preset(r"bencher\.dev|Bencher Report", _bencher),
    "size-limit": Preset(r"size-limit report", _size_limit),
    "critcmp": Preset(r"(?m)^group  |\| Test +\| Base +\| PR ", _critcmp),
    "benchstat": Preset(r"│ +sec/op|vs base|(?m:^name  +(?:old |time/op))", _benchstat, keys=_GO),
    "asv": Preset(
        r"before +after +ratio|Benchmark \(Parameter\)|BENCHMARKS NOT SIGNIFICANTLY",
        _asv,
        keys={"only_changes": True},
        all_quiet="BENCHMARKS NOT SIGNIFICANTLY CHANGED",
    ),
    "go": Preset(
        r"(?m)^Benchmark(?:[^a-z\s]\S*+\s|\s++\d++\s++\S++ ns/op)",
        keys={"pattern": _GO_LINE, "edited_in_place": False, **_GO},
    ),
    "cargo": Preset(
        r"\.\.\. bench: ", keys={"pattern": _CARGO_LINE, "section": r"^Running (?:unittests )?(\S+\.rs)"}
    ),
    "criterion": Preset(r"time: +\[", keys={"pattern": _CRITERION_LINE}),
    "pytest-benchmark": Preset(r"Name \(time in ", _pytest_benchmark),
    "hyperfine": Preset(r"\| Command \| Mean|Time \((?:mean|abs) ", _hyperfine),
}
