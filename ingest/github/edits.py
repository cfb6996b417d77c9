"""Recovers the earlier texts of edited comments and reviews, which only GraphQL serves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ingest import payloads
from ingest.errors import SpeedstatsError
from ingest.github.client import GitHub, UnavailableError
from ingest.model import Comment

BATCH = 50
# Despite its name, `diff` is a revision's whole text. The original is among the revisions.
_QUERY = """query($ids: [ID!]!) { nodes(ids: $ids) {
  ... on Comment { userContentEdits(first: 100) { nodes { editedAt deletedAt diff } } }
} }"""


def earlier_texts(hub: GitHub, comments: Sequence[Comment]) -> Iterator[list[Comment]]:
    """Gives, batch by batch, the comments marked as read and each of their revisions as a dated comment."""
    if not hub.has_token:
        raise SpeedstatsError("GitHub shows them only to a token. Put one in GH_TOKEN.")
    size = BATCH
    while batch := comments[:size]:
        try:
            nodes = hub.nodes(_QUERY, [comment.node_id or "" for comment in batch], retry=size == BATCH)
        except UnavailableError as error:
            if len(batch) == 1 or not error.answered:
                raise
            size = len(batch) // 4 or 1  # long histories can take GitHub more than its ten seconds
            continue
        read = [replace(comment, edits_read=True) for comment in batch]
        yield read + [
            revision
            for each, node in zip(read, nodes, strict=True)
            for revision in payloads.revisions(node, each)
        ]
        comments = comments[size:]
