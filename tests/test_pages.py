"""The pages in a real browser: on a phone, in the dark, and under the pointer."""

import re
import shutil

import pytest

import xlsshare
from tests.support import tools
from tests.test_explore_settings import DOT, LATE
from xlsshare import cli

PHONE, TABLET = 320, 720  # pixels
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
ARMS = 14  # more members than a unit shows at first
WIDE = "\n".join(
    [
        f"module {'a_long_name_' * 8}(input [3:0] op, input [{8 * ARMS + 7}:0] v, output [7:0] y);",
        *(f"wire [7:0] p{n} = v[{8 * n} +: 8] * v[{8 * n + 8} +: 8];" for n in range(ARMS)),
        f"assign y = {''.join(f'op == {n} ? p{n} : ' for n in range(ARMS))}0; endmodule",
    ]
)
# For each element with text of its own: its colour, and the first background behind it.
COLOURS = """() => [...document.querySelectorAll("body *")]
  .filter(e => [...e.childNodes].some(n => n.nodeType == Node.TEXT_NODE && n.data.trim()))
  .map(e => {
    let behind = e.matches(".bar span") ? document.body : e;
    while (getComputedStyle(behind).backgroundColor == "rgba(0, 0, 0, 0)")
      behind = behind.parentElement;
    return [getComputedStyle(e).color, getComputedStyle(behind).backgroundColor];
  })"""
# The elements that reach past the window, or whose contents reach past them.
CUT_OFF = """() => [...document.querySelectorAll("body *:not(.bar)")]
  .filter(e => e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 1)
  .map(e => e.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser():
    tools.need("chromium")
    tools.need("playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture(scope="module")
def folder(browser, tmp_path_factory):
    """Holds a page of each kind."""
    made = tmp_path_factory.mktemp("pages")
    (made / "wide.v").write_text(WIDE)
    (made / "dot.v").write_text(DOT)
    for name, arguments in {
        "wide": [made / "wide.v"],
        "missed": [LATE, "--max-delay", "0.5"],
        "stepped": [made / "dot.v", "--interval", "8"],
        "patch": [made / "wide.v", "-o", made / "wide.patch"],
    }.items():
        flags = "--verify", "off", "--effort", "low", "--report", made / f"{name}.html"
        assert cli.run(["opt", *map(str, (*arguments, *flags))]) == 0
    both = {"late " * 12: LATE, "dot": made / "dot.v"}
    xlsshare.explore(both, made / "delay", max_delays=[0.5], jobs=1)
    xlsshare.explore(made / "dot.v", made / "throughput", intervals=[2], jobs=1)
    return made


@pytest.fixture
def show(browser, folder):
    page = browser.new_page(viewport={"width": PHONE, "height": 800})

    def open_page(name):
        page.goto((folder / name).as_uri())
        return page

    yield open_page
    page.close()


def luminance(colour):
    """As WCAG defines it."""
    channels = [int(number) / 255 for number in re.findall(r"\d+", colour)[:3]]
    red, green, blue = (
        c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels
    )
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize(
    "name",
    ["wide.html", "missed.html", "stepped.html", "delay/index.html", "throughput/index.html"],
)
def test_a_page_fits_a_phone_and_is_legible_in_both_themes(show, name):
    page = show(name)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (luminance(background) < 0.1) == (theme == "dark")
        for pair in set(map(tuple, page.evaluate(COLOURS))):
            darker, lighter = sorted(map(luminance, pair))
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair


@pytest.mark.parametrize("width", [PHONE, TABLET])
@pytest.mark.parametrize("name", ["wide.html", "missed.html", "stepped.html", "patch.html"])
def test_nothing_is_cut_off(show, name, width):
    page = show(name)
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate(CUT_OFF) == []


def test_a_long_list_expands(show):
    unit = show("wide.html").locator(".card").first
    rows = unit.locator("tbody tr:visible")
    assert rows.count() < ARMS
    unit.locator("summary").click()
    assert rows.count() == ARMS


def test_a_missed_bound_is_as_prominent_as_the_verdict(show):
    verdict, bound = show("missed.html").locator(".verdict strong").all()
    assert bound.inner_text() == "bound NOT met"
    assert bound.bounding_box()["height"] == verdict.bounding_box()["height"]
    assert bound.bounding_box()["y"] < 400


@pytest.mark.parametrize(
    ("name", "designs", "axis"), [("delay", 2, "delay, ps"), ("throughput", 1, "million results/s")]
)
def test_each_design_has_a_plot_with_units_and_tooltips(show, name, designs, axis):
    page = show(f"{name}/index.html")
    assert page.locator("figure").count() == designs
    for figure in page.locator("figure").all():
        assert axis in figure.inner_text() and "estimated area, um2" in figure.inner_text()
        figure.locator(".dot").last.hover()
        tip = page.locator(".tip:visible")
        assert re.search(r"[\d,]+ um2, [\d,]+ ps", tip.inner_text())
        box = tip.bounding_box()
        assert 0 <= box["x"] <= box["x"] + box["width"] <= PHONE
