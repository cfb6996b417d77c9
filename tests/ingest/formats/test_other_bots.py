import tomllib
from dataclasses import replace

import pytest

from ingest.errors import SpeedstatsError
from ingest.formats.markup import plain
from ingest.formats.parsing import Parser, parse
from ingest.model import REPORT_MARKER, Listing
from ingest.settings import settings_from
from ingest.store.writer import save, writing
from tests.ingest.samples import REPO, at, body, body_of, comment, pull, read, read_tables, result, times
from tests.loopback_github import LoopbackGitHub

TABLE_BOT = """
[[format]]
authors = ["perf-bot"]
marker = "Nightly numbers"
table = { name = "Case", value = "Mean" }
"""
ACTION = """# Rust suite

<details>

| Benchmark suite | Current: 0a1b2c | Previous: 3d4e5f | Ratio |
|-|-|-|-|
| `fib_20` | `{}` ns/iter (`± 12`) | `900` ns/iter (`± 9`) | `1.11` |
| `test_io.py::read[big]` | `250` iter/sec (`stddev: 0.0001`) | | |

</details>
"""


def settings(text=TABLE_BOT):
    return settings_from(tomllib.loads(text))


def nightly(*rows, head="| Case | Mean |\n|:--|--:|"):
    return "\n".join(["## Nightly numbers", "", head, *rows])


def rows(text, config=TABLE_BOT, author="perf-bot"):
    run = read(text, author, settings(config))
    return [(each.benchmark.name, pytest.approx(each.value)) for each in run.measurements]


@pytest.mark.parametrize(
    ("cell", "name"),
    [
        ("**bold**", "bold"), ("[link](http://x/y) ✅", "link"), ("sort<int>", "sort<int>"),
        ("`__init__`", "__init__"), (r"a\_b", "a_b"), ("a::b::c", "a::b::c"), ("2*3*4", "2*3*4"),
        ("**_a_**", "a"), ("✅ _a_", "a"), ("[a](x y)", "a"), ("Model.__init__", "Model.__init__"),
    ],
)  # fmt: skip
def test_names_lose_their_markup_as_in_release_da31f04(cell, name):
    assert plain(cell) == name


def test_a_bad_cell_is_a_warning_and_a_missing_one_is_skipped():
    run = read(nightly("| a | 1 ms |", "| b | oops |", "| c | N/A |", "| d 4 ms"), "perf-bot", settings())
    assert [each.benchmark.name for each in run.measurements] == ["a"]
    assert [(w.line_number, w.family) for w in run.warnings] == [(6, "b"), (8, None)]
    assert [remark.line_number for remark in run.skipped] == [7]
    assert (run.runner, run.subject, run.reference) == (None, None, None)


def test_the_unit_comes_from_the_cell_then_the_heading_then_the_format():
    config = TABLE_BOT + 'unit = "s"'
    assert rows(nightly("| a | 2 |", "| b | 2 ms |"), config) == [("a", 2000), ("b", 2)]
    assert rows(nightly("a | 2", head="Case | Mean [µs]\n---|---"), config) == [("a", 0.002)]


def test_a_reference_a_runner_and_parameters():
    config = TABLE_BOT.replace(" }", ', reference = "NumPy", unit = "Unit", parameters = ["Size", "Batch"] }')
    config += "runner = 'Machine: (.+)'\nsubject = 'Ours'\nreference = 'NumPy'"
    head = "Machine: **m5.large**\n\n| Case | Size | Batch | Mean | NumPy | Unit |\n|-|-|-|-|-|-|"
    run = read(nightly("| dot | 1k | 8 | 2 | 3 | s |", head=head), "perf-bot", settings(config))
    [found] = run.measurements
    assert (found.benchmark.name, found.benchmark.qualifiers) == ("dot, batch 8, Size 1k", "Size 1k")
    assert (found.value, found.reference, found.benchmark.batch_size) == (2000, 3000, 8)
    assert (run.runner, run.subject, run.reference) == ("m5.large", "Ours", "NumPy")


def test_html_and_copied_tables_read_like_markdown():
    html = "Nightly numbers<table><tr><th>Case<th>Mean\n<tr>\n<td><code>a</code></td>\n<td>1 ms</table>"
    assert rows(html) == rows("Nightly numbers\nCase\tMean\na\t1 ms") == [("a", 1)]


