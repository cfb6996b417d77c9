"""Every control of Regressions, Pull request, Health and Data, used as a person would use it."""

import json

from playwright.sync_api import expect

from ingest.settings import load_settings
from tests.stories import HOSTILE, TABLE_SETTINGS, Story, TableStory, by
from tools.browser import CHART, at_rest, download, downloaded_rows, go_to, misplaced, shows, type_into

FIND = "Find by number, title, author or commit"


def click(page, name, role="link"):
    page.get_by_role(role, name=name).first.click()


def write_note(page, status, text):
    click(page, "status", "button")
    page.get_by_role("radio", name=status).check()
    page.get_by_role("textbox", name="Note").press_sequentially(text)


def test_finding_a_pull_request_and_its_runs_views_and_report(visit, page):
    visit("pull_request?pr=9277")
    entries = page.evaluate("history.length")
    type_into(page, FIND, "9267")
    shows(page, "#9267 Multi tensor optimizer")
    type_into(page, FIND, "tensor")
    shows(page, "2 results")
    click(page, "#9277")
    shows(page, "#9277 add generic_ctor")
    expect(page.get_by_label(FIND)).to_be_empty()
    assert page.evaluate("history.length") == entries + 3
    page.go_back()
    shows(page, "2 results")
    page.go_back()
    shows(page, "#9267 Multi tensor optimizer")
    expect(page.get_by_label(FIND)).to_have_value("9267")
    type_into(page, FIND, "")
    shows(page, "#9277 add generic_ctor")
    page.get_by_text("Why", exact=True).click()
    shows(page, "It began at run 12")
    click(page, "What each run measured")
    shows(page, "Each column is a run")

    type_into(page, FIND, "9267")
    shows(page, "#9267 Multi tensor optimizer")
    page.get_by_role("heading", level=1).scroll_into_view_if_needed()
    expect(page.locator(CHART)).to_be_in_viewport(ratio=0.9)
    type_into(page, "Against", "9277")
    shows(page, "Run 12 of #9267 against run 13 of #9277")
    page.get_by_label("Against run").select_option("12")
    shows(page, "Run 12 of #9267 against run 12 of #9277")
    click(page, "Report to copy", "button")
    expect(page.get_by_test_id("stCode")).to_contain_text("against run 12 of `#9277`")
    page.keyboard.press("Escape")
    type_into(page, "Against", "")
    expect(page.get_by_text("against run")).to_have_count(1)  # the list's own label
    page.get_by_label("Run", exact=True).select_option("3")
    shows(page, "Run 3 of #9267 against its baseline")
    click(page, "Every benchmark")
    expect(page.locator(f"{CHART} .subplot")).to_have_count(5)
    click(page, "By batch size")
    shows(page, "As of run 3")
    page.get_by_label("Show the raw text of run").select_option("2")
    expect(page.get_by_test_id("stCode")).to_contain_text("OneFlow resnet50 time")
    page.go_back()
    expect(page.get_by_test_id("stCode")).to_have_count(0)
    assert {row["pr"] for row in downloaded_rows(page)} == {"9267"}

    page.set_viewport_size({"width": 390, "height": 800})
    at_rest(page)
    assert not misplaced(page)
    expect(page.locator("tbody tr").first.locator("td:visible")).to_have_count(
        page.locator("thead th").count()
    )


def test_working_through_findings(visit, page, db):
    (db.parent / "speedstats.toml").write_text(TABLE_SETTINGS)
    story = TableStory(db, 80).quiet(15)
    widest = story.land(by(30, *list(story.times)[50:]), title=HOSTILE)
    for number in range(9):
        story.land(by(20 + 5 * number, f"case_{number}"), title=f"Slow down {number}")
        story.quiet(1)
    for number in range(10, 36):
        story.land(by(-30, f"case_{number}"))
        story.quiet(1)
    story.quiet(20).save(load_settings())
    visit("regressions")
    cards = page.locator(".finding.full")
    shows(page, "10 open regressions on main.")
    expect(cards.first).to_contain_text(f"#{widest} {HOSTILE}")
    click(page, "Next")
    shows(page, "9 to 10 of 10")
    click(page, "Newest first")
    expect(cards.first).to_contain_text("Slow down 8")
    click(page, "Costliest first")
    expect(cards.first).to_contain_text(HOSTILE)
    type_into(page, "Search by benchmark, commit, author or note", "slow case_3")
    expect(cards).to_have_count(1)
    type_into(page, "Search by benchmark, commit, author or note", "")
    expect(cards).to_have_count(8)
    click(page, "All 26 closed findings")
    shows(page, "1 to 8 of 26")
    page.get_by_label("Kind").select_option(label="Runner changes")
    shows(page, "No finding matches")
    page.go_back()
    expect(page.get_by_label("Kind")).to_have_value("")
    page.get_by_label("Status", exact=True).select_option("open")
    shows(page, "1 to 8 of 10")
    assert len(downloaded_rows(page)) == 10

    click(page, "Its 30 benchmarks")
    shows(page, "1 to 25 of 30")
    click(page, "Copy as an issue", "button")
    expect(page.get_by_test_id("stCode")).to_contain_text(f"slower since #{widest}")
    page.keyboard.press("Escape")
    type_into(page, "Search its benchmarks", "case_77")
    expect(page.locator("tbody tr")).to_have_count(1)
    assert [row["benchmark"] for row in downloaded_rows(page)] == ["case_77"]
    click(page, "case_77")
    expect(page.get_by_role("heading", name="case_77", level=1)).to_be_visible()
    assert "dates=" in page.url

    go_to(page, "Health")
    assert "dates=" not in page.url  # the zoom came with a link, and stays with its chart
    click(page, "Next")
    shows(page, "26 to 50 of 80")
    page.get_by_role("button", name="Baseline").click()
    expect(page.locator("th[aria-sort=descending]")).to_have_text("Baseline")
    assert len(downloaded_rows(page)) == 80
    page.set_viewport_size({"width": 390, "height": 800})
    for name in ("Regressions", "Data"):
        go_to(page, name)
        assert not misplaced(page)


