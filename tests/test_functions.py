"""The Python functions: their arguments, their results, and how those show in a notebook."""

import json
from dataclasses import is_dataclass

import numpy as np
import pandas
import pytest

import gpu2perfetto
from gpu2perfetto.cli.commands import program
from gpu2perfetto.common import keywords, options
from tests.harness import DEMO, FIXTURES, SETTING, inflated, run, trace_processor
from tests.reports.loop_kernels import capture

PREFETCH = FIXTURES / "demo-prefetch"


@pytest.mark.parametrize("name", ["info", "convert", "report", "compare", "tables"])
@pytest.mark.parametrize("value", [False, None, True])
def test_an_unknown_keyword_is_refused(name, value):
    with pytest.raises(gpu2perfetto.Gpu2PerfettoError, match=r"no option 'stirct' \(did you mean 'strict'"):
        getattr(gpu2perfetto, name)(DEMO, DEMO, stirct=value)


def test_a_keyword_that_would_do_nothing_is_refused():
    with pytest.raises(gpu2perfetto.Gpu2PerfettoError, match="no option 'max_size'"):
        gpu2perfetto.report(DEMO, max_size="1MB")


def test_the_typed_keywords_are_the_flags():
    for command, typed in [
        ("convert", keywords.ConvertKeywords),
        ("compare", keywords.CompareKeywords),
        ("report", keywords.ReadingKeywords),
        ("export", keywords.ReadingKeywords),
    ]:
        flags = {option.name for option in program.commands[command].params} & options._PARSERS.keys()
        of_page = {"with_source"} if command == "report" else set()  # the function writes no page
        assert typed.__optional_keys__ == flags - of_page
    assert keywords.ConvertKeywords.__optional_keys__ == options._PARSERS.keys()


def test_paths_may_come_in_lists(tmp_path):
    for paths in ([str(DEMO), PREFETCH], FIXTURES.glob("demo*"), np.array([str(DEMO), str(PREFETCH)])):
        assert len(gpu2perfetto.info(paths)) == 2
    assert len(gpu2perfetto.convert([DEMO, PREFETCH], output=tmp_path / "out").captures) == 2
    assert gpu2perfetto.compare([DEMO, PREFETCH], DEMO).kernels[0].a.dispatches == 2
    for paths, words in [([], "at least one path"), (3, "3 is not a path"), ([DEMO, None], "None is not a path")]:
        with pytest.raises(gpu2perfetto.Gpu2PerfettoError, match=words):
            gpu2perfetto.compare(DEMO, paths)


def test_numpy_values_are_like_plain_ones(tmp_path):
    plain = {"se": 0, "simd": [0, 1], "cu": "0-9", "range": (0, 900), "jobs": 1, "max_size": 10**6, "strict": False}
    numpy = {name: np.array(value)[()] for name, value in plain.items()} | {"simd": (n for n in np.arange(2))}
    outputs = [gpu2perfetto.convert(DEMO, output=tmp_path / str(id(form)), **form).output for form in (plain, numpy)]
    assert inflated(outputs[0]) == inflated(outputs[1])


def assert_has_fields(result, document):
    if is_dataclass(result):
        for key, value in document.items():
            assert_has_fields(getattr(result, key), value)
    elif isinstance(document, list):
        for item, value in zip(result, document, strict=True):
            assert_has_fields(item, value)
    else:
        assert result == document


def test_results_have_the_fields_of_the_json():
    report, comparison = gpu2perfetto.report(DEMO), gpu2perfetto.compare(DEMO, PREFETCH)
    assert isinstance(report, gpu2perfetto.Report) and isinstance(report.captures[0], gpu2perfetto.Profile)
    assert isinstance(comparison, gpu2perfetto.Comparison)
    assert_has_fields(report, json.loads(run("report", DEMO, "--json").stdout))
    assert_has_fields(comparison, json.loads(run("compare", DEMO, PREFETCH, "--json").stdout))


def test_results_show_as_tables_and_keep_text_as_text(tmp_path):
    path = capture(tmp_path, kernel="<script>k")
    report, comparison = gpu2perfetto.report(path), gpu2perfetto.compare(path, DEMO)
    for result in (report, report.captures[0], comparison, comparison.kernels):
        page = result._repr_html_()
        assert "<table" in page and "&lt;script&gt;k" in page and "<script" not in page and len(repr(result)) < 4000
    instructions = report.captures[0].instructions
    assert ">0x100c</td>" in instructions._repr_html_()
    assert pandas.DataFrame(instructions)["stall"].sum() == report.captures[0].totals.stall


def test_query(tmp_path, monkeypatch):
    monkeypatch.setenv(SETTING, trace_processor())
    trace = gpu2perfetto.convert(DEMO, output=tmp_path / "demo.pftrace").output
    answer = gpu2perfetto.query(str(trace), "select se, count(*) as waves from att_wave group by se")
    assert isinstance(answer, gpu2perfetto.QueryResult)
    assert (answer.columns, answer.rows) == (("se", "waves"), ((0, 24), (1, 24))) and ">24<" in answer._repr_html_()
