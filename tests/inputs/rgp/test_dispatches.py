import hashlib
from dataclasses import replace

import pytest

import gpu2perfetto
from fixtures.builders.elf import code_object
from fixtures.builders.rgp import COMPUTE, FIRST_ADDRESS, FIRST_TICK, GRAPHICS, Step, Submission, network
from fixtures.builders.rgp_containers import Load, Profile, chunk_list, chunks_of
from fixtures.builders.rgp_shaders import MATMUL, SCALE, SOFTMAX
from fixtures.builders.streams import Gfx9Stream
from gpu2perfetto.inputs.amd.sqtt import stream
from gpu2perfetto.inputs.amd.sqtt.numbers import Register
from gpu2perfetto.inputs.rgp.contents import Api
from tests.inputs.rgp.reading import Read, in_order
from tests.model import parts

PIXEL, GEOMETRY = 0, 2
SCALE_PCS = {0, 8, 12, 16, 24, 28, 32, 40}


def file_of(submission, **changes):
    return chunk_list(chunks_of(replace(submission.profile(), **changes)))


def one(shader=SCALE, **settings):
    submission = Submission(**settings)
    with submission.command_buffer():
        submission.dispatch(shader, 4)
    return submission


@pytest.mark.parametrize("generation", ["gfx10", "gfx11", "gfx12"])
def test_every_wave_is_in_its_dispatch(tmp_path, generation):
    submission = network(generation=generation)
    read = Read(tmp_path, submission)
    assert read.waves == in_order(submission.waves)
    assert read.names == ["norm", "query", "key", "softmax", "feed forward"] * 2
    assert read.captures[0].gpu.name == {"gfx10": "gfx1030", "gfx11": "gfx1100", "gfx12": "gfx1201"}[generation]


def test_each_stream_is_decoded_once(tmp_path, monkeypatch):
    (tmp_path / "app.rgp").write_bytes(bytes(network()))
    decoded, decode = [], stream.decode
    monkeypatch.setattr(stream, "decode", lambda file, *more: decoded.append(file.name) or decode(file, *more))
    assert len(parts(tmp_path, jobs=2)) == 20 and len(decoded) == 2


def test_pcs_count_from_the_load_address_and_resources_come_from_the_launch(tmp_path):
    read = Read(tmp_path, network(layers=1, workgroups=36))
    assert read.pcs("norm") == SCALE_PCS and read.problems.keys() == {"dispatches_overlap"}
    assert [capture.dispatch for capture in read.captures if capture.problems] == [2, 3]
    resources = {"workgroup_size": 32, "grid_size": 18 * 32, "wave_size": 32, "vgprs": 24, "sgprs": 108}
    assert read.captures[0].resources == resources | {"lds_bytes": 0, "scratch_bytes": 0}


def test_the_command_processor_runs_ahead_of_the_waves(tmp_path):
    submission = Submission()
    for number in range(6):
        with submission.label(f"step {number}"):
            submission.dispatch((MATMUL, SCALE)[number % 2], 60)
    read = Read(tmp_path, submission)
    assert read.commands("event")[-1].begin < max(wave.begin for wave in submission.waves if wave.dispatch == 1)
    assert read.waves == in_order(submission.waves) and read.names == [f"step {number}" for number in range(6)]


def test_two_queues_at_once(tmp_path):
    submission = Submission()
    for queue, name, shader in [(GRAPHICS, "frame", MATMUL), (COMPUTE, "physics", SCALE)]:
        submission.queue = queue
        submission.open_label(name)
        submission.dispatch(shader, 6)
    read = Read(tmp_path, submission)
    assert read.waves == in_order(submission.waves) and read.names == ["frame", "physics"]
    assert read.pcs("physics") == SCALE_PCS


