"""What things are called: verdicts, the two sides, and groups of benchmarks by their parameters."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from os.path import commonprefix
from urllib.parse import urlencode

import polars as pl

from ingest.model import COMMIT_HASH
from ingest.text import counted, shortened
from speedstats.answers.facts import bare
from speedstats.answers.quantities import listed
from speedstats.answers.selection import NO_RUNNER
from speedstats.history.frames import History, Row, Verdict

MODES = {"single": "Single GPU", "ddp": "DDP"}
VERDICTS: dict[str, str] = {
    Verdict.REGRESSED: "slower",
    Verdict.IMPROVED: "faster",
    Verdict.SUSPECT: "unclear",
    Verdict.ENVIRONMENT: "runner noise",
    Verdict.UNCHANGED: "unchanged",
    Verdict.NO_BASELINE: "not judged",
}
_NOT_TIMES: dict[str, str] = {Verdict.REGRESSED: "worse", Verdict.IMPROVED: "better"}
_SHORT_HASH = 7
# Where a benchmark lives: a pytest file or a Java package before its name, or a Go package after it.
HOME = r"^(?:\S+\.py::|(?:[a-z]\w*\.){3,})| \([\w.-]+\.\w+/[^)]*\)| - ns/op$"


def is_time(row: Row) -> bool:
    """Tell whether a row's benchmark gets slower and faster. Any other gets worse and better."""
    return bool(row["unit"] == "ms" and row.get("worse") != -1)


def verdict_name(row: Row) -> str:
    """Word the verdict of a row that has its benchmark's `unit`."""
    if rule := row.get("passed_by"):
        return "ignored" if rule == "ignore" else "tolerated"
    return (VERDICTS if is_time(row) else VERDICTS | _NOT_TIMES)[row["verdict"]]


def short(patch: str) -> str:
    return patch[:_SHORT_HASH] if COMMIT_HASH.fullmatch(patch) else patch


def named(patch: str) -> str:
    """Name a patch for a sentence: "#12", "commit 74473d7", or in a history by date "2024-01-31"."""
    return f"commit {short(patch)}" if COMMIT_HASH.fullmatch(patch) else patch


def byline(patch: Row, most: int = 300) -> str:
    """Name a patch with its author, and at most `most` characters of its title."""
    title = f"{named(patch['patch'])} {shortened(patch['title'] or '', most)}".strip()
    return f"{title}, by {patch['author']}" if patch["author"] else title


def patch_list(patches: Iterable[str], most: int = 4, last: str = "and") -> str:
    return listed(map(named, patches), most).replace(" and ", f" {last} ")


def branch_name(history: History) -> str:
    """Name the default branch as a sentence has it, such as "master"."""
    return history.source.default_branch or "the default branch"


def patch_heading(history: History) -> str:
    """Head a column of pull requests, of commits, or of both."""
    pulls = history.patches["pr"].count()
    return "Commit" if not pulls else "PR" if pulls == len(history.patches) else "PR or commit"


def runner_name(runner: str | None) -> str:
    return runner or f"the {NO_RUNNER}"


def label_of(history: History) -> str | None:
    """Give the label that must go wherever this data appears, if it is not the user's own."""
    return {"sample": "Bundled sample", "simulated": "Simulated data"}.get(history.source.origin)


def subject_name(history: History) -> str:
    return history.subject or "This project"


def reference_name(history: History) -> str:
    return history.reference or "the reference"


def with_kinds(benchmarks: pl.DataFrame) -> pl.DataFrame:
    """Add `kind`: a name for all that a benchmark is but its size. The mode is said where a model has two."""
    is_ddp = pl.col("mode") == "ddp"
    mode = pl.when(is_ddp).then(pl.lit("DDP")).when(is_ddp.any().over("model")).then(pl.lit("single GPU"))
    metric = pl.when(pl.col("metric") != "time").then("metric")
    parts = "model", mode, pl.format("({})", "qualifiers"), metric
    return benchmarks.with_columns(kind=pl.concat_str(parts, separator=" ", ignore_nulls=True))


