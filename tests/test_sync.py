"""`speedstats sync`, between databases that share one bare repository."""

import csv
import io
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from ingest import git
from ingest.errors import SpeedstatsError
from ingest.model import Comment, ResultFile
from ingest.store.file import query
from ingest.store.writer import save
from speedstats.history.notes import stored_notes
from speedstats.sync.data_branch import BRANCH, DataBranch
from tests.repository import Repository

REPO = "example/engine"


class Team:
    """Each person has a database of that name. All work in one clone, whose origin is the bare repository."""

    def __init__(self, folder, cli):
        self.cli, self.folder, self.remote = cli, folder, folder / "remote.git"
        self.clone = Repository(folder / "clone")
        self.clone.git("init", "--bare", str(self.remote))
        self.clone.git("remote", "add", "origin", str(self.remote))

    def run(self, person, *arguments, status=0):
        return self.cli(*arguments, "--db", self.folder / f"{person}.duckdb", status=status)

    def record(self, person, *figures, **facts):
        """Stores a result for each figure."""
        self.store(person, *(result(ms, **facts) for ms in figures))

    def store(self, person, *records):
        save(self.folder / f"{person}.duckdb", None, records)

    def notes(self, person):
        return [(note["status"], note["note"]) for note in stored_notes(self.folder / f"{person}.duckdb")]

    def table(self, person, name):
        return list(csv.DictReader(io.StringIO(self.run(person, "export", name).stdout.lstrip("\ufeff"))))

    def figures(self, person):
        return [ms for (ms,) in query(self.folder / f"{person}.duckdb", "SELECT subject_ms FROM comparisons")]

    def sync(self, *people):
        return [self.run(person, "sync").stderr for person in people][-1]

    def on_remote(self, *arguments):
        return self.clone.git("-C", str(self.remote), *arguments)

    def files(self):
        return self.on_remote("ls-tree", "-r", "--name-only", BRANCH).split()

    def edit_by_hand(self, files):
        editor = Repository(self.folder / "editor")
        editor.git("pull", str(self.remote), BRANCH)
        editor.commit(files)
        editor.git("push", str(self.remote), f"HEAD:{BRANCH}")


def sha(number):
    return f"{number:04}" * 10


def result(ms, name="parse", **facts):
    """Makes a result file, by default of a commit that is named after its figure."""
    content = json.dumps([{"name": name, "value": ms, "unit": "ms"}]).encode()
    return ResultFile(content=content, **{"repo": REPO, "commit": sha(ms)} | facts)


