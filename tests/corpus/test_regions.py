"""Regions on the real captures."""

import json
import os
from pathlib import Path

import pytest

import gpu2perfetto
from tests.harness import invoke
from tests.reports.json_schema import Schema

CORPUS = Path(os.environ["GPU2PERFETTO_CORPUS"])
FLASH = CORPUS / "amd/gfx950-flash-attention"
DECODED = sorted({path.parent for path in CORPUS.glob("[adw]*/*/**/se*_wv0.json") if "amd-odd" not in path.parts})


def test_named_regions_have_the_sums_of_code_json():
    spans = {"first": range(500, 750), "second": range(920, 1000), "both": range(500, 1000)}
    given = [f"{name}=flash_attn_func.py:{span[0]}-{span[-1]}" for name, span in spans.items()]
    rows = json.loads(next(FLASH.rglob("code.json")).read_text())["code"]
    regions = gpu2perfetto.report(FLASH, region=given).captures[0].regions
    assert [region.name for region in regions] == list(spans)
    for region in regions:
        own = [row for row in rows if any(f"flash_attn_func.py:{line} " in f"{row[3]} " for line in spans[region.name])]
        assert own and [region.hits, region.latency, region.stall] == [sum(row[at] for row in own) for at in (6, 7, 8)]


@pytest.mark.parametrize("folder", DECODED, ids=lambda path: str(path.relative_to(CORPUS))[:60])
def test_the_stages_add_up_to_the_main_loop(folder):
    (profile,) = gpu2perfetto.report(folder).captures
    spans = profile.main_loop.body if profile.main_loop else ()
    body = [row for row in profile.listing if any(span.pc <= row.pc <= span.last_pc for span in spans)]
    has_barrier = any(row.hits and row.text.startswith("s_barrier") for row in body)
    assert bool(profile.regions) == has_barrier
    for figure in ("hits", "latency", "stall", "simd_cycles") if has_barrier else ():
        assert sum(getattr(region, figure) for region in profile.regions) == sum(getattr(row, figure) for row in body)


def test_the_json_of_a_real_kernel_has_the_documented_schema():
    schema = Schema()
    schema.check(json.loads(invoke("report", FLASH, "--json").stdout), "Report")
    assert not schema.unseen & {"Rates", "Pattern", "Registers", "Region", "Overlap", "Launch"}