def test_tables_aligned_by_spaces_or_drawn_in_a_box():
    aligned = (
        "Case     Runs   Mean\n----     ----   ----\na b        10   1 ms\nc               2 ms\n\nd  3  3 ms"
    )
    assert rows(nightly(head=aligned)) == [("a b", 1), ("c", 2)]
    box = "┏━━━━━━┳━━━━━━┓\n┃ Case ┃ Mean ┃\n┡━━━━━━╇━━━━━━┩\n│ a    │ 1 ms │\n└──────┴──────┘"
    assert rows(nightly(head=box)) == [("a", 1)]


def test_columns_by_position_with_a_base():
    config = TABLE_BOT.replace('name = "Case", value = "Mean"', "name = 1, base = 2, value = -1")
    head = "| | 0a1b2c3 | 4d5e6f7 |\n|-|-|-|"
    text = nightly("| a | 2.0 ± 0.1 s | 3.0 s |", "| b | 1 kB | 1 ms |", head=head)
    run = read(text, "perf-bot", settings(config))
    assert [(each.value, each.base, each.base_spread) for each in run.measurements] == [
        (3000, 2000, 100), (1, None, None),
    ]  # fmt: skip
    assert "not in the same unit" in run.warnings[0].reason


def test_a_pattern_may_have_a_base_in_a_unit_of_its_own():
    config = r"""[[format]]
    pattern = '(?P<name>\w+): (?P<base>\d+) (?P<base_unit>\w+) to (?P<value>\d+) (?P<unit>\w+)'"""
    [found] = read("sort: 900 ms to 2 s", settings=settings(config)).measurements
    assert (found.base, found.value, found.resolution) == (900, 2000, 1000)


@pytest.mark.parametrize(("more", "worse"), [("", None), ('better = "higher"', -1), ('better = "lower"', 1)])
def test_a_unit_of_ones_own_has_the_direction_that_is_stated(more, worse):
    [found] = read(nightly("| a | 0 points |"), "perf-bot", settings(TABLE_BOT + more)).measurements
    assert (found.benchmark.name, found.value, found.benchmark.worse) == ("a, points", 0, worse)


def suites(*sections):
    text = "".join(f"{title}\n| Case | Mean |\n|-|-|\n{cells}\n\n" for title, cells in sections)
    runs = parse(f"Nightly numbers\n{text}", "perf-bot", settings()).runs
    return [(run.suite, [each.benchmark.name for each in run.measurements]) for run in runs]


def test_headings_are_jobs_only_where_a_benchmark_stands_under_several():
    a, b, slow_a = "| a | 1 ms |", "| b | 2 ms |", "| a | 3 ms |"
    assert suites(("### Lexer", a), ("### Parser", b)) == [(None, ["a", "b"])]
    assert suites(("### Notable", a), ("### All", f"{a}\n{b}")) == [(None, ["a", "b"])]
    assert suites(("### Linux (0a1b2c3)", a), ("**macOS** at 2024-05-01 10:00", slow_a)) == [
        ("Linux", ["a"]), ("macOS", ["a"]),
    ]  # fmt: skip
    nested = [
        (f"## {system}\n<details><summary>All</summary>\n", row) for system, row in (("X", a), ("Y", slow_a))
    ]
    assert suites(*nested) == [("X, All", ["a"]), ("Y, All", ["a"])]


def test_a_renamed_column_is_a_warning():
    run = read(nightly("| a | 1 ms |", head="| Case | Average |\n|-|-|"), "perf-bot", settings())
    assert not run.measurements
    assert "'Mean'" in run.warnings[0].reason


def test_a_line_pattern_takes_further_groups_as_parameters():
    config = r"""[[format]]
    pattern = '(?P<name>\w+) with (?P<threads>\d+) threads: (?P<value>\S+) (?P<unit>\S+)'"""
    assert rows("Results\nsort with 4 threads: 2.5 s", config, "github-actions") == [
        ("sort, threads 4", 2500)
    ]


def test_a_format_needs_its_author_and_marker_and_leaves_oneflow_working():
    table, declared = nightly("| a | 1 ms |"), settings()
    assert read(table, "dev", declared) is None
    assert read(table.replace("Nightly", "Weekly"), "perf-bot", declared) is None
    assert read(REPORT_MARKER + table, "perf-bot", declared) is None
    assert read(body(result(100)), settings=declared).subject == "OneFlow"


