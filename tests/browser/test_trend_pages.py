"""Overview, Trends, Benchmark, Scaling and Compare, under a person's hand."""

import re
import struct
from datetime import timedelta

from playwright.sync_api import expect

from ingest.model import Release
from ingest.settings import load_settings
from ingest.store.writer import save
from speedstats.ui.filters import MOST_CHOICES
from tests.stories import HOSTILE, REPO, TABLE_SETTINGS, Story, TableStory, by
from tools.browser import (
    CHART,
    at_rest,
    download,
    downloaded_rows,
    go_to,
    misplaced,
    rests_at,
    settle,
    shows,
    type_into,
)

PERIOD = re.compile(r"2023-\d\d-\d\d to 2023-\d\d-\d\d ✕")


class LongNames(Story):
    def body(self, rows, runner):
        text = re.sub(r"\bnet\b(?=.*\[[12],)", "vit", super().body(rows, runner))
        return re.sub(r"\bnet\b", "tests_serialization_roundtrip_net", text)


def link(page, name):
    return page.get_by_role("link", name=name, exact=isinstance(name, str)).first


def press(page, name, query):
    """Click a link, and wait until the page rests at an address that ends in `query`."""
    link(page, name).click()
    rests_at(page, query)


def heading(page, name):
    expect(page.get_by_role("heading", name=name, level=1)).to_be_visible()
    settle(page)


def click_on(page, point):
    """Plotly listens on a layer above its points, and needs the pointer to arrive first."""
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    expect(page.locator(".hovertext")).to_be_visible()
    page.mouse.down()
    page.mouse.up()


def spot(page, across):
    """Find a place near the top of the first plot, at a share of its width."""
    plot = page.locator(".nsewdrag").first
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    return {"x": box["x"] + across * box["width"], "y": box["y"] + 0.4 * box["height"]}


def resize(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    settle(page)
    assert not misplaced(page)


def test_the_sample_from_its_first_screen_through_every_switch(visit):
    page = visit()
    for words in (
        "0.93× the time",
        "3 of 13",
        "DDP at batch 1 took 1.10× to 1.27× PyTorch's time",
        "Download CSV",
    ):
        expect(page.get_by_text(words)).to_be_in_viewport()
    expect(page.locator(CHART).first).to_be_in_viewport(ratio=1)
    assert len(downloaded_rows(page)) == 227 and not misplaced(page)

    link(page, "See the trend").click()
    heading(page, "Trends")
    go_to(page, "Overview")
    shows(page, "3 of 13")  # the link's filter stayed behind
    page.get_by_role("button", name="Time against PyTorch, after").dblclick()
    page.locator("tbody a").first.click()
    heading(page, "resnet50, DDP, batch 1")
    assert "Bundled sample" in download(page, "SVG").path().read_text(encoding="utf-8")
    assert len(downloaded_rows(page, "CSV")) == 32
    for name, query in (
        ("Images per second", "show=Throughput"),
        ("Against PyTorch", "show=Relative+speed"),
        ("By date", "axis=Date"),
        ("By commit", "show=Relative+speed"),
        ("Linear", "scale=Linear"),
        ("Log", "scale=Log"),
        ("Per cent", "scale=Per+cent"),
    ):
        press(page, name, query)
        expect(link(page, name)).to_have_attribute("aria-current", "true")
    page.go_back()
    rests_at(page, "scale=Log")
    top, ratios = page.locator(CHART).evaluate(
        "c => [10 ** c._fullLayout.yaxis.range[1], c.data.flatMap(t => t.y)]"
    )
    assert top > max(filter(None, ratios)) > 1.26
    page.get_by_label("Another benchmark").select_option("resnet50, batch 4")
    heading(page, "resnet50, batch 4")

    go_to(page, "Trends")
    page.get_by_role("button", name="Filter").click()
    page.get_by_role("combobox", name="Mode", exact=True).click()
    page.get_by_role("option", name="DDP", exact=True).click()
    page.keyboard.press("Tab")
    page.get_by_label("From PR").press_sequentially("8000")
    page.get_by_role("button", name="Apply").click()
    rests_at(page, "trends?mode=DDP&first_pr=8000")
    expect(page.locator(f"{CHART} .subplot")).to_have_count(5)
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_label("From PR")).to_have_value("8000")
    type_into(page, "From PR", "")
    rests_at(page, "trends?mode=DDP")
    go_to(page, "Scaling")
    expect(page.get_by_text("Efficiency at batch 16")).to_be_visible()
    expect(page.get_by_text("of #9277 on 2023-02-20").first).to_be_visible()
    resize(page, 390)
    press(page, "DDP ✕", "scaling")
    go_to(page, "Overview")
    expect(page.locator("tbody tr", has_text="8 workers").get_by_text("1.75×").last).to_be_visible()
    assert not misplaced(page)


