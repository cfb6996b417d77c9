import csv
import io
import json
import subprocess
import sys

import polars as pl
import pytest

import speedstats
from speedstats.answers.public import CHANGES, COMPARISONS
from tests.stories import HOSTILE, Story, by


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout_bytes.decode("utf-8-sig"))))


def test_without_a_database_it_gives_the_sample_and_says_so(cli, db):
    result = cli("export", "comparisons")
    rows = rows_of(result)
    assert (len(rows), tuple(rows[0])) == (227, COMPARISONS)
    assert (rows[0]["subject_ms"], rows[0]["posted_at"], rows[0]["baseline_ms"]) == ("127.618", "", "")
    assert "bundled sample" in result.stderr
    assert list(db.parent.iterdir()) == []


def test_every_format_and_python_give_the_same_table(cli, story, tmp_path):
    story.land(by(9))
    story.quiet(8).save()
    assert_same_in_every_format(cli, tmp_path, "comparisons", COMPARISONS)
    assert_same_in_every_format(cli, tmp_path, "changes", CHANGES)


def assert_same_in_every_format(cli, tmp_path, table, columns):
    loaded = speedstats.load(table)
    cli("export", table, "--output", "out.parquet")
    from_json = json.loads(cli("export", table, "--format", "json").stdout)
    from_csv = rows_of(cli("export", table))
    assert tuple(loaded.columns) == tuple(from_json[0]) == tuple(from_csv[0]) == columns
    assert pl.read_parquet(tmp_path / "out.parquet").equals(loaded)
    assert (
        from_json[-1]["change_pct"]
        == float(from_csv[-1]["change_pct"])
        == pytest.approx(loaded["change_pct"][-1])
    )
    assert from_csv[0].get("posted_at", from_csv[0].get("merged_at")).endswith(":00:00Z")


def test_a_title_stays_text_in_a_spreadsheet(cli, db):
    story, titles = Story(db, times={1: 40.0}), [HOSTILE, "+1", "-2+3", "@x", "\t=1", "  =1"]
    for title in titles:
        story.land(title=title)
    story.save()
    result = cli("export", "comparisons")
    assert result.stdout_bytes.startswith(b"\xef\xbb\xbf")
    assert [row["title"] for row in rows_of(result)] == [
        "'" + t for t in speedstats.load("comparisons")["title"]
    ]
    as_json = json.loads(cli("export", "comparisons", "--format", "json").stdout)
    assert [row["title"].strip() for row in as_json] == [title.strip() for title in titles]


def test_pull_requests_and_repositories_can_be_chosen(cli, db):
    for repo in ("example/one", "example/two"):
        Story(db, repo=repo).quiet(3).save()
    assert len(rows_of(cli("export", "comparisons", "--pr", 100, "--pr", 102))) == 20
    assert {row["repo"] for row in rows_of(cli("export", "comparisons", "--repo", "Example/Two"))} == {
        "example/two"
    }
    assert "no comparisons of #5" in cli("export", "comparisons", "--pr", 5).stderr
    assert "--repo: example/one, example/two" in cli("report", "--pr", 100, status=1).stderr


def test_a_database_with_no_runs_gives_the_columns_and_not_the_sample(cli, db):
    story = Story(db)
    pr = story.open()
    story.save()
    assert cli("export", "changes").stdout.lstrip("\ufeff").strip() == ",".join(CHANGES)
    assert rows_of(cli("export", "comparisons")) == []
    assert "no result, as no run was posted" in cli("report", "--pr", pr).stdout


def test_a_bad_output_is_refused_and_nothing_is_lost(cli, story, db):
    before = story.save().db.read_bytes()
    assert "is the database" in cli("export", "comparisons", "--output", db, status=1).stderr
    assert "No such file" in cli("export", "comparisons", "--output", "no/such.csv", status=1).stderr
    cli("note", "--pr", 101, "--status", "expected")
    refusal = cli("export", "notes", "--output", f"{db}.notes.json", status=1).stderr
    assert "belongs to the database" in refusal
    assert (db.read_bytes(), rows_of(cli("export", "notes"))[0]["status"]) == (before, "expected")


def test_an_unknown_table_names_the_known_ones():
    with pytest.raises(speedstats.SpeedstatsError, match="comparisons, changes, drifts"):
        speedstats.load("runs")


def test_a_mistyped_database_is_never_taken_for_the_sample(cli):
    for command in (
        ("report", "--pr", 9277, "--check"),
        ("note", "--pr", 9277, "--status", "new"),
        ("digest", "--webhook", "http://127.0.0.1:9"),
    ):
        assert "no database at" in cli(*command, "--db", "typo.duckdb", status=1).stderr
    assert "never passes" in cli("report", "--pr", 8820, "--check", status=1).stderr
    with pytest.warns(UserWarning, match="typo.duckdb"):
        speedstats.load("comparisons", "typo.duckdb")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize(
    ("shell", "message"), [('ulimit -f 8; "$@" >all.csv', "too large"), ('"$@" >&-', "closed")]
)
def test_output_that_cannot_be_written_whole_is_a_failure(shell, message):
    command = ["sh", "-c", shell, "sh", sys.executable, "-u", "-m", "speedstats", "export", "comparisons"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (1, True, False)
