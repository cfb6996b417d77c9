"""Reads and checks `speedstats.toml`."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Collection
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

import msgspec
import regex

from ingest.errors import SpeedstatsError
from ingest.files.decoding import decoded
from ingest.formats.figures import is_known_unit
from ingest.formats.presets import PRESETS
from ingest.formats.spec import ACTIONS_BOT, Column, Columns, Format
from ingest.limits import MAX_SETTINGS_BYTES, check_size
from ingest.model import Statistic, repo_name

CONFIG_VARIABLE = "SPEEDSTATS_CONFIG"

_Text = Annotated[str, msgspec.Meta(pattern=r"\S")]
_Percent = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
# For each type of field: what the file may hold there, and what to say if it holds something else.
_KINDS: dict[object, tuple[object, str]] = {
    str: (_Text, "must be some text in quotes"),
    str | None: (_Text, "must be some text in quotes"),
    Column: (_Text | int, "must be a heading in quotes, or a column's number"),
    Column | None: (_Text | int, "must be a heading in quotes, or a column's number"),
    Literal["lower", "higher"] | None: (Literal["lower", "higher"], 'must be "lower" or "higher"'),
    Statistic: (Statistic, 'must be "mean", "median" or "min"'),
    float | None: (_Percent, "must be a number of per cent above 0, with no quotes or sign, such as 10"),
    bool: (bool, "must be true or false"),
    tuple[str, ...]: (tuple[_Text, ...], 'must be a list of names, as in ["one", "another"]'),
    dict[str, str]: (dict[str, _Text], 'must be a table of "printed name" = "name to show"'),
    list[dict[str, Any]]: (list[dict[str, Any]], "must be written in double brackets, as in [[{key}]]"),
    Columns | None: (Columns, 'must name two columns, as in table = { name = "Case", value = "Mean" }'),
}


class _File(msgspec.Struct):
    """The keys of the file."""

    repo: str | None = None
    dashboard_url: str | None = None
    authors: tuple[str, ...] = (ACTIONS_BOT,)
    runner_aliases: dict[str, str] = {}
    format: list[dict[str, Any]] = []
    statistic: Statistic = "mean"
    benchmark: list[dict[str, Any]] = []


@dataclass(frozen=True, kw_only=True)
class BenchmarkRule:
    """One [[benchmark]] table: what the team has decided about the benchmarks whose names match."""

    match: str = ""
    ignore: bool = False  # charted, but never fails a check or makes a finding
    tolerate: float | None = None  # per cent: a smaller slowdown is shown, and passes
    was: tuple[str, ...] = ()  # earlier names, whose history it keeps

    def matches(self, name: str) -> bool:
        """Brackets may also stand for themselves, since pytest writes parameters in them: `test_sort[1]`."""
        return fnmatchcase(name, self.match) or fnmatchcase(name, self.match.replace("[", "[[]"))


@dataclass(frozen=True, kw_only=True)
class Settings:
    repo: str | None = None
    dashboard_url: str | None = None
    authors: tuple[str, ...] = (ACTIONS_BOT,)  # of OneFlow's format; each other format has its own
    runner_aliases: tuple[tuple[str, str], ...] = ()  # (as printed, as shown)
    formats: tuple[Format, ...] = ()
    statistic: Statistic = "mean"  # of the tools that give several
    rules: tuple[BenchmarkRule, ...] = ()  # in the order of the file

    @property
    def need_reviews(self) -> bool:
        return any(spec.in_reviews for spec in self.formats)

    def to_json(self) -> str:
        """Returns the settings that a database remembers, with the keys of the file."""
        data: dict[str, Any] = {"authors": self.authors, "runner_aliases": dict(self.runner_aliases)}
        data["format"] = [_own_keys(spec) for spec in self.formats]
        if self.statistic != "mean":
            data["statistic"] = self.statistic
        if self.rules:
            data["benchmark"] = [asdict(rule, dict_factory=_without_none) for rule in self.rules]
        return json.dumps(data, sort_keys=True)


def _own_keys(spec: Format) -> dict[str, Any]:
    """Returns a format's keys less those of its preset, which a later release may improve."""
    preset = _format({"preset": spec.preset}, "") if spec.preset else Format()
    keys = asdict(spec, dict_factory=_without_none)
    return {key: keys[key] for key in keys if key == "preset" or getattr(spec, key) != getattr(preset, key)}


def _without_none(items: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in items if value is not None}


