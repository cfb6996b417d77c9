"""Reads and checks `speedstats.toml`."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from ingest.errors import SpeedstatsError
from ingest.files.decoding import decode
from ingest.formats.cells import unit_scale
from ingest.formats.spec import ACTIONS_BOT, PRESETS, Columns, Format
from ingest.limits import MAX_SETTINGS_BYTES
from ingest.model import repo_name

CONFIG_VARIABLE = "SPEEDSTATS_CONFIG"
_KEYS = ("repo", "dashboard_url", "authors", "runner_aliases", "format")


@dataclass(frozen=True, kw_only=True)
class Settings:
    repo: str | None = None
    dashboard_url: str | None = None
    authors: tuple[str, ...] = (ACTIONS_BOT,)  # of OneFlow's format; each other format has its own
    runner_aliases: tuple[tuple[str, str], ...] = ()  # (as printed, as shown)
    formats: tuple[Format, ...] = ()

    @property
    def need_reviews(self) -> bool:
        return any(spec.in_reviews for spec in self.formats)

    def to_json(self) -> str:
        """The settings that parsing depends on, with the keys of the file. A database remembers this."""
        formats = [asdict(spec, dict_factory=_without_none) for spec in self.formats]
        data = {"authors": self.authors, "runner_aliases": dict(self.runner_aliases), "format": formats}
        return json.dumps(data, sort_keys=True)


def _without_none(items: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in items if value is not None}


def load_settings(path: Path | None = None) -> Settings | None:
    """From `path`, else $SPEEDSTATS_CONFIG, else ./speedstats.toml. None if there is no such file."""
    chosen = settings_path(path)
    if chosen is None:
        return None
    try:
        with chosen.open("rb") as file:
            data = file.read(MAX_SETTINGS_BYTES + 1)
        if len(data) > MAX_SETTINGS_BYTES:
            raise SpeedstatsError(f"it is larger than {MAX_SETTINGS_BYTES:,} bytes. Is it the right file?")
        text = re.sub(r"\r\r?\n?", "\n", decode(data)).replace("\u00a0", " ")
        return settings_from(tomllib.loads(text))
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
    _check_keys(data, _KEYS, "")
    repo, dashboard_url = _text(data, "repo", ""), _text(data, "dashboard_url", "")
    if dashboard_url and not re.fullmatch(r"https?://[^\s<>]+", dashboard_url):
        raise SpeedstatsError("`dashboard_url` must be an address that starts with http:// or https://.")
    aliases, formats = data.get("runner_aliases", {}), data.get("format", [])
    if not isinstance(aliases, dict) or not all(isinstance(name, str) and name for name in aliases.values()):
        raise SpeedstatsError('`runner_aliases` must be a table of "printed name" = "name to show".')
    if not isinstance(formats, list) or not all(isinstance(spec, dict) for spec in formats):
        raise SpeedstatsError("each format starts with [[format]], in double brackets.")
    return Settings(
        repo=repo and repo_name(repo),
        dashboard_url=dashboard_url and dashboard_url.rstrip("/"),
        authors=_texts(data, "authors", "", (ACTIONS_BOT,)),
        runner_aliases=tuple(
            sorted((" ".join(printed.split()), shown) for printed, shown in aliases.items())
        ),
        formats=tuple(_format(spec, f" in format {number}") for number, spec in enumerate(formats, 1)),
    )


def _format(data: dict[str, Any], where: str) -> Format:
    _check_keys(data, ["preset", *(field.name for field in fields(Format))], where)
    if preset := _text(data, "preset", where):
        if preset not in PRESETS:
            raise SpeedstatsError(f"there is no preset {preset!r}{where}. {_suggestion(preset, PRESETS)}")
        data = PRESETS[preset] | data
    if ("table" in data) == ("pattern" in data):
        raise SpeedstatsError(f"give exactly one of `table`, `pattern` and `preset`{where}.")
    unit = _text(data, "unit", where)
    if unit and not unit_scale(unit):
        raise SpeedstatsError(f"`unit`{where} must be a time or a rate, such as ms or ops/sec, not {unit!r}.")
    return Format(
        authors=_texts(data, "authors", where, (ACTIONS_BOT,)),
        marker=_text(data, "marker", where),
        unless=_text(data, "unless", where),
        table=_columns(data["table"], f" in the table{where}") if "table" in data else None,
        pattern=_pattern(data, "pattern", where, groups=("name", "value")),
        unit=unit,
        runner=_pattern(data, "runner", where),
        section=_pattern(data, "section", where),
        subject=_text(data, "subject", where),
        reference=_text(data, "reference", where),
        edited_in_place=_flag(data, "edited_in_place", where),
        in_reviews=_flag(data, "in_reviews", where),
    )


def _columns(data: object, where: str) -> Columns:
    if isinstance(data, dict):
        _check_keys(data, [field.name for field in fields(Columns)], where)
        name, value = _text(data, "name", where), _text(data, "value", where)
        if name and value:
            optional = {key: _text(data, key, where) for key in ("reference", "unit", "runner")}
            return Columns(name=name, value=value, parameters=_texts(data, "parameters", where), **optional)
    raise SpeedstatsError(f'name two columns{where}, as in table = {{ name = "Case", value = "Mean" }}.')


def _pattern(data: dict[str, Any], key: str, where: str, groups: Collection[str] = ()) -> str | None:
    pattern = _text(data, key, where)
    if pattern is None:
        return None
    try:
        named = re.compile(pattern).groupindex
    except (re.error, OverflowError) as error:
        raise SpeedstatsError(f"`{key}`{where} is not a regular expression: {error}.") from error
    for group in groups:
        if group not in named:
            raise SpeedstatsError(f"`{key}`{where} needs a group called {group}, written (?P<{group}>...).")
    return pattern


def _text(data: dict[str, Any], key: str, where: str) -> str | None:
    value = data.get(key)
    if value is None or (isinstance(value, str) and value.strip()):
        return value
    raise SpeedstatsError(f"`{key}`{where} must be some text in quotes.")


def _flag(data: dict[str, Any], key: str, where: str) -> bool:
    if isinstance(value := data.get(key, False), bool):
        return value
    raise SpeedstatsError(f"`{key}`{where} must be true or false.")


def _texts(data: dict[str, Any], key: str, where: str, default: tuple[str, ...] = ()) -> tuple[str, ...]:
    value = data.get(key, default)
    values = [value] if isinstance(value, str) else value
    if isinstance(values, list | tuple) and all(isinstance(item, str) and item.strip() for item in values):
        return tuple(values)
    raise SpeedstatsError(f'`{key}`{where} must be a list of names, as in {key} = ["one", "another"].')


def _check_keys(data: dict[str, Any], known: Collection[str], where: str) -> None:
    for key in data:
        if key not in known:
            raise SpeedstatsError(f"unknown key `{key}`{where}. {_suggestion(key, known)}")


def _suggestion(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(known)}."
