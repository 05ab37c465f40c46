"""The pages of report and compare, in Chromium. Every step fails on a console message or a request."""

import json
import shutil
from dataclasses import replace

import pytest

import gpu2perfetto
from gpu2perfetto.reports.html import comparison_page, report_page
from tests.harness import DEMO, DEMO_FOLDER, FIXTURES, run
from tests.ui.browser import Browser

MARKUP = '</script><!--<img src="x.png"><b id="injected">&amp;é'
CHOSEN = '[aria-selected="true"]'


@pytest.fixture(scope="module")
def browser():
    with Browser() as opened:
        yield opened


@pytest.fixture(scope="module")
def demo_page():
    return run("report", DEMO, "--format", "html", "--source-root", DEMO).stdout


@pytest.fixture(scope="module")
def profile():
    return gpu2perfetto.report(DEMO).captures[0]


@pytest.fixture
def show(browser, tmp_path):
    def opened(page, **options):
        (tmp_path / "page.html").write_text(page, encoding="ascii")
        browser.open(tmp_path / "page.html", options)
        return browser

    return opened


def chosen(page):
    """The pc of the chosen instruction, and the number of the chosen line."""
    return [*page.texts(f"#instructions {CHOSEN} > .dim"), *page.texts(f"#source {CHOSEN} > .dim")]


def test_the_page_has_the_reports_figures(show, demo_page, profile):
    page = show(demo_page)
    assert page.texts("p.verdict") == [profile.verdict.text]
    assert page.texts("#verdict .stack span")[0] == f"{profile.bounds[0].bound} {profile.bounds[0].share:.1%}"
    assert page.texts(".cause > span:nth-child(2)") == [cause.text for cause in profile.causes]
    assert page.texts("#loops .link") == ["main loop 0x162c", "loop 0x1688"]
    assert page.texts(".node.loop small") == [f"{loop.share:.1%}" for loop in profile.loops]


def test_a_click_on_either_side_or_on_a_cause_finds_the_other(show, demo_page, profile):
    page = show(demo_page)
    page.click("#instructions .row:has-text('0x1678')")
    assert chosen(page) == ["0x1678", "8"]
    page.click("#source .row:has-text('tile_b.store')")
    assert chosen(page) == ["0x1668", "7"] and page.texts("#instructions .related > .dim") == ["0x1668", "0x166c"]
    page.click("#details .link:has-text('global_load_dwordx4')")
    assert chosen(page) == ["0x164c", "5"]
    page.click(".cause:nth-of-type(2)")
    assert chosen(page) == [f"{profile.causes[1].pc:#x}", profile.causes[1].source.rpartition(":")[2]]
    page.click("#loops .link:text-is('loop 0x1688')")
    assert chosen(page) == ["0x1688", "10"]
    page.click(".node.line:has-text('6 tiled')")
    assert chosen(page) == ["0x165c", "6"] and len(page.texts(".node.line")) == 1


def test_the_keyboard_does_the_same(show, demo_page, profile):
    page = show(demo_page)

    def after(*keys):
        for key in keys:
            page.press(key)
        return chosen(page)

    assert after("1")[0] == f"{profile.causes[0].pc:#x}"
    assert after("Home", "n") == ["0x165c", "6"]
    assert after("Enter") == ["0x1644", "5"]
    assert after("Backspace", "ArrowDown") == ["0x1660", "6"]
    assert after("ArrowLeft", "ArrowDown") == ["0x1668", "7"]
    page.press("/")
    page.type("s_barrier")
    assert after("Enter", "Enter") == ["0x16d0", "13"]
    page.focus(".node.kernel")
    assert after("ArrowDown", "ArrowDown", "ArrowRight", "Enter") == ["0x165c", "6"]
    after("Escape")
    assert page.texts(".node.above") == []


def test_the_page_follows_the_theme_and_can_leave_it(show, demo_page):
    def is_dark():
        return page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")

    for scheme in ("light", "dark"):
        page = show(demo_page, colorScheme=scheme)
        assert is_dark() == (scheme == "dark")
        page.click("#theme")
        assert is_dark() != (scheme == "dark")


def test_names_and_source_are_text(show, tmp_path):
    folder = shutil.copytree(DEMO_FOLDER, tmp_path / "capture")
    name = "_Z12tiled_matmulPKDF16_S0_Pf"
    for path in (folder / "code.json", folder / "occupancy.json"):
        text = path.read_text().replace("tiled_matmul(_Float16 const*, _Float16 const*, float*)", name)
        escaped = json.dumps(MARKUP)[1:-1]
        path.write_text(text.replace(name, escaped).replace("/src/demo", escaped).replace("vmcnt(1)", escaped))
    (folder / "tiled_matmul.hip").write_text(f"{MARKUP}\n" * 16, encoding="utf-8")
    page = show(run("report", folder, "--format", "html", "--source-root", folder).stdout)
    assert MARKUP in page.texts("h1")[0] and MARKUP in page.evaluate("document.title")
    assert set(page.texts("#source .text")) == {MARKUP} and page.texts("#injected, img") == []
    page = show(run("compare", folder, folder, "--format", "html").stdout)
    assert page.texts("h1") == [MARKUP] and page.texts("#injected, img") == []


def test_only_the_rows_in_sight_of_100_000_are_in_the_document(show, profile):
    rows = profile.listing
    listing = tuple(replace(rows[number % len(rows)], pc=0x10000 + 4 * number) for number in range(100_000))
    page = show(report_page([replace(profile, listing=(*rows, *listing))], [{}]))
    page.focus("#instructions")
    page.press("End")
    assert chosen(page)[0] == f"{listing[-1].pc:#x}"
    assert page.evaluate("document.querySelectorAll('*').length") < 5000


def test_each_capture_can_be_chosen_even_with_no_code(show, profile):
    bare = replace(profile, dispatch=2, listing=(), loops=(), waits=(), causes=(), bounds=(), simd_cycles=0)
    page = show(report_page([profile, bare], [{}, {}]))
    page.choose("header select", 1)
    assert page.texts("h1")[0].startswith("Dispatch 2") and page.texts("#code") == []
    page.choose("header select", 0)
    assert len(chosen(page)) == 2


def test_a_comparison_sets_the_listings_side_by_side(show):
    comparison = gpu2perfetto.compare(DEMO, FIXTURES / "demo-prefetch")
    (kernel,) = comparison.kernels
    page = show(comparison_page(comparison))
    assert " ".join(page.texts("#verdict .caveat, p.verdict")) == kernel.verdict.text
    largest = max(kernel.main_loop.body, key=lambda pair: abs(pair.change))
    assert page.texts(f"#pairs {CHOSEN} .text") == [side.text for side in (largest.a, largest.b) if side]
    page.choose("#code select", 1)
    page.click("#pairs .rows .row:has-text('s_barrier')")
    assert [text.split()[2] for text in page.texts("#details p")] == ["s_barrier"] * 2
    page.press("End")
    assert page.texts(f"#pairs {CHOSEN} .text") == ["s_endpgm"] * 2
    page = show(comparison_page(replace(comparison, kernels=(), only_in_a=("add",))))
    assert page.texts(".caveat") == ["Only A ran add."]
