"""Reads the ready formats whose tables need a little more than a declaration."""

import re
from collections.abc import Sequence

from ingest.formats.cells import plain
from ingest.formats.entries import Entry, Found, Unread, declared_entries, pattern_entries, table_entries
from ingest.formats.figures import split_aggregate, without_go_unit
from ingest.formats.spec import Columns, Format
from ingest.formats.table_layouts import tables

_PER_CENT = re.compile(r"([-+]\d\d?(?:\.\d+)?)%")
_ROUNDED = re.compile(r"(\d+(?:\.\d+)?)( \w+)")
_SAVED_RUN = re.compile(r" \(\d{4}_[^()]*\)$")
_HYPERFINE_TEXT = r"^Benchmark #?\d+: (?P<name>.+)|^Time \((?:mean|abs) [^)]*\): ++(?P<value>[^\[]+)"
_HYPERFINE_RANGE = re.compile(r"Range \(min … max\): ++(\S+ \S+)")
_BENCHER_UNIT = re.compile(
    r"(?:[^(]*Results? )?(?:1(e\d+) x )?(.+?)(?: \(([^()%]+)\))?(?: x 1(e\d+))?(?: \|)?(?: \([^()]*%\))?"
)
_BENCHER_VALUE = re.compile(r"(?:<\w+>\s*)*+(-?\d[\d,.]*)")


def action(lines: Sequence[str], spec: Format) -> Found:
    """github-action-benchmark repeats Go's figures one by one, and lists Google Benchmark's aggregates."""
    found = list(declared_entries(lines, spec))
    names = {each.name for each in found if isinstance(each, Entry)}
    for each in found:
        if isinstance(each, Unread):
            yield each
            continue
        name, aggregate = split_aggregate(each.name, names) if "/iter" in each.value else (each.name, None)
        name = without_go_unit(name, each.value) if name.startswith("Benchmark") else name
        if name == each.name or (name not in names and aggregate in (None, "median")):
            yield each._replace(name=name)


def codspeed(lines: Sequence[str], spec: Format) -> Found:
    """The two sides were once headed by their branches, so they go by position. Last comes the change."""
    columns = Columns(name="Benchmark", base=-3, value=-2, reference=-1, section="Mode")
    found = list(table_entries(lines, spec.table or columns))
    for each in found:
        if isinstance(each, Entry):
            change, rounded = _PER_CENT.fullmatch(each.reference), _ROUNDED.fullmatch(each.value)
            if change and rounded and each.base == each.value:  # the change is lost in the last digit
                each = each._replace(base=f"{float(rounded[1]) * (1 + float(change[1]) / 100):f}{rounded[2]}")
            each = each._replace(reference="", section=each.section.replace("Instrumentation", "Simulation"))
        yield each
    if not any(isinstance(each, Entry) for each in found):
        claims = (number for number, line in enumerate(lines, 1) if "degrade performance" in line)
        yield from (
            Unread(number, "it reports a slowdown, but has no table of it", True) for number in claims
        )


def size_limit(lines: Sequence[str], spec: Format) -> Found:
    """Its KB is 1,024 bytes, and it lists a file that is gone as 0 B."""
    for each in table_entries(lines, spec.table or Columns(name="Path", value="Size")):
        if isinstance(each, Unread):
            yield each
        elif not each.value.startswith("0 B (-100%"):
            binary = "KB" in each.value or "%" in each.value
            yield each._replace(value=re.sub(r"([KMG])B", r"\1iB", each.value)) if binary else each


def pytest_benchmark(lines: Sequence[str], spec: Format) -> Found:
    """With --benchmark-compare it also lists saved runs, which are from other jobs."""
    headings = (spec.statistic, "mean", "median")
    usual = [Columns(name="Name", value=heading, spread="StdDev") for heading in headings]
    for each in table_entries(lines, *([spec.table] if spec.table else usual)):
        if isinstance(each, Unread):
            yield each
        elif not _SAVED_RUN.search(each.name):
            yield each._replace(name=each.name.removesuffix(" (NOW)"), value=each.value.partition(" ")[0])


def hyperfine(lines: Sequence[str], spec: Format) -> Found:
    """Reads its table or its text. Neither has the median, and only the text tells that a command failed."""
    wanted = Columns(name="Command", value="Min" if spec.statistic == "min" else "Mean")
    yield from table_entries(lines, spec.table or wanted)
    timed: list[Entry | Unread] = []
    for each in pattern_entries(lines, spec.pattern or _HYPERFINE_TEXT):
        line = lines[each.line_number - 1]
        last = timed[-1] if timed else None
        if isinstance(each, Entry):
            timed.append(each)
        elif isinstance(last, Entry) and line.startswith("Warning: Ignoring non-zero exit code"):
            timed[-1] = Unread(last.line_number, f"{last.name} failed, so it has no figure", is_loss=True)
        elif (
            isinstance(last, Entry) and spec.statistic == "min" and (quickest := _HYPERFINE_RANGE.match(line))
        ):
            timed[-1] = last._replace(value=quickest[1])
    yield from timed


def bencher(lines: Sequence[str], spec: Format) -> Found:
    """Each measure has a column of links and then one of results. Its table of alerts repeats some."""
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
                    yield Entry(
                        row.line_number,
                        plain(row.cells[0]),
                        value[1] + (unit[1] or unit[4] or ""),
                        unit=unit[3] or unit[2],
                        runner=testbed,
                        parameters=() if measure.casefold() in ("latency", unit[2]) else (("", measure),),
                    )
