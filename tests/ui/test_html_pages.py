"""The pages of report and compare, in Chromium and Firefox. Every step fails on a console message or a request."""

import json
import shutil
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest

import gpu2perfetto
from gpu2perfetto.common.columns import Groups
from gpu2perfetto.model.comparison import SweepStep
from gpu2perfetto.model.patterns import Pattern
from gpu2perfetto.model.profile import ProfileProblem
from gpu2perfetto.reports.html import comparison_page, report_page
from tests.harness import DEMO, DEMO_FOLDER, FIXTURES, invoke
from tests.ui.browser import Browser

MARKUP = '</script><!--<img src="x.png"><b id="injected">&amp;é'
CHOSEN = '[aria-selected="true"]'
KERNEL_FILE, HEADER = "/src/demo/tiled_matmul.hip", "/src/tile.h"
SOURCE = (DEMO / "tiled_matmul.hip").read_text().splitlines()
LONG_LINE = f"vector.store(tile{', value' * 40});"
SOURCES = {KERNEL_FILE: SOURCE, HEADER: [*["// nothing"] * 584, LONG_LINE, "// vector.store ends"]}

in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)


@pytest.fixture(scope="module")
def browsers():
    with Browser("chromium") as chromium, Browser("firefox") as firefox:
        yield {"chromium": chromium, "firefox": firefox}


@pytest.fixture
def browser(browsers, request):
    return browsers[getattr(request, "param", "chromium")]


@pytest.fixture
def show(browser, tmp_path):
    def opened(page, place="", size=(1500, 1000)):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.html"
        path.write_text(page, encoding="ascii")
        browser.open(f"{path.as_uri()}{place}", *size)
        return browser

    return opened


@pytest.fixture(scope="module")
def profile():
    return gpu2perfetto.report(DEMO).captures[0]


@pytest.fixture(scope="module")
def demo_page(profile):
    return report_page([profile], [{KERNEL_FILE: SOURCE}])


@pytest.fixture(scope="module")
def inlined_page(profile):
    """Two dispatches of the demo, with line 6 inlined from a header, and 2,000 more instructions, some of them long."""
    chain = f"{HEADER}:585 -> {KERNEL_FILE}:6"
    rows = [replace(row, source=chain) if row.source == f"{KERNEL_FILE}:6" else row for row in profile.listing]
    unused = replace(rows[0], hits=0, latency=0, simd_cycles=0, source=None)
    rows += [replace(unused, pc=0x10000 + 4 * at, text="s_nop 0" + " " * (at % 100 == 50) * 300) for at in range(2000)]
    first = replace(profile, listing=rows)
    return report_page([first, replace(first, dispatch=2)], [SOURCES] * 2)


@pytest.fixture(scope="module")
def comparison():
    return gpu2perfetto.compare(DEMO, FIXTURES / "demo-prefetch")


def chosen(page):
    """Return the pc of the chosen instruction, and the number of the chosen line."""
    return page.texts(f"#instructions {CHOSEN} .pc") + page.texts(f"#source {CHOSEN} .line")


def after(page, *keys):
    page.press(*keys)
    return chosen(page)


def place(page):
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).fragment))


