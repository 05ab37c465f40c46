"""Regions: what --region matches, the stages of the main loop, the figures of marker scopes, and overlap."""

import pytest

import gpu2perfetto
from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.model import se_reader
from gpu2perfetto.pipeline import units
from gpu2perfetto.pipeline.fold import Profiles
from gpu2perfetto.pipeline.request import Request
from tests.harness import DEMO, FIXTURES

SALU, LDS, VALU, JUMP, NEXT, IMMED, MESSAGE = 2, 5, 6, 7, 8, 9, 11
ITERATIONS, STEP = 10, 20
LOAD = [("ds_read_b32 v1, v2", "/src/io.h:7 -> /src/k.hip:3", LDS)] * 4
MATH = [("v_add_f32 v1, v1, v1", "/src/k.hip:5", VALU)] * 4
BARRIER = [("s_barrier", "/src/k.hip:4", IMMED)]


def capture(folder, body, delays=(0,)):
    """A loop, in one wave of one SIMD for each delay. Every instruction takes STEP cycles."""
    branch = (f"s_cbranch_scc1 {65535 - len(body)}", "/src/k.hip:2", JUMP)
    program = [("s_mov_b32 s0, 0", "/src/k.hip:1", SALU), *body, branch, ("s_endpgm", "/src/k.hip:9", MESSAGE)]
    path = [0, *list(range(1, len(body) + 2)) * ITERATIONS, len(program) - 1]
    categories = [program[row][2] for row in path]
    categories[-2] = NEXT
    waves = []
    for slot, delay in enumerate(delays):
        rows = [[delay + STEP * step, categories[step], 4, STEP, row + 1] for step, row in enumerate(path)]
        waves.append(Wave(delay, delay + STEP * len(path), slot=slot, instructions=rows))
    return write_folder(folder / "ui_output_agent_1_dispatch_1", waves, code_rows("k", [row[:2] for row in program]))


def folded(path, **options):
    with Request.of([path], options).opened() as opened:
        return opened.fold().run(Profiles).captures[0]


def regions(path, *given, **options):
    return {region.name: region for region in folded(path, region=given, **options).profile.regions}


@pytest.mark.parametrize(
    ("where", "instructions"),
    [
        ("k.hip:5", 4),
        ("src/k.hip:3-5", 8),
        ("/src/k.hip:3", 4),  # the call site of inlined code
        ("io.h:7, k.hip:2", 5),
        ("0x1004-0x1008", 2),
        ("0x1004", 1),
    ],
)
def test_what_a_place_matches(tmp_path, where, instructions):
    region = regions(capture(tmp_path, LOAD + MATH), f"part={where}")["part"]
    hits = instructions * ITERATIONS
    assert (region.kind, region.hits, region.latency, region.stall) == ("named", hits, hits * STEP, hits * 4)
    assert region.simd_cycles == hits * STEP and sum(row.stall for row in region.reasons) == region.stall


def test_a_function_is_named_with_or_without_its_parameters():
    found = regions(DEMO, "bare=tiled_matmul", "full=tiled_matmul(_Float16 const*, _Float16 const*, float*)")
    assert found["bare"].hits == found["full"].hits == gpu2perfetto.report(DEMO).captures[0].totals.hits


@pytest.mark.parametrize(
    ("where", "listed"),
    [("k.hip:7", "k.hip:1-3"), ("hip:5", "io.h:7-7"), ("0x0-0x8", "0x1000-0x1028"), ("k.hip:5,softmax", "k.hip:1-9")],
)
def test_a_place_that_matches_nothing_lists_what_there_is(tmp_path, where, listed):
    with pytest.raises(Gpu2PerfettoError, match=f"matches nothing.*{listed}"):
        gpu2perfetto.convert(capture(tmp_path, LOAD + MATH), output=tmp_path / "out", region=f"part={where}")
    assert not (tmp_path / "out").exists()


def test_a_place_need_match_only_one_of_several_kernels(tmp_path):
    profiles = gpu2perfetto.report(capture(tmp_path, MATH), DEMO, region="part=k.hip:5").captures
    assert sorted(sum(region.kind == "named" for region in each.regions) for each in profiles) == [0, 1]


@pytest.mark.parametrize("given", ["part", "=k.hip:5", "part=", "part=k.hip:9-3", "part=0x20-0x10"])
def test_a_malformed_region_is_wrong_usage(given):
    with pytest.raises(Gpu2PerfettoError, match="--region"):
        gpu2perfetto.report(FIXTURES / "none", region=given)


