"""The reports and the UI in a real browser.

They are in one module because Playwright keeps an event loop running while its browser is open,
which no other test should meet.
"""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.cli.ui.pages import import_judged
from tests.report.html.shop import HOSTILE_ID, MARKUP

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)
_QUIET = "gpu", "quic", "background-networking", "component-update", "sync"


@pytest.fixture(scope="module")
def tab():
    with playwright.sync_playwright() as driver:
        flags = ["--no-first-run", "--renderer-process-limit=1"]
        flags += [f"--disable-{name}" for name in _QUIET]
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser.new_page()
        browser.close()


@pytest.fixture
def page(tab):
    """A fault in a script, or anything that the page's policy had to block, fails the test."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda said: "Content Security Policy" in said.text and faults.append(said),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 800, "height": 500})
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []


@pytest.fixture
def ui(shop, address, page):
    page.goto(address)
    return page


def click(page, name, role="button"):
    page.get_by_role(role, name=name).first.click()


def open_tab(page, name):
    page.locator(".tabs").get_by_text(name, exact=True).click()


def assert_markup_is_text(page):
    expect(page.get_by_text(MARKUP).locator("visible=true").first).to_be_visible()
    assert (page.locator("#injected, img").count(), page.title() == "run") == (0, False)


@pytest.mark.slow
def test_an_audits_matrix_by_keyboard_with_no_request(shop, ciagent, page):
    ciagent("judge-audit", "--dataset", "otel", "--labels", "labels.csv", "-o", "audit.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file := Path("audit.html").resolve().as_uri())
    answers = page.locator("[data-items] > li")
    wren = answers.filter(has_text="warranty on the Wren")
    expect(wren.locator(".said mark")).to_have_text("5-year")
    expect(wren.locator(".kb")).to_contain_text("kettles.md:5")
    expect(wren.locator(".kb mark")).to_have_text("2 years")

    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("[data-heading]")).to_have_text("Judge and check passed")
    click(page, "Show more")
    expect(answers).to_have_count(17)
    page.get_by_role("searchbox").fill("HERON $89")
    assert {"Heron" in text for text in answers.all_inner_texts()} == {True}
    assert requests == [file]

    light = page.evaluate(background := "getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.reload()
    expect(page.locator("[data-heading]")).to_have_text("Judge and check passed")
    assert page.evaluate("CSS.highlights.get('match').size") >= 2 * answers.count() > 0


@pytest.mark.slow
def test_a_past_run_opens_and_is_saved_as_a_file_with_markup_as_text(ui):
    open_tab(ui, "Runs")
    ui.set_viewport_size({"width": 380, "height": 700})
    assert ui.locator(".scroll").evaluate("list => list.scrollWidth <= list.clientWidth")
    click(ui, "test · kettle-shop", "link")
    expect(ui.locator(".chart")).to_have_count(2)
    with ui.expect_download() as download:
        click(ui, "Save as a file", "link")
    download.value.save_as("saved.html")
    ui.goto(Path("saved.html").resolve().as_uri())
    ui.locator(".grid-row", has_text="restocking fee").click()
    assert_markup_is_text(ui)
    click(ui, "agent-variance")
    expect(ui.locator(".grid .marks")).to_have_text(["✓✗✓", "✗✓✓", "✓✓✗"])


@pytest.mark.slow
def test_traces_are_paged_searched_filtered_and_opened(ui, sql):
    rows, search = ui.locator("tbody tr"), ui.get_by_role("searchbox")
    total = len(sql("FROM traces"))
    click(ui, "Last", "link")
    expect(ui.locator(".pager span")).to_have_text(f"151 to {total} of {total}")

    search.fill("heron $99")
    ui.get_by_label("Dataset").select_option("hostile")
    search.press("Enter")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").click()
    expect(ui.locator(".kicker")).to_contain_text(HOSTILE_ID)
    assert_markup_is_text(ui)

    open_tab(ui, "Traces")
    expect(ui.get_by_label("Dataset")).to_have_value("hostile")
    ui.get_by_label("Dataset").select_option("")
    search.fill("shipping")
    ui.get_by_label("Tool").select_option("search_kb")
    ui.get_by_label("Order").select_option("oldest")
    click(ui, "Search")
    rows.get_by_role("link").first.click()
    expect(ui.locator(".tree [aria-level='2'] .kind")).to_have_text(["tool", "llm"])
    ui.locator(".tree summary", has_text="chat").click()
    click(ui, "Open it in full", "link")
    expect(ui.locator("pre").nth(1)).to_contain_text("content: Standard shipping is $6.50")

    open_tab(ui, "Traces")
    ui.get_by_label("Outcome").select_option("check")
    click(ui, "Search")
    click(ui, "I was told 90 days", "link")
    expect(ui.locator(".user figcaption")).to_contain_text(["turn 1", "turn 2 · this trace"])
    expect(ui.locator(".own .said mark")).to_have_text("90 days")


def test_a_review_labels_corrects_one_label_and_keeps_its_place(ciagent, sql, address, page):
    def saved(count):
        expect(page.locator("[data-count]")).to_have_text(f"{count} of 4 labelled · all saved")
        return labels()

    def labels():
        rows = sql("SELECT label, reason FROM labels ORDER BY labelled_at")
        return [":".join(filter(None, row.values())) for row in rows]

    import_judged(ciagent, 12, answer=lambda n: f"Answer {n} {MARKUP}")
    page.goto(address)
    open_tab(page, "Label")
    page.get_by_label("How many answers").fill("4")
    click(page, "Draw answers")
    assert_markup_is_text(page)
    card, button = page.locator("article:visible"), page.get_by_role("button", name="Pass")

    button.dblclick()
    page.keyboard.press("Space")
    assert saved(1) == ["pass"]
    second = card.inner_text()
    page.route("**/label", lambda route: route.abort(), times=1)
    page.keyboard.press("f")
    expect(page.get_by_role("alert")).to_contain_text("That was not saved")
    assert (saved(1), card.inner_text()) == (["pass"], second)
    for key in ("p", "u", "f", "p"):
        page.keyboard.press(key)
    assert saved(3) == ["pass", "fail", "pass"]

    waiting = card.inner_text()
    page.reload()
    expect(page.locator("[data-last]")).to_contain_text("Last label: pass")
    assert (saved(3), card.inner_text()) == (["pass", "fail", "pass"], waiting)
    for key in ("ArrowLeft", "ArrowLeft", "ArrowLeft", "f"):
        page.keyboard.press(key)
    assert (saved(3), card.inner_text()) == (["fail", "pass", "fail"], waiting)
    page.get_by_text("Agreement so far").click()
    kappa = ciagent("judge-audit", "--format", "json").json["cohens_kappa"]
    expect(page.locator("[data-agreement]")).to_contain_text(f"κ = {kappa:.2f}")

    open_tab(page, "Audit")
    page.locator(".cell:enabled[aria-pressed=false]").first.click()
    heading, item = page.locator("[data-heading]").inner_text(), page.locator("[data-in]").first
    page.get_by_role("searchbox").fill('"answer"')
    item.get_by_label("Note").fill("read again")
    page.keyboard.press("Enter")
    expect(item.get_by_role("status")).to_have_text("Saved")
    item.get_by_role("link").click()
    expect(page.get_by_label("Note")).to_have_value("read again")
    page.go_back()
    expect(page.locator("[data-heading]")).to_have_text(heading)
    expect(page.get_by_role("searchbox")).to_have_value('"answer"')
    click(item, "Clear")
    expect(item.get_by_role("status")).to_have_text("Cleared")
    assert len(labels()) == 2


@pytest.mark.slow
def test_mined_checks_are_accepted_rejected_and_restored(ui, ciagent):
    spec = Path("ciagent_spec.yaml")
    open_tab(ui, "Checks")
    wren = ui.locator("[data-items] > li", has_text="What does the Wren cost?")
    express = ui.locator("[data-items] > li", has_text="What does express shipping cost?")
    wren.get_by_text("Evidence").click()
    expect(wren.locator(".outcomes")).to_contain_text("The Wren costs $89.")
    before = spec.read_text()
    click(wren, "Accept")
    click(ui, "Undo")
    expect(wren.get_by_role("button", name="Accept")).to_be_visible()
    assert spec.read_text() == before
    wren.get_by_role("button", name="Accept").dblclick()
    expect(express).to_be_focused()
    click(express, "Reject")
    expect(express).to_contain_text("it was rejected")
    ciagent("mine-checks", "--yes")
    written = re.findall(r"value: \W*([\d.]+)", spec.read_text())
    assert ("39" in written, "14.95" in written) == (True, False)
    assert spec.read_text().startswith("# The support agent")
    click(express, "Restore")
    expect(express.get_by_role("button", name="Accept")).to_be_visible()


@pytest.mark.slow
def test_a_simulation_is_set_up_watched_stopped_and_read(ui, sql):
    Path("hold").touch()  # the agent will not answer a push-back
    open_tab(ui, "Simulate")
    ui.get_by_text("A script of 2 turns").click()
    expect(ui.get_by_text("Sam, who is sure")).to_be_visible()
    ui.get_by_label("Runs").fill("3")
    click(ui, "Start")
    expect(ui.get_by_role("status")).to_have_text("3 of 6 conversations")
    open_tab(ui, "Runs")
    expect(ui.locator("tbody tr").first).to_contain_text("running")
    ui.go_back()
    click(ui, "Stop")
    [stopped] = sql("SELECT run_id, count(*) AS n FROM attempts WHERE status IS NULL GROUP BY 1")
    expect(ui.locator("pre")).to_have_text(f"ciagent simulate --resume {stopped['run_id']}")
    assert stopped["n"] == 3

    click(ui, "Back to the settings", "link")
    ui.get_by_label("remembers a longer").uncheck()
    click(ui, "Start")
    expect(ui.locator(".subject")).to_have_text("kettle-shop: 1 scenario × 3 runs")
    ui.locator("summary", has_text="asks about returns").click()
    assert_markup_is_text(ui)


def test_a_staged_failure_is_promoted(ui):
    open_tab(ui, "Staged")
    click(ui, "restocking fee", "link")
    assert_markup_is_text(ui)
    ui.get_by_label("As a known bug").check()
    click(ui, "Promote")
    expect(ui.locator("h1")).to_contain_text("Promoted as a known bug")
    golden = json.loads(Path(ui.locator("dd").first.inner_text()).read_text())
    assert golden["provenance"]["lifecycle"] == "xfail"
