import pytest

from ingest import git
from tests.repository import START, Repository


@pytest.fixture
def clone(tmp_path, monkeypatch):
    repository = Repository(tmp_path / "clone")
    for title in ("First", "多卡\u2028 <b>", "Third"):
        repository.commit(title=title)
    monkeypatch.chdir(repository.folder)
    return repository


def test_revisions_resolve_to_commits_and_nothing_else_does(clone):
    clone.git("tag", "--annotate", "--message", "Release", "v1", "HEAD~1")
    assert [git.resolve(name) for name in ("HEAD~2", "v1", clone.commits[2][:8])] == clone.commits
    assert {git.resolve(name) for name in ("nope", "--all", "^main", "HEAD~2..HEAD", "f" * 40, "")} == {None}


def test_the_log_follows_first_parents(clone):
    clone.git("switch", "--create", "side", "HEAD~1")
    clone.commit(title="On a branch")
    clone.git("switch", "main")
    clone.git("merge", "--message", "Merge\n\nWhy\nand how", "side")
    log = git.first_parent_log("main")
    assert [commit.title for commit in log] == ["Merge", "Third", "多卡\u2028 <b>", "First"]
    assert (log[0].parent, log[0].body) == (clone.commits[2], "Why\nand how")
    assert log[-1] == git.GitCommit(clone.commits[0], None, "First", "dev", START)
    assert git.first_parent_log("main", limit=1) == git.first_parent_log("main~1..main") == log[:1]


def test_a_shallow_clone_tells_what_it_has(clone, tmp_path):
    clone.git("branch", "--move", "stable")
    shallow = tmp_path / "shallow"
    clone.git("clone", "--depth=1", clone.folder.as_uri(), shallow)
    [only] = git.first_parent_log("HEAD", shallow)
    assert (only.title, only.parent) == ("Third", clone.commits[1])
    assert git.default_branch(shallow) == "stable"
    assert git.resolve("HEAD~1", shallow) is None


@pytest.mark.parametrize(
    ("url", "repo"),
    [
        ("https://x:secret@github.com/a/b.git", "a/b"),
        ("git@github.com:a/b.git", "a/b"),
        ("ssh://git@host:22/group/a/b/", "a/b"),
        ("/srv/a/b.git", None),
        ("file:///srv/a/b.git", None),
        ("https://host/b.git", None),
    ],
)
def test_origin_names_the_repository(clone, url, repo):
    clone.git("remote", "add", "origin", url)
    assert git.origin_repo() == repo


@pytest.mark.parametrize("lacking", ["git", "a clone"])
def test_questions_have_no_answer_without(clone, tmp_path, monkeypatch, lacking):
    assert (git.root(), git.default_branch()) == (clone.folder, "main")
    if lacking == "git":
        monkeypatch.setenv("PATH", str(tmp_path))
    else:
        monkeypatch.chdir(tmp_path)
    assert {git.root(), git.resolve("HEAD"), git.origin_repo(), git.default_branch()} == {None}
    assert git.first_parent_log("HEAD") == []
    with pytest.raises(git.GitError, match=r"needs git|not a git repository"):
        git.run("status")


def test_an_error_has_no_credentials(clone):
    with pytest.raises(git.GitError, match=r"https://127\.0\.0\.1/a") as failure:
        git.run("switch", "https://x:s@cret@127.0.0.1/a")
    assert "cret" not in str(failure.value)
