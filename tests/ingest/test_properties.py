"""Seeded property tests, and a fuzz of every parser."""

import io
import json
import random
import re
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.errors import SpeedstatsError
from ingest.files.contents import read_contents
from ingest.formats.parsing import Parser, parse
from ingest.model import Reading
from ingest.settings import Settings, settings_from
from ingest.store.comment_history import read_comments
from ingest.store.duplicates import merged
from ingest.store.records import Seen
from tests.github_json import comment_json, pull_json
from tests.ingest.bot_comments import READ_AS
from tests.ingest.result_samples import TABLE, TOOLS, data_js, entry
from tests.ingest.samples import BOT, DDP, body, dated_page, page, pull, read, result, run, shown

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
milliseconds = st.integers(1, 10**6).map(lambda tenths: tenths / 10)
ALL_FORMATS = settings_from(
    {"format": [{"preset": "go"}, {"table": {"name": "Case", "value": "Mean", "reference": "Base"}}]}
)
FILES = [
    page(100, None),
    dated_page(100),
    f"Title #3\n@github-actions\nCopy link\n{shown(100)}\n"
    "@dev dev merged commit 0a1b2c3 into x May 1, 2022 10:00",
    f"<html><body><p>github-actions bot commented</p><pre>{shown(100)}</pre><script>x</script>",
    json.dumps([comment_json(run(7, 100)), pull_json(pull(7))]),
    "| Case | Mean | Base |\n|-|-|-|\n| `a` [b](c) | **1,200 ops/s** ± 3 | 1m 3s |",
    "<table><tr><th>Case<th>Mean<tr><td>a<td>3 µs</table>\ncpu: x\nBenchmarkA-8 100 5.5 ns/op",
]
SPLINTERS = [
    *"\n\0\t ()[]{}<>|`*\\\"',.:-0²é",
    "nan",
    "1e999",
    "9" * 5000,
    "&#",
    "null",
    "\x1b[",
    "OneFlow ",
    "\ud800",
]
VALUES = ["null", "[]", "{}", '""', "true", "-1", "0", "1e999", "NaN", "9" * 400, '"\\ud800"', '"1e999"']


def mangled(text, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        text = text[:start] + rng.choice([*SPLINTERS, "", text[-30:]]) + text[start + rng.choice([0, 1, 9]) :]
    return text


def runs_in(data):
    parser = Parser(ALL_FORMATS)
    with suppress(SpeedstatsError):
        found = map(parser, read_contents(io.BytesIO(data), parser.is_bot).comments)
        return [each for each in found if isinstance(each, Reading)]
    return []


@seeded
@given(
    st.lists(
        st.tuples(milliseconds, st.integers(1, 512), st.sampled_from(["", DDP, ", amp"]), milliseconds),
        max_size=6,
    )
)
def test_what_is_rendered_is_parsed_back(rows):
    rows = [row for row in rows if row[3] / row[0] >= 0.01]  # a lower ratio prints as 0.00
    parsed = read(body(*(result(*row) for row in rows)))
    found = [(c.value, c.benchmark.batch_size, c.reference) for c in parsed.measurements]
    assert found == [pytest.approx((ours, batch, theirs)) for ours, batch, _, theirs in rows]
    assert not parsed.warnings


@seeded
@given(
    st.lists(st.sampled_from([None, 100, 110, 120]), min_size=1, max_size=6),
    st.randoms(use_true_random=False),
)
def test_any_copies_in_any_order_give_each_run_once(figures, rng):
    dated = [run(7, ms, n) for n, ms in enumerate(figures)]
    undated = [replace(each, github_id=None, posted_at=None, updated_at=None) for each in dated]
    fetched = rng.randint(0, len(dated))
    sources = [undated, undated[: rng.randint(0, len(dated))], *([each] for each in dated[:fetched] * 2)]
    rng.shuffle(sources)
    seen = [Seen("", str(n), each) for n, source in enumerate(sources) for each in source]
    events = merged(*read_comments(seen, (), Parser(Settings())))
    assert [event.content.runs for event in events] == [(read(each.body),) for each in dated]
    assert [event.posted_at for event in events] == [c.posted_at for c in dated[:fetched] + undated[fetched:]]


@pytest.mark.parametrize("text", FILES, ids=range(len(FILES)))
def test_mangled_files_raise_only_our_error_and_give_only_real_times(text):
    assert runs_in(text.encode())
    rng = random.Random(0)
    for _ in range(200):
        data = mangled(text, rng).encode(rng.choice(["utf-8"] * 8 + ["utf-16", "cp1252"]), "replace")
        assert all(0 <= each.value < 1e15 for found in runs_in(data) for each in found.measurements)


@pytest.mark.parametrize("text", [text for _, text, _ in READ_AS], ids=[name for name, _, _ in READ_AS])
def test_mangled_comments_of_ready_formats_raise_nothing_and_give_only_real_figures(text):
    rng = random.Random(0)
    for _ in range(60):
        found = parse(mangled(text, rng), BOT, Settings())
        for each in found.measurements if found else ():
            assert all(0 <= (number or 0) < 1e15 for number in each[1:6])


RESULTS = [
    data_js(
        Linux=[entry(0, "Merge pull request #5 from a/b"), entry(1, url="https://h/a/b/pull/8/commits/b")]
    ),
    TABLE,
    "pr;date;benchmark;model;subject_ms;batch_size;base\n7;13/01/24 10:00;a, batch 2;a;1,5;2;1,25",
    *map(json.dumps, TOOLS.values()),
]


@pytest.mark.parametrize("text", RESULTS, ids=range(len(RESULTS)))
def test_mangled_results_raise_only_our_error_and_give_only_real_figures(text):
    def figures_in(data):
        with suppress(SpeedstatsError):
            files = read_contents(io.BytesIO(data), parser.is_bot).results
            runs = [run for file in files for run in parser.runs_of_file(file.content, None)]
            return [each.value for run in runs for each in run.measurements]
        return []

    def swapped(found):
        return rng.choice(VALUES) if rng.random() < 0.08 else found[0]

    parser, rng = Parser(Settings()), random.Random(0)
    assert figures_in(text.encode())
    for _ in range(40):
        for changed in (
            mangled(text, rng),
            re.sub(r'"[^"]*"(?!:)(?=[,}\]\n])|[\w.-]+(?=[,;}\]\n])', swapped, text),
        ):
            assert all(0 <= value < 1e15 for value in figures_in(changed.encode(errors="replace")))


@pytest.mark.parametrize(
    "piece",
    [
        " ",
        "9",
        "[",
        "<",
        "<a b='",
        "`",
        "|",
        "(",
        "\t",
        "OneFlow ",
        "OneFlow x time: 1 (= 1 / 1, ",
        "@a ",
        "<!--",
    ],
)
def test_one_enormous_line_is_passed_over(piece):
    """At this length, a parser that backtracks over the line would not finish."""
    line = piece * (200_000 // len(piece))
    assert runs_in(f"{shown(100)}\n{line}".encode())[0].measurements
    assert runs_in(f"<html><pre>{shown(100)}\n{line}".encode())[0].measurements
    assert runs_in(f"| Case | Mean |\n| a | 1 ms |\n| {line} | {line} |".encode())[0].measurements