@pytest.fixture
def team(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("speedstats.sync.data_branch._MAX_PAUSE_S", 0.01)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    team = Team(tmp_path, cli)
    monkeypatch.chdir(team.clone.folder)
    return team


def test_results_travel_both_ways_once_and_undated_ones_keep_their_order(team):
    team.record("ci", 5, 3, 9, 1)
    assert "Sent 4 results" in team.sync("ci")
    assert "Received 4 results" in team.sync("laptop")
    assert team.figures("laptop") == team.figures("ci") == [5, 3, 9, 1]

    team.record(
        "laptop", 7, pr=12, runner="多卡", measured_at=datetime.fromisoformat("2024-01-02T03:04:05+02:00")
    )
    team.sync("laptop", "ci")
    tip = team.on_remote("rev-parse", BRANCH)
    assert team.sync("laptop").count("nothing") == 2
    assert team.on_remote("rev-parse", BRANCH) == tip
    ours, theirs = (query(team.folder / f"{who}.duckdb", "FROM comparisons") for who in ("ci", "laptop"))
    assert ours == theirs


def test_the_clone_is_left_as_it_was_and_supplies_the_titles(team):
    commit = team.clone.commit({"tracked": "a"}, "Parse faster")
    team.clone.write({"tracked": "edited", ".git/hooks/pre-push": "#!/bin/sh\nexit 1"})
    Path(".git/hooks/pre-push").chmod(0o755)
    team.record("ci", 5, commit=commit)
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    team.sync("ci", "laptop")
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
    assert team.on_remote("for-each-ref", "--format=%(refname)") == f"refs/heads/{BRANCH}"
    assert [row["title"] for row in team.table("laptop", "comparisons")] == ["Parse faster"]


def test_the_newest_note_wins_everywhere(team):
    team.record("ann", 5)
    team.run("ann", "note", "--commit", sha(5), "--status", "investigating", "--text", "多卡")
    team.sync("ann", "bob")
    assert team.notes("bob") == [("investigating", "多卡")]
    team.run("ann", "note", "--commit", sha(5), "--status", "fixed")
    team.run("bob", "note", "--commit", sha(5), "--status", "expected")
    team.sync("bob", "ann", "bob")
    assert team.notes("ann") == team.notes("bob") == [("expected", "多卡")]


def test_what_was_forgotten_stays_removed_until_someone_imports_it_on_purpose(team):
    team.record("ann", 5, 6)
    team.sync("ann", "bob")
    team.run("ann", "forget", "--commit", sha(6), "--yes")
    assert "Sent 1 removal" in team.sync("bob", "ann")
    team.sync("bob", "new", "ann")
    assert [team.figures(person) for person in ("ann", "bob", "new")] == [[5]] * 3

    team.record("new", 6)
    team.sync("new", "ann")
    assert team.figures("ann") == [5, 6]
    assert set(team.on_remote("log", "--format=", "--name-status", BRANCH).split()[::2]) == {"A"}


def test_either_side_restores_the_other_but_not_a_last_result_that_was_forgotten(team):
    team.record("ann", 5)
    team.sync("ann")
    (team.folder / "ann.duckdb").unlink()
    assert "Received 1 result" in team.sync("ann")
    team.on_remote("branch", "-D", BRANCH)
    assert "Sent 1 result" in team.sync("ann")

    team.run("ann", "forget", "--commit", sha(5), "--yes")
    assert "Sent 1 removal" in team.sync("ann")
    assert "Received nothing" in team.sync("new")


def test_jobs_that_push_at_the_same_moment_all_succeed_without_force(team):
    team.on_remote("config", "receive.denyNonFastForwards", "true")
    branches = [DataBranch(team.folder / f"{number}.sync", "origin", []) for number in range(6)]
    for branch in branches:
        branch.fetch()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: branches[n].add({f"job/{n}": b"own", "job/all": b"same"}), range(6)))
    assert len([path for path in team.files() if path.startswith("job/")]) == 7


def test_comments_tokens_and_other_projects_are_never_sent(team):
    team.store(
        "ann",
        Comment(repo=REPO, pr=1, body="Private", author="dev", github_id=1),
        result(5),
        result(6, name=f"login ghp_{'a' * 36}"),
        result(7, name="https://ann:secret@db.example"),
        result(8, repo="example/other"),
    )
    said = team.run("ann", "sync", "--repo", REPO, status=1).stderr
    assert (said.count("token or password"), "--repo example/other" in said) == (2, True)
    team.sync("bob")
    assert team.figures("bob") == [5]
    assert "Private" not in team.on_remote("log", "-p", BRANCH)


def test_a_database_of_another_project_is_not_sent_to_this_ones_remote(team):
    team.clone.git("remote", "set-url", "origin", "https://git.example/example/other.git")
    team.clone.git("config", f"url.{team.remote}.insteadOf", "https://git.example/example/other.git")
    team.record("ann", 5)
    assert "Sent nothing" in team.sync("ann")
    assert "Sent 1 result" in team.run("ann", "sync", "--repo", REPO).stderr


