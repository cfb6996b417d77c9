"""Splits a history into a record for each run, so that a newer copy of it adds only the runs that are new."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import polars as pl

from ingest.errors import SpeedstatsError
from ingest.files.spreadsheets import JOB_COLUMNS
from ingest.formats.results.data_js import Bench, EntryCommit
from ingest.model import NO_PR, REPO_NAME, PullRequest, ResultFile, moment
from ingest.payloads import UNKNOWN_REPO
from ingest.text import shortened

DATA_JS = re.compile(r"\s*+(?://[^\n]*+\s*+)*+window\.BENCHMARK_DATA\s*+=")
# The action also runs on pull requests, and then gives such an address, with the title as the message.
_ON_PULL = re.compile(r"(https?://\S{1,300}/pull/([1-9]\d{0,8}))/commits/")
Part = PullRequest | ResultFile


class _DataJs(msgspec.Struct, rename="camel"):
    entries: dict[str, list[msgspec.Raw]]
    repo_url: str | None = None


class _EntryHead(msgspec.Struct):
    benches: msgspec.Raw
    commit: EntryCommit = msgspec.field(default_factory=EntryCommit)


def split_data_js(text: str) -> Iterator[Part]:
    """Yields a record for each entry, which keeps all its fields and gains the name of its suite."""
    assignment = DATA_JS.match(text)
    start, end = assignment.end() if assignment else 0, max(text.rfind("}"), text.rfind("]")) + 1
    try:
        whole = msgspec.json.decode(text[start:end], type=msgspec.Raw)  # damage shows before a wrong layout
        history = msgspec.json.decode(whole, type=_DataJs)
        repo = named[1] if (named := REPO_NAME.fullmatch(history.repo_url or "")) else UNKNOWN_REPO
        for suite, entries in history.entries.items():
            opening = b'{"suite":%b,' % msgspec.json.encode(suite)
            for entry in entries:
                compact = msgspec.json.format(entry, indent=-1)
                commit = msgspec.json.decode(compact, type=_EntryHead).commit
                pr = NO_PR
                if on_pull := _ON_PULL.match(commit.url or ""):
                    pr, title = int(on_pull[2]), shortened((commit.message or "").partition("\n")[0])
                    yield PullRequest(repo=repo, pr=pr, title=title or None, url=on_pull[1], from_page=True)
                yield ResultFile(repo=repo, pr=pr, content=opening + compact[1:])
    except msgspec.ValidationError as error:
        raise SpeedstatsError(
            f"it is whole JSON, but not in the layout of github-action-benchmark's history: {error}. "
            "Convert it to a table."
        ) from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise SpeedstatsError(f"this data.js is cut off or damaged ({error}). Download it again.") from error


def split_table(rows: pl.DataFrame) -> Iterator[Part]:
    """Turns a table's rows into entries like those of data.js, each with its figures by column."""
    if rows.is_empty():
        return
    job = [column for column in JOB_COLUMNS if column in rows.columns]
    figures = [column for column in Bench.__struct_fields__ if column in rows.columns]
    runs = (
        _with_turns(rows, job)
        .group_by(*job, "turn", maintain_order=True)
        .agg(pl.col(figures), pl.exclude(*job, "turn", *figures).drop_nulls().first())
        .select(pl.exclude(figures), bench_columns=pl.struct(figures).struct.json_encode())
    )
    for run in runs.iter_rows(named=True):
        yield from _parts_of(run)


def _with_turns(rows: pl.DataFrame, job: list[str]) -> pl.DataFrame:
    """Adds `turn`, which tells the runs of one job apart. Without a commit, each date is a run.

    A commit's rows may each have a time of their own, so its next run begins where a benchmark comes again.
    """
    if "date" not in rows.columns:
        return rows.with_columns(turn=0)
    if "commit" not in job or rows.n_unique([*job, "date"]) == rows.n_unique(job):
        return rows.with_columns(turn="date")
    series = [*job, *(column for column in ("name", "unit", "section") if column in rows.columns)]
    rows = rows.with_columns(turn=pl.col("line").min().over(*series, "date"))
    nth_date = pl.col("turn").rank("dense").over(series).cast(pl.String)
    return rows.with_columns(turn=pl.when(pl.col("commit").is_null()).then("date").otherwise(nth_date))


def _parts_of(run: dict[str, Any]) -> Iterator[Part]:
    said = run.get
    repo, named_pr = said("repo") or UNKNOWN_REPO, int(said("pr") or NO_PR)
    pr = NO_PR if "/commit/" in (said("url") or "") else named_pr  # our exports give a commit its merged one
    commit = {"id": said("commit"), "url": said("url")}
    if pr:
        title, author, merged_at = said("title"), said("author"), moment(said("merged_at"))
        yield PullRequest(repo=repo, pr=pr, title=title, author=author, merged_at=merged_at, from_page=True)
    else:
        commit |= {"pr": named_pr, "message": said("title"), "timestamp": said("merged_at")}
        commit["author"] = {"name": said("author")}
    entry = {key: said(key) for key in ("date", "run", "suite", "runner", "subject", "reference")}
    entry |= {"commit": commit, "bench_columns": msgspec.Raw(run["bench_columns"])}
    yield ResultFile(repo=repo, pr=pr, content=msgspec.json.encode(entry))
