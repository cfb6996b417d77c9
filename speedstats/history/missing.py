"""Work out which benchmarks a run should have had, and when benchmarks went missing.

A lineup is the list of benchmarks that a run has, and most runs share one of a few. Families that are in the
same lineups come and go together, so each such group is followed as one, however many benchmarks it has.
"""

import polars as pl

from ingest.store.reading import ReadFigures
from speedstats.history.frames import History
from speedstats.stats.tuning import MAX_UNMEASURED_MERGES, RETIRED_AFTER_DAYS

MIN_OUTAGE_RUNS = 5

_RETIREMENT = pl.duration(days=RETIRED_AFTER_DAYS)
_REGULAR_PATCHES, _REGULAR_WINDOW = 9, 10  # a job is regular if 9 of the latest 10 merged patches had it
_IS_FULL = pl.col("suite_id").is_not_null() & ~pl.col("only_changes")  # the run lists all that it measured


def is_recent() -> pl.Expr:
    """Match the rows from the half-year before the latest one, and undated rows."""
    return (pl.max("placed_at") - pl.col("placed_at") < _RETIREMENT).fill_null(True)


def read_lineups(runs: pl.DataFrame, read: ReadFigures) -> pl.DataFrame:
    """Make a row for each `benchmark` of each `lineup`, by reading the figures of its first run."""
    firsts = runs.select("run_id", "lineup").drop_nulls().unique("lineup", keep="first", maintain_order=True)
    position, has_reference = pl.int_range(pl.len()).over("run_id"), pl.col("reference").is_not_null()
    figures = read(firsts["run_id"]).select(
        "run_id", "benchmark", position=position, has_reference=has_reference
    )
    return firsts.join(figures, on="run_id", maintain_order="left_right")


