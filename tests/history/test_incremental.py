"""Whatever happened to the data or the cache, going on from the cache gives what starting afresh does."""

import random
import shutil
from contextlib import nullcontext
from datetime import timedelta
from itertools import count

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ingest.errors import SpeedstatsError
from ingest.settings import BenchmarkRule
from ingest.store.columns import Source
from ingest.store.reading import open_stored, read_sources
from speedstats.history import judging, timeline
from speedstats.history.build import Analyser, analyse
from speedstats.history.cache import load_history
from speedstats.history.cache_folder import CacheFolder
from tests.stories import REPO, FrameStory, Story, by, conclusion

_versions = count()


@pytest.fixture(autouse=True)
def _short_segments(monkeypatch):
    monkeypatch.setattr(timeline, "SEGMENT_COST", 3000)  # about ten events


@pytest.fixture
def folder(tmp_path):
    return CacheFolder(tmp_path / "cache")


def source(rules=()):
    return Source(REPO, "simulated", None, None, None, (), str(next(_versions)), rules=rules)


def assert_same(history, other):
    at_hand = [name for name, frame in vars(other).items() if isinstance(frame, pl.DataFrame)]
    for name in {*at_hand, "measurements", "repeats", "changes", "drifts"}:
        assert_frame_equal(getattr(history, name), getattr(other, name), check_exact=True)


def segments_in(folder):
    return {(file.name, file.stat().st_mtime_ns) for file in folder.path.glob("segment-*")}


def do_something(story, rng):
    """Change the story in one of the ways in which a history can change."""
    unmerged = [pr for pr, pull in story.pulls.items() if pull.state == "open"] or [story.open()]
    change = by(rng.choice([0, 0, 40]), *rng.sample(sorted(story.level), 2))
    job = {"runner": rng.choice("AAAB"), "only": rng.choice([None, None, None, "abc", ""])}
    run, figure = rng.choice(story.runs), rng.choice(story.figures)
    match rng.choice(["land", "run", "merge", "commit", "new", "late", "edit", "repeat", "forget"]):
        case "land":
            story.land(change, **job)
        case "run":
            story.run(rng.choice(list(story.pulls)), change, **job)
        case "merge":
            story.merge(rng.choice(unmerged))
        case "commit":
            story.commit(change, measured=rng.random() < 0.7, **job)
        case "new":
            story.level[f"new_{len(story.level)}"] = 50.0
            story.land()
        case "late":
            story.run(rng.choice(unmerged), change, **job)
            story.runs[-1]["posted_at"] -= timedelta(hours=rng.randrange(60))
        case "edit":
            figure["value"] *= 1.5
        case "repeat":
            story.figures.insert(story.figures.index(figure), figure | {"value": 1.1 * figure["value"]})
        case "forget":
            story.runs.remove(run)
            story.figures = [each for each in story.figures if each["run_id"] != run["run_id"]]


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_additions_edits_and_removals_gives_the_result_from_scratch(folder, seed):
    rng, story = random.Random(seed), FrameStory(base=seed == 2).quiet(14, runner="A")
    for _ in range(5):
        for _ in range(rng.randint(1, 5)):
            do_something(story, rng)
        rules = rng.choice([(), (), (BenchmarkRule(match="[ab]", tolerate=60),)])
        now, stored = source(rules), story.stored()
        assert_same(analyse(now, stored, folder), analyse(now, stored))


def test_imports_and_forgetting_in_any_order_give_the_result_from_scratch(cli, db, tmp_path):
    rng, days = random.Random(0), list(range(1, 19))
    rng.shuffle(days)

    def commit(day):
        return f"{day:02}".ljust(40, "a")

    def check():
        resumed = load_history(db, None, None)
        shutil.copy(db, copy := tmp_path / f"{next(_versions)}.duckdb")
        assert_same(resumed, load_history(copy, None, None))

    for batch in (days[:14], days[14:] + days[:1]):
        lines = [
            f"{commit(day)},2024-01-{day:02},{name},{rng.gauss(100, 1) * (1.5 if day > 9 else 1):.2f},ms"
            for day in batch
            for name in "abc"
        ]
        (tmp_path / "runs.csv").write_text("\n".join(["commit,date,benchmark,value,unit", *lines]))
        cli("import", "runs.csv", "--repo", REPO)
        load_history(db, None, None)
    check()
    cli("forget", "--commit", commit(15), "--yes")
    check()


