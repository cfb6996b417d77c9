import tomllib

import pytest

from ingest.formats.parsing import parse
from ingest.jobs.explaining import advice
from ingest.settings import Settings, settings_from
from ingest.store.writer import save
from tests.ingest import bot_comments as said
from tests.ingest.samples import BOT, REPO, comment, pull
from tests.loopback_github import LoopbackGitHub

OWN_TABLE = """| | Case | main (0a1b2c3) | This PR | Max | Change |
|-|-|-|-|-|-|
| ✅ | lex | 9 ms | 10 ms | 12 ms | +11% |"""
DIFFERENCES = "Benchmark results\n\n| Case | Change |\n|-|-|\n| lex | +3.1% |\n| emit | -12 ms |"
ALERT = "# Performance Report\n\nPossible performance regression was detected.\n" + said.ACTION


def pasted(output):
    """The settings in a command's output, as a user would copy them."""
    lines = [line for line in map(str.strip, output.splitlines()) if line == "[[format]]" or " = " in line]
    return settings_from(tomllib.loads("\n".join(lines)))


def test_a_first_ingest_and_status_name_the_ready_format_with_settings_that_read_the_same(cli):
    with LoopbackGitHub([pull(1)], [comment(1, said.GO, author="perf-app[bot]")]) as hub:
        first = cli("ingest", REPO, "--api-url", hub.url).stderr
    for output in (first, cli("status").stdout, cli("try", "--pr", 1).stdout):
        assert "by the ready format go" in output
        assert parse(said.GO, "perf-app[bot]", pasted(output)) == parse(said.GO, "perf-app[bot]", Settings())


def test_a_bot_that_nothing_reads_is_named_with_an_example_and_settings_that_would(cli, db):
    save(db, None, [], [comment(7, OWN_TABLE, author="perf-bot"), comment(7, OWN_TABLE, 1, author="dev")])
    output = cli("status").stdout
    assert "perf-bot posts a table of figures that is not read" in output
    assert "speedstats try --pr 7" in output
    assert "dev posts" not in output
    [found] = parse(OWN_TABLE, "perf-bot", pasted(output)).measurements
    assert (found.benchmark.name, found.value, found.base) == ("lex", 10, 9)


def test_the_suggested_settings_keep_rows_of_one_name_apart():
    table = (
        "| Method | N | Mean | Error |\n|-|-|-|-|\n| Hash | 1 | 7 μs | 1 μs |\n| Hash | 9 | 70 μs | 1 μs |"
    )
    found = parse(table, BOT, pasted(advice(comment(1, table))))
    assert [each.benchmark.name for each in found.measurements] == ["Hash, N 1", "Hash, N 9"]


def test_an_account_that_is_no_app_is_named_but_not_trusted(cli, db):
    save(db, None, [], [comment(7, said.CRITCMP, author="perf-bot")])
    output = cli("status").stdout
    assert "0 runs" in output
    assert parse(said.CRITCMP, "perf-bot", pasted(output)).measurements


def test_alerts_are_mentioned_only_where_they_are_all_that_there_is(cli, db):
    save(db, None, [], [comment(7, ALERT)])
    assert "comment-always" in cli("status").stdout
    save(db, None, [], [comment(7, said.ACTION, 1)])
    assert "comment-always" not in cli("status").stdout


def test_differences_alone_are_refused_with_the_reason(cli):
    assert "a history needs the figures themselves" in cli("try", "-", stdin=DIFFERENCES, status=1).stdout


@pytest.mark.parametrize(
    "text",
    [
        "Docs are at https://example.org/pr/7",
        "Coverage is 91.2% (+0.3%)",
        "| File | Lines |\n|-|-|\n| a | 3 |",
    ],
)
def test_a_bot_with_no_timings_is_not_named(text):
    assert advice(comment(1, text)) is None


def test_try_shows_each_metric_in_its_unit_and_a_rate_as_a_rate(cli):
    shown = " ".join(cli("try", "-", stdin=said.ACTION).stdout.split())
    assert all(text in shown for text in ("Suite: Codec suite", "250 iter/s", "memory 16 B", "fib_20 1 µs"))
    assert "2,500 B" in cli("try", "-", stdin='[{"name": "app", "value": 2.5, "unit": "kB"}]').stdout
