"""Asks the clone in the working folder what result files leave out about their commits.

Only commits that the clone has are touched, so another project's clone, or none, changes nothing.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial

from ingest import git
from ingest.model import COMMIT_HASH, BranchCommit, commit_from
from ingest.store import file
from ingest.store.repos import Repo, github_url
from ingest.store.writer import Writer

_NO_BRANCH = "detached HEAD"  # git allows no such name
_tips = partial(git.branch_tips, remote="*")


def in_clone(hashes: Iterable[str]) -> dict[str, str]:
    """Returns the full hash of each of these commits that the clone has."""
    asked = sorted(set(filter(COMMIT_HASH.fullmatch, hashes)))
    answers = git.lines("cat-file", "--batch-check=%(objecttype) %(objectname)", given=asked) if asked else []
    found = zip(asked, (answer.partition(" ") for answer in answers), strict=False)
    return {sha: full for sha, (kind, _, full) in found if kind == "commit" and full.startswith(sha)}


def locate(writer: Writer, repo: str, commits: Collection[str], trusted: bool) -> dict[str, str | None]:
    """Returns the branch of each newly measured commit that the clone has, with None for the default one.

    It also adds their facts to the writer. If `trusted`, all are taken to be of the default branch.
    """
    if not (full_hashes := in_clone(commits)):
        return {}
    default = _default_branch(writer.repos.setdefault(repo, Repo(repo, "files")))
    others = _other_branches(full_hashes.values(), default) if default and not trusted else {}
    fill_from_clone(writer, repo, {*full_hashes.values()} - others.keys())
    return {sha: others.get(full) for sha, full in full_hashes.items()}


def _default_branch(repo: Repo) -> str | None:
    """Returns the default branch as GitHub names it, else as this clone does, else as an earlier one did."""
    if repo.default_branch and repo.origin == "github" and _tips(repo.default_branch):
        return repo.default_branch
    return git.default_branch() or repo.default_branch


def _other_branches(commits: Collection[str], default: str) -> dict[str, str]:
    """Names a branch for each of these commits of the clone that the default branch does not contain."""
    outside = set(git.lines("rev-list", "--stdin", given=[*commits, *(f"^{tip}" for tip in _tips(default))]))
    branches = {}
    for sha in outside.intersection(commits):
        refs = ["for-each-ref", "--contains", sha, "--sort=-HEAD", "--format=%(refname)"]
        local = [ref.removeprefix("refs/heads/") for ref in git.lines(*refs, "refs/heads")]
        remote = [ref.split("/", 3)[-1] for ref in git.lines(*refs, "refs/remotes/origin")]
        if names := local + remote:
            branches[sha] = names[0]
        elif git.ask("rev-parse", "--is-shallow-repository") != "true":  # else the link may just be cut off
            branches[sha] = _NO_BRANCH
    return branches


def fill_from_clone(writer: Writer, repo: str, new: Collection[str] = ()) -> None:
    """Adds the default branch's commits from the first measured one to the last, unless they are stored.

    `new` has the full hashes of those that are measured in what is yet to be published.
    """
    stored = [sha for (sha,) in file.query(writer.db, "SELECT commit FROM commits WHERE repo = ?", repo)]
    if not (measured := {*in_clone(stored).values(), *new}):
        return
    branch = _default_branch(writer.repos[repo])
    if branch and writer.repos[repo].origin != "github":
        writer.repos[repo] = replace(writer.repos[repo], default_branch=branch)
    # The branch here may be ahead of the remote's, or behind it.
    chains = [git.lines("rev-list", "--first-parent", tip) for tip in (_tips(branch) if branch else ["HEAD"])]
    chain = max(chains, key=lambda chain: len(measured.intersection(chain)), default=[])
    known = {sha for (sha,) in file.query(writer.db, "SELECT commit FROM seen_commits WHERE repo = ?", repo)}

    places = [place for place, sha in enumerate(chain) if sha in measured]
    span = range(places[0], places[-1] + 1) if places else ()
    missing = [place for place in span if chain[place] not in known]
    commits = git.first_parent_log(chain[missing[0]], limit=missing[-1] - missing[0] + 1) if missing else []
    # A commit that a merge brought in, or that a shallow clone cannot link, still has its title and date.
    for sha in set(new).difference(chain, known):
        commits += git.first_parent_log(sha, limit=1)
    writer.batch.commits.extend(_facts(repo, commit) for commit in commits if commit.sha not in known)


def _facts(repo: str, commit: git.GitCommit) -> BranchCommit:
    message, url = f"{commit.title}\n{commit.body}", github_url(repo, f"commit/{commit.sha}")
    said = commit_from(commit.sha, message, commit.author, commit.committed_at, url)
    return BranchCommit(
        repo=repo, sha=commit.sha, parent=commit.parent, merged_pr=said.pr, title=said.title,
        author=said.author, committed_at=commit.committed_at,
    )  # fmt: skip