def test_zooming_by_mouse_and_by_finger_and_a_slide_from_a_phone(visit, db):
    story = LongNames(db).quiet(30)
    for step in range(8):
        culprit = story.land(by(-8 if step % 2 else 11 + step), title=HOSTILE)
        story.quiet(14).run(story.open(), by(30))
        story.wait(5)
    story.quiet(3, runner="B").save()
    page = visit("benchmark?reference=false&steady=true&runs=true&runner=Z")
    press(page, "Remove it", "runs=true")
    for switch, query in (
        ("✓ Runs", "steady=true"),
        ("✓ Remove runner noise", "=false"),
        ("PyTorch", "benchmark"),
    ):
        press(page, switch, query)
    assert page.locator(f"{CHART} .annotation").count() >= 6 and not misplaced(page)

    page.mouse.move(**spot(page, 0.6), steps=2)
    page.mouse.down()
    page.mouse.move(**spot(page, 0.95), steps=5)
    page.mouse.up()
    expect(link(page, PERIOD)).to_be_visible()
    at_rest(page)
    click_on(page, page.locator(f"{CHART} .annotation-text", has_text=f"#{culprit}"))
    heading(page, f"#{culprit} {HOSTILE}")
    page.go_back()
    expect(link(page, PERIOD)).to_be_visible()
    at_rest(page)
    page.mouse.dblclick(**spot(page, 0.5))
    rests_at(page, "/benchmark")

    press(page, "Show unmerged runs", "branches=true")
    expect(page.locator(".legend")).to_contain_text("Slower")  # as each of them is
    link(page, "1M").click()
    expect(link(page, re.compile("^since 2023"))).to_be_visible()
    page.get_by_role("button", name="Filter").click()
    page.get_by_role("combobox", name="Runner").click()
    page.get_by_role("option", name="A", exact=True).click()
    page.keyboard.press("Tab")
    page.get_by_role("button", name="Apply").click()
    rests_at(page, "runner=A")
    expect(link(page, re.compile("^since 2023"))).to_be_visible()
    press(page, "B", "runner=B")
    press(page, "Clear all", "/benchmark?branches=true")

    resize(page, 390)
    width, height = struct.unpack(">II", download(page, "PNG").path().read_bytes()[16:24])
    assert 9 * width == 16 * height and width >= 1920
    assert (
        ">Feb 2023<" in (slide := download(page, "SVG").path().read_text(encoding="utf-8"))
        or ">2023<" in slide
    )
    touch = page.context.new_cdp_session(page)
    for kind, across in (("touchStart", [0.2]), ("touchMove", [0.4]), ("touchMove", [0.6]), ("touchEnd", [])):
        touch.send(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [spot(page, at) for at in across]}
        )
    expect(link(page, PERIOD)).to_be_visible()
    at_rest(page)
    page.evaluate("document.querySelectorAll('.annotation-text').forEach(t => t.style.fontSize = '60px')")
    assert misplaced(page)


def test_dates_are_typed_and_emptied_and_a_workload_and_a_repository_are_chosen(visit, db):
    LongNames(db).quiet(45).save()
    Story(db, repo="other/two").quiet(3).save()
    page = visit(f"scaling?repo={REPO}")
    press(page, "vit", "workload=vit")
    expect(page.get_by_role("heading", name="vit by batch size")).to_be_visible()
    page.get_by_role("button", name="Filter").click()
    for end, digits in (("start", "20230103"), ("end", "20230105")):
        page.get_by_role("spinbutton", name=f"year, Dates {end} date").click()
        page.keyboard.type(digits)
    page.get_by_label("To PR").click()
    page.get_by_role("button", name="Apply").click()
    rests_at(page, "dates=2023-01-03&dates=2023-01-05")
    expect(page.get_by_text("on 2023-01-05").first).to_be_visible()
    page.get_by_role("button", name="Filter").click()
    page.get_by_role("button", name="Clear dates").click()
    page.get_by_role("button", name="Apply").click()
    rests_at(page, "&workload=vit")
    page.go_back()
    shows(page, "2023-01-03 to 2023-01-05 ✕")
    page.get_by_label("Repository").select_option("other/two")
    shows(page, "other/two · 3 runs")
    assert page.url.endswith("/scaling?repo=other%2Ftwo")
    page.go_back()
    shows(page, f"{REPO} · 45 runs")


