"""Puts raw records into their tables, with the import that brought them, and gets them out again."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

from duckdb import DuckDBPyConnection

from ingest.model import Comment, PullRequest, Record, Release, ResultFile
from ingest.text import shortened

Thread = tuple[str, int]  # a repository and a pull request's number
FileId = tuple[str, int, str]  # the same, and a result file's key
Row = tuple[Any, ...]
R = TypeVar("R", bound=Record, covariant=True)

TABLES: dict[type, str] = {
    PullRequest: "seen_pulls", Comment: "seen_comments", ResultFile: "seen_files", Release: "seen_releases",
}  # fmt: skip
_FIELDS = {kind: [each.name for each in fields(kind)] for kind in TABLES}
# Format 1 lacked these fields. They are in no key, so a record that is seen again fills them in.
_FILLED_IN = {PullRequest: ("head_commit",), Comment: ("node_id", "commit", "edits_read")}
# Format 2 lacked these. They are in a result file's key only if one of them is set.
_KEYED_IF_SET = ("branch", "reimported")
_UNKEYED = {"repo", "pr", *_KEYED_IF_SET}
_KEYED = {
    kind: attrgetter(*(name for name in names if name not in {*_UNKEYED, *_FILLED_IN.get(kind, ())}))
    for kind, names in _FIELDS.items()
}
_EPOCH = datetime.fromtimestamp(0, UTC)


class Seen(NamedTuple, Generic[R]):
    """A record with its key. `page` groups the comments without ids that arrived together."""

    key: str
    page: str | None
    record: R
    arrival: int = 0  # counts up as records are stored


@dataclass
class Import:
    """What one command has brought. `kind` is github, files, sync, sample or simulated."""

    kind: str = "files"
    names: list[str] = field(default_factory=list)
    # By the stored name of the repository, the key and the pull request.
    seen: dict[tuple[str, str, int | None], Seen[Record]] = field(default_factory=dict)


def key_of(record: Record, *salt: object) -> str:
    """Identifies a record. This is part of the stored format: seen again, a record must get the same key."""
    if isinstance(record, ResultFile) and (record.branch or record.reimported):
        salt = (record.branch, record.reimported, *salt)
    return digest(*_KEYED[type(record)](record), *salt)


def digest(*values: object, size: int = 12) -> str:
    parts = [value if isinstance(value, bytes) else str(value).encode() for value in values]
    return hashlib.blake2b(b"\0".join(parts), digest_size=size).hexdigest()


def append(con: DuckDBPyConnection, table: str, rows: Iterable[Row]) -> None:
    with con.appender(table) as appender:
        appender.append_rows(rows)


def choose(con: DuckDBPyConnection, columns: str, rows: Iterable[Row]) -> None:
    """Fills the temporary table `chosen`, for queries to join."""
    con.execute(f"CREATE OR REPLACE TEMP TABLE chosen ({columns})")
    append(con, "chosen", rows)


def load(con: DuckDBPyConnection, kind: type[R], clause: str, *params: object) -> Iterator[Seen[R]]:
    """Yields the records that a join or a WHERE clause picks, in their order of arrival."""
    names = _FIELDS[kind]
    source = f"(SELECT {TABLES[kind]}.* FROM {TABLES[kind]} {clause})"
    if kind is ResultFile:
        completed = "zlib AS content, coalesce(reimported, 0) AS reimported"
        source = f"(SELECT f.* REPLACE ({completed}) FROM {source} f JOIN contents ON content = digest)"
    # DuckDB takes seven times as long as Python to make a time that has a zone.
    times = [name for name in names if name.endswith("_at")]
    columns = ", ".join(f"epoch_us({name})" if name in times else name for name in names)
    query = f"SELECT arrival, key, {'page' if kind is Comment else 'NULL'}, {columns} FROM {source}"
    for arrival, key, page, *values in sorted(con.sql(query, params=list(params)).fetchall()):
        given = dict(zip(names, values, strict=True))
        for name in times:
            given[name] = None if given[name] is None else _EPOCH + timedelta(0, 0, given[name])
        if kind is ResultFile:
            given["content"] = zlib.decompress(given["content"])
        yield Seen(key, page, kind(**given), arrival)


def store(con: DuckDBPyConnection, arrived: Import) -> tuple[int | None, set[Thread]]:
    """Returns the import's id unless nothing was written, and the pull requests that have something new."""
    if not arrived.seen:
        return None, set()
    import_id, linked = _import_id(con, arrived), 0
    threads: set[Thread] = set()
    for kind, table in TABLES.items():
        seen = [(repo, each) for (repo, *_), each in arrived.seen.items() if type(each.record) is kind]
        if not seen:
            continue
        _offer(con, kind, seen)
        same = "t.key = o.key AND t.repo = o.repo" + ("" if kind is Release else " AND t.pr = o.pr")
        if kind is not Release:
            threads.update(_fill_in(con, kind, same))
        con.execute(f"""
            INSERT INTO {table} BY NAME
            SELECT o.* REPLACE (o.arrival + (SELECT coalesce(max(arrival), 0) FROM {table}) AS arrival)
            FROM offered o ANTI JOIN {table} t ON {same}
        """)
        linked += con.execute(f"""
            INSERT INTO brought SELECT {import_id}, '{table}', t.arrival FROM offered o JOIN {table} t
            ON {same} EXCEPT FROM brought WHERE import_id = {import_id}
        """).fetchall()[0][0]
    return import_id if linked or threads else None, threads