def test_a_region_within_another_nests_in_it(tmp_path):
    result = folded(capture(tmp_path, LOAD + MATH), region=["inner=k.hip:5", "outer=k.hip:3-5"])
    first = result.executions.take(slice(2))
    assert [column.tolist() for column in (first.region, first.depth, first.begin, first.end)] == [
        [1, 0],
        [0, 1],
        [STEP, 5 * STEP],
        [9 * STEP, 9 * STEP],
    ]
    assert result.profile.listing[5].regions == ("outer", "inner")
    assert [region.count for region in result.profile.regions] == [ITERATIONS] * 2
    assert result.profile.region_overlap == ()  # one wave that is in both does not overlap itself


def test_short_gaps_are_bridged_but_not_counted(tmp_path):
    result = folded(capture(tmp_path, LOAD + MATH + LOAD + BARRIER + LOAD), region="load=io.h:7")
    assert result.executions.bridged.tolist() == [True, False] * ITERATIONS
    assert result.profile.regions[0].hits == 12 * ITERATIONS


def test_barriers_cut_the_main_loop_into_stages(tmp_path):
    profile = folded(capture(tmp_path, LOAD + BARRIER + MATH)).profile
    assert [(each.name, each.kind, each.count, each.length.median) for each in profile.regions] == [
        ("stage 1: io.h:7", "stage", ITERATIONS, 5 * STEP),
        ("stage 2: k.hip:5", "stage", ITERATIONS, 5 * STEP),
    ]
    assert sum(each.simd_cycles for each in profile.regions) == round(profile.main_loop.share * profile.simd_cycles)


def test_stages_need_a_barrier_and_yield_to_names(tmp_path):
    assert not regions(capture(tmp_path / "plain", LOAD + MATH))
    assert list(regions(capture(tmp_path / "named", LOAD + BARRIER + MATH), "math=k.hip:5")) == ["math"]
    assert {region.kind for region in regions(DEMO).values()} == {"marker"}


@pytest.mark.parametrize(("delay", "pairs"), [(0, {"ll", "mm"}), (5 * STEP, {"lm"})])
def test_overlap_tells_waves_in_step_from_waves_half_an_iteration_apart(tmp_path, delay, pairs):
    folder = capture(tmp_path, [*LOAD, LOAD[0], *MATH], (0, delay))
    overlap = folded(folder, region=["l=k.hip:3", "m=k.hip:5,k.hip:2"]).profile.region_overlap
    assert {pair.a + pair.b for pair in overlap} == pairs
    assert sum(pair.share for pair in overlap) > 0.85


def test_a_marker_scope_has_the_instructions_that_ran_inside_it():
    profile = gpu2perfetto.report(DEMO).captures[0]
    scopes = {region.name: region for region in profile.regions}
    assert {name: region.count for name, region in scopes.items()} == {row.name: row.count for row in profile.markers}
    for name in ("load", "compute"):
        inside = [row for row in profile.listing if name in row.regions]
        assert all(row.regions[0] == "tiles" for row in inside)
        assert (scopes[name].hits, scopes[name].stall) == (sum(r.hits for r in inside), sum(r.stall for r in inside))
    assert scopes["load"].reasons[0].reason == "vmem_wait"


@pytest.mark.parametrize("given", [(), ["load=io.h:7", "all=k.hip:2-5"], "demo"])
def test_regions_do_not_depend_on_how_the_work_is_cut(tmp_path, monkeypatch, given):
    folder = DEMO if given == "demo" else capture(tmp_path, (LOAD + BARRIER + MATH) * 20, (0, 70, 900))
    options = {} if given == "demo" else {"region": given}
    whole = folded(folder, **options)
    monkeypatch.setattr(se_reader, "SMALL_SE_INSTRUCTIONS", 10)
    monkeypatch.setattr(units, "UNIT_INSTRUCTIONS", 300)
    cut = folded(folder, **options)
    assert (
        cut.profile.regions == whole.profile.regions != ()
        and cut.profile.region_overlap == whole.profile.region_overlap
    )
    assert all((column == vars(whole.executions)[name]).all() for name, column in vars(cut.executions).items())


def test_the_typical_iteration_is_one_of_the_median_length():
    profile = gpu2perfetto.report(DEMO).captures[0]
    typical, tables = profile.typical_iteration, gpu2perfetto.tables(DEMO)
    place = {name: getattr(typical, name) for name in ("se", "cu", "simd", "slot")}
    waves = {wave["id"] for wave in tables["att_wave"].to_pylist() if place.items() <= wave.items()}
    lengths = {row["duration"] for row in tables["att_iteration"].to_pylist() if row["wave_id"] in waves}
    assert typical.cycles == profile.main_loop.median and typical.cycles in lengths
    own = [row for row in profile.iteration_instructions if row.slot == typical.slot and row.cycle >= typical.cycle]
    assert (own[0].cycle, profile.listing[own[0].row].pc) == (typical.cycle, profile.main_loop.pc)
    assert profile.listing[own[-1].row].pc == profile.main_loop.last_pc and len(profile.iteration_matrix) > 0
