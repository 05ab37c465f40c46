"""Which files are taken to belong together, going by their names and places alone. The files are empty."""

from pathlib import Path

import pytest

from gpu2perfetto.common.options import Options
from gpu2perfetto.inputs.amd.processes import processes_of
from gpu2perfetto.inputs.amd.recognition import sort_files
from gpu2perfetto.inputs.archives import Unpacker
from gpu2perfetto.inputs.files import find_files


def stream(prefix, agent=7, dispatch=1, se=0):
    return f"{prefix}_{agent}_shader_engine_{se}_{dispatch}.att"


def folder(agent=7, dispatch=1, file="filenames.json"):
    return f"ui_output_agent_{agent}_dispatch_{dispatch}/{file}"


def code_object(prefix):
    return f"{prefix}_gfx942_code_object_id_1.out"


@pytest.fixture
def sorted_out(tmp_path, monkeypatch):
    """Makes the named files, and returns their processes and the kinds of problem."""
    monkeypatch.chdir(tmp_path)

    def sort_out(*names, roots=(".",)):
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).touch()
        files = find_files(map(Path, roots), Unpacker(tmp_path))
        processes, problems = processes_of(sort_files(files), Options().dispatch)
        return processes, [problem.kind for problem in problems]

    return sort_out


def captures_of(processes):
    """The names of each capture's files."""
    captures = (capture for process in processes for capture in process.captures)
    return [[file.name for file in (*capture.streams.values(), *capture.folder.values())] for capture in captures]


@pytest.mark.parametrize(
    "captures",
    [
        pytest.param([[stream(1, 7)], [stream(1, 8), folder(8)]], id="two agents"),
        pytest.param([[folder(8)], [stream(1, 7)]], id="a folder of another agent"),
        pytest.param([[stream(1, 7)], [folder(7, 2)]], id="a folder of another dispatch"),
        pytest.param([[stream(1, 7, 2), folder(7, 2)], [stream(1, 7, 10), folder(7, 10)]], id="in order of number"),
        pytest.param([[stream(1), stream(1, se=1), folder()]], id="two SEs"),
        pytest.param([[stream(1), "dispatch_1/filenames.json"]], id="a folder that names no agent"),
        pytest.param([[f"a/{stream(1)}"], [f"b/{folder()}"]], id="a folder in another run"),
        pytest.param([[stream(2), folder()], [f"a/{stream(1)}", f"a/{folder()}"]], id="a run within a run"),
        pytest.param([[stream(1), folder(file="code.json")], [stream(1, 7, 2)]], id="only code"),
        pytest.param([["a/se0.att", "a/code.json"], ["b/se0.att", "b/code.json"]], id="code beside streams"),
        pytest.param([["a/se0.att", "b/code.json"]], id="the only code"),
        pytest.param([["a/se0.att", "a/code.json"], ["a/b/se0.att"], ["c/se0.att"]], id="code beside some streams"),
    ],
)
def test_streams_and_folders_make_these_captures(sorted_out, captures):
    names = [name for capture in captures for name in capture]
    processes, problems = sorted_out(*names, roots=[".", *(name for name in names if name.endswith("/code.json"))])
    assert (captures_of(processes), problems) == (captures, [])


def test_one_of_several_listings_is_not_given_to_streams_elsewhere(sorted_out):
    listings = ["b/code.json", "c/code.json"]
    assert captures_of(sorted_out("a/se0.att", *listings, roots=[".", *listings])[0]) == [["a/se0.att"]]


@pytest.mark.parametrize(("prefixes", "owner"), [([1], "1"), ([1, 2], None)])
def test_a_folder_with_no_streams_is_of_the_only_process_that_used_its_agent(sorted_out, prefixes, owner):
    processes, _ = sorted_out(*map(stream, prefixes), folder(dispatch=2))
    assert [process.prefix for process in processes if any(capture.folder for capture in process.captures)] == [owner]


def test_named_results_are_given_to_no_process_if_there_are_several(sorted_out):
    results = ["x/8_results.json", "x/9_results.json"]
    processes, _ = sorted_out(f"a/{stream(1)}", f"b/{stream(2)}", *results, roots=["a", "b", *results])
    assert [len(process.results) for process in processes] == [0, 0, 1, 1]


def test_a_run_s_name_has_its_prefix_only_where_the_folder_is_shared(sorted_out):
    processes, _ = sorted_out(f"a/{stream(1)}", f"a/{stream(2)}", f"b/{stream(1)}")
    assert [process.run for process in processes] == ["a/1", "a/2", "b"]


def test_a_folder_that_fits_two_processes_is_joined_with_neither(sorted_out):
    processes, problems = sorted_out(stream(1), stream(2), folder())
    assert (captures_of(processes), problems) == ([[folder()], [stream(1)], [stream(2)]], ["folder_not_joined"])


@pytest.mark.parametrize(
    ("streams", "others", "joined"),
    [
        pytest.param([stream(1)], ["{1}", "x/{1}"], ["{1}"], id="its own"),
        pytest.param([stream(1)], ["x/{1}"], ["x/{1}"], id="the only one of its prefix"),
        pytest.param([stream(1)], ["x/{1}", "y/{1}"], [], id="two of its prefix"),
        pytest.param([stream(1)], ["{2}"], [], id="another prefix"),
        pytest.param([f"a/{stream(1)}", f"b/{stream(1)}"], ["x/{1}"], [], id="two processes of that prefix"),
        pytest.param([folder()], ["host/{1}"], ["host/{1}"], id="the only one with a folder"),
        pytest.param([folder()], ["host/{1}", "host/{2}"], [], id="two with a folder"),
        pytest.param([f"a/{folder()}"], ["{1}"], [], id="above a folder's run"),
        pytest.param([f"x/{stream(1)}", folder(8)], ["x/{1}"], ["x/{1}"], id="taken by another process"),
    ],
)
@pytest.mark.parametrize("name_of", [code_object, "{}_results.json".format], ids=["code", "results"])
def test_code_and_results_go_to_a_process_only_if_no_others_can(sorted_out, streams, others, joined, name_of):
    def named(patterns):
        return [pattern.format(*map(name_of, range(3))) for pattern in patterns]

    processes, _ = sorted_out(*streams, *named(others))
    traced = [process for process in processes if process.captures]
    assert [file.name for each in traced for file in (*each.code_objects.values(), *each.results)] == named(joined)
