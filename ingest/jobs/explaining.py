"""Tells which formats read a repository's bots, and what would read the figures that nothing does."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from ingest.formats.guessing import guessed_format
from ingest.formats.parsing import ASSISTANT, GUESS, KNOWN_BOTS, Parser, parse
from ingest.formats.presets import PRESETS
from ingest.formats.spec import ACTIONS_BOT
from ingest.model import REPORT_MARKER, Comment, Reading
from ingest.settings import Settings
from ingest.store import file
from ingest.store.records import load
from ingest.text import plain_lines

_LATEST_OF_EACH_BOT = f"""
WHERE repo = ? AND regexp_matches(lower(author), 'bot\\b|^app/|{"|".join(sorted(KNOWN_BOTS))}')
QUALIFY row_number() OVER (PARTITION BY author ORDER BY posted_at DESC, arrival DESC) <= 200
"""
_FIGURE = re.compile(
    r"\d ?(?:[nµμum]?s\b|sec|[kKMG]i?B\b|bytes|ops/s|±|[%x×] (?:faster|slower))|[-+−][\d.]{1,9} ?%"
)
_TOPIC = re.compile(r"bench|/op\b|perf(?:ormance)?\b|faster|slower|latency|throughput|size", re.IGNORECASE)
_ALERTS = (
    "only the alerts of github-action-benchmark, which hold part of a run. "
    "Set its `comment-always`, or import its data.js."
)


def survey(db: Path, settings: Settings | None, repo: str) -> list[str]:
    """Gives lines of text about each bot's latest comments. Settings that are ready to paste are indented."""
    if not db.exists():
        return []
    with file.opened(db) as con:
        parser = Parser(settings or file.remembered_settings(con))
        comments = [seen.record for seen in load(con, Comment, _LATEST_OF_EACH_BOT, repo)]
    by_author = defaultdict(list)
    for comment in comments:
        if not ASSISTANT.search((comment.author or "").casefold()):
            by_author[comment.author or ""].append(comment)
    texts = (text for author in sorted(by_author) for text in _of_bot(author, by_author[author], parser))
    return [line for text in texts for line in text.split("\n")]


def _of_bot(author: str, comments: Sequence[Comment], parser: Parser) -> Iterator[str]:
    read = {found.format: each for each in comments if isinstance(found := parser(each), Reading)}
    for name in sorted(read):
        if said := how_it_was_read(name, read[name]):
            yield f"{author} is read by {said}"
    unread = {
        said.partition("\n")[0]: (said, each)
        for each in comments
        if not parser(each) and (said := advice(each))
    }
    for said, example in unread.values():
        if not (said == _ALERTS and read):
            yield f"{author} posts {said}"
            where = example.url or f"PR {example.pr}"
            yield f"For an example, see {where} or `speedstats try --pr {example.pr}`."


def how_it_was_read(name: str, comment: Comment) -> str | None:
    """Describes a format that the user did not choose, with settings that would read the same."""
    if name == GUESS:
        return f"a guess at its columns. Check it with `speedstats try`. As settings:{_settings(comment)}"
    return f"the ready format {name}. As settings:{_settings(comment, name)}" if name in PRESETS else None


def advice(comment: Comment) -> str | None:
    """Says what figures an unread comment has, and what would read them. It follows "posts" or "has"."""
    found = parse(comment.body, None, Settings())
    lines = [line for line in plain_lines(comment.body) if line[:1] != ">"]
    if isinstance(found, Reading) and found.measurements and found.format != GUESS:
        return f"results in the format of {found.format}. To read them:{_settings(comment, found.format)}"
    if REPORT_MARKER in comment.body:
        return None
    if any(text in comment.body for text in PRESETS["github-action-benchmark"].keys["unless"]):
        return _ALERTS
    if guessed_format(lines):
        return f"a table of figures that is not read. Check these with `speedstats try`:{_settings(comment)}"
    if _TOPIC.search(comment.body) and any(map(_FIGURE.search, lines)):
        return (
            "figures that are not read. Declare a [[format]] with a `table` or a `pattern`, unless they are "
            "only differences: a history needs the figures themselves."
        )
    return None


def _settings(comment: Comment, name: str = GUESS) -> str:
    """Gives indented lines of TOML that read this comment by the named format."""
    lines = ["[[format]]", f"authors = {_toml([comment.author or ACTIONS_BOT])}", "edited_in_place = true"]
    if name in PRESETS:
        lines.append(f'preset = "{name}"')
    elif name == GUESS and (guess := guessed_format(plain_lines(comment.body))):
        columns = (f"{role} = {_toml(column)}" for role, column in asdict(guess.columns).items() if column)
        lines.append(f"table = {{ {', '.join(columns)} }}")
    else:
        lines = lines[1:2]  # OneFlow's format needs only its author
    return "".join(f"\n  {line}" for line in lines)


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
