"""Open every page of a built book as a reader would: from disk, with no network."""

import json
import os
import shutil
from functools import cache
from html import unescape
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest
import yaml
from playwright.sync_api import sync_playwright

from deeprlib.paths import BOOK

BUILT = os.environ.get("DEEPR_BOOK")
CONTENTS = yaml.safe_load((BOOK / "_toc.yml").read_bytes())
PAGES = [CONTENTS["root"], *(c["file"] for part in CONTENTS["parts"] for c in part["chapters"])]
SCREENS = {"wide and light": (1280, "light"), "phone and dark": (375, "dark")}
FAULTS = r"""async () => {
    await window.MathJax?.startup?.promise;
    const all = selector => [...document.querySelectorAll(selector)];
    const faults = [];
    if (document.documentElement.scrollWidth > window.innerWidth) faults.push("sideways scroll");
    for (const image of all("article img")) {
        if (!image.naturalWidth) faults.push(`missing image: ${image.src.slice(0, 99)}`);
        if (!image.alt || image.alt.endsWith(".png")) faults.push("image with no alt text");
    }
    for (const maths of all(".math"))
        if (!maths.querySelector("mjx-container") || maths.querySelector("mjx-merror"))
            faults.push(`unrendered maths: ${maths.textContent}`);
    const prose = document.querySelector("article").cloneNode(true);
    prose.querySelectorAll("pre, code, script, style, .math").forEach(node => node.remove());
    const raw = prose.textContent.match(/\$[^$\s][^$]*\$|\{(doc|cite|term)\b.{0,30}|\*\*\w+/);
    return raw ? [...faults, `unrendered markup: ${raw[0]}`] : faults;
}"""

pytestmark = pytest.mark.skipif(not BUILT, reason="DEEPR_BOOK names no built book, as out/html")


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    path = next(found, None)
    assert path, "install Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@cache
def text_of(path):
    return unescape(path.read_text("utf-8"))


def leads_somewhere(link):
    parts = urlsplit(link)
    target = Path(url2pathname(parts.path))
    return target.is_file() and (
        not parts.fragment or f'id="{unquote(parts.fragment)}"' in text_of(target)
    )


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("name", [*PAGES, "search"])
def test_a_page_is_whole(browser, name, screen):
    (width, scheme), faults = SCREENS[screen], []
    size = {"width": width, "height": 800}
    with browser.new_context(viewport=size, color_scheme=scheme, offline=True) as context:
        page = context.new_page()
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.on("requestfailed", lambda request: faults.append(f"failed: {request.url}"))
        page.goto((Path(BUILT).resolve() / f"{name}.html").as_uri())
        faults += page.evaluate(FAULTS) if name in PAGES else []
        links = page.eval_on_selector_all("a[href]", "links => links.map(link => link.href)")
    faults += [f"outside: {u}" for u in requested if not u.startswith(("file:", "data:", "blob:"))]
    inside = {link for link in links if isinstance(link, str) and link.startswith("file:")}
    faults += [f"broken link: {link}" for link in inside if not leads_somewhere(link)]
    assert faults == []


@pytest.fixture
def open_page(browser):
    with browser.new_context(offline=True) as context:

        def at(name, width):
            page = context.new_page()
            page.set_viewport_size({"width": width, "height": 900})
            page.goto((Path(BUILT).resolve() / "chapters" / f"{name}.html").as_uri())
            return page

        yield at


@pytest.mark.parametrize("name", ["05_readmission", "06_onset", "11_audit", "13_public_data"])
def test_a_table_keeps_its_row_labels_and_every_column_in_view_on_a_phone(open_page, name):
    cells = open_page(name, 390).eval_on_selector_all(
        ".deepr-table td", "all => all.map(cell => cell.getBoundingClientRect().toJSON())"
    )
    assert cells
    assert [cell for cell in cells if cell["left"] < 0 or cell["right"] > 390] == []


@pytest.mark.parametrize(
    ("words", "name"), [("Excel", "own_data"), ("holdoff", "settings"), ("new disease", "settings")]
)
def test_the_search_puts_the_right_page_first(open_page, words, name):
    page = open_page("../search", 1280)
    page.goto(f"{page.url}?q={words}")
    assert f"/{name}.html" in page.locator("ul.search li > a").first.get_attribute("href")


@pytest.mark.parametrize("name", ["05_readmission", "06_onset", "07_early_prediction"])
def test_the_published_figures_fit_a_laptop(open_page, name):
    hidden = open_page(name, 1280).eval_on_selector_all(
        ".deepr-table:has(.deepr-published)", "all => all.map(t => t.scrollWidth - t.clientWidth)"
    )
    assert set(hidden) == {0}


def test_the_map_finds_a_disease_and_names_the_point_under_the_pointer(open_page):
    page = open_page("08_code_space", 1280)
    real = page.locator(".code-map").first
    real.locator("input").fill("(493")
    assert "Asthma" in real.locator(".about b").inner_text()
    assert real.locator(".about li").count() == 5

    real.locator("input").fill("")
    codes = json.loads(real.get_attribute("data-maps"))["MEPS"]["codes"]
    real.locator("svg").scroll_into_view_if_needed()
    for row in range(0, len(codes), 50):
        box = real.locator("circle").nth(row).bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        assert real.locator(".about b").inner_text() == codes[row]["name"]


def test_switching_maps_after_a_zoom_shows_the_whole_new_map(open_page):
    maps = open_page("08_code_space", 1280).locator(".code-map").last
    whole = maps.locator("svg").get_attribute("viewBox")
    maps.get_by_text("Zoom in").click()
    assert maps.locator("svg").get_attribute("viewBox") != whole
    maps.locator("select").select_option(index=1)
    assert maps.locator("svg").get_attribute("viewBox") == whole
    _, second, *_ = json.loads(maps.get_attribute("data-maps")).values()
    assert maps.locator("circle").count() == len(second["codes"])
