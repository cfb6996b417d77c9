import csv
import re

from playwright.sync_api import expect

from speedstats.history.notes import read_notes
from tests.loopback_github import LoopbackGitHub
from tests.stories import HOSTILE, REPO, TABLE_SETTINGS, Story, TableStory, by
from tools.browser import CHART, settle


def go_to(page, name):
    page.get_by_test_id("stHeader").get_by_role("link", name=name).click()
    expect(page).to_have_title(name)
    settle(page)


def downloaded(page, label="Download CSV"):
    with page.expect_download() as download:
        page.get_by_role("button", name=label).first.click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def click_on(page, point):
    """Plotly listens on a layer above its points, and needs the pointer to arrive first."""
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    expect(page.locator(".hovertext")).to_be_visible()
    page.mouse.down()
    page.mouse.up()


def choose(page, label, option):
    page.get_by_role("combobox", name=label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()
    page.keyboard.press("Escape")


def test_from_the_overview_through_a_point_to_that_prs_csv(dashboard, page):
    with dashboard():
        finding = page.get_by_role("listitem").filter(has_text="DDP at batch 1 was behind on #6084 and #6444")
        expect(finding).to_be_in_viewport()
        expect(page.get_by_text("swin dataloader with 1, 4 and 8 workers is behind")).to_be_in_viewport()
        expect(page.locator(CHART)).to_be_in_viewport(ratio=1)

        finding.get_by_role("link", name="See the trend").click()
        expect(page).to_have_title("Trends")
        settle(page)
        click_on(page, page.locator(f"{CHART} .cartesianlayer .point").first)
        expect(page.get_by_role("heading", name="#8820 CI test time")).to_be_visible()
        page.get_by_role("tab", name="Against batch size").click()
        expect(page.get_by_text("Relative speed, resnet50")).to_be_visible()
        rows = downloaded(page)
        assert (len(rows), {row["pr"] for row in rows}) == (26, {"8820"})

        go_to(page, "Overview")
        click_on(page, page.locator(f"{CHART} .cartesianlayer .point").first)
        expect(page.get_by_role("heading", name="#6084 KernelContext")).to_be_visible()


def test_filters_are_in_the_url_carry_across_pages_and_belong_to_one_viewer(dashboard, page, browser):
    with dashboard("pull_request?pr=9277") as server, browser.new_page() as other:
        expect(page.get_by_text("resnet50 DDP at batch 16 by 9.7%").first).to_be_in_viewport()
        other.goto(f"{server.url}/data?batch=16&mode=Single+GPU")
        go_to(page, "Trends")
        choose(page, "Mode", "DDP")
        choose(page, "Batch size", "1")
        expect(page).to_have_url(re.compile(r"(?=.*mode=DDP)(?=.*batch=1)"))
        go_to(page, "Pull request")
        go_to(page, "Data")
        expect(page).to_have_url(re.compile(r"(?=.*mode=DDP)(?=.*batch=1)"))
        for viewer, count, wanted in ((page, 32, ("ddp", "1")), (other, 11, ("single", "16"))):
            expect(viewer.get_by_text(f"{count} rows.")).to_be_visible()
            assert [(row["mode"], row["batch_size"]) for row in downloaded(viewer)] == [wanted] * count
        page.get_by_role("button", name="Clear", exact=False).last.click()
        expect(page.get_by_text("227 rows.")).to_be_visible()


def test_triage_zoom_and_new_data_with_text_that_must_stay_text(dashboard, page, story, db):
    culprit = story.quiet(150).land(by(9), title=HOSTILE)
    story.quiet(150).save()
    with dashboard("regressions"):
        expect(page.get_by_role("link", name=f"#{culprit} {HOSTILE}")).to_be_visible()
        page.get_by_role("button", name="Status and note").first.click()
        page.get_by_role("radiogroup", name="Status").last.get_by_text("expected").click()
        page.get_by_role("textbox", name="Note").fill(f"Note: {HOSTILE}")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_text("No regression is open.")).to_be_visible()
        expect(page.locator(".prose").get_by_text(f"Note: {HOSTILE}")).to_be_visible()
        assert read_notes(db, REPO)[f"#{culprit}"].status == "expected"

        go_to(page, "Trends")
        expect(page.get_by_text(f"#{culprit}✎").first).to_be_visible()
        expect(page.get_by_text("points are drawn")).to_be_visible()
        box = page.locator(".nsewdrag").first.bounding_box()
        page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 0.4 * box["height"])
        page.mouse.down()
        page.mouse.move(box["x"] + 0.65 * box["width"], box["y"] + 0.4 * box["height"], steps=5)
        page.mouse.up()
        expect(page).to_have_url(re.compile("dates=2023-01-1.&dates=2023-01-2"))
        expect(page.get_by_text("points are drawn")).to_have_count(0)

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
        page.get_by_role("button", name="Import").click()
        expect(page.get_by_text("1 run of 1 PR")).to_be_visible()
        expect(page.get_by_text("Bundled sample")).to_have_count(0)
        assert [(row["pr"], row["subject_ms"]) for row in downloaded(page)] == [("77", "140.0")]


def test_a_table_bot_from_its_settings_to_a_named_culprit(dashboard, page, cli, db, tmp_path):
    (tmp_path / "speedstats.toml").write_text(TABLE_SETTINGS)
    story = TableStory(db, 500).quiet(35)
    culprit = story.land(by(25, "case_317", "case_318"), title="Copy the buffer")
    story.quiet(12)
    with LoopbackGitHub(story.pulls.values(), story.comments) as hub:
        cli("ingest", "--api-url", hub.url)
    with dashboard():
        expect(page.get_by_role("heading", name="The main line has 1 open regression.")).to_be_visible()
        expect(page.locator(f"{CHART} .ytick text").first).to_contain_text("case_31")
        page.get_by_role("link", name=f"#{culprit} Copy the buffer").click()
        expect(page.get_by_text(re.compile(r"^Slower: case_31[78] by 2\d.\d%"))).to_be_visible()
        expect(page.locator(".callout")).to_contain_text("µs")
        for name in ("Pull request", "Regressions", "Health", "Data", "Overview", "Trends"):
            go_to(page, name)
            expect(page.locator("body")).not_to_contain_text(
                re.compile("OneFlow|PyTorch|DDP|GPU|[Bb]atch size")
            )
        page.get_by_role("textbox", name="Search benchmarks").fill("case_499")
        page.keyboard.press("Enter")
        expect(page.locator(f"{CHART} .annotation")).to_have_text(["case_499"])


def test_a_snapshot_works_with_no_server(page, cli, story, tmp_path):
    culprit = story.land(by(9), title=f"</script> {HOSTILE}")
    story.quiet(15).save()
    cli("snapshot", "--output", "snapshot.html")
    page.goto((tmp_path / "snapshot.html").as_uri())
    expect(page.locator(CHART)).to_have_count(3)
    expect(page.get_by_role("cell", name=f"#{culprit} </script> {HOSTILE}")).to_be_visible()
    step = page.locator(CHART).nth(1).locator(".cartesianlayer .point").first
    step.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(f"#{culprit}")
