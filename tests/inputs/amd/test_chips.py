"""Which chip a capture is from."""

import shutil

import pytest

from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.analysis.occupancy import limits_on
from gpu2perfetto.model.chips import BY_MACHINE, chip_from_option, chips_running, chosen_gpu
from gpu2perfetto.model.dispatches import Gpu
from tests.harness import DEMO, DEMO_FOLDER
from tests.inputs.amd.test_results import AGENT_INFO, table
from tests.inputs.test_finding import inputs_of


@pytest.mark.parametrize(
    ("name", "machine"), [("gfx1154", 0x57), ("gfx1170", 0x5D), ("gfx1171", 0x5E), ("gfx1172", 0x5C)]
)
def test_the_newest_gfx11_chips_have_1024_vgprs(name, machine):
    chip = chip_from_option(name)
    assert BY_MACHINE[machine] == chip
    assert min(limits_on(chip, {"vgprs": 97, "lds_bytes": 0, "workgroup_size": 256}).values()) == 1024 // 112


@pytest.mark.parametrize(
    ("machine", "runs_on", "not_on"),
    [(0x54, "gfx1154", "gfx1170"), (0x62, "gfx1172", "gfx1151"), (0x5B, "gfx1251", "gfx1201")],
)
def test_generic_code_is_from_the_chips_that_run_it(machine, runs_on, not_on):
    generic = Gpu(BY_MACHINE[machine].name)
    assert chosen_gpu(generic, runs_on, "file").name == runs_on
    with pytest.raises(Gpu2PerfettoError):
        chosen_gpu(generic, not_on, "file")


def test_fp8_on_gfx11_is_of_gfx117():
    for mnemonic in ("v_wmma_f32_16x16x16_fp8_bf8", "v_cvt_pk_bf8_f32", "v_swmmac_f32_16x16x32_f16"):
        assert {chip.name for chip in chips_running("gfx11", [mnemonic])} == {"gfx1170", "gfx1171", "gfx1172"}
    assert chips_running("gfx11", ["v_wmma_f32_16x16x16_bf16", "v_dot4_i32_iu8"])[0].name == "gfx1100"


def agents(path, chip="gfx942", product="MI300X"):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(table(AGENT_INFO).replace(b"gfx942", chip.encode()).replace(b"MI300X", product.encode()))


@pytest.mark.parametrize("place", [".", "host"])
@pytest.mark.parametrize(
    ("other", "gpu"),
    [({}, ("gfx942", True)), ({"product": "MI325X"}, ("gfx942", False)), ({"chip": "gfx950"}, ("gfx9", False))],
)
def test_lists_of_agents_of_other_runs_name_the_chip_if_they_agree(tmp_path, place, other, gpu):
    shutil.copytree(DEMO_FOLDER, tmp_path / DEMO_FOLDER.name)
    agents(tmp_path / place / "big_agent_info.csv")
    agents(tmp_path / place / "small_agent_info.csv", **other)
    inputs = inputs_of(tmp_path)
    assert (inputs.captures[0].gpu.name, bool(inputs.captures[0].gpu.product), inputs.problems) == (*gpu, [])


def test_a_process_s_own_code_counts_for_more_than_the_agents_of_another_run(tmp_path):
    shutil.copytree(DEMO / "host", tmp_path / "host")
    agents(tmp_path / "host/big_agent_info.csv", chip="gfx950")
    assert inputs_of(tmp_path).captures[0].gpu == Gpu("gfx942")
