"""The results page in Chromium, with no network. Screenshots are left in build/screenshots."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from twite.compare.report.page import to_html
from twite.compare.results import Outcome, Reason

from compare_samples import NAMES, make_results, named, typical

SCREENSHOTS = Path(__file__).resolve().parents[2] / "build/screenshots"
each_width = pytest.mark.parametrize("width", [360, 1440])

# The least contrast of any text with its ground, as WCAG 2 defines it.
LEAST_CONTRAST = """() => {
  const channels = colour => colour.match(/[\\d.]+/g).map(Number);
  const linear = c => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4;
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const ground = e => {
    const colour = channels(getComputedStyle(e).backgroundColor);
    return colour[3] === 0 ? ground(e.parentElement) : colour;
  };
  const texts = [...document.querySelectorAll("body *")].filter(e => e.textContent.trim());
  return Math.min(...texts.map(e => {
    const ratio = light(channels(getComputedStyle(e).color)) / light(ground(e));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "there is no chromium: run `make browser`"
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=offline)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens the page of some results. It must fetch nothing, say nothing, and fit its width."""
    contexts, events = [], []

    def open_page(results, width, scheme="light"):
        file = tmp_path / "results.html"
        file.write_text(to_html(results), encoding="utf-8")
        size = {"width": width, "height": 800}
        contexts.append(browser.new_context(viewport=size, color_scheme=scheme, offline=True))
        page = contexts[-1].new_page()
        page.on("request", lambda r: r.url == file.as_uri() or events.append(r.url))
        for kind in "console", "pageerror", "dialog":
            page.on(kind, lambda event: events.append(event))
        page.goto(file.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(
            "[...document.querySelectorAll('figure')].every(f => f.scrollWidth <= f.clientWidth)"
        )
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert events == []


@each_width
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_typical_page(visit, width, scheme):
    page = visit(typical(), width, scheme)
    page.screenshot(path=SCREENSHOTS / f"results-{width}-{scheme}.png", full_page=True)
    for title, charts in {"Latency": 4, "Memory": 3, "Accuracy": 2}.items():
        assert (
            page.get_by_role("region", name=title, exact=True).locator("figure").count() == charts
        )
    assert page.get_by_role("cell", name="unsupported operator").count() == 1
    table = page.get_by_role("region", name="Times on local")
    assert table.evaluate("e => e.scrollWidth > e.clientWidth") == (width == 360)
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
    assert (int(red) < 128) == (scheme == "dark")


@each_width
def test_bars_are_in_proportion(visit, width):
    results = typical()
    chart = visit(results, width).get_by_role("region", name="Latency").locator("figure").first
    lengths = [bar.bounding_box()["width"] for bar in chart.locator(".bar").all()]
    times = [results.outcomes[cell].figures.median_ms for cell in results.cells[:8]]
    assert max(lengths) > 100
    assert lengths == pytest.approx([lengths[0] * time / times[0] for time in times], abs=1)


def test_the_keyboard_scrolls_a_wide_table(visit):
    page = visit(typical(), 360)
    page.get_by_role("region", name="Times on local").press("ArrowRight")
    for _ in range(100):
        if page.evaluate("document.activeElement.scrollLeft"):
            return
        page.wait_for_timeout(100)
    pytest.fail("the table did not move")


@each_width
def test_names_stay_text(visit, width):
    name = " ".join(each.strip() for each in NAMES)
    page = visit(named(name), width)
    assert page.locator("script, img").count() == 0
    for place in "h3", "dt", "thead th:nth-child(2)":
        assert page.locator(place).first.inner_text() == name


def test_a_page_with_no_figure(visit):
    reason = Outcome(reason=Reason.NO_DEVICE, detail="offline")
    page = visit(make_results({("a", "twite"): reason}), 360)
    assert page.get_by_text("device unavailable: offline").is_visible()
    assert page.locator("figure").count() == 0
