"""Tells which ready formats read a repository's bots, and which bots post figures that nothing reads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ingest.formats.advice import ALERTS, Advice, advice, preset_settings
from ingest.formats.parsing import ASSISTANT, KNOWN_BOTS, Parser
from ingest.formats.presets import PRESETS
from ingest.model import Comment, Reading
from ingest.settings import Settings
from ingest.store import file
from ingest.store.records import load

_LATEST_OF_EACH_BOT = f"""
WHERE repo = ? AND regexp_matches(lower(author), 'bot\\b|^app/|{"|".join(sorted(KNOWN_BOTS))}')
QUALIFY row_number() OVER (PARTITION BY author ORDER BY posted_at DESC, arrival DESC) <= 200
"""


def survey(db: Path, settings: Settings | None, repo: str) -> list[str]:
    """Lines of text, from each bot's latest comments. Settings that are ready to paste are indented."""
    if not db.exists():
        return []
    with file.opened(db) as con:
        parser = Parser(settings or file.remembered_settings(con))
        comments = [seen.record for seen in load(con, Comment, _LATEST_OF_EACH_BOT, repo)]
    by_author = defaultdict(list)
    for comment in comments:
        if not ASSISTANT.search((comment.author or "").casefold()):
            by_author[comment.author or ""].append(comment)
    return [line for author in sorted(by_author) for line in _of_bot(author, by_author[author], parser)]


def _of_bot(author: str, comments: Sequence[Comment], parser: Parser) -> Iterator[str]:
    formats = {found.format for found in map(parser, comments) if isinstance(found, Reading)}
    for preset in sorted(formats & PRESETS.keys()):
        yield f"{author} is read by the ready format {preset}. As settings:"
        yield from (f"  {line}" for line in preset_settings(preset, author))
    unread: dict[str, tuple[Advice, Comment]] = {}
    for comment in comments:
        if parser(comment) is None and (said := advice(comment.body, author)):
            unread[said.what] = said, comment
    for said, example in unread.values():
        if not (said is ALERTS and formats):
            yield f"{author} posts {said.what}"
            yield from (f"  {line}" for line in said.settings)
            where = example.url or f"PR {example.pr}"
            yield f"For an example, see {where} or `speedstats try --pr {example.pr}`."
