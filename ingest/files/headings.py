"""Tells from a table's headings what each column holds, and which other columns are parameters."""

import re
from collections.abc import Sequence

import polars as pl

from ingest.errors import SpeedstatsError
from ingest.files.decoding import Warn
from ingest.formats.figures import is_known_unit
from ingest.formats.results.tools import jmh_settings

# The headings that each column may have, best first, in lower case and with only their letters and digits.
COLUMNS = {
    "name": "benchmark benchmarkname name test testname bench case metric",
    "value": "value subjectms result mean median score head own time duration",
    "unit": "unit units",
    "commit": "commit commitsha commithash commitid sha gitsha hash revision rev",
    "date": "date postedat timestamp datetime commitdate time",
    "runner": "runner machine host", "suite": "suite job platform os system",
    "range": "spread stddev range scoreerror", "base": "basevalue base main master", "better": "better",
    "pr": "pr pullrequest", "repo": "repo repository", "title": "title message", "author": "author",
    "url": "url", "run": "run", "merged_at": "mergedat", "metric": "metric",
}  # fmt: skip
JOB_COLUMNS = ("repo", "pr", "commit", "run", "suite", "runner")

_EXPORTED = (
    "model", "mode", "batch_size", "world_size", "num_workers", "iterations", "subject", "reference",
    "reference_ms", "printed_speed", "time_gate", "speed_gate",
)  # fmt: skip
_JMH = {"benchmark", "mode", "threads", "samples", "score", "unit"}
_UNIT_IN_HEADING = re.compile(r"(.*?) ?[(\[](?:in )?([^()\[\]]+)[)\]]|(.*)[_ ](?:in[_ ])?([^_ ]+)")
_COUNTS_REPEATS = re.compile(r"|rep(eat|etition)?|trial|attempt|round|sample|iter(ation)?")  # or is unnamed
_DESCRIBES_A_REPEAT = re.compile(
    r"id|index|rounds|samples|iterations|notes?|comments?|extra"
    r"|(min|max|mean|median|std(dev)?|error|p\d+|cpu_?time)(?![a-z]).*"
)
_RECURRING = 0.75  # a parameter's values come again in other runs, so at most this share of them is new


def find_columns(headings: Sequence[str]) -> tuple[dict[str, int], str | None]:
    """Returns the place of each of `COLUMNS` that the table has, and the unit in its values' heading."""
    places: dict[str, int] = {}
    units: dict[int, str] = {}
    for place, heading in enumerate(each.strip()[:100] for each in headings):
        places.setdefault(_key(heading), place)
        if (found := _UNIT_IN_HEADING.fullmatch(heading)) and (found[2] or is_known_unit(found[4])):
            places.setdefault(_key(found[1] or found[3] or ""), place)
            units[place] = found[2] or found[4]
    columns: dict[str, int] = {}
    exported = {name: _key(name) for name in _EXPORTED if "subjectms" in places}
    for column, names in (COLUMNS | exported).items():
        named = (places[name] for name in names.split() if name in places)
        if free := [place for place in named if place not in columns.values()]:
            columns[column] = free[0]
    if "date" in columns and "time" in places and places["time"] not in {*columns.values(), *units}:
        columns["time_of_day"] = places["time"]
    return columns, units.get(columns.get("value", -1))


def is_table(headings: Sequence[str]) -> bool:
    return find_columns(headings)[0].keys() >= {"name", "value"}


def is_no_comment(headings: Sequence[str]) -> bool:
    """Says whether the table has a column that a bot's table, pasted with its tabs or bars, would not."""
    return _is_jmh(headings) or not {"commit", "date"}.isdisjoint(find_columns(headings)[0])


def _is_jmh(headings: Sequence[str]) -> bool:
    return set(map(_key, headings)) >= _JMH


def not_figures(headings: Sequence[str]) -> SpeedstatsError:
    shown = ", ".join(heading.strip()[:30] for heading in headings[:8]) + ", …" * (len(headings) > 8)
    return SpeedstatsError(
        f"it looks like a table with the columns {shown}. A table needs the columns benchmark, value and "
        "unit. Of our own exports, `comparisons` is read."
    )


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def with_parameters(
    rows: pl.DataFrame, headings: Sequence[str], places: dict[str, int], warn: Warn
) -> pl.DataFrame:
    """Puts what tells two rows of one benchmark apart into `section`, which a name shows only where needed.

    In `rows`, a column that is none of `COLUMNS` is named by its place.
    """
    others = {str(at): heading.strip() for at, heading in enumerate(headings) if at not in places.values()}
    if "model" in places:  # in our exports a name is whole, and ends in its suite where it must
        suite = ", " + pl.col("suite").fill_null("") if "suite" in places else pl.lit("")
        return rows.with_columns(pl.col("name").str.strip_suffix(suite))
    if "metric" in places:  # such as wall and cpu, which may have one unit
        is_implied = pl.col("metric").str.to_lowercase().is_in(["time", "size", "memory"])
        name = pl.concat_str("name", pl.when(~is_implied).then("metric"), separator=", ", ignore_nulls=True)
        rows = rows.with_columns(name).drop("metric")
    if _is_jmh(headings):
        return _with_jmh_settings(rows, others)

    run = [column for column in JOB_COLUMNS if column in places and rows[column].count()]
    run += ["date"] if "date" in places and "commit" not in run else []
    identity = [*run, "name", "unit"] if "unit" in rows.columns else [*run, "name"]
    parameters = []
    for column, heading in others.items():
        follows_value = int(column) > places["value"]
        is_doubtful = _DESCRIBES_A_REPEAT.fullmatch(heading.casefold())
        is_of_repeats = _COUNTS_REPEATS.fullmatch(heading.casefold()) or (is_doubtful and follows_value)
        if is_of_repeats or rows.n_unique([*identity, column]) == rows.n_unique(identity):
            continue
        if run and rows.n_unique(run) > 1:
            share_new = rows.n_unique(["name", column]) / rows.n_unique([*run, "name", column])
            is_parameter = share_new <= _RECURRING
        else:
            is_measured = follows_value and rows[column].str.contains(r"^\d*[.,]\d").any()
            is_parameter = not (is_doubtful or is_measured)
        if is_parameter:
            identity.append(column)
            parameters.append(f"{heading} " + pl.col(column).fill_null("blank"))
        else:
            warn(
                f"rows of one benchmark differ in the column {heading[:40]!r}, and were read as repeats. "
                "If it is a parameter, add it to the benchmark's name."
            )
    return rows.with_columns(section=pl.concat_str(parameters, separator=", ")) if parameters else rows


def _with_jmh_settings(rows: pl.DataFrame, others: dict[str, str]) -> pl.DataFrame:
    """Adds JMH's settings. Of its secondary figures, named with a colon, only bytes allocated are kept."""

    def settings(cells: dict[str, str | None]) -> str:
        said = {others[column]: cell for column, cell in cells.items() if cell}
        parameters = {key.removeprefix("Param: "): said[key] for key in said if key.startswith("Param: ")}
        threads, mode = said.get("Threads", "1").removesuffix(".0"), said.get("Mode", "avgt")
        return jmh_settings(parameters, threads, mode) or mode

    name = pl.col("name")
    rows = rows.filter(~name.str.contains(":") | name.str.ends_with("gc.alloc.rate.norm"))
    return rows.with_columns(
        section=pl.Series(map(settings, rows.select(list(others)).to_dicts()), dtype=pl.String)
    )