def box(page, selector):
    return page.evaluate(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")


def find(page, text):
    page.press("Escape", "/")
    page.type(text)
    return page.texts(".count")[0]


def test_the_page_has_the_reports_figures(show, demo_page, profile):
    page = show(demo_page)
    assert page.texts("p.verdict") == [profile.findings[0]] and profile.verdict.text in page.texts("#verdict p")
    assert page.texts("#verdict .stack span")[0] == f"{profile.bounds[0].bound} {profile.bounds[0].share:.1%}"
    assert page.texts(".cause .words") == [cause.text for cause in profile.causes[:3]]
    assert page.texts("#loops .link") == ["main loop 0x162c", "loop 0x1688"]
    assert page.texts(".node.loop small") == [f"{loop.share:.1%}" for loop in profile.loops]
    shares = [f"{region.simd_cycles / profile.simd_cycles:.1%}" for region in profile.regions]
    assert page.texts("#regions td:nth-child(3)") == shares and shares
    assert page.texts("#overlap td:first-child")[0] == f"{profile.region_overlap[0].share:.1%}"
    (listed,) = (row for row in profile.listing if row.pc == profile.causes[0].pc)
    assert page.texts(f"#instructions {CHOSEN} .live") == [str(listed.live_vgprs)]


@in_both_browsers
def test_a_click_anywhere_finds_the_instruction_and_its_line(show, demo_page, profile):
    page = show(demo_page)
    page.click("#instructions .row:has-text('0x1678')")
    assert chosen(page) == ["0x1678", "8"]
    page.click("#source .row:has-text('tile_b.store')")
    assert chosen(page) == ["0x1668", "7"] and page.texts("#instructions .related .pc") == ["0x1668", "0x166c"]
    page.click("#details .link:has-text('global_load_dwordx4')")
    assert chosen(page) == ["0x164c", "5"]
    page.click(".cause:nth-of-type(2)")
    assert chosen(page) == [f"{profile.causes[1].pc:#x}", profile.causes[1].source.rpartition(":")[2]]
    page.click("#loops .link:text-is('loop 0x1688')")
    assert chosen(page) == ["0x1688", "10"]
    page.click("#regions .link:text-is('compute')")
    assert chosen(page)[0] == next(f"{region.pc:#x}" for region in profile.regions if region.name == "compute")
    assert page.texts(f"{CHOSEN} .note.region") == ["▸ compute"]
    page.click("summary:text-is('Source lines')")
    page.click("#tables .link:text-is('tiled_matmul.hip:7')")
    assert chosen(page) == ["0x1668", "7"]
    page.click(".node.line:has-text('6 tiled')", {"clickCount": 2})
    assert chosen(page) == ["0x165c", "6"] and len(page.texts(".node.line")) == 1
    assert page.evaluate("document.activeElement.className") == "node line"


@in_both_browsers
def test_the_keyboard_does_the_same(show, demo_page, profile):
    page = show(demo_page)
    assert after(page, "1")[0] == f"{profile.causes[0].pc:#x}"
    assert after(page, "Home", "n") == ["0x165c", "6"]
    assert after(page, "Enter") == ["0x1644", "5"]
    assert after(page, "Backspace", "ArrowDown") == ["0x1660", "6"]
    assert after(page, "ArrowLeft", "ArrowDown") == ["0x1668", "7"]
    page.focus(".node.kernel")
    assert after(page, "ArrowDown", "ArrowDown", "ArrowRight", "Enter") == ["0x165c", "6"]
    page.press("Escape")
    assert page.texts(".node.above") == []


@in_both_browsers
def test_the_address_holds_the_place(show, inlined_page):
    page = show(inlined_page)
    page.choose("header select", 1)
    page.focus("header select")
    assert after(page, "1") == ["0x165c", "585"]  # the line that the cause names, and not the call
    at_cause = {"capture": "2", "cause": "1", "pc": "0x165c", "line": "tile.h:585"}
    assert place(page) == at_cause
    assert after(page, "ArrowDown", "ArrowDown", "ArrowDown") == ["0x166c", "7"]
    page.reload()
    assert chosen(page) == ["0x166c", "7"] and page.texts("h1")[0].startswith("Dispatch 2")
    page.go(-1)
    assert chosen(page) == ["0x165c", "585"] and place(page) == at_cause and page.texts("#details b")
    page.go(-2)
    assert page.evaluate("document.title").startswith("Dispatch 1")
    page = show(inlined_page, "#capture=2&pc=0x1660&line=tiled_matmul.hip:6")
    assert chosen(page) == ["0x1660", "6"] and box(page, "#details")["bottom"] <= 1000
    page.choose(".source select", 1)
    assert chosen(page) == ["0x165c", "585"]


def test_an_address_of_another_page_opens_at_the_first_cause(show, demo_page):
    assert chosen(show(demo_page, "#capture=7&cause=99&region=x&pc=0x1&line=other.h:%")) == ["0x165c", "6"]


@in_both_browsers
def test_find_counts_marks_and_filters(show, inlined_page):
    page = show(inlined_page)
    assert find(page, "Vector.store") == "2 matches"
    assert after(page, "Enter") == ["0x165c", "585"] and page.texts("#source mark") == ["vector.store"] * 2
    assert after(page, "Enter") == ["586"] and page.texts(".count") == ["2 of 2 matches"]
    assert find(page, "tile.h:585") == "1 match" and after(page, "Enter") == ["0x165c", "585"]
    assert find(page, "585") != "No match" and after(page, "Enter") == ["0x165c", "585"]
    assert find(page, "(no") == "No match"
    assert find(page, "s_waitcnt vm") == "2 matches"
    page.click(".filter")
    assert page.texts("#instructions .rows .pc") == ["0x165c", "0x1668"]
    assert page.texts("#instructions mark") == ["s_waitcnt", " vm"] * 2
    assert after(page, "2") == ["0x1698", "10"]  # which the filter hid


@pytest.mark.parametrize(
    ("browser", "width"), [("chromium", 960), ("chromium", 1920), ("firefox", 960)], indirect=["browser"]
)
def test_a_listing_scrolls_and_can_be_read(show, inlined_page, width):
    page = show(inlined_page, "#cause=1", (width, 800))
    listing, text, details = (box(page, part) for part in ("#instructions", f"#instructions {CHOSEN} b", "#details"))
    assert listing["right"] - text["left"] > 300 and box(page, "#iteration")["top"] >= 0 and details["bottom"] <= 800
    assert page.evaluate("instructions.offsetWidth - instructions.clientWidth") > 0  # the scrollbar takes room
    page.evaluate(f"getSelection().selectAllChildren(document.querySelector('#instructions {CHOSEN} b'))")
    tops = []
    for _ in range(12):
        page.wheel("#instructions", 300)
        tops.append(page.evaluate("instructions.scrollTop"))
    assert tops == sorted(set(tops)) and tops[-1] > 2500
    assert page.evaluate("String(getSelection())") == "s_waitcnt"
    page.press("ArrowLeft")
    for _ in range(20):
        page.press("ArrowRight")
        if page.evaluate("document.activeElement.id") == "instructions":
            break
    source = box(page, "#source")
    assert source["left"] < box(page, f"#source {CHOSEN} .text")["right"] <= source["right"]


@in_both_browsers
def test_the_picture_of_an_iteration_and_the_listing_find_each_other(show, demo_page, profile):
    page, typical, records = show(demo_page, "#pc=0x1688"), profile.typical_iteration, profile.iteration_instructions
    pcs = [profile.listing[record.row].pc for record in records]
    assert len(page.texts(".marks i")) == pcs.count(0x1688) > 1
    assert len(page.texts(".names :text('wave')")) == len({record.slot for record in records})
    own = [(record, pc) for record, pc in zip(records, pcs, strict=True) if record.slot == typical.slot]
    longest = max(range(len(own)), key=lambda at: own[at][0].duration)
    (record, pc), (_, next_pc) = own[longest : longest + 2]
    canvas = box(page, ".picture canvas")
    x = canvas["width"] * (record.cycle + record.duration / 2 - typical.cycle) / typical.cycles
    page.click(".picture canvas", {"position": {"x": x, "y": box(page, ".names b")["top"] - canvas["top"] + 8}})
    assert chosen(page)[0] == f"{pc:#x}" and f"{record.cycle:,}" in page.texts(".status")[0]
    width = box(page, ".marks .current")["width"]
    assert width == pytest.approx(canvas["width"] * record.duration / typical.cycles, abs=1)
    page.press("+")
    assert box(page, ".marks .current")["width"] == pytest.approx(2 * width, abs=1)
    assert after(page, "ArrowRight")[0] == f"{next_pc:#x}"


def test_patterns_are_marked_and_a_collapsed_line_is_not_blamed(show, profile):
    pattern = Pattern("serial_reads", (0x1668, 0x1698), 0.1, "Its words.", "Its advice.")
    changed = replace(profile, patterns=(pattern,), collapsed_source=f"{KERNEL_FILE}:11")
    page = show(report_page([changed], [{KERNEL_FILE: SOURCE}]))
    page.click("button.pattern")
    assert chosen(page)[0] == "0x1698" and place(page)["pattern"] == "1"
    assert page.texts("#instructions .row:has(.note.pattern) .pc") == ["0x1668", "0x1698"]
    assert pattern.text in page.texts("#details")[0] and pattern.advice in page.texts("#details")[0]
    assert (
        page.texts("#source .row:has(.collapsed) .line") == ["11"]
        and len(page.texts(".node:has-text('collapsed')")) == 1
    )
    assert after(page, "ArrowLeft", "n")[1] == "6"


def test_every_load_of_a_wait_has_a_link(show, profile):
    wait = profile.waits.take(np.flatnonzero(profile.waits.column("pc") == 0x165C))
    wait.columns["covers"] = Groups(np.array([12]), profile.listing.take(range(12)))
    page = show(report_page([replace(profile, waits=wait)], [{}]))
    page.click("#details .link:has-text('4 before')")
    page.click("#details .link:has-text('0x1600')")
    assert chosen(page)[0] == "0x1600" and "--with-source" in page.texts(".source p")[0]


def test_the_page_follows_the_theme_and_keeps_another(show, demo_page):
    def is_dark():
        return page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")

    page = show(demo_page)
    for scheme in ("dark", "light"):
        page.prefer(scheme)
        assert is_dark() == (scheme == "dark")
    page.click("#theme")
    page.reload()
    assert is_dark()
    page.evaluate("localStorage.clear()")


def test_names_and_source_are_text(show, tmp_path):
    folder = shutil.copytree(DEMO_FOLDER, tmp_path / "capture")
    name = "_Z12tiled_matmulPKDF16_S0_Pf"
    for path in (folder / "code.json", folder / "occupancy.json"):
        text = path.read_text().replace("tiled_matmul(_Float16 const*, _Float16 const*, float*)", name)
        escaped = json.dumps(MARKUP)[1:-1]
        path.write_text(text.replace(name, escaped).replace("/src/demo", escaped).replace("vmcnt(1)", escaped))
    (folder / "tiled_matmul.hip").write_text(f"{MARKUP}\n" * 16, encoding="utf-8")
    page = show(invoke("report", folder, "--format", "html", "--source-root", folder).stdout)
    assert MARKUP in page.texts("h1")[0] and MARKUP in page.evaluate("document.title")
    assert set(page.texts("#source .text")) == {MARKUP} and page.texts("#injected, img") == []
    page = show(invoke("compare", folder, folder, "--format", "html").stdout)
    assert page.texts("h1") == [MARKUP] and page.texts("#injected, img") == []


def test_only_the_rows_in_sight_of_20_000_are_in_the_document(show, profile):
    rows = tuple(profile.listing)
    listing = tuple(replace(rows[number % len(rows)], pc=0x8000_0000_0000 + 4 * number) for number in range(20_000))
    page = show(report_page([replace(profile, listing=(*rows, *listing))], [{}]))
    page.focus("#instructions")
    assert after(page, "End")[0] == f"{listing[-1].pc:#x}"
    assert page.evaluate("document.querySelectorAll('*').length") < 5000
    assert page.evaluate("[...document.querySelectorAll('.pc')].every((pc) => pc.scrollWidth <= pc.clientWidth + 1)")


def test_a_capture_with_no_code_has_no_links_and_warns_once(show, profile):
    problems = tuple(ProfileProblem("no_code", 1, se, "It has no code.") for se in range(6))
    bare = replace(profile, dispatch=2, listing=(), waits=(), typical_iteration=None, problems=problems)
    page = show(report_page([profile, bare], [{}, {}]), "#capture=2")
    assert page.texts(".caveat") == ["It has no code."] and page.texts(".cause") and page.texts("main button") == []
    page.choose("header select", 0)
    assert len(chosen(page)) == 2


@in_both_browsers
def test_a_comparison_sets_the_listings_side_by_side(show, comparison):
    def pcs():
        return page.texts(f"#pairs {CHOSEN} .pc")

    (kernel,) = comparison.kernels
    page = show(comparison_page(comparison), size=(960, 800))
    assert " ".join(page.texts("#verdict .caveat, p.verdict")) == kernel.verdict.text
    assert all(box(page, f"#{part} .stack")["right"] < box(page, f"#{part}")["right"] for part in ("bounds", "loops"))
    assert len(page.texts("#regions tbody tr")) == len(kernel.regions) > 0
    largest = max(kernel.main_loop.body, key=lambda pair: abs(pair.change))
    assert page.texts(f"#pairs {CHOSEN} .text") == [side.text for side in (largest.a, largest.b) if side]
    assert find(page, "s_endpgm") == "1 match"  # which is not in the main loop
    page.press("Enter")
    page.reload()
    assert page.texts(f"#pairs {CHOSEN} .text") == ["s_endpgm"] * 2
    moved = next(pair for pair in kernel.listing if pair.a and pair.moved_pc is not None)
    page = show(comparison_page(comparison), f"#part=all&a={moved.a.pc:#x}")
    assert pcs() == [f"{moved.a.pc:#x}"] and page.texts("#details .link") == [f"{moved.moved_pc:#x}"]
    page.press("Enter")
    assert pcs() == [f"{moved.moved_pc:#x}"] and place(page) == {"part": "all", "b": f"{moved.moved_pc:#x}"}
    page.click("#changes .link:text-matches('^s_waitcnt')")
    assert page.texts(f"#pairs {CHOSEN} .text")[0].startswith("s_waitcnt")


def test_an_unclear_comparison_has_no_colour_of_better_or_worse(show, comparison):
    texts = "[...document.querySelectorAll('h1, .headline, .less, .more')]"
    colours = f"new Set({texts}.map((text) => getComputedStyle(text).color)).size"
    (kernel,) = comparison.kernels
    unclear = replace(
        kernel, verdict=replace(kernel.verdict, outcome="unclear"), sweep=(SweepStep(1, 2, 1, 80, 60, -0.25),)
    )
    page = show(comparison_page(replace(comparison, kernels=(kernel, unclear))))
    assert page.evaluate(colours) == 3
    page.choose("header select", 1)
    assert page.evaluate(colours) == 1 and page.texts("#sweep td")[:3] == ["80", "60", "\N{MINUS SIGN}25.0%"]
    page = show(comparison_page(replace(comparison, kernels=(), only_in_a=("add",))))
    assert page.texts(".caveat") == ["Only A ran add."]
