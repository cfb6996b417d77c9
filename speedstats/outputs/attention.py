"""What needs a person, worst first, and what changed lately."""

from itertools import islice

import polars as pl
from markupsafe import Markup

from speedstats.answers.addresses import address
from speedstats.answers.claims import claims
from speedstats.answers.findings import tally
from speedstats.answers.health import problems
from speedstats.answers.inbox import Finding, Topic, needing_attention
from speedstats.answers.problems import tell_problem
from speedstats.answers.selection import Selection
from speedstats.answers.versus import position
from speedstats.charts.grid import MAX_PANELS
from speedstats.charts.trend_rows import Show
from speedstats.history.frames import History
from speedstats.outputs.cards import brief
from speedstats.outputs.elements import card, element, link, section, sentence, tag

_ITEMS, _LATELY = 4, 3


def attention(history: History, selection: Selection, course: pl.DataFrame, found: list[Finding]) -> Markup:
    """Open findings; in the room that they leave, where the subject is or was behind; and one problem."""
    waiting = needing_attention(found)
    rows = course.with_columns(relative_speed=pl.col("reference_level") / pl.col("level"))
    more = len(waiting) - _ITEMS
    parts = [
        section(
            "Needs attention",
            aside=link(
                f"{more:,} more" if more > 0 else "All findings",
                address("regressions"),
                "onward" * (more <= 0),
            ),
        )
    ]
    parts += [brief(history, finding) for finding in waiting[:_ITEMS]] or [_item(tally(found))]
    if more < 0 and (standing := position(history, rows)):
        for claim in islice(claims(history, standing), -more):
            trend = address("trends", benchmark=claim.families[:MAX_PANELS], show=Show.RELATIVE)
            is_now = claim.families[0] in standing.behind["family"]
            parts.append(
                _item(
                    tag("Behind", "warn") if is_now else tag("Earlier"),
                    claim.text,
                    " ",
                    link("See the trend", trend, "onward"),
                )
            )
    if current := [problem for problem in problems(history, selection) if problem.is_current]:
        rest = link(
            f"{len(current) - 1:,} more" if current[1:] else "Details",
            address("health"),
            "onward" * (len(current) == 1),
        )
        parts.append(_item(tag("Health", "warn"), tell_problem(history, current[0]), " ", rest))
    return card(*parts)


def _item(*content: str) -> Markup:
    return element("div", element("p", *map(sentence, content)), look="finding")


def lately(history: History, found: list[Finding]) -> Markup:
    """Nothing if the main line never changed."""
    moves = [finding for finding in found if finding.kind != Topic.SLOWER and finding.at]
    latest = sorted(moves, key=lambda finding: finding.at or 0, reverse=True)[:_LATELY]
    heading = section("Changed lately", aside=link("Trends", address("trends"), "onward"))
    return (
        card(heading, element("div", *(brief(history, finding) for finding in latest), look="across"))
        if latest
        else Markup()
    )