def test_a_new_run_is_judged_and_reported_without_the_older_figures(db, folder):
    story = Story(db).quiet(12).save()
    asked = set()

    def history():
        with open_stored(db, None, REPO) as (stored, read):
            opened = nullcontext((stored, lambda run_ids: asked.update(run_ids) or read(run_ids)))
            return Analyser(read_sources(db, None)[0], lambda: opened, folder).history()

    history()
    before = segments_in(folder)
    pr = story.run(story.run(story.open(), by(20)), by(20))
    story.save()
    asked.clear()
    after = history()
    assert len(asked) == 3  # the new runs, and one that shows their lineup
    assert before <= segments_in(folder)
    own = after.measurements_of(after.runs.filter(pr=pr))
    assert set(own.filter("deciding")["verdict"]) == {"regressed"}
    assert not any(name.startswith("detected") for name in folder.names())
    assert_frame_equal(own, after.measurements.filter(pr=pr).select(own.columns))


def test_a_report_on_the_newest_work_does_not_look_for_changes(cli, db):
    story = Story(db).quiet(15)
    merged, slow = story.land(by(20)), story.run(story.open(), by(200))
    story.save()
    cli("report", "--pr", merged)
    cli("report", "--pr", slow, "--check", status=3)
    assert not list(db.parent.glob("*.cache/*/detected-*"))
    cli("export", "changes")
    assert list(db.parent.glob("*.cache/*/detected-*"))


def test_zeros_in_any_kind_of_file_of_the_cache_are_noticed(folder):
    story, rng = FrameStory().quiet(8), random.Random(0)
    story.land(by(30, "a", "b"))
    now, stored = source(), story.quiet(6).stored()
    expected = analyse(now, stored, folder)
    assert len(expected.changes) == 2
    later, more = source(), story.quiet(1).stored()
    expected_later = analyse(later, more)
    files = {file: file.read_bytes() for file in sorted(folder.path.iterdir())}
    of_each_kind = {file.name.partition("-")[0]: file for file in files}
    for damaged in sorted({*of_each_kind.values(), *folder.path.glob("segment-*")}):
        content = files[damaged]
        start = rng.randrange(max(len(content) - 512, 1))
        zeroed = content[:start] + bytes(512) + content[start + 512 :]
        for version, data, right in ((now, stored, expected), (later, more, expected_later)):
            folder.keep_only(())
            for file, whole in files.items():
                file.write_bytes(zeroed if file == damaged else whole)
            assert_same(analyse(version, data, folder), right)


def test_a_new_rule_changes_saved_conclusions_without_judging_again(folder):
    story = FrameStory().quiet(12)
    slow, stored = story.run(story.open(), by(300, "a")), story.stored()
    assert conclusion(analyse(source(), stored, folder), slow) == "slower"
    before = segments_in(folder)
    ruled = analyse(source((BenchmarkRule(match="a", ignore=True),)), stored, folder)
    assert (conclusion(ruled, slow), segments_in(folder)) == ("unchanged", before)


def test_a_lost_segment_is_never_replaced_by_one_of_newer_data(db):
    story = Story(db).quiet(3)
    story.history()
    cached = load_history(db, None, None)
    shutil.rmtree(f"{db}.cache")
    story.quiet(1).save()
    with pytest.raises(SpeedstatsError, match="changed while it was being read"):
        cached.measurements_of(cached.runs)


def test_an_interrupted_analysis_goes_on_where_it_stopped(db, folder, monkeypatch):
    monkeypatch.setattr(judging, "_CHECKPOINT_EVERY_S", 0)
    Story(db).quiet(20).save()
    (now,), shares = read_sources(db, None), []

    def history(on_progress):
        return Analyser(now, lambda: open_stored(db, None, REPO), folder, on_progress).history()

    def interrupt(_, share):
        if share > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        history(interrupt)
    resumed = history(lambda stage, share: stage == "Judging the runs" and shares.append(share))
    assert shares[0] > 0.6
    assert_same(resumed, load_history(db, None, None))


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    now, stored = source(), FrameStory().quiet(12).stored()
    assert_same(analyse(now, stored, CacheFolder(tmp_path / "file" / "cache")), analyse(now, stored))


def test_what_other_versions_cached_is_ignored_and_removed(db):
    expected = Story(db).quiet(6).history()
    (own,) = db.with_name(f"{db.name}.cache").iterdir()
    shutil.rmtree(own)
    for older in (own.with_suffix("") / "version", own.with_suffix(".saved")):
        older.mkdir(parents=True)
        (older / "index").write_bytes(b"of another layout")
    assert_same(load_history(db, None, None), expected)
    assert list(own.parent.iterdir()) == [own]
