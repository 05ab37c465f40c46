"""Folders as the releases of AMD's decoder write them, and folders whose files lack a list."""

import json

import pytest

from fixtures.builders.folders import write_json
from tests.harness import DEMO_FOLDER
from tests.model import parts

WAVE_FILES = "se*_sm*.json"


@pytest.fixture
def folder(demo_copy):
    return demo_copy / DEMO_FOLDER.name


def change_waves(folder, change, pattern=WAVE_FILES):
    for path in folder.glob(pattern):
        document = json.loads(path.read_text())
        change(document["wave"])
        write_json(path, document)


def problems_of(*paths, **options):
    return [problem for _, unit in parts(*paths, **options) for problem in unit.se_trace.problems]


@pytest.mark.parametrize("key", ["timeline", "instructions"])
@pytest.mark.parametrize("as_null", [False, True])
def test_a_list_that_wave_files_lack_is_one_warning(folder, key, as_null):
    change_waves(folder, lambda wave: wave.update({key: None}) if as_null else wave.pop(key), "se0_sm[12]*.json")
    (problem,) = problems_of(folder, from_="decoded")
    assert (problem.kind, problem.count, problem.partial) == ("missing_key", 4, True) and key in problem.cause


@pytest.mark.parametrize(("name", "key"), [("shaderdata_0_0.json", "records"), ("se0_perfcounter.json", "data")])
def test_a_list_that_another_file_lacks_is_a_warning(folder, name, key):
    write_json(folder / name, {k: value for k, value in json.loads((folder / name).read_text()).items() if k != key})
    (problem,) = problems_of(folder)
    assert problem.kind == "missing_key" and problem.file.endswith(name)
