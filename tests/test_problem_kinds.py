"""The table of problem kinds, against the docs and the code. Run as a module, this writes the table into the docs."""

import ast

from gpu2perfetto.model.problem_kinds import PROBLEM_KINDS, SUBJECTS
from gpu2perfetto.model.problems import LocatedProblem
from tests.harness import ROOT

PAGE = ROOT / "docs/problems.md"
SOURCES = [path for path in (ROOT / "converter").rglob("*.py") if path.name != "problem_kinds.py"]


def page():
    lines = [PAGE.read_text().partition("\n## ")[0].rstrip()]
    for subject, kinds in SUBJECTS.items():
        lines += ["", f"## {subject}", "", "| Kind | Partial | Meaning |", "|---|---|---|"]
        partial = {True: "yes", False: "no", None: "varies"}
        lines += [f"| `{kind.name}` | {partial[kind.partial]} | {kind.explanation} |" for kind in kinds]
    return "\n".join(lines) + "\n"


def test_the_docs_list_the_table():
    assert PAGE.read_text() == page()
    assert len(PROBLEM_KINDS) == sum(map(len, SUBJECTS.values()))


def test_every_kind_that_the_code_names_is_in_the_table():
    calls = [node for path in SOURCES for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)]
    named = {
        call.args[0].value
        for call in calls
        if ast.unparse(call.func).lower().endswith("problem") and call.args and isinstance(call.args[0], ast.Constant)
    }
    assert len(named) > 30 and named - PROBLEM_KINDS.keys() == set()


def test_the_kind_decides_whether_data_is_partial():
    assert LocatedProblem("cut_short", "").partial
    assert not LocatedProblem("budget", "", partial=True).partial
    assert [LocatedProblem("no_code", "", partial=given).partial for given in (False, True)] == [False, True]


if __name__ == "__main__":
    PAGE.write_text(page())