def test_a_status_can_be_changed_wherever_it_shows_and_no_text_is_lost(visit, page, cli, story):
    pr = story.land(by(9))
    story.quiet(12).save()
    visit("regressions")
    write_note(page, "investigating", "Second")
    cli("note", "--pr", pr, "--status", "expected", "--text", HOSTILE)
    story.quiet(1).save()
    shows(page, "44 runs of 44 PRs")
    page.keyboard.press("Escape")
    page.reload()
    expect(page.get_by_role("cell", name="Marked expected")).to_contain_text(HOSTILE)
    click(page, "Edit status", "button")
    expect(page.get_by_role("textbox", name="Note")).to_have_value("Second")
    click(page, "Save", "button")
    shows(page, "Both texts are kept")
    expect(page.locator(".finding.full .note")).to_contain_text(f"{HOSTILE} Second")

    go_to(page, "Overview")
    write_note(page, "fixed", " Oops")
    click(page, "Discard changes", "button")
    write_note(page, "not real", "!")
    click(page, "Save", "button")
    shows(page, "No regression is open.")
    click(page, "See all with this status")
    expect(page.locator(".finding.full")).to_contain_text("Marked not real")
    (note,) = downloaded_rows(page, "Download notes")
    assert (note["note"].count("Second"), "Oops" in note["note"]) == (1, False)


def test_downloads_arrive_and_an_upload_replaces_the_sample_and_can_be_undone(visit, page, db):
    def upload(name, text):
        file = {"name": name, "mimeType": "text/plain", "buffer": text.encode("utf-16")}
        page.locator("input[type=file]").set_input_files([file])
        shows(page, name)
        page.get_by_role("button", name="Import", exact=True).dblclick()

    visit("health")
    assert "resnet50, DDP, batch 16, world size 2" in str(downloaded_rows(page, "Download limits"))
    go_to(page, "Data")
    # Hold the browser back between being told of a file and asking for it, as a slow link does.
    page.evaluate("HTMLAnchorElement.prototype.click = function () { window.file = this.href; }")
    click(page, "Download CSV", "button")
    url = page.wait_for_function("window.file").json_value()
    page.evaluate("delete HTMLAnchorElement.prototype.click")
    for switch, words in (
        ("Changes", "no changes."),
        ("Gradual", "no gradual"),
        ("Measurements", "227 rows"),
    ):
        click(page, switch)
        shows(page, words)
    assert len(page.request.get(url).text().splitlines()) == 1 + 227

    page.get_by_label("Repository").fill("example/engine")
    upload("77.txt", Story(db).body([(16, 140, 168)], "A"))
    shows(page, "1 run of 1 PR")
    expect(page.locator(".callout.good")).to_be_visible()
    expect(page.get_by_text("Bundled sample")).to_have_count(0)
    assert [row["subject_ms"] for row in json.loads(download(page, "JSON").path().read_bytes())] == [140]

    upload("go.txt", "BenchmarkParse-8   1000   1200 ns/op\n")
    expect(page.locator(".callout.bad")).to_contain_text("“Commit”")
    page.get_by_label("Commit", exact=True).fill("a" * 40)
    page.get_by_label("Pull request", exact=True).press_sequentially("78")
    page.get_by_role("spinbutton", name="year").click()
    page.keyboard.type("20240229")
    page.get_by_label("Runner", exact=True).click()
    page.keyboard.type("B")
    click(page, "Import", "button")
    shows(page, "2 runs of 2 PRs")
    expect(page.locator(".callout.bad")).to_have_count(0)
    (row,) = (row for row in downloaded_rows(page) if row["runner"] == "B")
    assert (row["pr"], row["commit"], row["posted_at"][:10]) == ("78", "a" * 40, "2024-02-29")
    click(page, "Undo this upload", "button")
    shows(page, "1 run of 1 PR")
    assert download(page, "Parquet").path().read_bytes().startswith(b"PAR1")

    page.get_by_role("combobox", name="Forget an import").click()
    page.get_by_role("option").first.click()
    shows(page, "removes 1 run")
    click(page, "Forget it", "button")
    expect(page.get_by_text("1 run of 1 PR")).to_have_count(0)
