"""Puts raw records into their tables, with the import that brought them, and gets them out again."""

import hashlib
import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

from duckdb import DuckDBPyConnection

from ingest.model import Comment, PullRequest, Record, Release, ResultFile
from ingest.store.schema import LATER_COLUMNS
from ingest.text import shortened

Thread = tuple[str, int]  # a repository and a pull request's number
Row = tuple[Any, ...]
R = TypeVar("R", bound=Record, covariant=True)

TABLES: dict[type, str] = {
    PullRequest: "seen_pulls", Comment: "seen_comments", ResultFile: "seen_files", Release: "seen_releases",
}  # fmt: skip
_EPOCH = datetime.fromtimestamp(0, UTC)
_FIELDS = {kind: [each.name for each in fields(kind)] for kind in TABLES}
_KEYED = {
    kind: attrgetter(*(n for n in _FIELDS[kind] if n not in ("repo", "pr", *LATER_COLUMNS.get(table, ()))))
    for kind, table in TABLES.items()
}


class Seen(NamedTuple, Generic[R]):
    """A record with its key. `page` groups the comments without ids that arrived together."""

    key: str
    page: str | None
    record: R


@dataclass
class Import:
    """What one command has brought to one repository. `kind` is github, files, sample or simulated."""

    repo: str
    kind: str
    names: list[str] = field(default_factory=list)
    seen: dict[tuple[str, int | None], Seen[Record]] = field(default_factory=dict)  # by key and pull request


def key_of(record: Record, *salt: object) -> str:
    return digest(*_KEYED[type(record)](record), *salt)


def digest(*values: object) -> str:
    """Part of the stored format: a record that is seen again must get the key that it has."""
    parts = [value if isinstance(value, bytes) else str(value).encode() for value in values]
    return hashlib.blake2b(b"\0".join(parts), digest_size=12).hexdigest()


def append(con: DuckDBPyConnection, table: str, rows: Iterable[Row]) -> None:
    with con.appender(table) as appender:
        appender.append_rows(rows)


def load(con: DuckDBPyConnection, kind: type[R], clause: str, *params: object) -> Iterator[Seen[R]]:
    """The records that a join or a WHERE clause picks, in their order of arrival."""
    names = _FIELDS[kind]
    source = TABLES[kind]
    if kind is ResultFile:
        source = f"(SELECT f.* REPLACE (zlib AS content) FROM {source} f JOIN contents ON content = digest)"
    # DuckDB takes seven times as long as Python to make a time that has a zone.
    times = [name for name in names if name.endswith("_at")]
    columns = ", ".join(f"epoch_us({name})" if name in times else name for name in names)
    query = f"SELECT key, {'page' if kind is Comment else 'NULL'}, {columns} FROM {source}"
    for key, page, *values in con.sql(f"{query} {clause} ORDER BY arrival", params=list(params)).fetchall():
        given = dict(zip(names, values, strict=True))
        for name in times:
            given[name] = None if given[name] is None else _EPOCH + timedelta(0, 0, given[name])
        if kind is ResultFile:
            given["content"] = zlib.decompress(given["content"])
        yield Seen(key, page, kind(**given))


def store(con: DuckDBPyConnection, arrived: Import) -> tuple[set[Thread], bool]:
    """Gives the pull requests that have something new, and says whether anything at all was written."""
    import_id, written = _import_id(con, arrived), False
    threads: set[Thread] = set()
    for kind, table in TABLES.items():
        if not (seen := [each for each in arrived.seen.values() if type(each.record) is kind]):
            continue
        _offer(con, kind, arrived.repo, seen)
        same = "t.key = o.key AND t.repo = o.repo" + ("" if kind is Release else " AND t.pr = o.pr")
        changed = _merge(con, table, same)
        if kind is not Release:
            threads.update(changed)
        links = f"SELECT {import_id}, '{table}', t.arrival FROM offered o JOIN {table} t ON {same}"
        [(linked,)] = con.execute(f"INSERT INTO brought {links} EXCEPT FROM brought").fetchall()
        written |= bool(changed or linked)
    return threads, written


def _offer(con: DuckDBPyConnection, kind: type, repo: str, seen: Collection[Seen[Any]]) -> None:
    """Fills the temporary table `offered`, under the stored name of the repository."""
    names = [name for name in _FIELDS[kind] if name != "repo"]
    columns = (
        f"arrival, key, {'page' if kind is Comment else 'NULL::VARCHAR'} AS page, repo, {', '.join(names)}"
    )
    con.execute(f"CREATE OR REPLACE TEMP TABLE offered AS SELECT {columns} FROM {TABLES[kind]} LIMIT 0")
    values = attrgetter(*names)
    rows = [(number, key, page, repo, *values(record)) for number, (key, page, record) in enumerate(seen, 1)]
    append(con, "offered", _without_contents(con, rows) if kind is ResultFile else rows)
    if kind is not Comment:
        con.execute("ALTER TABLE offered DROP page")


def _merge(con: DuckDBPyConnection, table: str, same: str) -> list[Row]:
    """Adds the offered rows that are new, and fills in the later columns of the rest. Gives their threads."""
    later = LATER_COLUMNS.get(table, {})
    whole = same + "".join(f" AND (o.{name} IS NULL OR o.{name} = t.{name})" for name in later)
    thread = "COLUMNS('^(repo|pr)$')"
    changed = con.sql(f"SELECT DISTINCT {thread} FROM offered o ANTI JOIN {table} t ON {whole}").fetchall()
    if later and changed:
        filled = ", ".join(f"{name} = coalesce(o.{name}, t.{name})" for name in later)
        con.execute(f"UPDATE {table} t SET {filled} FROM offered o WHERE {same}")
    con.execute(f"""
        INSERT INTO {table} BY NAME
        SELECT o.* REPLACE (o.arrival + (SELECT coalesce(max(arrival), 0) FROM {table}) AS arrival)
        FROM offered o ANTI JOIN {table} t ON {same}
    """)
    return list(changed)


def _without_contents(con: DuckDBPyConnection, rows: list[Row]) -> list[Row]:
    """Stores each content once, and leaves its digest in its place."""
    digests = {value: digest(value) for row in rows for value in row if isinstance(value, bytes)}
    known = {each for (each,) in con.sql("SELECT digest FROM contents").fetchall()}
    append(
        con,
        "contents",
        ((each, zlib.compress(data, 1)) for data, each in digests.items() if each not in known),
    )
    return [tuple(digests.get(value, value) for value in row) for row in rows]


def _import_id(con: DuckDBPyConnection, arrived: Import) -> int:
    """The same records again are the same import, so that importing them leaves the file alone."""
    key = "github" if arrived.kind == "github" else digest(*sorted(map(str, arrived.seen)))
    find = "SELECT min(id) FROM imports WHERE repo = ? AND key = ?"
    [(found,)] = con.sql(find, params=[arrived.repo, key]).fetchall()
    if found is None:
        [(found,)] = con.sql("SELECT coalesce(max(id), 0) + 1 FROM imports").fetchall()
        names = "all that was fetched from GitHub" if key == "github" else ", ".join(arrived.names)
        description = shortened(names or arrived.kind).encode(errors="replace").decode()
        values = [found, key, arrived.repo, arrived.kind, description]
        con.execute("INSERT INTO imports VALUES (?, ?, ?, now(), ?, ?)", values)
    return int(found)
