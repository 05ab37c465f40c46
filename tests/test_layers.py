"""Imports point one way: a package may use only those of earlier layers. docs/architecture.md has the picture."""

import ast

from tests.harness import ROOT

PACKAGE = ROOT / "converter" / "gpu2perfetto"
LAYERS = [
    {"version", "common", "compiled"},
    {"model"},
    {"inputs", "analysis", "perfetto"},
    {"reports"},
    {"tracks"},
    {"pipeline"},
    {"sql", "record"},
    {"cli"},
    {"__init__", "__main__"},
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}


def imported_parts(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "imports are absolute"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, *rest = (prefix + alias.name).removeprefix("cython.cimports.").split(".")
                if package == "gpu2perfetto":
                    yield rest[0] if rest and rest[0] in DEPTH else "__init__"


def wrong_imports(importer, source):
    return sorted(
        part
        for part in set(imported_parts(source))
        if part != importer and DEPTH[part] >= DEPTH[importer] and not DEPTH[part] == DEPTH[importer] == 0
    )


def test_imports_point_to_earlier_layers():
    faults = [
        f"{path.relative_to(PACKAGE)} imports {part}"
        for path in sorted(PACKAGE.rglob("*.py"))
        for part in wrong_imports(
            path.relative_to(PACKAGE).parts[0].removesuffix(".py"), path.read_text(encoding="utf-8")
        )
    ]
    assert faults == []


def test_upward_sideways_and_hidden_imports_are_seen():
    source = """
from gpu2perfetto import cli, version
from cython.cimports.gpu2perfetto.inputs.amd import x
import gpu2perfetto.model.table
def later():
    from gpu2perfetto.tracks.budget import Budget
"""
    assert wrong_imports("analysis", source) == ["cli", "inputs", "tracks"]
