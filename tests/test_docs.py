import re
from pathlib import Path

import click
import pytest

from speedstats.answers.public import CHANGES, COMPARISONS, DRIFTS
from speedstats.answers.selection import FILTERS
from speedstats.answers.summary import COMPARE
from speedstats.cli import main
from speedstats.history.notes import notes_table

ROOT = Path(__file__).parent.parent
REFERENCE = (ROOT / "docs/reference.md").read_text(encoding="utf-8")


def table_under(heading):
    """The rows of the first table after a heading, as the code spans of each cell."""
    table = re.search(rf"# {heading}\n.*?\n\|---[-|]*\n(.*?)\n\n", REFERENCE, re.DOTALL)[1]
    return [[re.findall("`(.+?)`", cell) for cell in row.split("|")[1:-1]] for row in table.splitlines()]


def test_the_reference_has_exactly_the_commands_and_their_flags():
    context = click.Context(main)
    commands = {name: main.get_command(context, name) for name in main.list_commands(context)}
    flags = {
        name: {
            option.opts[0]
            for option in command.params
            if isinstance(option, click.Option) and not option.hidden
        }
        - {"--db", "--config"}
        for name, command in commands.items()
    }
    assert {usage[0].split()[0]: set(listed) for usage, listed, _ in table_under("Commands")} == flags


def test_the_reference_has_exactly_the_columns(db):
    for table, columns in (
        ("comparisons", COMPARISONS),
        ("changes", CHANGES),
        ("drifts", DRIFTS),
        ("compare", COMPARE),
        ("notes", notes_table(db, []).columns),
    ):
        assert sorted(name for names, _ in table_under(table) for name in names) == sorted(columns)


def test_the_reference_has_the_pages_and_the_filters():
    pages = {f"/{page.stem}".replace("overview", "") for page in ROOT.glob("pages/*.py")}
    assert {url[0] for url, _ in table_under("Page URLs")} == pages
    assert tuple(re.findall("`(.+?)`", re.search("The filters are .*", REFERENCE)[0])) == FILTERS


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, fragment in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if fragment:
            headings = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert fragment in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
