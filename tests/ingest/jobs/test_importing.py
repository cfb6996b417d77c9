import gzip
import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from ingest.errors import SpeedstatsError
from ingest.files import contents, decoding, json_stream
from ingest.jobs.forgetting import forget
from ingest.jobs.importing import import_files
from ingest.locations import sample_path
from ingest.store.reading import read_stored
from tests.github_json import comment_json, pull_json
from tests.ingest.result_samples import SHA, TOOLS
from tests.ingest.samples import (
    BOT,
    GITHUB_PAGE,
    REPO,
    REST,
    at,
    body,
    comment,
    dated_page,
    gh_view,
    output,
    page,
    pull,
    read_tables,
    result,
    run,
    shown,
    times,
)
from tests.releases import FIXTURES


def load(db, text, name="7.txt", **place):
    return import_files(db, None, [(name, text if isinstance(text, bytes) else text.encode())], **place)


def test_a_page_with_authors_above_has_no_dates(db):
    preview = f"[{BOT}]\n\nView latest API docs preview at: https://example.org/docs/{REPO}/pr/41/\n"
    cited = "[dev]\n\nLike docs preview at: https://example.org/docs/acme/other/pr/40/\n\n"
    assert not load(db, page(100, None, 100) + cited + preview, "saved.txt").errors
    tables = read_tables(db, None)
    assert times(db) == [100, None, 100]
    assert tables.runs["posted_at"].null_count() == 3
    assert tables.pulls.select("repo", "pr", "title", "author").rows() == [
        (REPO, 41, "Fuse two kernels", "dev")
    ]


def test_a_page_with_dates_below_has_only_the_day_and_the_hour(db):
    load(db, dated_page(100, 110))
    tables = read_tables(db, None)
    assert tables.runs["posted_at"].to_list() == [at(60), at(120)]
    assert tables.pulls["title"].to_list() == ["Fuse two kernels"]


def test_githubs_own_page_gives_the_bots_runs_and_invents_no_date(db):
    load(db, GITHUB_PAGE, "saved.txt")
    tables = read_tables(db, None)
    assert times(db, 77) == [100, 110]
    assert tables.runs["posted_at"].null_count() == 2
    assert tables.pulls.select("title", "state", "merged_at").rows() == [("Fuse two kernels", "merged", None)]


def test_html_is_read_as_its_visible_text(db):
    text = html.escape(shown(100))
    load(db, f"""<!DOCTYPE html><html><head>
        <title>A &amp; B by dev · Pull Request #9 · {REPO} · GitHub</title>
        <script>let x = "<p>{text}";</script></head><body><!-- <p>{text} -->
        <h3><strong><a title="a > b">github-actions</a>\n <span>bot</span></strong>
        commented\n Mar 1, 2022</h3>
        <table><tr><td><details><summary>Speed stats:</summary><pre><code>{output(result(100))}</code></pre>
        </details></td></tr></table></body></html>""", "saved.html")  # fmt: skip
    assert read_tables(db, None).comparisons.select("repo", "pr", "title").rows() == [(REPO, 9, "A & B")]


def test_pasted_text_may_hold_several_runs(db):
    texts = [f"[INFO]\nstarting\n{write(result(100))}\n{write(result(110))}" for write in (body, output)]
    import_files(db, None, [(f"{pr}.txt", text.encode()) for pr, text in enumerate(texts, 1)])
    assert times(db) == [100, 110] * 2


def test_an_encoding_that_lost_the_marks_says_so(db):
    outcome = load(db, page(100, title="Café").encode("cp1252", "replace"))
    assert read_tables(db, None).comparisons.select("title", "speed_gate").rows() == [("Café", None)] * 2
    assert any("7.txt: PR 7, line 7: the gate's mark was lost" in warning for warning in outcome.warnings)


def test_exports_name_their_repository_and_pull_request(db):
    on_issue = comment_json(run(99, 100, 50), on_pull=False)
    on_code = comment_json(run(7, 1, 51)) | {"diff_hunk": "@@"}
    merged = pull(7, state="merged", merged_at=at(9), merge_commit="abc", base_branch="release")
    exports = [
        [*REST, on_issue, on_code],
        [pull_json(merged), pull_json(pull(8))],
        gh_view(9, [run(9, 90, 52)]),
    ]
    import_files(db, None, [("export.json", json.dumps(export).encode()) for export in exports])
    pulls = read_tables(db, None).pulls
    assert times(db) == [100, 101, 102, 103, 90]
    assert pulls.select("repo", "pr", "state", "merge_commit", "branch").rows() == [
        (REPO, 7, "merged", "abc", "release"), (REPO, 8, "open", None, None), (REPO, 9, "open", None, None),
    ]  # fmt: skip


def test_the_cut_of_gh_pr_list_is_a_warning(cli, db):
    listed = [gh_view(7, [comment(7, "LGTM", n) for n in range(100)]), gh_view(8, [run(8, 100, 200)])]
    [warning] = load(db, json.dumps(listed), "list.json").warnings
    assert re.search(r"100 comments.* #7\. .*gh pr view", warning)
    assert "without --pr" in cli("import", "-", "--pr", 7, stdin=json.dumps(listed), status=1).stderr