def test_a_damaged_record_is_named_and_the_rest_is_exchanged(team):
    team.record("ann", 4, 5)
    team.run("ann", "note", "--commit", sha(5), "--status", "fixed", "--text", "parse")
    team.sync("ann")
    texts = {path: team.on_remote("show", f"{BRANCH}:{path}") for path in team.files() if ".json" in path}
    damaged = {
        path: text[:30] if sha(4) in text else text.replace("parse", "x") for path, text in texts.items()
    }
    team.edit_by_hand(damaged)
    team.record("ann", 6)
    team.run("ann", "sync", status=1)
    said = team.run("bob", "sync", status=1).stderr
    assert [f"{path} on {BRANCH} of origin is damaged" in said for path in damaged] == [True] * 3
    assert (team.figures("ann"), team.figures("bob")) == ([4, 5, 6], [6])


def test_a_branch_of_format_1_is_read(team):
    record = {
        "order": 1, "commit": sha(5), "measured_at": "2024-01-02T03:04:05Z", "runner": "linux",
        "content": '[{"name": "parse", "value": 5, "unit": "ms"}]', "checksum": "3f1b05360c1306852c9b194f",
    }  # fmt: skip
    paths = ["results/example/engine/ab/ab01-0.json", "results/example/engine/cd/cd02-7.json"]
    files = dict.fromkeys(paths, json.dumps(record)) | {"forgotten/example/engine/cd/cd02-7.json": "{}"}
    team.clone.commit(files | {"format": "1\n"})
    team.clone.git("push", "origin", f"HEAD:refs/heads/{BRANCH}")
    assert "Sent nothing" in team.sync("new")
    [row] = team.table("new", "comparisons")
    assert (row["repo"], row["commit"], row["runner"], float(row["value"])) == (REPO, sha(5), "linux", 5)


def test_a_branch_of_another_format_is_left_alone(team):
    team.record("ann", 5)
    for version, advice in [("2\n", "Upgrade speedstats"), ("A4", "rename the branch")]:
        team.clone.commit({"format": version})
        team.clone.git("push", "origin", f"HEAD:refs/heads/{BRANCH}")
        assert advice in team.run("ann", "sync", status=1).stderr
        assert team.files() == ["format"]


def test_a_remote_that_refuses_pushes_is_still_read(team):
    team.record("ann", 5)
    team.sync("ann")
    (team.remote / "hooks/pre-receive").write_text("#!/bin/sh\nexit 1")
    (team.remote / "hooks/pre-receive").chmod(0o755)
    team.record("bob", 6)
    assert "check that you may push" in team.run("bob", "sync", status=1).stderr
    assert sorted(team.figures("bob")) == [5, 6]
    assert "no remote 'upstream'" in team.run("bob", "sync", "upstream", status=1).stderr


@pytest.fixture
def refusing_server():
    """Its address, and the Authorization headers of each request."""
    headers = []

    class Refuser(BaseHTTPRequestHandler):
        def do_GET(self):
            headers.append(self.headers.get_all("Authorization"))
            self.send_error(403)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Refuser) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", headers
        server.shutdown()


def test_an_unreachable_remote_loses_nothing_and_its_password_is_neither_shown_nor_stored(
    team, refusing_server
):
    team.record("ann", 5)
    url = f"http://ann:hunter2@{refusing_server[0]}/{REPO}.git"
    team.clone.git("remote", "set-url", "origin", url)
    for remote in ("origin", url):
        said = team.run("ann", "sync", remote, status=1).stderr
        assert ("Cannot read" in said, "hunter2" in said) == (True, False)
    stored = [path.read_bytes() for path in (team.folder / "ann.duckdb.sync").rglob("*") if path.is_file()]
    assert (b"hunter2" in b"".join(stored), team.figures("ann")) == (False, [5])


def test_the_clones_credentials_are_used_unless_a_job_gives_its_own(team, refusing_server):
    address, headers = refusing_server
    key = f"http.http://{address}/.extraheader"
    git.run("config", key, "Authorization: of the clone")
    for credentials in ([], [(key, ""), (key, "Authorization: of the job")]):
        with pytest.raises(SpeedstatsError, match="Cannot read"):
            DataBranch(team.folder / "own.sync", f"http://{address}/{REPO}", credentials).fetch()
    assert headers == [["of the clone"], ["of the job"]]
