import csv
import re

from playwright.sync_api import expect

from ingest.settings import load_settings
from tests.stories import HOSTILE, TABLE_SETTINGS, Story, TableStory, by
from tools.browser import CHART, go_to, settle


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("button", name=label).first.click()
    return started.value.path()


def downloaded(page):
    with download(page, "Download CSV").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def click_on(page, point):
    """Plotly listens on a layer above its points, and needs the pointer to arrive first."""
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    expect(page.locator(".hovertext")).to_be_visible()
    page.wait_for_timeout(400)  # or Plotly takes it for the second half of a double click
    page.mouse.down()
    page.mouse.up()


def choose(page, **options):
    page.get_by_role("button", name="Filter").click()
    for label, option in options.items():
        page.get_by_role("combobox", name=label.replace("_", " "), exact=True).click()
        page.get_by_role("option", name=option, exact=True).click()
        page.keyboard.press("Tab")
    page.get_by_role("button", name="Apply").click()


def heading(page, name):
    expect(page.get_by_role("heading", name=name, level=1)).to_be_visible()
    settle(page)


def test_the_sample_from_its_first_screen_to_a_slide_and_a_csv(dashboard, page, browser):
    with dashboard() as server, browser.new_page() as other:
        expect(page.get_by_role("link", name="Behind PyTorch 3 of 13")).to_be_in_viewport()
        expect(page.get_by_text("DDP at batch 1 was 9% to 21% slower")).to_be_in_viewport()
        expect(page.locator(CHART).first).to_be_in_viewport(ratio=1)

        page.get_by_role("button", name="Against PyTorch").click()
        expect(page.locator("tbody tr").first).to_contain_text("DDP, batch 1")
        page.locator("tbody a").first.click()
        heading(page, "resnet50, DDP, batch 1")
        assert download(page, "PNG").read_bytes().startswith(b"\x89PNG")
        assert "Bundled sample · Oneflow-Inc/oneflow" in download(page, "SVG").read_text(encoding="utf-8")

        other.goto(f"{server.url}/data?batch=16&mode=Single+GPU")
        go_to(page, "Trends")
        choose(page, Mode="DDP")
        expect(page).to_have_url(f"{server.url}/trends?mode=DDP")
        go_to(page, "Pull request")
        expect(page.locator(CHART)).to_be_in_viewport(ratio=1)
        go_to(page, "Data")
        for viewer, count, mode in ((page, 160, "ddp"), (other, 11, "single")):
            expect(viewer.get_by_text(f"{count} rows.")).to_be_visible()
            assert [row["mode"] for row in downloaded(viewer)] == [mode] * count
        page.get_by_role("link", name="DDP ✕").click()
        expect(page.get_by_text("227 rows.")).to_be_visible()


def test_back_triage_and_new_data_with_text_that_must_stay_text(dashboard, page, story):
    culprit = story.quiet(150).land(by(9), title=HOSTILE)
    story.quiet(150).save()
    with dashboard("trends?batch=16") as server:
        box = page.locator(".nsewdrag").first.bounding_box()
        page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 0.4 * box["height"], steps=2)
        page.mouse.down()
        page.mouse.move(box["x"] + 0.65 * box["width"], box["y"] + 0.4 * box["height"], steps=5)
        page.mouse.up()
        period = page.get_by_role("link", name=re.compile("2023-01-1. to 2023-01-2. ✕"))
        expect(period).to_be_visible()
        settle(page)
        zoomed = page.url
        click_on(page, page.locator(f"{CHART} .trace:has(.textpoint) .point"))
        heading(page, f"#{culprit} {HOSTILE}")
        page.go_back()
        expect(period).to_be_visible()
        assert page.url == zoomed
        page.go_back()
        expect(period).to_have_count(0)
        assert page.url == f"{server.url}/trends?batch=16"

        go_to(page, "Regressions")
        page.get_by_role("button", name="Copy as an issue").click()
        expect(page.get_by_test_id("stCode")).to_contain_text("slower")
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Status and note").click()
        page.get_by_role("radiogroup", name="Status").get_by_text("expected").click()
        page.get_by_role("textbox", name="Note").fill(f"Note: {HOSTILE}")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("No regression is open.")).to_be_visible()
        expect(page.get_by_role("cell", name=re.compile("^Marked expected"))).to_contain_text(HOSTILE)

        story.quiet(1).save()
        expect(page.get_by_text("332 runs of 332 PRs")).to_be_visible()


