import pytest

from ingest.formats.parsing import parse
from ingest.formats.presets import PRESETS
from ingest.settings import Settings, settings_from
from tests.ingest import bot_comments as said
from tests.ingest.samples import BOT, read


def declaring(preset, **keys):
    return settings_from({"format": [{"preset": preset, "authors": BOT, **keys}]})


@pytest.mark.parametrize(("preset", "text", "rows"), said.READ_AS, ids=[each[0] for each in said.READ_AS])
def test_each_layout_is_read_with_no_settings_as_with_its_preset(preset, text, rows):
    found = parse(text, "perf-app[bot]", Settings())
    assert found.format == preset
    assert [(each.benchmark.name, each.value, each.base) for each in found.measurements] == [
        (name, pytest.approx(value), base and pytest.approx(base)) for name, value, base in rows
    ]
    assert not found.warnings
    assert parse(text, BOT, declaring(preset)).runs == found.runs
    assert parse(text.replace("\n", " \r\n"), None, Settings()).runs == found.runs


def test_every_preset_has_a_sample():
    assert {preset for preset, _, _ in said.READ_AS} == PRESETS.keys()


def test_ready_formats_are_tried_only_on_bots_and_only_with_no_format_declared():
    assert parse(said.GO, "github-actions", Settings())
    assert not any(parse(said.GO, author, Settings()) for author in ("dev", "my-bot", "claude[bot]"))
    assert not parse(said.GO, BOT, declaring("cargo"))


@pytest.mark.parametrize(
    "text",
    [
        "Docs are ready.",
        "Benchmarks are running…",
        "See bencher.dev",
        "time: [x]",
        "BenchmarkOldNew-4  523  68.6  -86.88%",
    ],
)
def test_a_bots_other_comments_are_no_runs(text):
    assert parse(text, BOT, Settings()) is None


def test_what_a_tool_says_beside_its_figures():
    action, codspeed = read(said.ACTION), read(said.CODSPEED_OLD)
    assert (action.suite, action.commit.sha[:7], action.only_changes) == ("Codec suite", "0a1b2c3", False)
    assert (codspeed.commit.sha, codspeed.only_changes) == ("1c3e87f", True)
    assert (read(said.GO).runner, read(said.BENCHER_NEW).runner) == ("Test CPU @ 2.00GHz", "arm-box")
    paired = read(said.CRITCMP).measurements[1]
    assert (paired.spread, paired.base_spread, paired.resolution) == pytest.approx((0.009, 0.008, 0.0001))
    assert read(said.PYTEST).measurements[2].spread == 0.5


@pytest.mark.parametrize("title", ["# :warning: **Performance Alert** :warning:", "# Performance Report"])
def test_the_actions_alert_is_no_run(title):
    alert = f"{title}\n\nPossible performance regression was detected for benchmark.\n{said.ACTION}"
    assert read(alert) is None


def test_critcmp_has_a_run_for_each_system():
    text = "## Results\n" + "".join(f"#### {system}\n{said.CRITCMP}\n" for system in ("Linux", "Windows"))
    runs = parse(text, BOT, Settings()).runs
    assert [(run.suite, run.measurements[0].benchmark.model) for run in runs] == [
        ("Linux", "added"), ("Windows", "added"),
    ]  # fmt: skip


def test_critcmp_never_guesses_which_side_is_the_base():
    text = said.CRITCMP.replace("changes", "apples ").replace("main", "pear")
    assert not read(text).measurements
    assert "which column is the base" in read(text).warnings[0].reason
    assert not read("group    main\nlex      1.00     10.0±1.00ns        ? ?/sec").measurements
    told = declaring("critcmp", table={"name": "group", "base": "apples", "value": "pear"})
    assert [each.benchmark.name for each in read(text, settings=told).measurements] == [
        "lex/long file",
        "removed",
    ]


def test_benchstat_with_its_files_the_other_way_round_or_its_rows_coloured():
    swapped = read(said.BENCHSTAT_NEW.replace("old.txt", "pr.text").replace("new.txt", "main.go"))
    assert [each.benchmark.name for each in swapped.measurements[1:3]] == ["Slow-8", "Removed-8"]
    assert swapped.measurements[0].base == pytest.approx(0.03383)
    assert read(said.BENCHSTAT_OLD.replace("\nPack", "\n- Pack")) == read(said.BENCHSTAT_OLD)


def test_a_slowdown_that_codspeed_rounds_away_is_kept():
    found = read(said.CODSPEED_NEW.replace("22 s", "23 s")).measurements[0]
    assert (found.value, found.base, found.resolution) == (23_000, pytest.approx(21_988), None)


def test_a_slowdown_that_codspeed_claims_is_never_an_empty_run():
    assert "has no table" in read(said.CODSPEED_NEW.partition("### Perf")[0]).warnings[0].reason


def test_a_benchmark_that_failed_under_asv_is_a_warning():
    [warning] = read(said.ASV_NEW.replace("354±7ms", "failed")).warnings
    assert warning.family == "codec.time_pack('a|b')"