def test_an_uploads_fields_fill_gaps_and_a_commands_flags_override_with_a_warning(cli, db):
    uploads = [("6.txt", page(106)), ("saved.txt", GITHUB_PAGE), ("saved.txt", page(108))]
    import_files(db, None, [(name, text.encode()) for name, text in uploads], repo=REPO, pr=8)
    assert [times(db, pr) for pr in (6, 8, 77)] == [[106], [108], [100, 110]]
    assert "is of #77, and was filed under #9" in cli("import", "-", "--pr", 9, stdin=GITHUB_PAGE).stderr
    assert times(db, 9) == [100, 110]


@pytest.mark.parametrize(
    ("ending", "cause"), [(', {"id": 5, "bo', "cut off"), ('{"message": "Server Error"}', "Server Error")]
)
def test_an_export_that_broke_off_is_an_error_and_its_whole_comments_load(db, ending, cause):
    [error] = load(db, json.dumps(REST)[:-1] + ending).errors
    assert cause in error
    assert len(times(db)) == 4


def test_one_bad_file_among_many_is_named_and_the_others_load(cli, db, tmp_path):
    (tmp_path / "pages/deep").mkdir(parents=True)
    files = {
        "pr-1.txt": page(100).encode(),
        "deep/2.txt.gz": gzip.compress(page(200).encode()),
        "3.txt": bytes(range(256)),
        "4.txt": b"Dear diary",
        "5.txt": b"",
        "logo.png": b"\x89PNG",
    }
    for name, data in files.items():
        (tmp_path / "pages" / name).write_bytes(data)
    errors = re.findall(r"Error: (\S+):", cli("import", "pages", "missing.txt", status=1).stderr)
    assert sorted(Path(name).name for name in errors) == ["3.txt", "4.txt", "5.txt", "missing.txt"]
    assert times(db) == [100, 200]


def test_globs_and_standard_input_and_flags_that_override(cli, db, tmp_path):
    for n in (2, 10):
        (tmp_path / f"run{n}.txt").write_text(shown(n))
    assert "--pr" in cli("import", "run*.txt", status=1).stderr
    assert not db.exists()
    cli("import", "run*.txt", "-", "--pr", 5, "--repo", REPO, stdin=GITHUB_PAGE)
    assert sorted(times(db, 5)) == [2, 10, 100, 110]
    assert times(db).index(2) < times(db).index(10)
    cli("import", "-", "--pr", 6, stdin=shown(1))
    assert read_tables(db, None).repos["repo"].to_list() == [REPO]


def test_try_names_the_author_that_would_have_to_be_configured(cli):
    export = json.dumps([comment_json(run(7, 100, author="ci-robot"))])
    assert 'authors = ["ci-robot"]' in cli("try", "-", stdin=export, status=1).stdout


def test_the_sample_can_be_imported_like_any_export(cli, db):
    sample = read_tables(db, None).comparisons
    cli("import", sample_path())
    assert read_tables(db, None).comparisons.equals(sample)


def test_a_comment_of_a_megabyte_with_half_a_surrogate_loads(db):
    text = body(result(100), "x" * 2**20 + "\ud83d\0", result(50, 8))
    assert not load(db, json.dumps(comment_json(comment(7, text)))).errors
    assert read_tables(db, None).comparisons.height == 2


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"[" * 50_000, "nested deeper"),
        (b'{"a":' * 9000, "nested deeper"),
        (b"<html>" + b"<div>" * 9000, "nested deeper"),
        (gzip.compress(b"a" * 200_000), "limit"),
        (gzip.compress(b'[{"body": "' + b"a" * 200_000), "limit"),
        (gzip.compress(b"[" + b'{"number": 1},' * 40_000), "limit"),
        (gzip.compress(page(100).encode())[:-20], "gzip"),
        (b'{"name": "a package", "version": 1}', "not GitHub's"),
        (b'{"body": "x", "created_at": "yesterday"}', "not a time"),
    ],
    ids=range(9),
)
def test_what_is_past_a_limit_or_not_ours_is_refused_by_name(db, monkeypatch, data, cause):
    monkeypatch.setattr(decoding, "_CHUNK_BYTES", 10_000)
    monkeypatch.setattr(decoding, "MAX_FILE_BYTES", 300_000)
    for module in (contents, json_stream):
        monkeypatch.setattr(module, "MAX_TEXT_CHARS", 100_000)
    [error] = load(db, data).errors
    assert error.startswith("7.txt: ")
    assert cause in error


def test_json_after_prose_is_refused_not_read_as_one_run(db):
    assert "before the JSON" in load(db, f"Here you are:\n{json.dumps(REST)}").errors[0]


def test_a_file_that_names_no_repository_joins_those_that_do(db):
    facts = json.dumps([{"number": 7, "title": "Mine"}]).encode()
    import_files(db, None, [("pulls.json", facts), ("comments.json", json.dumps(REST).encode())])
    assert read_tables(db, None).pulls.select("repo", "title").rows() == [(REPO, "Mine")]


