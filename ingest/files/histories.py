"""Splits a history into a record for each run, so that a newer copy of it adds only the runs that are new."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import msgspec

from ingest.errors import SpeedstatsError
from ingest.formats.results.data_js import EntryCommit
from ingest.formats.results.rows import Row
from ingest.model import NO_PR, PullRequest, ResultFile
from ingest.payloads import UNKNOWN_REPO
from ingest.text import shortened

_REPO = re.compile(r"https?://[^/\s]+/(\w[\w.-]{0,99}/[\w.-]{1,100}?)(?:\.git)?/?", re.ASCII)
# The action also runs on pull requests, and then gives such an address, with the title as the message.
_ON_PULL = re.compile(r"(https?://\S{1,300}/pull/([1-9]\d{0,8}))/commits/")
_OF_RUN = ("repo", "pr", "commit", "run", "suite", "runner")
Part = PullRequest | ResultFile


class _DataJs(msgspec.Struct, rename="camel"):
    entries: dict[str, list[msgspec.Raw]]
    repo_url: str | None = None


class _Head(msgspec.Struct):
    commit: EntryCommit


def split_data_js(text: str) -> Iterator[Part]:
    """Each entry keeps all its fields, and gains the name of its suite."""
    try:
        history = msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=_DataJs)
        named = _REPO.fullmatch(history.repo_url or "")
        repo = named[1] if named else UNKNOWN_REPO
        for suite, entries in history.entries.items():
            opening = b'{"suite":%b,' % msgspec.json.encode(suite)
            for entry in entries:
                compact = msgspec.json.format(entry, indent=-1)
                pull = _pull_of(compact, repo) if b"/pull/" in compact else None
                pr = pull.pr if pull else NO_PR
                yield from [pull] if pull else []
                yield ResultFile(repo=repo, pr=pr, content=opening + compact[1:])
    except (msgspec.DecodeError, RecursionError) as error:
        raise SpeedstatsError(
            f"it looks like github-action-benchmark's history, but is cut off or damaged ({error}). "
            "Download it again."
        ) from error


def _pull_of(entry: bytes, repo: str) -> PullRequest | None:
    commit = msgspec.json.decode(entry, type=_Head).commit
    if not (found := _ON_PULL.match(commit.url or "")):
        return None
    title = shortened((commit.message or "").partition("\n")[0]) or None
    return PullRequest(repo=repo, pr=int(found[2]), title=title, url=found[1], from_page=True)


def split_table(rows: Iterable[dict[str, Any]]) -> Iterator[Part]:
    """Rows with the keys of `spreadsheets.COLUMNS` become entries like those of data.js."""
    runs: dict[tuple[Any, ...], list[dict[str, Any]]] = defaultdict(list)
    dates: dict[tuple[Any, ...], dict[datetime | None, int]] = defaultdict(dict)
    for row in rows:
        if "model" in row and "suite" in row:  # in our exports, a name ends in its suite where it must
            row["name"] = row["name"].removesuffix(f", {row['suite']}")
        job, date = tuple(map(row.get, _OF_RUN)), row.get("date")
        # Each row may have a time of its own. A commit's second run begins where a benchmark comes again.
        turns = dates[job, row["name"], row.get("unit")]
        runs[job, turns.setdefault(date, len(turns)) if "commit" in row else date].append(row)
    for benches in runs.values():
        said, url = benches[0].get, benches[0].get("url") or ""
        repo, pr = said("repo") or UNKNOWN_REPO, NO_PR if "/commit/" in url else said("pr") or NO_PR
        merged_at: datetime | None = said("merged_at")
        commit = {"id": said("commit"), "url": url or None}
        if pr:
            yield PullRequest(
                repo=repo,
                pr=pr,
                title=said("title"),
                author=said("author"),
                merged_at=merged_at,
                from_page=True,
            )
        else:
            commit |= {
                "pr": said("pr"),
                "message": said("title"),
                "timestamp": merged_at,
                "author": {"name": said("author")},
            }
        sides = {
            key: next(filter(None, (row.get(key) for row in benches)), None)
            for key in ("subject", "reference")
        }
        entry = {key: said(key) for key in ("date", "run", "suite", "runner")} | sides | {"commit": commit}
        entry["benches"] = [{key: row[key] for key in Row.__struct_fields__ if key in row} for row in benches]
        yield ResultFile(repo=repo, pr=pr, content=msgspec.json.encode(entry))
