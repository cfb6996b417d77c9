import json
import os

import pytest

from ingest.errors import SpeedstatsError
from ingest.settings import BenchmarkRule, Settings, load_settings, settings_from

FULL = """repo = "https://github.com/acme/flow.git"
dashboard_url = "https://speed.example.org/"
authors = "ci-robot"
statistic = "min"

[[benchmark]]
match = "io/*"
ignore = true

[[benchmark]]
match = "parse_large"
tolerate = 10
was = "parse_big"

[runner_aliases]
"NVIDIA GTX" = "显卡一号"

[[format]]
preset = "go"
authors = ["go-bot"]

[[format]]
table = { name = "Case", value = "Mean", parameters = ["Size"] }
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_setting_is_read_and_those_of_parsing_survive_being_stored(tmp_path, encoding):
    (tmp_path / "speedstats.toml").write_text(FULL, encoding, newline="\r\n")
    settings = load_settings()
    assert (settings.repo, settings.dashboard_url) == ("acme/flow", "https://speed.example.org")
    assert settings_from(json.loads(settings.to_json())) == Settings(
        authors=("ci-robot",),
        runner_aliases=(("NVIDIA GTX", "显卡一号"),),
        formats=settings.formats,
        statistic="min",
        rules=(
            BenchmarkRule(match="io/*", ignore=True),
            BenchmarkRule(match="parse_large", tolerate=10, was=("parse_big",)),
        ),
    )
    assert settings.formats[0].authors == ("go-bot",)


def test_the_file_is_the_option_then_the_variable_then_the_one_in_this_folder(tmp_path, cli):
    assert load_settings() is None
    for name in ("speedstats", "chosen"):
        (tmp_path / f"{name}.toml").write_text(f'repo = "acme/{name}"')
    assert load_settings().repo == "acme/speedstats"
    cli("status", "--config", "chosen.toml")
    assert os.environ["SPEEDSTATS_CONFIG"] == str(tmp_path / "chosen.toml")
    assert load_settings().repo == "acme/chosen"
    assert "Cannot read the settings" in cli("status", "--config", "missing.toml", status=1).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("auhtors = []", "unknown key `auhtors`. Did you mean `authors`"),
        ("authors = [1]", "list of names"),
        ("repo = 'flow'", "OWNER/REPO"),
        ("repo = ", "not valid TOML"),
        ("dashboard_url = 'javascript:x'", "http"),
        ("runner_aliases = ['a']", "printed name"),
        ("[format]\npreset = 'go'", "double brackets"),
        ("[[format]]\nmarker = 'x'", "exactly one of"),
        ("[[format]]\npreset = 'golang'", "no preset 'golang'"),
        ("[[format]]\ntable = { name = 'a', vaule = 'b' }", "`vaule` in the table in format 1"),
        ("[[format]]\ntable = { name = 'a' }", "name two columns"),
        ("[[format]]\npattern = '(?P<name>'", "not a regular expression"),
        ("[[format]]\npattern = '(?P<name>.)'", "group called value"),
        ("[[format]]\npreset = 'go'\nunit = 'points'", "a unit of your own"),
        ("[[format]]\npreset = 'go'\nbetter = 'more'", '"lower" or "higher"'),
        ("[[format]]\ntable = { name = 0, value = 1 }", "no column 0"),
        ("[[format]]\npreset = 'go'\nedited_in_place = 'yes'", "true or false"),
        ("statistic = 'p99'", '"mean", "median" or "min"'),
        ("[benchmark]\nmatch = 'a'", r"double brackets, as in \[\[benchmark"),
        ("[[benchmark]]\nignore = true", "`match` is missing"),
        ("[[benchmark]]\nmatch = 'a'", "Add `ignore`, `tolerate` or `was`"),
        ("[[benchmark]]\nmatch = 'a'\ntolerate = '10%'", "a number of per cent"),
        ("[[benchmark]]\nmatch = 'a'\ntolerate = nan", "a number of per cent"),
        ("[[benchmark]]\nmatch = 'a'\nwas = 'a'", "the same as `match`"),
        ("[[benchmark]]\nmatch = 'a'\nwas = 'c'\n[[benchmark]]\nmatch = 'b'\nwas = 'c'", "already keeps"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, message):
    (tmp_path / "speedstats.toml").write_text(text)
    with pytest.raises(SpeedstatsError, match=rf"speedstats\.toml.*{message}"):
        load_settings()


@pytest.mark.parametrize(
    ("match", "name", "matches"),
    [
        ("io/*", "io/read", True),
        ("io/*", "IO/read", False),
        ("*sort[1]", "test_sort[1]", True),
        ("a", "ab", False),
    ],
)
def test_a_rule_matches_a_glob_on_the_whole_name(match, name, matches):
    assert BenchmarkRule(match=match).matches(name) == matches
