"""An unknown bot's table is read with no settings only where its columns are beyond doubt."""

import pytest

from ingest.formats.parsing import GUESS, parse
from ingest.settings import Settings, settings_from

APP = "perf[bot]"


def table(*rows):
    return "\n".join(f"| {row} |" for row in [rows[0], "-|-", *rows[1:]])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["Benchmark | Time", "lex | 10 ms", "emit | 2 s"], [("lex", 10, None), ("emit", 2000, None)]),
        (["Name | Base | PR | Change", "lex | 9 ms | 10 ms | +11%"], [("lex", 10, 9)]),
        (["Case | This PR (ms) | main (0a1b2c3) | Max", "lex | 10 | 9 ms | 12 ms"], [("lex", 10, 9)]),
        (["Case | Previous | Current", "lex | 9 ms | 10 ms"], [("lex", 10, None)]),
        (["Case | Speed | Memory", "lex | 100 ops/s | 3 MB"], [("lex", 10, None)]),
        (
            ["Method | Size | Mean | Error", "Hash | 1 kB | 7 ms | 1 ms", "Hash | 9 kB | 70 ms | 1 ms"],
            [("Hash, Size 1 kB", 7, None), ("Hash, Size 9 kB", 70, None)],
        ),
    ],
)
def test_a_plain_table_of_names_and_times_is_read_as_a_guess(rows, expected):
    found = parse(table(*rows), APP, Settings())
    assert [(each.benchmark.name, each.value, each.base) for each in found.measurements] == expected
    assert (found.format, found.runs[0].guessed) == (GUESS, True)


@pytest.mark.parametrize(
    "rows",
    [
        ["Benchmark | Linux | macOS", "lex | 9 ms | 10 ms"],
        ["Benchmark | a1b2c3d | d4e5f6a | Change", "lex | 9 ms | 10 ms | +11%"],
        ["Benchmark | Time", "lex | 10"],
        ["Benchmark | Max threads | Time", "lex | 1 | 10 ms", "lex | 8 | 2 ms"],
        ["Job | Duration", "build | 3m 10s"],
        ["Tests | Passed | Time", "unit | 120 | 31 s"],
        ["File | Size", "app.js | 31 kB"],
    ],
)
def test_a_table_that_leaves_doubt_is_not_read(rows):
    assert parse(table(*rows), APP, Settings()) is None


def test_nothing_is_guessed_of_people_of_alerts_or_beside_declared_formats():
    plain = table("Benchmark | Time", "lex | 10 ms")
    alert = "Performance Alert\n\n" + table("Benchmark suite | Current: a1b2c3d", "lex | 10 ms")
    assert parse(plain, "someone", Settings()) is None
    assert parse(alert, APP, Settings()) is None
    assert parse(plain, APP, settings_from({"format": [{"preset": "go"}]})) is None