def test_many_benchmarks_are_searched_and_paged(visit, db):
    db.with_name("speedstats.toml").write_text(TABLE_SETTINGS)
    story = TableStory(db, 70).quiet(30)
    story.land(by(25, "case_37", "case_38"), title="Copy the buffer")
    story.quiet(12).save(load_settings())
    page = visit()
    expect(link(page, re.compile("^Open regressions on main 1"))).to_be_visible()
    expect(page.locator("tbody tr").first).to_contain_text(re.compile(r"case_3[78]\+2\d\.\d%"))
    expect(page.locator("body")).not_to_contain_text(re.compile("OneFlow|PyTorch|DDP|GPU|[Bb]atch size"))
    press(page, "Next", "?page=2")
    expect(page.locator("tbody tr")).to_have_count(20)
    press(page, "Previous", "?page=1")

    go_to(page, "Trends")
    expect(page.locator(f"{CHART} .annotation", has_text="case_37")).to_be_visible()
    press(page, "Last", "trends?page=5")
    expect(page.locator(f"{CHART} .subplot")).to_have_count(10)
    press(page, "First", "trends?page=1")
    type_into(page, "Search benchmarks", "no such")
    expect(page.get_by_text("No results match these filters")).to_be_visible()
    type_into(page, "Search benchmarks", "case_69")
    rests_at(page, "trends?search=case_69")
    click_on(page, page.locator(f"{CHART} .annotation-text", has_text="case_69"))
    heading(page, "case_69")
    page.go_back()
    heading(page, "Trends")
    type_into(page, "Search benchmarks", "")
    rests_at(page, "/trends")
    page.go_back()
    expect(page.get_by_label("Search benchmarks")).to_have_value("case_69")
    at_rest(page)


def test_too_many_benchmarks_for_a_list_lead_to_the_search(visit, db):
    db.with_name("speedstats.toml").write_text(TABLE_SETTINGS)
    TableStory(db, MOST_CHOICES + 1).quiet(1).save(load_settings())
    page = visit("benchmark")
    press(page, "Search for another benchmark", "/trends")
    expect(page.get_by_label("Search benchmarks")).to_be_visible()


def test_compare_takes_what_is_typed_and_returns_to_its_default(visit, story):
    tag = Release(repo=REPO, tag="v1", released_at=story.now + timedelta(minutes=1))
    story.merge(story.run(story.open("Check bounds"), by(10)), by(10), author="ada")
    save(story.quiet(15).save().db, None, [tag])
    page = visit("compare")
    expect(page.get_by_role("heading", name="From v1 to #145 on A")).to_be_visible()
    expect(page.get_by_text("Check bounds")).to_be_visible()
    type_into(page, "From", "#131")
    rests_at(page, "from=%23131")
    type_into(page, "To", "140")
    expect(page.get_by_role("heading", name="From #131 to #140 on A")).to_be_visible()
    expect(page.get_by_text("0 of 5")).to_be_visible()
    type_into(page, "From", "v9")
    expect(page.get_by_text("names nothing on main")).to_be_visible()
    type_into(page, "From", "")
    rests_at(page, "compare?to=140")
    expect(page.get_by_text("5 of 5")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("From", exact=True)).to_have_value("v9")
    page.get_by_label("Since a release").select_option("v1")
    rests_at(page, "from=v1")
    assert [round(float(row["change_pct"])) for row in downloaded_rows(page)] == [10] * 5
    page.get_by_role("button", name="Release notes").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("by ada")


def test_a_snapshot_takes_filters_and_works_with_no_server(page, cli, story, db):
    culprit = story.land(by(9), title=f"</script> {HOSTILE}")
    story.quiet(15).save()
    assert "batch=3" in cli("snapshot", "--output", "snapshot.html", "--filter", "batch=3", status=1).output
    cli("snapshot", "--output", "snapshot.html", "--filter", "/trends?batch=1&batch=2")
    page.goto(db.with_name("snapshot.html").as_uri())
    expect(page.locator(CHART)).to_have_count(4)
    expect(page.get_by_text("Only: batch 1 and 2")).to_be_visible()
    expect(page.get_by_text("batch 16")).to_have_count(0)
    expect(page.locator("tbody").last).to_contain_text("</script> =SUM(1,2)")
    expect(link(page, re.compile(f"^#{culprit} "))).to_have_attribute(
        "href", f"https://github.com/{REPO}/pull/{culprit}"
    )