def test_a_small_gzip_of_millions_of_records_is_refused_before_it_is_parsed(db):
    [error] = load(db, gzip.compress(b"[" + b'{"number":1},' * 2_000_000)).errors
    assert "200 times its size" in error


def test_odd_paths_and_an_unreadable_subfolder_fail_by_name(cli, tmp_path, monkeypatch):
    def scandir(path, usual=os.scandir):  # permissions would not stop a test that runs as root
        if Path(path).name == "private":
            raise PermissionError(13, "Permission denied", path)
        return usual(path)

    (tmp_path / "pages/private").mkdir(parents=True)
    (tmp_path / "pages/1.txt").write_text(page(100))
    (tmp_path / "loop").symlink_to("loop")
    monkeypatch.setattr(os, "scandir", scandir)
    told = cli("import", "pages", "~$8820.txt", "loop", "x" * 300, status=1).stderr
    assert re.findall(r"Error: (\S+):", told) == ["pages/private", "~$8820.txt", "loop", "x" * 300]
    assert "private: Permission denied" in told
    assert "1 new run" in told
    assert "leads back to itself" in cli("status", "--db", "loop", status=1).stderr


@pytest.mark.parametrize(("closed", "command"), [(0, ["import", "-"]), (1, ["status"])])
def test_a_closed_stream_is_named(closed, command):
    line = [sys.executable, "-m", "speedstats", *command]
    done = subprocess.run(line, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: os.close(closed))
    assert (done.returncode, "is closed." in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_a_folder_of_asv_gives_its_results_and_nothing_about_its_other_files(cli, db, tmp_path):
    (tmp_path / "results/box").mkdir(parents=True)
    files = {"benchmarks": {"version": 2}, "box/machine": {"machine": "box"}, "box/b-py3": TOOLS["asv"]}
    for name, content in files.items():
        (tmp_path / f"results/{name}.json").write_text(json.dumps(content))
    assert cli("import", "results", "--repo", REPO).stderr.startswith(f"Read 1 file of {REPO}: 1 new run.")


def test_uncommitted_work_is_no_run_of_the_default_branch(db):
    dirty = json.dumps(TOOLS["pytest"] | {"commit_info": {"id": SHA[0], "dirty": True}})
    assert "speedstats measure" in load(db, dirty).errors[0]
    assert load(db, dirty, pr=7).new_runs == 1


def test_a_table_with_dates_and_no_commits_is_a_history_by_date(db):
    def table(*days):
        return "date,benchmark,value,unit\n" + "".join(f"2024-01-0{day},parse,5,ms\n" for day in days)

    assert "--commit" in load(db, table(1)).errors[0]
    assert "without --commit" in load(db, table(1, 2), commit=SHA[0]).errors[0]
    assert [load(db, table(*days), repo=REPO).new_runs for days in [(3, 1), (2,)]] == [2, 1]
    [stored] = read_stored(db, None, [REPO])
    assert stored.commits["commit", "url"].rows() == [(f"2024-01-0{day}", None) for day in (1, 2, 3)]


def test_a_filtered_export_adds_nothing_to_the_pages_that_it_came_from(db):
    import_files(db, None, [("sample", sample_path().read_bytes())])
    rows = pl.read_csv(FIXTURES / "da31f04/sample/comparisons.csv.gz", infer_schema=False)
    parts = (rows.filter(batch_size="1"), rows.filter(mode="ddp"), rows)
    outcome = import_files(db, None, [("export", part.write_csv().encode()) for part in parts])
    assert (outcome.errors, outcome.new_runs) == ([], 0)
    assert "32 runs stay" in forget(db, None, import_id=1)  # the parts join the whole; two runs were empty


def test_an_upload_whose_files_may_belong_to_either_of_two_repositories_asks_which(db):
    upload = [("7.txt", page(100).encode()), ("comments.json", json.dumps(REST).encode())]
    with pytest.raises(SpeedstatsError, match=f"Give {REPO} or on/screen"):
        import_files(db, None, upload, shown_repo="on/screen")
    assert not db.exists()
    assert "of on/screen" in import_files(db, None, upload[:1], shown_repo="on/screen").summary


def test_comments_that_nothing_reads_get_a_warning_that_names_the_file(db):
    [warning] = load(db, json.dumps([comment_json(comment(7, "LGTM"))]), "talk.json").warnings
    assert warning.startswith("talk.json: no comment in it holds results")


def test_an_import_reports_its_progress_and_an_interruption_changes_nothing(db):
    def report(line):
        lines.append(line)
        if line.startswith("Storing the runs"):
            raise KeyboardInterrupt

    load(db, page(100))
    before, lines = db.read_bytes(), []
    with pytest.raises(KeyboardInterrupt):
        import_files(db, None, [(f"{pr}.txt", page(100).encode()) for pr in (8, 9)], progress=report)
    assert "Reading 9.txt, file 2 of 2" in lines
    assert (db.read_bytes(), list(db.parent.glob("*.new*"))) == (before, [])
