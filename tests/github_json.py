"""Our records in the JSON that GitHub gives for them."""

from datetime import timedelta


def comment_json(comment, on_pull=True):
    repo, pr, github_id = comment.repo, comment.pr, comment.github_id
    kind = "pull" if on_pull else "issues"
    return {
        "id": github_id,
        "node_id": f"IC_{github_id}",
        "html_url": f"https://github.com/{repo}/{kind}/{pr}#issuecomment-{github_id}",
        "issue_url": f"https://api.github.com/repos/{repo}/issues/{pr}",
        "user": comment.author and {"login": comment.author},
        "created_at": iso(comment.posted_at),
        "updated_at": iso(comment.updated_at or comment.posted_at),
        "body": comment.body,
    }


def review_json(review):
    url = f"https://github.com/{review.repo}/pull/{review.pr}#pullrequestreview-{review.github_id}"
    times = {"submitted_at": iso(review.posted_at)}
    return {
        "id": review.github_id,
        "node_id": f"PRR_{review.github_id}",
        "commit_id": review.commit,
        "html_url": url,
        "user": {"login": review.author},
        "body": review.body,
    } | times


def pull_json(pull, with_sha=True):
    branch = pull.default_branch or "master"
    return {
        "number": pull.pr,
        "html_url": f"https://github.com/{pull.repo}/pull/{pull.pr}",
        "title": pull.title or "",
        "user": pull.author and {"login": pull.author},
        "state": "closed" if pull.merged_at or pull.state in ("closed", "merged") else "open",
        **{key: iso(getattr(pull, key)) for key in ("created_at", "updated_at", "closed_at", "merged_at")},
        **({"merge_commit_sha": pull.merge_commit or "f" * 40} if with_sha else {}),
        "head": {"repo": None, "sha": pull.head_commit},
        "base": {"ref": pull.base_branch or branch, "repo": {"default_branch": branch}},
    }


def release_json(release):
    return {
        "tag_name": release.tag,
        "html_url": f"https://github.com/{release.repo}/releases/tag/{release.tag}",
        "target_commitish": "master",
        "draft": release.released_at is None,
        "created_at": iso(release.released_at),
        "published_at": iso(release.released_at and release.released_at + timedelta(hours=1)),
    }


def iso(moment):
    return moment and moment.isoformat(timespec="seconds").replace("+00:00", "Z")