def load_settings(path: Path | None = None) -> Settings | None:
    """Reads `path`, else $SPEEDSTATS_CONFIG, else ./speedstats.toml. Returns None if there is no file."""
    chosen = settings_path(path)
    if chosen is None:
        return None
    try:
        with chosen.open("rb") as file:
            data = file.read(MAX_SETTINGS_BYTES + 1)
        check_size(len(data), MAX_SETTINGS_BYTES)
        text = "".join(decoded(iter([data]), warn=lambda _: None))
        return settings_from(tomllib.loads(re.sub(r"\r\r?\n?", "\n", text).replace("\u00a0", " ")))
    except OSError as error:
        raise SpeedstatsError(f"Cannot read the settings in {chosen}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise SpeedstatsError(f"{chosen} is not valid TOML: {error}.") from error
    except SpeedstatsError as error:
        raise SpeedstatsError(f"{chosen}: {error}") from error


def settings_path(path: Path | None = None) -> Path | None:
    if named := path or os.environ.get(CONFIG_VARIABLE):
        return Path(named).expanduser().absolute()
    local = Path("speedstats.toml").absolute()
    return local if local.exists() else None


def settings_from(data: dict[str, Any]) -> Settings:
    file = _File(**_checked(data, _File, ""))
    if file.dashboard_url and not re.fullmatch(r"https?://[^\s<>]+", file.dashboard_url):
        raise SpeedstatsError("`dashboard_url` must be an address that starts with http:// or https://.")
    aliases = ((" ".join(printed.split()), shown) for printed, shown in file.runner_aliases.items())
    return Settings(
        repo=file.repo and repo_name(file.repo),
        dashboard_url=file.dashboard_url and file.dashboard_url.rstrip("/"),
        authors=file.authors,
        runner_aliases=tuple(sorted(aliases)),
        formats=tuple(_format(spec, f" in format {number}") for number, spec in enumerate(file.format, 1)),
        statistic=file.statistic,
        rules=_rules(file.benchmark),
    )


def _rules(tables: list[dict[str, Any]]) -> tuple[BenchmarkRule, ...]:
    rules = []
    renamed: dict[str, str] = {}
    for number, table in enumerate(tables, 1):
        where = f" in [[benchmark]] {number}"
        rule = BenchmarkRule(**_checked(table, BenchmarkRule, where))
        if not rule.match:
            raise SpeedstatsError(f'`match` is missing{where}. Give a name or a glob, as in match = "io/*".')
        if table.keys() == {"match"}:
            raise SpeedstatsError(f"there is only `match`{where}. Add `ignore`, `tolerate` or `was`.")
        for name in rule.was:
            if name == rule.match:
                raise SpeedstatsError(f"`was`{where} is the same as `match`. Give the earlier name.")
            if renamed.setdefault(name, rule.match) != rule.match:
                raise SpeedstatsError(
                    f"`was`{where} is {name!r}, whose history {renamed[name]!r} already keeps. Remove one."
                )
        rules.append(rule)
    return tuple(rules)


@cache
def ready_format(preset: str) -> Format:
    """Returns a preset as it applies with no settings. Most bots edit one comment, so each edit is a run."""
    return _format({"preset": preset, "edited_in_place": True}, "")


def _format(data: dict[str, Any], where: str) -> Format:
    if "preset" in data:
        if (preset := str(data["preset"])) not in PRESETS:
            raise SpeedstatsError(f"there is no preset {preset!r}{where}. {_suggestion(preset, PRESETS)}")
        data = {"edited_in_place": True, **PRESETS[preset].keys, **data}
    if isinstance(table := data.get("table"), dict):
        data = data | {"table": _checked(table, Columns, f" in the table{where}")}
        if 0 in table.values():
            raise SpeedstatsError(f"there is no column 0{where}. The first is 1, and the last is -1.")
    spec = Format(**_checked(data, Format, where))
    if not spec.preset and (spec.table is None) == (spec.pattern is None):
        raise SpeedstatsError(f"give exactly one of `table`, `pattern` and `preset`{where}.")
    if spec.unit and not is_known_unit(spec.unit) and not spec.better:
        raise SpeedstatsError(
            f"`unit`{where} is {spec.unit!r}, which is not a known unit such as ms, ops/sec or kB. "
            'For a unit of your own, add better = "lower" or better = "higher".'
        )
    for key in ("pattern", "runner", "suite", "section", "commit"):
        if pattern := getattr(spec, key):
            _check_pattern(pattern, ("name", "value") if key == "pattern" else (), f"`{key}`{where}")
    return spec


def _check_pattern(pattern: str, groups: Collection[str], what: str) -> None:
    try:
        named = regex.compile(pattern).groupindex
    except (regex.error, OverflowError) as error:
        raise SpeedstatsError(f"{what} is not a regular expression: {error}.") from error
    for group in groups:
        if group not in named:
            raise SpeedstatsError(f"{what} needs a group called {group}, written (?P<{group}>...).")


def _checked(data: dict[str, Any], shape: type, where: str) -> dict[str, Any]:
    """Converts the table to the fields of `shape`, key by key, so that a message can say how to write one."""
    kinds, values = get_type_hints(shape), {}
    for key, value in data.items():
        if key not in kinds:
            raise SpeedstatsError(f"unknown key `{key}`{where}. {_suggestion(key, kinds)}")
        strict, advice = _KINDS[kinds[key]]
        is_one_name = kinds[key] == tuple[str, ...] and isinstance(value, str)
        try:
            values[key] = msgspec.convert([value] if is_one_name else value, strict)
        except msgspec.ValidationError as error:
            raise SpeedstatsError(f"`{key}`{where} {advice.replace('{key}', key)}.") from error
    return values


def _suggestion(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(known)}."
