"""What verdicts, patches and benchmarks are called, and their addresses in the dashboard."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from os.path import commonprefix
from urllib.parse import urlencode

import polars as pl

from ingest.model import COMMIT_HASH
from ingest.text import counted, shortened
from speedstats.answers.facts import bare, once_per_history
from speedstats.answers.quantities import direction, listed
from speedstats.history.frames import History, Row, Verdict

NO_RUNNER = "unnamed runner"  # how a run that names none is asked for, and shown
MODES = {"single": "Single GPU", "ddp": "DDP"}
VERDICTS: dict[str, str] = {
    Verdict.REGRESSED: "slower",
    Verdict.IMPROVED: "faster",
    Verdict.SUSPECT: "unclear",
    Verdict.ENVIRONMENT: "runner noise",
    Verdict.UNCHANGED: "unchanged",
    Verdict.NO_BASELINE: "not judged",
}
PATCH_MENTION = re.compile(r"#\d{1,10}\b|(?<=\b[Cc]ommit )[0-9a-f]{7}\b")  # as `named` writes one

_FAR_PCT, _FAR_NOISES = 20, 5  # a change beyond both is never called "unchanged", whatever its verdict
# A pytest file or a Java package before a benchmark's name, or a Go package or unit after it.
_PACKAGE = re.compile(r"^(?:\S+\.py::|(?:[a-z]\w*\.){3,})| \([\w.-]+\.\w+/[^)]*\)| - ns/op$")
_WORD_START, _LAST_WORD = re.compile(r"(?<=[\W_])[^\W_]"), re.compile(r"[^\W_]*$")


def address(page: str, **query: object) -> str:
    """Write an address within the dashboard. The page's script adds the current filters to it."""
    return f"./{page}?{urlencode(query, doseq=True)}".removesuffix("?")


def patch_address(patch: str) -> str:
    return address("pull_request", **{"pr" if patch.startswith("#") else "commit": bare(patch)})


def benchmark_address(name: str) -> str:
    return address("benchmark", benchmark=name)


def verdict_name(row: Row) -> str:
    if rule := row.get("passed_by"):
        return "ignored" if rule == "ignore" else "tolerated"
    if row["verdict"] in (Verdict.REGRESSED, Verdict.IMPROVED):
        return direction(row, is_worse=row["verdict"] == Verdict.REGRESSED)
    return "unconfirmed" if is_unconfirmed(row) else VERDICTS[row["verdict"]]


def is_unconfirmed(row: Row) -> bool:
    """Tell whether a measurement passed although it lies far from its baseline, as a spike does."""
    far = max(_FAR_PCT, _FAR_NOISES * (row["noise_pct"] or 0))
    return bool(row["verdict"] == Verdict.UNCHANGED and abs(row["change_pct"] or 0) > far)


def short(patch: str) -> str:
    return patch[:7] if COMMIT_HASH.fullmatch(patch) else patch


def named(patch: str) -> str:
    """Name a patch for a sentence: "#12", "commit 74473d7", or in a history by date "2024-01-31"."""
    return f"commit {short(patch)}" if COMMIT_HASH.fullmatch(patch) else patch


def byline(patch: Row, most: int = 300) -> str:
    """Name a patch with its author, and at most `most` characters of its title."""
    words = (patch["title"] or "").removeprefix(f"Merge pull request {patch['patch']} ")
    title = f"{named(patch['patch'])} {shortened(words, most)}".strip()
    return f"{title}, by {patch['author']}" if patch["author"] else title


def branch_name(history: History) -> str:
    return history.source.default_branch or "the default branch"


def patch_heading(history: History) -> str:
    """Choose the heading for a column of pull requests, of commits, or of both."""
    pulls = history.patches["pr"].count()
    return "Commit" if not pulls else "PR" if pulls == len(history.patches) else "PR or commit"


def runner_name(runner: str | None) -> str:
    return runner or f"the {NO_RUNNER}"


def label_of(history: History) -> str | None:
    """Return the label that must go wherever this data appears, if it is not the user's own."""
    return {"sample": "Bundled sample", "simulated": "Simulated data"}.get(history.source.origin)


def subject_name(history: History) -> str:
    return history.subject or "This project"


def reference_name(history: History) -> str:
    return history.reference or "the reference"