def family_groups(lineups: pl.DataFrame, benchmarks: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each `group` of `families`, with the `lineups` that it is in, and its `suite_id`.

    Lineups are of one suite if a chain of common families links them. A repository with two bots has two
    suites, and a run of one does not lack the other's benchmarks.
    """
    facts = benchmarks.with_row_index("row").select(
        family_row=pl.min("row").over("family"), ignored=pl.col("ignored").all().over("family")
    )
    groups = (
        facts[lineups["benchmark"]]
        .with_columns(lineups["lineup"])
        .group_by("family_row", "ignored", maintain_order=True)
        .agg(lineups=pl.col("lineup").unique(maintain_order=True))
        .with_columns(families=pl.lit(benchmarks["family"]).gather("family_row"))
        .group_by("lineups", "ignored", maintain_order=True)
        .agg("families")
        .with_row_index("group")
    )
    # Find the connected components, by passing the lowest number along the links until nothing changes.
    links = groups.select("group", "lineups", suite_id="group").explode("lineups")
    while True:
        linked = links.with_columns(pl.min("suite_id").over("lineups"))
        linked = linked.with_columns(pl.min("suite_id").over("group"))
        if linked.equals(links):
            return groups.join(links.drop("lineups").unique(), on="group", maintain_order="left")
        links = linked


def with_suites(runs: pl.DataFrame, groups: pl.DataFrame) -> pl.DataFrame:
    suites = groups.select("suite_id", lineup="lineups").explode("lineup").unique()
    return runs.join(suites, on="lineup", how="left", maintain_order="left")


def expectations(runs: pl.DataFrame, groups: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each period in which a family was expected, from when a merge first has it.

    The period ends when the family has been unseen for half a year, or in so many measured merges that it has
    no baseline. A suite that no merge has had for half a year is known by its other runs, until one has.
    """
    ran_at, landed_at, line = pl.col("ran_at"), pl.col("landed_at"), ("suite_id", "branch")
    of_merge = pl.when("on_main_line").then(pl.col("merge_id", "landed_at"))
    runs = runs.filter(_IS_FULL).select(*line, "lineup", "ran_at", of_merge)
    merges = runs.drop_nulls("merge_id").unique("merge_id").sort("merge_id")
    merges = merges.select("merge_id", outdated_at=landed_at.shift(-MAX_UNMEASURED_MERGES).over("branch"))
    has_recent_merge = (ran_at - landed_at.forward_fill().over(line) < _RETIREMENT).fill_null(False)
    ends_at = pl.when(landed_at.is_null()).then(landed_at.backward_fill().over(line)).otherwise("outdated_at")
    is_back = (ran_at > pl.col("until").cum_max().shift()).fill_null(False)
    return (
        runs.sort(pl.coalesce(landed_at, ran_at), maintain_order=True)
        .filter(landed_at.is_not_null() | ~has_recent_merge)
        .join(merges, on="merge_id", how="left", maintain_order="left")
        .with_columns(until=pl.min_horizontal(ends_at, ran_at + _RETIREMENT))
        .pipe(_for_each_group, groups)
        .with_columns(period=is_back.cum_sum().over("branch", "group"))
        .group_by(*line, "group", "period", maintain_order=True)
        .agg(pl.max("until"), since=ran_at.min())
        .join(groups.select("group", family="families"), on="group", maintain_order="left")
        .explode("family")
    )


def outages(runs: pl.DataFrame, groups: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each stretch of runs that lacked the same families, the latest first."""
    runs = runs.filter(_IS_FULL).with_columns(
        nth=pl.int_range(pl.len()).over("suite_id"), count=pl.len().over("suite_id")
    )
    since = runs.select("suite_id", first="nth", since_patch="patch", since_run="run", since="sorted_at")
    until = runs.select("suite_id", end="nth", until_patch="patch", until="sorted_at")
    next_seen = pl.coalesce(pl.col("nth").shift(-1).over("group"), "count")
    return (
        _for_each_group(runs.select("suite_id", "lineup", "nth", "count"), groups)
        .select("suite_id", "group", first=pl.col("nth") + 1, end=next_seen)
        .with_columns(runs=pl.col("end") - pl.col("first"))
        .filter(pl.col("runs") >= MIN_OUTAGE_RUNS)
        .join(groups.select("group", "families"), on="group", maintain_order="left")
        .explode("families")
        .group_by("suite_id", "first", "end", "runs", maintain_order=True)
        .agg("families")
        .join(since, on=["suite_id", "first"])
        .join(until, on=["suite_id", "end"], how="left")
        .sort("end", "first", "suite_id", descending=True)
    )


def _for_each_group(runs: pl.DataFrame, groups: pl.DataFrame) -> pl.DataFrame:
    """Repeat each run for each `group` that it has, leaving out those that the team ignores."""
    members = groups.filter(~pl.col("ignored")).select("group", lineup="lineups").explode("lineup")
    return runs.join(members, on="lineup", maintain_order="left_right")


def expected_in(runs: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each of `runs` and each family that it should have. An empty run should have all."""
    at = pl.col("sorted_at").fill_null(pl.max("since"))
    is_same_suite = pl.col("suite_id").is_null() | (pl.col("suite_id") == pl.col("suite_id_expected"))
    return (
        runs.filter(~pl.col("only_changes"))
        .select("run_id", "suite_id", "branch", "sorted_at")
        .join(periods, on="branch", nulls_equal=True, suffix="_expected", maintain_order="left_right")
        .filter(at.is_between(pl.col("since"), pl.col("until")), is_same_suite)
        .select("run_id", "family")
        .unique(maintain_order=True)
    )


def missing_of(history: History, patch: str, *, whole_matrix: bool = True) -> tuple[list[str], list[str]]:
    """List the families that a patch's latest runs should have, and those that they lack.

    With `whole_matrix`, a job that nearly every merge before it had is expected too, so that a lost shard
    does not pass.
    """
    runs = history.runs.filter(patch=patch)
    latest = runs.drop_nulls("suite_id").filter(pl.col("run") == pl.max("run").over("job_id"))
    due = latest if len(latest) else runs.tail(1)
    if whole_matrix and len(latest):
        due = pl.concat([latest, _lost_jobs(history.runs, latest)])
    expected, families = expected_in(due, history.expectations), history.benchmarks["benchmark", "family"]
    found = history.measurements_of(latest).join(families, on="benchmark")
    missing = expected.join(found, on=["run_id", "family"], how="anti", maintain_order="left")
    return list(dict.fromkeys(expected["family"])), list(dict.fromkeys(missing["family"]))


def _lost_jobs(runs: pl.DataFrame, latest: pl.DataFrame) -> pl.DataFrame:
    """For each regular job that is not among `latest`, take one of its runs, as if posted with them."""
    last = latest.row(-1, named=True)
    before = runs.drop_nulls("job_id").filter(
        pl.col("patch") != last["patch"],
        pl.col("place") < last["place"],
        pl.col("branch").eq_missing(last["branch"]),
        on_branch=last["on_branch"],
    )
    recent = before.drop_nulls("merge")["patch"].unique(maintain_order=True).tail(_REGULAR_WINDOW)
    return (
        before.filter(pl.col("patch").is_in(recent.implode()))
        .filter(pl.col("patch").n_unique().over("job_id") >= _REGULAR_PATCHES)
        .join(latest, on="job_id", how="anti", maintain_order="left")
        .unique("job_id", keep="last", maintain_order=True)
        .with_columns(sorted_at=pl.lit(last["sorted_at"], runs.schema["sorted_at"]))
    )