def test_names_fall_back_from_the_label_to_the_pipelines_name_and_hash(tmp_path):
    submission, named = Submission(), replace(SOFTMAX, name="größe")
    for shader in (named, SCALE):
        submission.dispatch(shader, 2)
    with submission.label("outer"), submission.label("inner"):
        submission.dispatch(named, 2)
    assert Read(tmp_path, submission).names == ["größe", f"pipeline {SCALE.hash:#018x}", "inner"]
    assert Read(tmp_path, submission, kernel=f"{named.hash:x}").names == ["größe", "inner"]
    assert Read(tmp_path, file_of(submission, loads=[])).names[0] == f"pipeline {named.hash:#018x}"


def test_a_launch_that_one_se_lost_does_not_shift_the_others(tmp_path):
    submission = network(layers=1, workgroups=8)
    launches = [step for step in submission.steps if step.fields.get("register") == Register.INITIATOR]
    lost = launches[0]
    submission.steps[submission.steps.index(lost)] = lost._replace(se=0)
    submission.steps.append(Step(lost.cycle, 1, "STAMP", {"lost": 1}))
    read = Read(tmp_path, submission)
    expected = [wave._replace(dispatch=None) if wave[:2] == (1, 1) else wave for wave in submission.waves]
    assert read.waves == in_order(expected) and {"packet_loss", "dispatch_unknown"} <= read.problems.keys()
    assert read.names[-1] == f"pipeline {SCALE.hash:#018x}"


def frame(generation):
    submission = Submission(generation)
    submission.dispatch(SCALE, 2)
    submission.draw(GEOMETRY, 8)
    submission.draw(PIXEL, 8)
    submission.barrier()
    with submission.label("post"):
        submission.dispatch(SCALE, 24)
    return submission


def test_graphics_waves_have_a_stage_and_classes_but_no_pc(tmp_path):
    read = Read(tmp_path, submission := frame("gfx11"))
    assert read.waves == in_order(submission.waves) and read.names[1:] == ["post", "pixel shader", "geometry shader"]
    assert read.pcs("pixel shader") == read.pcs("geometry shader") == {None} and read.pcs("post") == SCALE_PCS
    assert "graphics waves have no pc" in read.problems["no_code"].cause and "misfit" not in read.problems


def test_where_the_stage_is_not_known_only_dispatches_away_from_draws_get_waves(tmp_path):
    read = Read(tmp_path, frame("gfx12"))
    assert read.names == ["post", "shader of unknown stage"] and read.problems["stage_unknown"].count == 18
    assert read.pcs("shader of unknown stage") == {None} and read.captures[0].dispatch == 2


def test_a_folder_is_one_run_in_order_of_time(tmp_path):
    read = Read(tmp_path, one(MATMUL, first_tick=FIRST_TICK + 10**6), one(), one(first_tick=FIRST_TICK + 10**7))
    assert [(capture.dispatch, capture.file[-6:-4]) for capture in read.captures] == [(1, "10"), (2, "t9"), (3, "11")]
    assert {capture.run for capture in read.captures} == {str(tmp_path)}
    assert read.ses[0][0].code is read.ses[-1][0].code
    assert Read(tmp_path, dispatch="2").names == [f"pipeline {MATMUL.hash:#018x}"]
    with pytest.raises(gpu2perfetto.Gpu2PerfettoError, match="--dispatch 4 matches nothing; there are: 1, 2, 3"):
        Read(tmp_path, dispatch=4)


def test_an_address_that_is_used_again_has_the_code_of_the_submission(tmp_path):
    submitted = one().profile().queue_events[0][2]
    loads = [
        Load(FIRST_ADDRESS, SOFTMAX.hash, SOFTMAX.elf, cpu_time=submitted + 9),
        Load(FIRST_ADDRESS, MATMUL.hash, MATMUL.elf, cpu_time=1),
        Load(FIRST_ADDRESS, MATMUL.hash, cpu_time=2, unload=1),
        Load(FIRST_ADDRESS | 0xFFFF << 48, SCALE.hash, SCALE.elf, "scale", cpu_time=3),
    ]
    assert Read(tmp_path, file_of(one(), loads=loads)).pcs("scale") == SCALE_PCS


