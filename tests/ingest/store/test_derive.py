"""Whatever a format's reader says reaches the frames that readers get."""

import pytest

from ingest.formats import catalogue
from ingest.formats.catalogue import CommentFormat, FileFormat
from ingest.model import Benchmark, Commit, Measurement, ResultFile, Run
from ingest.store import columns
from ingest.store.reading import read_stored
from ingest.store.writer import save
from tests.ingest.samples import REPO, at, comment, pull, run

SIZE = Benchmark("app", metric="size", unit="B")


@pytest.fixture
def saved(db):
    """Saves records and reads them back, with two formats that fill in more than OneFlow's does."""

    def jobs(lines):
        figure = Measurement(SIZE, 0, spread=1, tick=2, base=3, base_spread=4, reference=5)
        return [Run(measurements=(figure,), suite=name, only_changes=True) for name in lines[1:]]

    def history(file):
        return [
            Run(measurements=(Measurement(SIZE, n),), commit=Commit(f"c{n}", title="Fix"), measured_at=at(n))
            for n in file.content
        ]

    def save_and_read(*records):
        save(db, None, records)
        return next(read_stored(db, None, [REPO]))

    catalogue.COMMENT_FORMATS.append(
        CommentFormat(name="jobs", claims=lambda lines: "jobs" in lines, read=jobs)
    )
    catalogue.FILE_FORMATS.append(FileFormat(name="history", claims=lambda file: True, read=history))
    yield save_and_read
    catalogue.COMMENT_FORMATS.pop()
    catalogue.FILE_FORMATS.pop()


def test_one_comment_holds_several_jobs_in_any_metric(saved):
    stored = saved(comment(1, "jobs\nlinux\nmac"))
    assert stored.runs["run", "suite", "only_changes"].rows() == [(1, "linux", True), (1, "mac", True)]
    assert stored.benchmarks["benchmark", "model", "unit", "worse"].rows() == [
        ("linux: app, size", "app", "B", 1),
        ("mac: app, size", "app", "B", 1),
    ]
    assert stored.measurements["run_id"].equals(stored.runs["run_id"])
    assert stored.measurements.row(1)[1:8] == ("mac: app, size", 0, 1, 2, 3, 4, 5)
    for name, frame in vars(stored).items():
        assert frame.schema == getattr(columns, name.upper())


def test_a_newer_history_adds_only_its_new_commits(saved):
    saved(ResultFile(repo=REPO, name="data", content=bytes([1, 2]), runner="arm"))
    stored = saved(
        ResultFile(repo=REPO, name="data", content=bytes([2, 3]), runner="arm"),
        pull(7, state="merged", merge_commit="c2"),
    )
    assert stored.runs["pr", "commit", "on_branch", "run", "runner", "posted_at"].rows() == [
        (None, f"c{n}", True, 1, "arm", at(n)) for n in (1, 2, 3)
    ]
    assert stored.commits["commit", "pr"].rows() == [("c1", None), ("c2", 7), ("c3", None)]
    assert stored.pulls["pr"].to_list() == [7]


def test_a_file_of_a_pull_request_is_numbered_among_its_comments(saved):
    stored = saved(run(7, 100, 1), run(7, 110, 9), ResultFile(repo=REPO, pr=7, name="r", content=bytes([5])))
    assert stored.runs["run", "commit", "on_branch"].rows() == [
        (1, None, False),
        (2, "c5", False),
        (3, None, False),
    ]


def test_a_pull_request_names_its_branch_unless_that_is_the_default(saved):
    bases = ["main", "main", "master", "v1", None]
    stored = saved(*(pull(pr, base_branch=base) for pr, base in enumerate(bases, 1)))
    assert stored.pulls["branch"].to_list() == [None, None, None, "v1", None]
