"""The ready formats, in the order in which they are tried on a bot's comment."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ingest.formats import comparers, services
from ingest.formats.entries import Found, declared_entries
from ingest.formats.spec import Format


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
        services.action,
    ),
    "codspeed": Preset(
        r"CODSPEED_PERFORMANCE_REPORT|CodSpeed Performance Report",
        {
            "authors": "codspeed-hq[bot]",
            "commit": r"Comparing .*?\((\w+)\) with",
            "only_changes": True,
            **_EDITED,
        },
        services.codspeed,
        all_quiet="not alter",
    ),
    "bencher": Preset(r"bencher\.dev|Bencher Report", _EDITED, services.bencher),
    "size-limit": Preset(r"size-limit report", _EDITED, services.size_limit),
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
    "pytest-benchmark": Preset(r"Name \(time in ", _EDITED, services.pytest_benchmark),
    "hyperfine": Preset(r"\| Command \| Mean|Time \((?:mean|abs) ", _EDITED, services.hyperfine),
}