def families_of(benchmarks: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each family of `with_kinds`, with its `size`: kinds together, small sizes first."""
    return (
        benchmarks.group_by("family", maintain_order=True)
        .agg(pl.first("model", "kind", "batch_size", "num_workers"))
        .with_columns(size=pl.coalesce("batch_size", "num_workers"))
        .with_row_index("printed")
        .sort(pl.min("printed").over("model"), pl.min("printed").over("kind"), "size", "printed")
        .drop("printed")
    )


def describe(history: History, benchmarks: Iterable[str], most: int = 3) -> str:
    """Name benchmarks in few words, such as "resnet50 DDP at batch 4, 8 and 16"."""
    chosen = pl.col("benchmark").is_in(list(benchmarks))
    rows = history.benchmarks.filter(chosen)
    if rows["batch_size"].count() or rows["num_workers"].count():
        return _described(with_kinds(history.benchmarks).filter(chosen), most)
    families = rows.unique("family", keep="first", maintain_order=True)
    rest = [counted(len(families) - most, "other benchmark")] if len(families) > most else []
    return listed([_spoken(history, row) for row in families[:most].iter_rows(named=True)] + rest, most + 1)


def _spoken(history: History, benchmark: Row) -> str:
    """Put a benchmark's metric in brackets, and drop its file or package unless another has its name."""
    name = benchmark["family"]
    tail = re.sub(HOME, "", name)
    if tail != name and (history.benchmarks["family"].unique().str.replace_all(HOME, "") == tail).sum() == 1:
        name = tail
    metric = benchmark["metric"]
    head, has_metric, suite = name.rpartition(f", {metric}")
    return f"{head}{suite} ({metric})" if has_metric and metric != "time" else str(name)


def name_of(history: History, benchmark: str) -> str:
    """Name one benchmark for a sentence, such as "resnet50 DDP at batch 16"."""
    return describe(history, [benchmark])


def describe_families(history: History, families: list[str]) -> str:
    return describe(history, history.benchmarks.filter(pl.col("family").is_in(families))["benchmark"])


def _described(benchmarks: pl.DataFrame, most: int) -> str:
    phrases: list[tuple[str, int]] = []
    for (kind,), rows in families_of(benchmarks).group_by("kind", maintain_order=True):
        sizes = _sizes(rows["size"].drop_nulls().unique(maintain_order=True).to_list())
        if rows["batch_size"].null_count() == 0:
            phrases.append((f"{kind} at batch {sizes}", len(rows)))
        elif rows["num_workers"].null_count() == 0:
            phrases.append((f"{kind} with {sizes} worker{'' if sizes == '1' else 's'}", len(rows)))
        else:
            phrases += [(family, 1) for family in rows["family"]]
    names = [phrase for phrase, _ in phrases[:most]]
    if others := sum(count for _, count in phrases[most:]):
        return f"{'; '.join(names)}; and {counted(others, 'other benchmark')}"
    return (
        "; ".join(names)
        if any(" at " in name or " with " in name for name in names)
        else listed(names, len(names))
    )


def _sizes(sizes: list[int]) -> str:
    doubling = len(sizes) > 3 and all(2 * small == large for small, large in pairwise(sizes))
    return f"{sizes[0]} to {sizes[-1]}" if doubling else listed(map(str, sizes), 8)


def address(page: str, **query: object) -> str:
    return f"./{page}?{urlencode(query, doseq=True)}".removesuffix("?")


def patch_address(patch: str) -> str:
    return address("pull_request", **{"pr" if patch.startswith("#") else "commit": bare(patch)})


def benchmark_address(name: str) -> str:
    """`name` is a family's, or one of its benchmarks'."""
    return address("benchmark", benchmark=name)


_LAST_PART = re.compile(r"[^\W_]*$")
_PART = re.compile(r"(?<=[\W_])[^\W_]")


def short_names(names: Sequence[str], most: int) -> list[str]:
    """Cut each name to `most` characters. First its file or package goes, and then a start that it shares."""
    cores = {name: re.sub(HOME, "", name) for name in names}
    uses = Counter(cores.values())
    names = [cores[name] if uses[cores[name]] == 1 else name for name in names]
    shared = dict.fromkeys(names, "")
    for pair in pairwise(sorted(shared)):
        start = commonprefix(pair)  # noqa: RUF071
        shared |= {name: max(shared[name], start, key=len) for name in pair}
    return [_cut(name, len(_LAST_PART.sub("", shared[name])), most) for name in names]


def _cut(name: str, shared: int, most: int) -> str:
    if len(name) <= most:
        return name
    if (part := _PART.search(name, len(name) + 1 - most)) and part.start() <= shared:
        return f"…{name[part.start() :]}"
    rest = f"…{name[shared:]}" if shared else name
    head = (most - 1) // 2
    return rest if len(rest) <= most else f"{rest[:head]}…{rest[head + 1 - most :]}"
