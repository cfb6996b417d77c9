"""Tables that were kept up to date record by record equal those derived from nothing."""

import json
import random

from ingest.model import ResultFile
from ingest.settings import BenchmarkRule, Settings
from ingest.store import derive, file, queries
from ingest.store.reading import open_stored, read_sources, read_stored
from ingest.store.records import key_of
from ingest.store.removal import Removal
from ingest.store.writer import save, writing
from tests.ingest.samples import REPO, at, frames_of, run

SHA = [digit * 40 for digit in "abc"]


def result(commit, ms=5, names=("parse",), **facts):
    content = json.dumps([{"name": name, "value": ms, "unit": "ms"} for name in names]).encode()
    return ResultFile(repo=REPO, content=content, commit=commit, **facts)


def random_record(rng):
    minutes, pr = rng.randrange(4), rng.choice([0, 0, 1])
    if rng.random() < 0.25:
        return run(1, rng.choice([100, 110, None]), minutes, updated_at=at(rng.randrange(4, 9)))
    commit, names = rng.choice(SHA)[: rng.choice([7, 40])], rng.sample(["parse", "emit"], rng.randint(1, 2))
    facts = {"measured_at": rng.choice([None, at(minutes)]), "runner": rng.choice([None, "arm"])}
    return result(commit, rng.choice([5, 6]), names, pr=pr, **facts)


def test_any_order_of_imports_edits_and_forgetting_gives_what_a_rebuild_gives(db):
    rng = random.Random(0)
    save(db, None, [run(9, 100, 99)])
    with writing(db, None) as writer:
        for step in range(1, 13):
            if step % 3:
                writer.add(random_record(rng) for _ in range(4))
                writer.publish()
            else:
                ways = [Removal(writer.import_id), Removal(repo=REPO, commits=(rng.choice(SHA),))]
                writer.remove(rng.choice(ways), preview=False)
    [kept_up] = read_stored(db, None, [REPO])
    [rebuilt] = read_stored(db, Settings(runner_aliases=(("unused", "alias"),)), [REPO])
    assert kept_up.runs.height > 3
    for name, frame in frames_of(kept_up).items():
        assert frame.drop("benchmark_id", strict=False).equals(
            vars(rebuilt)[name].drop("benchmark_id", strict=False)
        )


def test_a_new_commit_needs_no_earlier_file_and_leaves_the_other_runs_as_they_are(db):
    save(db, None, [result(SHA[0]), result(SHA[1], 6)])
    [before] = read_stored(db, None, [REPO])
    with file.drafting(db) as draft:
        draft.con.execute("UPDATE contents SET zlib = 'unreadable'")
        draft.keep = True
    save(db, None, [result(SHA[2], 7, ("parse", "emit"))])
    with open_stored(db, None, REPO) as (stored, figures):
        assert stored.runs.head(2).equals(before.runs)
        assert (stored.runs["digest"].n_unique(), stored.runs["lineup"].n_unique()) == (3, 2)
        assert figures(stored.runs["run_id"].tail(1))["benchmark", "value"].rows() == [(0, 7), (1, 7)]
    assert stored.version == read_sources(db, None)[0].version != before.version


def test_the_statistic_and_the_rules_are_remembered_and_a_rule_derives_nothing_again(db, monkeypatch):
    rules = (BenchmarkRule(match="parse", ignore=True),)
    save(db, Settings(statistic="min"), [result(SHA[0])])
    monkeypatch.delattr(derive, "rebuild")
    save(db, Settings(statistic="min", rules=rules))
    assert read_sources(db, None)[0].rules == rules
    with file.opened(db) as con:
        assert file.remembered_settings(con).statistic == "min"


def test_a_forgotten_file_stays_out_of_a_sync_and_is_a_new_record_if_imported_again(db):
    wrong, right = result(SHA[0]), result(SHA[1])
    wrong_id, right_id = ((REPO, 0, key_of(each)) for each in (wrong, right))
    with writing(db, None) as writer:
        writer.add([wrong, right])
        writer.publish()
        writer.remove(Removal(repo=REPO, commits=(SHA[0],)), preview=False)
    with writing(db, None) as writer:
        writer.add_files({wrong_id: wrong})
        writer.forget_files([right_id])
        writer.publish()
        assert (queries.file_ids(db), queries.forgotten_ids(db)) == (set(), {wrong_id, right_id})
        writer.add([wrong])
        writer.publish()
    [(new_id, again)] = queries.load_files(db, queries.file_ids(db))
    assert (new_id != wrong_id, again.reimported, again.content) == (True, 1, wrong.content)
