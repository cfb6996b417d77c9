"""Collects derived runs as the rows of their tables, and writes them in bulk."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

import polars as pl
from duckdb import DuckDBPyConnection

from ingest.formats.measurement_arrays import measurement_frame
from ingest.model import Benchmark, Measurement
from ingest.store.duplicates import Entry
from ingest.store.records import Row, append

_description = attrgetter(
    "name", "family", "qualifiers", "model", "mode", "batch_size", "world_size", "num_workers", "metric",
    "unit", "worse", "rate", "section", "version",
)  # fmt: skip
_FIGURES_AT_ONCE = 200_000  # bounds the frames that are in memory together


class RunRows:
    """Replaces the derived rows of the pull requests or commits in the table `chosen`.

    Call `delete_chosen`, then add their rows, then `flush`.
    """

    def __init__(self, con: DuckDBPyConnection) -> None:
        self.tables: dict[str, list[Row]] = defaultdict(list)  # the rows of all but `runs` and `measurements`
        self._con = con
        self._runs: list[Row] = []
        self._measurements: list[Sequence[Measurement]] = []  # of each of those runs
        self._figures = 0  # how many those are
        self._simulated = {row[0] for row in con.sql("FROM repos WHERE origin = 'simulated'").fetchall()}
        benchmarks = con.sql("FROM benchmarks").fetchall()
        self._benchmark_ids: dict[Row, int] = {row[1:]: row[0] for row in benchmarks}

    def link(self, repo: str, *urls: str | None) -> str | None:
        """Returns the first that is a web address. Simulated data links to nothing."""
        addresses = (url for url in urls if url and url.startswith(("https://", "http://")))
        return None if repo in self._simulated else next(addresses, None)

    def add(self, entry: Entry, repo: str, first_id: int, owner: Row, url: str | None) -> None:
        """Adds an entry's runs. `owner` is their `pr`, `prefix` and `run`."""
        from_file = entry.comment is None
        for run_id, run in enumerate(entry.runs, first_id):
            commit = run.commit.sha if run.commit and not from_file else entry.commit
            self._runs.append((
                repo, run_id, *owner, commit, run.suite, run.runner, run.measured_at or entry.posted_at, url,
                run.subject, run.reference, run.only_changes, entry.key, run.heading, from_file,
            ))  # fmt: skip
            self._measurements.append(run.measurements)
            self._figures += len(run.measurements)
            self.tables["warnings"] += [
                (repo, run_id, each.line_number, each.line, each.reason, each.family) for each in run.warnings
            ]
        if self._figures >= _FIGURES_AT_ONCE:
            self.flush()

    def delete_chosen(self, column: str, *own_tables: str) -> None:
        """Deletes the runs that `chosen` picks by this column, and its rows of the other tables."""
        old_runs = f"(SELECT repo, run_id FROM runs JOIN chosen USING (repo, {column}))"
        for table in ("measurements", "warnings"):
            self._delete(table, old_runs, "run_id")
        for table in ("runs", *own_tables):
            self._delete(table, "chosen", column)

    def flush(self) -> None:
        hashes = self._write_measurements() if self._figures else {}
        self.tables["runs"] = [(*row, *hashes.get(at, (None, None))) for at, row in enumerate(self._runs)]
        for table, rows in self.tables.items():
            append(self._con, table, rows)
        self.tables.clear()
        self._runs, self._measurements, self._figures = [], [], 0

    def _delete(self, table: str, chosen: str, column: str) -> None:
        same = f"t.repo = c.repo AND t.{column} = c.{column}"
        self._con.execute(f"DELETE FROM {table} t USING {chosen} c WHERE {same}")

    def _write_measurements(self) -> dict[int, tuple[int, int]]:
        """Returns the `digest` and the `lineup` of each run that has any, by its place in the list."""
        figures, benchmarks = measurement_frame(self._measurements)
        owners = pl.DataFrame([row[:2] for row in self._runs], ["repo", "run_id"], orient="row")
        ids = pl.Series(list(map(self._id_of, benchmarks)))
        # Ids are given anew when the tables are rebuilt, so the hashes rest on the descriptions.
        descriptions = pl.Series([repr(_description(each)) for each in benchmarks]).hash()
        unused = [column.name for column in figures if column.null_count() == len(column)]
        rows = figures.drop("run", "benchmark", *unused).with_columns(
            *owners[figures["run"]], benchmark_id=ids.gather(figures["benchmark"])
        )
        self._con.register("figures", rows)
        self._con.execute("INSERT INTO measurements BY NAME FROM figures")
        self._con.unregister("figures")

        lineup = pl.struct("position", "benchmark", pl.col("base", "reference").is_null())
        hashes = (
            figures.with_columns(benchmark=descriptions.gather(figures["benchmark"]))
            .select("run", digest=pl.struct(pl.exclude("run")).hash(), lineup=lineup.hash())
            .group_by("run")
            .agg(pl.all().bitwise_xor())
        )
        return {run: (digest, lineup) for run, digest, lineup in hashes.iter_rows()}

    def _id_of(self, benchmark: Benchmark) -> int:
        description = _description(benchmark)
        if description not in self._benchmark_ids:
            self._benchmark_ids[description] = len(self._benchmark_ids)
            self.tables["benchmarks"].append((self._benchmark_ids[description], *description))
        return self._benchmark_ids[description]