def _offer(con: DuckDBPyConnection, kind: type, seen: list[tuple[str, Seen[Any]]]) -> None:
    """Fills the temporary table `offered`, with each record under the stored name of its repository."""
    names = [name for name in _FIELDS[kind] if name != "repo"]
    page = "page" if kind is Comment else "NULL::VARCHAR AS page"
    columns = f"arrival, key, {page}, repo, {', '.join(names)}"
    con.execute(f"CREATE OR REPLACE TEMP TABLE offered AS SELECT {columns} FROM {TABLES[kind]} LIMIT 0")
    values = attrgetter(*names)
    rows = [(n, each.key, each.page, repo, *values(each.record)) for n, (repo, each) in enumerate(seen, 1)]
    append(con, "offered", _without_contents(con, rows) if kind is ResultFile else rows)
    if kind is not Comment:
        con.execute("ALTER TABLE offered DROP page")


def _fill_in(con: DuckDBPyConnection, kind: type, same: str) -> list[Thread]:
    """Completes stored rows from the offered ones. Returns the pull requests with new or completed rows."""
    table, names = TABLES[kind], _FILLED_IN.get(kind, ())
    adds_nothing = same + "".join(f" AND (o.{name} IS NULL OR o.{name} = t.{name})" for name in names)
    query = f"SELECT DISTINCT repo, pr FROM offered o ANTI JOIN {table} t ON {adds_nothing}"
    changed = list(con.sql(query).fetchall())
    if changed and names:
        filled = ", ".join(f"{name} = coalesce(o.{name}, t.{name})" for name in names)
        adds_something = f"{same} AND ({adds_nothing}) IS NOT TRUE"
        con.execute(f"UPDATE {table} t SET {filled} FROM offered o WHERE {adds_something}")
    return changed


def _without_contents(con: DuckDBPyConnection, rows: list[Row]) -> list[Row]:
    """Stores each content once, and leaves its digest in its place."""
    digests = {value: digest(value) for row in rows for value in row if isinstance(value, bytes)}
    query = "SELECT digest FROM contents WHERE digest IN (SELECT unnest(?))"
    known = {each for (each,) in con.sql(query, params=[list(digests.values())]).fetchall()}
    new = ((each, zlib.compress(content, 1)) for content, each in digests.items() if each not in known)
    append(con, "contents", new)
    return [tuple(digests.get(value, value) for value in row) for row in rows]


def _import_id(con: DuckDBPyConnection, arrived: Import) -> int:
    """Finds or adds the import. The same records are the same import, so they leave the file alone."""
    repos = sorted({repo for repo, _, _ in arrived.seen})
    if arrived.kind == "github":
        key, names = "github", "all that was fetched from GitHub"
    else:
        key, names = digest(*sorted(str(each[1:]) for each in arrived.seen)), ", ".join(arrived.names)
    find = "SELECT id FROM imports WHERE key = ? GROUP BY id HAVING list_has_all(list(repo), ?) ORDER BY id"
    if found := con.sql(find, params=[key, repos]).fetchall():
        return int(found[0][0])
    [(new,)] = con.sql("SELECT coalesce(max(id), 0) + 1 FROM imports").fetchall()
    description = shortened(names or arrived.kind).encode(errors="replace").decode()
    values = [new, key, repos, arrived.kind, description]
    con.execute("INSERT INTO imports SELECT ?, ?, unnest(?), now(), ?, ?", values)
    return int(new)
