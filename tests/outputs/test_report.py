import hashlib
import json
import re
from dataclasses import replace
from datetime import date, timedelta

from markdown_it import MarkdownIt

from ingest.settings import load_settings
from speedstats.answers.assessment import assess
from speedstats.outputs.report import MAX_LENGTH
from tests.loopback_github import LoopbackGitHub
from tests.repository import Repository
from tests.stories import HOSTILE, REPO, TABLE_SETTINGS, Story, TableStory, by


def rendered(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


def test_the_whole_story(cli, story):
    pr = story.run(story.open(), by(8, 16, 8))
    with LoopbackGitHub(story.pulls.values(), story.comments) as hub:

        def review(*flags, status):
            cli("ingest", REPO, "--api-url", hub.url)
            cli("report", "--pr", pr, "--check", *flags, "--api-url", hub.url, status=status)
            return [comment for comment in hub.thread(REPO, pr) if "speedstats:report" in comment.body]

        assert review(status=3) == []
        (slow,) = review("--post", status=3)
        assert "**Slower: net at batch" in slow.body
        assert review("--post", status=3) == [slow]

        story.run(pr)
        hub.add(comments=[replace(story.comments[-1], github_id=None, posted_at=None, updated_at=None)])
        (fixed,) = review("--post", status=0)
        assert fixed.github_id == slow.github_id
        assert "**Unchanged" in fixed.body
        assert [request.method for request in hub.requests if request.method != "GET"] == ["POST", "PATCH"]
    assert len(cli("export", "comparisons", "--pr", pr).stdout.splitlines()) == 1 + 2 * 5


def test_only_what_changed_is_unfolded(cli, tmp_path):
    (tmp_path / "speedstats.toml").write_text('dashboard_url = "https://perf.example/"')
    shown, folded = cli("report", "--pr", 9277).stdout.split("<details>")
    assert re.search(r"batch 16, world size 2 \| \*\*slower\*\* \| 139.. ms \| 153.2 ms \| \*\*\+9", shown)
    assert "unchanged" not in shown
    assert rendered(shown).count("<tr>") + rendered(folded).count("<tr>") == 2 + 13
    assert "Bundled sample" in shown
    assert "(https://perf.example/pull_request?pr=9277&" in shown


def test_check_and_strict(cli, story):
    runs = {
        "clean": ({}, 0, 0),
        "slower": ({"change": by(8)}, 3, 3),
        "expected": ({"change": by(8)}, 0, 0),
        "spike": ({"change": by(8, 16)}, 0, 3),
        "missing": ({"only": (16,)}, 0, 3),
        "empty": ({"only": ()}, 0, 3),
    }
    prs = {name: story.run(story.open(), **options) for name, (options, _, _) in runs.items()}
    story.save()
    cli("note", "--pr", prs["expected"], "--status", "expected")
    for name, (_, plain, strict) in runs.items():
        cli("report", "--pr", prs[name], "--check", status=plain)
        cli("report", "--pr", prs[name], "--check", "--strict", status=strict)
    cli("report", "--pr", prs["slower"])
    assert "Nothing is stored of #5" in cli("report", "--pr", 5, "--check", status=1).stderr


def test_the_sample_is_never_posted(cli):
    with LoopbackGitHub() as hub:
        assert "never posted" in cli("report", "--pr", 9277, "--post", "--api-url", hub.url, status=1).stderr
        assert hub.requests == []


def test_names_and_notes_stay_text(cli, story):
    runner = HOSTILE.replace("多卡", "#12 :smile: www.example.org")
    pr = story.quiet(6, runner=runner).run(story.open(), by(8), runner=runner)
    story.save()
    cli("note", "--pr", pr, "--status", "investigating", "--text", f"{HOSTILE}\n\n# heading\n</details>")
    html = rendered(cli("report", "--pr", pr).stdout)
    assert set(re.findall(r"<(\w+)", html)) == {
        "p",
        "strong",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "ul",
        "li",
        "code",
    }
    assert not re.search(r"@\w|(?<!<code>)#\d|://|:smile|www\.e", html)
    assert "*b* __c__" in html


def test_thousands_of_benchmarks_fit_with_the_worst_first(cli, db, tmp_path):
    (tmp_path / "speedstats.toml").write_text(TABLE_SETTINGS)
    story = TableStory(db, 1000)
    story.times = story.level = {f"{name} 多卡 \\| x": time for name, time in story.times.items()}
    names = list(story.times)
    pr = story.quiet(12).run(story.open(), by(30, *names) | by(45, names[567]))
    story.save(load_settings())
    report = cli("report", "--pr", pr).stdout
    rows = re.findall(r"<tr>\n(<td.*?)</tr>", rendered(report), re.DOTALL)
    assert 0.9 * MAX_LENGTH < len(report.encode()) < MAX_LENGTH
    assert "case_567 多卡 | x" in rows[0]
    assert {row.count("<td") for row in rows} == {6}
    assert f"{1000 - len(rows):,} more did not fit" in report
    assert not re.search("OneFlow|PyTorch", report)


def test_with_a_commit_only_its_figures_count(cli, story):
    pr, (slow, fixed, unmeasured) = story.open(), (digit * 40 for digit in "abc")
    for commit, change in ((slow, by(8)), (fixed, {})):
        story.run(pr, change)
        story.comments[-1] = replace(story.comments[-1], commit=commit)
    story.save()
    cli("report", "--pr", pr, "--commit", slow[:7].upper(), "--check", status=3)
    cli("report", "--pr", pr, "--commit", fixed, "--strict")
    report = cli("report", "--pr", pr, "--commit", unmeasured, "--strict", status=3).stdout
    assert ("no result" in report.lower(), "ccccccc" in report) == (True, True)
    assert "it has no result" in cli("report", "--pr", pr, "--commit", unmeasured, "--check", status=3).stderr


def test_figures_that_name_no_commit_count_only_from_a_given_time():
    story = Story().quiet(30)
    pr = story.run(story.open(), by(8))
    pushed = story.now + timedelta(minutes=1)
    assert assess(story.history(), f"#{pr}", "a" * 40, pushed).rows.is_empty()
    story.run(pr)
    assert assess(story.history(), f"#{pr}", "a" * 40, pushed).conclusion == "unchanged"
    assert assess(story.history(), f"#{pr}", "a" * 40).rows.is_empty()


def test_a_merge_commit_has_the_verdict_of_its_pull_request(cli, story):
    story.merge(story.run(story.open(), by(8)), merge_commit="d" * 40)
    story.save()
    cli("report", "--commit", "ddddddd", "--check", status=3)
    assert "No commit eeeeeee" in cli("report", "--commit", "eeeeeee", status=1).stderr
    assert "7 digits" in cli("report", "--commit", "main", status=2).stderr
    assert "--pr" in cli("report", status=2).stderr


def test_in_a_clone_any_revision_names_a_commit(cli, tmp_path):
    clone = Repository(tmp_path)
    commits = [clone.commit() for _ in range(14)]
    rows = [f"{sha},parse,{100 if number < 13 else 900},ms" for number, sha in enumerate(commits)]
    cli("import", "-", "--repo", REPO, stdin="\n".join(["commit,benchmark,value,unit", *rows]))
    assert commits[-1][:7] in cli("report", "--commit", "HEAD", "--check", status=3).stdout
    assert commits[-1][:7] in cli("note", "--commit", "HEAD", "--status", "expected").stderr
    assert commits[-4][:7] in cli("compare", "HEAD~3", "HEAD").stdout
    assert "names nothing" in cli("compare", "nowhere", status=1).stderr


def test_no_command_prints_what_a_jobs_log_would_obey(cli, monkeypatch):
    names = "##[error]x", "::error::y"
    rows = [
        f"{number:07x},2024-01-{number:02},{name},{100 if number < 20 else 900},ms"
        for number in range(1, 29)
        for name in names
    ]
    cli("import", "-", "--repo", REPO, stdin="\n".join(["commit,date,benchmark,value,unit", *rows]))
    commands = (
        ("report", "--commit", f"{20:07x}"),
        ("compare", "2024-01-02", "--format", "csv"),
        ("export", "changes"),
        ("digest", "--since", "2024-01-01"),
    )
    assert "##[error]x" in cli(*commands[1]).stdout
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    for command in commands:
        printed = cli(*command).output
        assert "error" in printed
        assert not re.search(r"##\[|^\s*::", printed, re.MULTILINE)


def test_a_commit_with_no_pull_request_is_a_full_citizen(cli, tmp_path):
    (tmp_path / "speedstats.toml").write_text('dashboard_url = "https://perf.example"')
    hashes = [hashlib.sha1(bytes([number])).hexdigest() for number in range(40)]
    rows = [
        f"{sha},{date(2024, 1, 1) + timedelta(days=number)},{name},{value},{unit}"
        for number, sha in enumerate(hashes)
        for name, value, unit in (
            ("heap", 4096 if number < 25 else 5120, "bytes"),
            ("parse", (1000 if number < 25 else 800) + number % 3, "ops/s"),
        )
    ]
    (tmp_path / "runs.csv").write_text("\n".join(["commit,date,benchmark,value,unit", *rows]))
    cli("import", "runs.csv", "--repo", REPO)
    culprit = hashes[25]
    report = cli("report", "--commit", culprit[:8], "--check", status=3).stdout
    for part in (
        "| 4.00 KiB | 5.00 KiB | **+25.0%** |",
        "ops/s | **−20.0%** |",
        f"`{culprit[:7]}`",
        f"?commit={culprit}",
    ):
        assert part in report
    cli("note", "--commit", culprit[:8], "--status", "expected")
    cli("report", "--commit", culprit, "--check")
    for flags, metrics in (
        ((), ["time"]),
        (("--metric", "size"), ["size"]),
        (("--metric", "all"), ["size", "time"]),
    ):
        found = json.loads(cli("export", "changes", "--format", "json", *flags).stdout)
        assert sorted(row["metric"] for row in found) == metrics
        assert {(row["pr"], row["commit"]) for row in found} == {(None, culprit)}
        assert all((row["after_ms"] is None) == (row["metric"] != "time") for row in found)
    assert "all, size, time" in cli("export", "changes", "--metric", "speed", status=1).stderr
