"""No label lies on another or beyond its chart, and no page scrolls sideways."""

import re

from tests.stories import Story, by
from tools.browser import go_to, misplaced, settle


class LongNames(Story):
    def body(self, rows, runner):
        return re.sub(r"\bnet\b", "tests_serialization_roundtrip_net", super().body(rows, runner))


def at_every_width(page):
    found = {}
    for width in (390, 800, 1440):
        page.set_viewport_size({"width": width, "height": 900})
        settle(page)
        found[width] = misplaced(page)
    return {width: faults for width, faults in found.items() if faults}


def test_on_the_sample(dashboard, page):
    with dashboard():
        assert not at_every_width(page)
        for name in ("Trends", "Pull request"):
            go_to(page, name)
            assert not at_every_width(page)


def test_with_steps_close_together(dashboard, page, db):
    story = LongNames(db).quiet(30)
    for step in range(12):
        story.land(by(-8 if step % 2 else 11), title="WWW: Make the allocator keep its buffers 多卡")
        story.quiet(12)
    story.save()
    with dashboard("benchmark"):
        assert page.locator(".textpoint").count() > 6
        assert not at_every_width(page)
        page.evaluate("document.querySelectorAll('.textpoint text').forEach(t => t.style.fontSize = '40px')")
        assert misplaced(page)
