"""In a clone, git supplies what result files leave out."""

import json
from datetime import timedelta

import pytest

from ingest.jobs.importing import import_files
from ingest.locations import sample_path
from ingest.store.reading import read_sources, read_stored
from tests.ingest.samples import REPO, shown
from tests.repository import START, Repository

RESULTS = json.dumps([{"name": "parse", "value": 5, "unit": "ms"}])


@pytest.fixture
def clone(tmp_path, monkeypatch):
    repository = Repository(tmp_path / "clone")
    repository.git("remote", "add", "origin", f"git@github.com:{REPO}.git")
    monkeypatch.chdir(repository.folder)
    return repository


@pytest.fixture
def measure(cli):
    return lambda revision, *flags: cli("import", "-", "--commit", revision, *flags, stdin=RESULTS).stderr


def commits(db, *columns, repo=REPO):
    return next(read_stored(db, None, [repo])).commits.select(columns).rows()


def test_git_gives_the_repository_the_facts_and_the_commits_between(clone, measure, cli, db):
    for title in ("Before", "First", "Skipped (#12)", "Last", "After"):
        clone.commit(title=title)
    assert "Warning" not in measure("HEAD~1") + measure(clone.commits[1][:8])
    assert commits(db, "commit", "pr", "title", "author", "committed_at", "contiguous") == [
        (clone.commits[1], None, "First", "dev", START + timedelta(1), False),
        (clone.commits[2], 12, "Skipped", "dev", START + timedelta(2), True),
        (clone.commits[3], None, "Last", "dev", START + timedelta(3), True),
    ]
    assert read_sources(db, None)[0].default_branch == "main"
    measure("HEAD")
    assert "removed 1 run, 1 commit" in cli("forget", "--commit", "HEAD~1", "--yes").stderr
    assert commits(db, "title") == [("First",), ("Skipped",), ("Last",), ("After",)]
    assert "nor a revision" in cli("import", "-", "--commit", "HEAD~9", stdin=RESULTS, status=1).stderr


def test_the_order_is_that_of_first_parents_whatever_the_dates_and_hashes_of_a_table(clone, cli, db):
    clone.commits = [None] * 9  # which dates the next commit later than those after it
    hashes = [clone.commit()]
    clone.commits = []
    hashes += [clone.commit(), clone.commit()]
    rows = [f"{sha[:7]},2024-03-0{3 - n},parse,5,ms" for n, sha in enumerate(hashes)]
    cli("import", "-", stdin="\n".join(["commit,date,benchmark,value,unit", *reversed(rows)]))
    assert commits(db, "commit", "contiguous") == list(zip(hashes, [False, True, True], strict=True))


def test_a_commit_of_another_branch_is_not_the_default_branchs_until_it_lands(clone, measure, db):
    clone.commit()
    measure("HEAD")
    clone.git("switch", "--create", "work")
    clone.commit()
    assert "not on the default branch, so it is filed under work" in measure("HEAD")
    assert commits(db, "branch") == [(None,), ("work",)]
    clone.git("switch", "main")
    clone.git("merge", "--ff-only", "work")
    clone.commit()
    measure("HEAD")
    assert commits(db, "branch", "contiguous") == [(None, False), (None, True), (None, True)]


def test_unmeasured_commits_that_a_force_push_replaced_are_no_candidates(clone, measure, db):
    first, _, dropped = (clone.commit() for _ in range(3))
    measure(first)
    measure(dropped)
    clone.git("reset", "--hard", first)
    kept = [clone.commit(), clone.commit()]
    measure("HEAD")
    assert [commit for (commit,) in commits(db, "commit")] == [first, dropped, *kept]


def test_shallow_clones_show_where_commits_were_skipped(clone, measure, db, tmp_path, monkeypatch):
    for number, pushed in enumerate((1, 1, 2)):
        for _ in range(pushed):
            clone.commit()
        clone.git("clone", "--depth", "1", clone.folder.as_uri(), str(tmp_path / str(number)))
        monkeypatch.chdir(tmp_path / str(number))
        measure("HEAD", "--repo", REPO)
    assert commits(db, "title", "contiguous") == [
        ("Change 1", False),
        ("Change 2", True),
        ("Change 4", False),
    ]


def test_with_no_git_a_hash_is_taken_as_given_and_the_repository_is_neutral(clone, measure, db, monkeypatch):
    sha = clone.commit()
    monkeypatch.setenv("PATH", "")
    assert "filed under local/project. --repo names yours" in measure(sha)
    assert commits(db, "commit", "title", "url", repo="local/project") == [(sha, None, None)]


def test_only_oneflows_format_is_filed_under_oneflow(cli, measure, db):
    cli("import", sample_path())
    assert "of local/project" in measure("a" * 40)
    assert "of Oneflow-Inc/oneflow" in cli("import", "-", "--pr", 1, stdin=shown(100)).stderr


@pytest.mark.parametrize(("stored", "expected"), [("upstream/flow", "upstream/flow"), ("other/tool", REPO)])
def test_the_only_repository_takes_a_forks_results_but_not_another_projects(
    clone, measure, db, stored, expected
):
    import_files(db, None, [("results", RESULTS.encode())], repo=stored, commit="a" * 40)
    assert f"of {expected}:" in measure(clone.commit())
