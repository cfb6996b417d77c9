"""Whatever a format's reader says reaches the frames that readers get."""

import pytest

from ingest.formats import parsing
from ingest.model import Benchmark, Measurement, Reading, ResultFile, Run
from ingest.store import columns
from ingest.store.reading import read_stored
from ingest.store.writer import save
from tests.ingest.samples import REPO, at, comment, frames_of, pull, run

SIZE = Benchmark("app", metric="size", unit="B")


@pytest.fixture
def saved(db, monkeypatch):
    """Saves records and reads them back, with a format that fills in more than OneFlow's does."""

    def parse(body, author, settings, usual=parsing.parse):
        first, *names = body.split("\n")
        if first != "jobs":
            return usual(body, author, settings)
        figure = Measurement(SIZE, 0, spread=1, resolution=2, base=3, base_spread=4, reference=5)
        return Reading(tuple(Run(measurements=(figure,), suite=name, only_changes=True) for name in names))

    def save_and_read(*records):
        save(db, None, records)
        return next(read_stored(db, None, [REPO]))

    monkeypatch.setattr(parsing, "parse", parse)
    return save_and_read


def test_one_comment_holds_several_jobs_in_any_metric(saved):
    stored = saved(comment(1, "jobs\nlinux\nmac"))
    assert stored.runs["run", "suite", "only_changes"].rows() == [(1, "linux", True), (1, "mac", True)]
    assert stored.benchmarks["benchmark", "model", "unit", "worse"].rows() == [
        ("app, size, linux", "app", "B", 1),
        ("app, size, mac", "app", "B", 1),
    ]
    assert stored.measurements["run_id"].equals(stored.runs["run_id"])
    assert stored.measurements.row(1)[1:8] == ("app, size, mac", 0, 1, 2, 3, 4, 5)
    for name, frame in frames_of(stored).items():
        assert frame.schema == getattr(columns, name.upper())


def test_a_file_of_a_pull_request_is_numbered_among_its_comments(saved):
    content = b'[{"name": "app", "value": 5, "unit": "B"}]'
    file = ResultFile(repo=REPO, pr=7, content=content, commit="c5", measured_at=at(5))
    stored = saved(run(7, 100, 1), run(7, 110, 9), file)
    assert stored.runs["run", "commit", "on_branch"].rows() == [
        (1, None, False),
        (2, "c5", False),
        (3, None, False),
    ]


def test_a_pull_request_names_its_branch_unless_that_is_the_default(saved):
    bases = ["main", "main", "master", "v1", None]
    stored = saved(*(pull(pr, base_branch=base) for pr, base in enumerate(bases, 1)))
    assert stored.pulls["branch"].to_list() == [None, None, None, "v1", None]