def test_an_upload_replaces_the_sample(dashboard, page, db):
    comment = Story(db).body([(16, 140, 168)], "A")
    with dashboard("data"):
        page.locator("input[type=file]").set_input_files(
            [{"name": "77.txt", "mimeType": "text/plain", "buffer": comment.encode("utf-16")}]
        )
        expect(page.get_by_text("77.txt")).to_be_visible()
        settle(page)
        page.get_by_role("button", name="Import").dblclick()
        expect(page.get_by_text("1 run of 1 PR")).to_be_visible()
        expect(page.locator(".callout.good")).to_be_visible()
        expect(page.get_by_text("Bundled sample")).to_have_count(0)
        assert [(row["pr"], row["subject_ms"]) for row in downloaded(page)] == [("77", "140.0")]


def test_500_benchmarks_from_the_overview_to_a_named_culprit(dashboard, page, db, tmp_path):
    (tmp_path / "speedstats.toml").write_text(TABLE_SETTINGS)
    story = TableStory(db, 500).quiet(35)
    culprit = story.land(by(25, "case_317", "case_318"), title="Copy the buffer")
    story.quiet(12).save(load_settings())
    with dashboard():
        expect(page.get_by_role("link", name="Open regressions 1")).to_be_visible()
        expect(page.locator("tbody tr")).to_have_count(500)
        expect(page.locator("tbody tr").first).to_contain_text(re.compile(r"case_31.* µs\+2\d\.\d%"))
        expect(page.locator("body")).not_to_contain_text(re.compile("OneFlow|PyTorch|DDP|GPU|[Bb]atch size"))
        page.get_by_role("link", name=f"#{culprit} Copy the buffer").first.click()
        expect(page.locator(".callout .lead")).to_contain_text(re.compile(r"case_31. by 2\d\.\d%"))
        go_to(page, "Trends")
        page.get_by_role("textbox", name="Search benchmarks").fill("case_499")
        page.keyboard.press("Enter")
        expect(page.locator(f"{CHART} .subplot")).to_have_count(1)
        click_on(page, page.locator(f"{CHART} .annotation", has_text="case_499"))
        heading(page, "case_499")
        page.go_back()
        heading(page, "Trends")
        page.go_back()
        expect(page.get_by_role("textbox", name="Search benchmarks")).to_be_empty()


def test_a_snapshot_takes_filters_and_works_with_no_server(page, cli, story, tmp_path):
    culprit = story.land(by(9), title=f"</script> {HOSTILE}")
    story.quiet(15).save()
    assert "batch=3" in cli("snapshot", "--output", "snapshot.html", "--filter", "batch=3", status=1).output
    cli("snapshot", "--output", "snapshot.html", "--filter", "/trends?batch=1&batch=2")
    page.goto((tmp_path / "snapshot.html").as_uri())
    expect(page.locator(CHART)).to_have_count(4)
    expect(page.get_by_text("Only: batch 1 and 2")).to_be_visible()
    expect(page.get_by_text("batch 16")).to_have_count(0)
    expect(page.get_by_role("cell", name=f"</script> {HOSTILE}")).to_be_visible()
    expect(page.get_by_role("link", name=f"#{culprit}", exact=True)).to_have_attribute(
        "href", f"https://github.com/{story.repo}/pull/{culprit}"
    )
