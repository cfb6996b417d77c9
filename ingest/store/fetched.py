"""What a fetch needs to know of what is stored already."""

from collections.abc import Collection
from datetime import datetime
from pathlib import Path

from ingest.model import Comment
from ingest.store import file
from ingest.store.records import load

_WITH_RUNS = "SELECT repo, github_id FROM seen_comments SEMI JOIN runs USING (repo, pr, key)"


def pull_updates(db: Path, repo: str) -> dict[int, datetime]:
    """Says when each pull request last changed."""
    query = "SELECT pr, coalesce(max(updated_at), 'epoch') FROM seen_pulls WHERE repo = ? GROUP BY pr"
    return dict(file.query(db, query, repo))


def run_sources(db: Path, repo: str) -> set[str]:
    """Says where on GitHub its runs were posted: in `comments`, in `reviews`, both or neither."""
    query = f"SELECT DISTINCT if(github_id < 0, 'reviews', 'comments') FROM ({_WITH_RUNS}) WHERE repo = ?"
    return {source for (source,) in file.query(db, f"{query} AND github_id IS NOT NULL", repo)}


def maybe_edited(db: Path, repo: str, prs: Collection[int]) -> list[Comment]:
    """Lists the comments with runs whose edits are unread, newest first. Any review may have some."""
    clause = f"""
        SEMI JOIN ({_WITH_RUNS}) USING (repo, github_id)
        WHERE repo = ? AND node_id IS NOT NULL AND edits_read IS NULL
        AND (github_id < 0 OR updated_at > posted_at)
    """
    with file.opened(db) as con:
        texts = [seen.record for seen in load(con, Comment, clause, repo)]
    return sorted((each for each in texts if not prs or each.pr in prs), key=lambda each: -each.pr)


def comment_ids(db: Path, repo: str) -> dict[int, list[int]]:
    """Gives the ids of each pull request's comments, without reviews and what is known to be deleted."""
    query = """
        SELECT pr, list(DISTINCT github_id) FROM seen_comments
        ANTI JOIN deleted_comments USING (repo, github_id) WHERE repo = ? AND github_id > 0 GROUP BY pr
    """
    return dict(file.query(db, query, repo))