@pytest.mark.parametrize("known", [True, False], ids=["by its digest", "by its entry"])
def test_a_hip_kernel_keeps_its_symbol_and_its_chip(tmp_path, known):
    functions = {"_Z5scalePf": (0x1000, len(SCALE.text))}
    elf = code_object(SCALE.text, target="gfx1151", functions=functions) + b"odd"
    digest = int.from_bytes(hashlib.md5(elf).digest()[:8], "little") if known else 5
    read = Read(tmp_path, file_of(one(), api=Api.HIP, loads=[Load(FIRST_ADDRESS - 0x1000, digest, elf)]))
    assert read.pcs("scale(float*)") == {0x1000 + pc for pc in SCALE_PCS} and read.captures[0].gpu.name == "gfx1151"
    assert ("load_address_guessed" in read.problems) != known


def test_tinygrad_joins_streams_that_end_inside_a_token_and_leaves_out_padding(tmp_path):
    launches = [one(shader, first_tick=FIRST_TICK + 1000 * number) for number, shader in enumerate((SCALE, SOFTMAX))]
    first, second = (submission.profile().streams[0] for submission in launches)
    cut = first + bytes(31) + b"\x81"  # the beginning of a STAMP
    loads = [
        Load(FIRST_ADDRESS + 0x1000, MATMUL.hash, MATMUL.elf + b"1"),
        Load(FIRST_ADDRESS, SCALE.hash, SCALE.elf + b"2"),
    ]
    chunks = chunks_of(Profile({0: cut + second}, api=Api.HIP, loads=loads))
    chunks[3] = chunks[3].replace(MATMUL.elf + b"1\0\0\0", MATMUL.elf + b"1")[:-3]
    chunks[4] = chunks[4][:16] + len(chunk_list(chunks[:4])).to_bytes(4, "little") + chunks[4][20:]
    read = Read(tmp_path, chunk_list(chunks))
    lengths = [
        (number, wave.end - wave.begin) for number, each in enumerate(launches, 1) for wave in each.waves if not wave.se
    ]
    assert sorted((wave[0], wave[5] - wave[4]) for wave in read.waves) == sorted(lengths)
    assert read.problems.keys() == {"misfit"} and read.problems["misfit"].cycle > launches[0].waves[-1].end


def test_the_user_can_give_code_that_the_file_lacks(tmp_path):
    (elf := tmp_path / "scale.elf").write_bytes(SCALE.elf)
    (folder := tmp_path / "run").mkdir()
    for loads, given in (([Load(FIRST_ADDRESS, SCALE.hash)], elf), ([], f"{elf}@{FIRST_ADDRESS:#x}")):
        read = Read(folder, file_of(one(), loads=loads), code_object=[given])
        assert read.pcs(read.names[0]) == SCALE_PCS


def test_a_gfx9_stream_has_no_header(tmp_path):
    tokens = Gfx9Stream(cu=0).program(FIRST_ADDRESS).at(100).launch()
    tokens.at(200).start(0, 1, 2).at(240).inst(1, 2, 1).at(300).end(0, 1, 2)
    read = Read(tmp_path, chunk_list(chunks_of(Profile({3: bytes(tokens)[8:]}, format=6, product="VEGA20"))))
    assert read.waves == [(1, 3, 1, 2, 200, 300)] and read.captures[0].gpu.name == "gfx906"
    assert len(read.ses[0][1].instructions) == 1


def test_shaderdata_goes_to_the_dispatch_that_wrote_it(tmp_path):
    submission = network(layers=1)
    chosen = [next(wave for wave in submission.waves if wave[:2] == (dispatch, 0)) for dispatch in (2, 3)]
    for wave in chosen:
        fields = {"simd": wave.simd, "slot": wave.slot, "value": 40 + wave.dispatch}
        submission.steps.append(Step(wave.end - 1, 0, "DATA", fields))
    words = [
        (loaded.capture.dispatch, *markers.rows.value.tolist(), *markers.problems)
        for loaded, se_trace in Read(tmp_path, submission).ses
        for markers in se_trace.markers()
    ]
    assert words == [(2, 42), (3, 43)]