def test_the_action_preset_follows_the_review_that_the_action_edits(cli, db, tmp_path):
    (tmp_path / "speedstats.toml").write_text('[[format]]\npreset = "github-action-benchmark"')
    alert = comment(1, "# :warning: **Performance Alert** :warning:\n" + ACTION.format(1000), 1)
    with LoopbackGitHub([pull(1)], [alert]) as hub:
        for ns in (1000, 1000, 2000):
            hub.reviews[REPO, 1] = [comment(1, ACTION.format(ns), 1), comment(1, "", 2, author="dev")]
            cli("ingest", REPO, "--api-url", hub.url, "--full" if ns == 2000 else "--no-wait")
    tables = read_tables(db, None)
    assert tables.comparisons["subject_ms"].to_list() == pytest.approx([0.001, 4, 0.002, 4])
    assert tables.runs["posted_at"].to_list() == [at(1), None]


def test_each_new_set_of_figures_of_a_bot_that_edits_in_place_is_a_run(db):
    first = comment(1, nightly("| a | 1 ms |"), author="perf-bot")
    edits = [
        nightly("| a | 1 ms |") + "\n\nDone.",
        "Nightly numbers: running",
        nightly("| a | 2 ms |"),
        first.body,
    ]
    in_place = settings(TABLE_BOT + "edited_in_place = true")
    save(db, in_place, [], [replace(first, body=text, updated_at=at(n)) for n, text in enumerate(edits, 1)])
    save(db, None, [], [first])
    assert times(db) == [1, 2, 1]
    assert read_tables(db, None).runs["posted_at"].to_list() == [at(0), at(3), at(4)]
    assert body_of(db, 1, 2) == edits[2]
    assert times(db, settings=settings()) == [1]


@pytest.mark.parametrize(("in_place", "kept"), [("true", [1, 2]), ("false", [2])])
def test_a_run_stays_when_such_a_bot_deletes_it_to_post_the_next(db, in_place, kept):
    posts = [comment(1, nightly(f"| a | {ms} ms |"), ms, author="perf-bot") for ms in (1, 2, 3)]
    save(db, settings(f"{TABLE_BOT}edited_in_place = {in_place}"), [], posts)
    with writing(db, None) as writer:
        writer.batch.listings.append(Listing(REPO, 1, [posts[1].github_id]))
        writer.publish()
    assert times(db) == kept


def test_a_format_added_later_needs_no_new_download(db):
    save(
        db,
        None,
        [pull(1)],
        [comment(1, nightly(*(f"| case {n} | {n + 1} ms |" for n in range(500))), author="perf-bot")],
    )
    assert read_tables(db, None).comparisons.is_empty()
    found = read_tables(db, settings()).comparisons
    assert found["model"].to_list() == [f"case {n}" for n in range(500)]
    assert found.select("mode", "runner", "reference_ms", "subject").unique().rows() == [
        ("single", None, None, None)
    ]


def test_try_shows_what_is_read_and_skipped_and_stores_nothing(cli, db, tmp_path):
    (tmp_path / "speedstats.toml").write_text(TABLE_BOT)
    shown = cli("try", "-", stdin=nightly("| a | 1500 ns |", "| b | +3% |", "| c | N/A |")).stdout
    assert "1.5 µs" in shown
    assert "Line 6, warning: '+3%' is a difference" in shown
    assert "Line 7, skipped: it has no value" in shown
    failed = cli("try", "-", stdin="| Case | Median |\n|-|-|\n| a | 1 ms |", status=1)
    assert "columns 'Case' and 'Mean'" in failed.stdout
    assert not db.parent.exists()


def test_try_takes_a_pull_request_from_github_or_from_the_database(cli, db, tmp_path):
    (tmp_path / "speedstats.toml").write_text(f'repo = "{REPO}"\n{TABLE_BOT}')
    table = nightly("| a | 1 ms |")
    comments = [comment(1, table, author="perf-bot"), comment(1, table, 1, author="dev")]
    with LoopbackGitHub([pull(1)], comments) as hub:
        fetched = cli("try", "--pr", 1, "--api-url", hub.url).stdout
        assert "by perf-bot: a run with 1 measurement" in fetched
        assert "by dev: skipped, because its author is not in `authors`, though it has results" in fetched
        assert not db.exists()
        save(db, None, [], comments)
        hub.requests.clear()
        assert cli("try", "--pr", 1, "--api-url", hub.url).stdout == fetched
        assert not hub.requests
    cli("try", status=2)


def test_a_pattern_that_would_never_finish_is_stopped_and_named(monkeypatch):
    monkeypatch.setattr("ingest.formats.printouts.MAX_PATTERN_S", 0.05)
    config = "[[format]]\npattern = '(?P<name>(a|aa)+)(?P<value>[0-9])'"
    with pytest.raises(SpeedstatsError, match=r"PR 7: The pattern .* on line 2, .* Simplify it"):
        Parser(settings(config))(comment(7, "\n" + "a" * 200))