def with_kinds(benchmarks: pl.DataFrame) -> pl.DataFrame:
    """Add `kind`: a benchmark's name without its size, such as "resnet50 DDP"."""
    is_ddp = pl.col("mode") == "ddp"
    mode = pl.when(is_ddp).then(pl.lit("DDP")).when(is_ddp.any().over("model")).then(pl.lit("single GPU"))
    metric = pl.when(pl.col("metric") != "time").then("metric")
    parts = "model", mode, pl.format("({})", "qualifiers"), metric
    return benchmarks.with_columns(kind=pl.concat_str(parts, separator=" ", ignore_nulls=True))


def families_of(benchmarks: pl.DataFrame) -> pl.DataFrame:
    """Make a row for each family of `with_kinds`, with its `size`: kinds together, small sizes first."""
    return (
        benchmarks.group_by("family", maintain_order=True)
        .agg(pl.first("model", "kind", "metric", "batch_size", "num_workers"))
        .with_columns(size=pl.coalesce("batch_size", "num_workers"))
        .with_row_index("printed")
        .sort(pl.min("printed").over("model"), pl.min("printed").over("kind"), "size", "printed")
        .drop("printed")
    )


def describe(history: History, *names: str, most: int = 3) -> str:
    """Name some benchmarks or families in few words, such as "resnet50 DDP at batch 4, 8 and 16"."""
    chosen = history.benchmarks.filter(pl.col("benchmark").is_in(names) | pl.col("family").is_in(names))
    families = _stems(history).filter(pl.col("family").is_in(chosen["family"].implode()))
    groups = families.group_by("stem", maintain_order=True).agg(pl.all().first(), sizes="size")
    phrases = [_phrase(group) for group in groups.head(most).iter_rows(named=True)]
    if others := int(groups["sizes"][most:].list.len().sum()):
        phrases.append(counted(others, "other benchmark"))
    return listed(phrases, most + 1)


@once_per_history
def _stems(history: History) -> pl.DataFrame:
    """Give each family the `stem` of its spoken name. Those that differ only in size share one."""
    families = families_of(with_kinds(history.benchmarks))
    names = pl.Series(_without_packages(families["family"].to_list()), dtype=pl.String)
    return families.with_columns(stem=pl.when(pl.col("size").is_null()).then(names).otherwise("kind"))


def _phrase(group: Row) -> str:
    stem, metric, sizes = str(group["stem"]), group["metric"], list(dict.fromkeys(group["sizes"]))
    if group["size"] is None:
        name, has_metric, suite = stem.rpartition(f", {metric}")
        return f"{name}{suite} ({metric})" if has_metric and metric != "time" else stem
    is_doubling = len(sizes) > 3 and all(2 * small == large for small, large in pairwise(sizes))
    which = f"{sizes[0]} to {sizes[-1]}" if is_doubling else listed(map(str, sizes), 8)
    if group["batch_size"] is not None:
        return f"{stem} at batch {which}"
    return f"{stem} with {which} worker{'' if sizes == [1] else 's'}"


def _without_packages(names: Sequence[str]) -> list[str]:
    """Drop the file or package from each name, unless that tells it from another."""
    cores = {name: _PACKAGE.sub("", name) for name in names}
    uses = Counter(cores.values())
    return [cores[name] if uses[cores[name]] == 1 else name for name in names]


def short_names(names: Iterable[str], most: int) -> list[str]:
    """Cut each name to `most` characters, and keep the part that tells it from the others."""
    cores = _without_packages(list(names))
    shared = dict.fromkeys(cores, "")  # the longest start that each has in common with another
    for neighbours in pairwise(sorted(shared)):
        start = commonprefix(neighbours)  # noqa: RUF071
        shared |= {name: max(shared[name], start, key=len) for name in neighbours}
    cut = {name: _cut(name, len(_LAST_WORD.sub("", start)), most) for name, start in shared.items()}

    # Names that differ in several places may now look alike. Those keep only the words that vary among them.
    uses = Counter(cut.values())
    alike = {name: re.findall(r"\w+", name) for name in cut if uses[cut[name]] > 1}
    for name, words in alike.items():
        varying = [word for word in words if not all(word in others for others in alike.values())]
        cut[name] = _cut(f"…{' '.join(varying)}", 0, most) if varying else cut[name]
    return [cut[name] for name in cores]


def _cut(name: str, shared: int, most: int) -> str:
    """Drop words from a name's first `shared` characters, and if that is not enough, its middle too."""
    if len(name) <= most:
        return name
    if (word := _WORD_START.search(name, len(name) + 1 - most)) and word.start() <= shared:
        return f"…{name[word.start() :]}"
    rest = f"…{name[shared:]}" if shared else name
    head = (most - 1) // 2
    return rest if len(rest) <= most else f"{rest[:head]}…{rest[head + 1 - most :]}"
