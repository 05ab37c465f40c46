"""Compiles the hot loops: every module of the package that imports `cython`."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCE_ROOT = Path("converter")

# Cython's support code, chiefly for memory views, is compiled once into this module. A copy in every module would take
# three times as long to compile as the loops do.
SUPPORT = "gpu2perfetto.compiled._support"

DIRECTIVES = {
    "language_level": 3,
    # Bounds checks stay on, since the loops read untrusted bytes.
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    # Nothing inspects a compiled function or pickles a compiled object, and the code for that is slow to compile.
    "binding": False,
    "auto_pickle": False,
}


def extension(name: str, sources: list[str], optimization: str) -> Extension:
    """An extension in which signed overflow, which absurd input can cause, wraps."""
    return Extension(name, sources, extra_compile_args=[] if os.name == "nt" else [optimization, "-g0", "-fwrapv"])


loops = [
    extension(".".join(path.relative_to(SOURCE_ROOT).with_suffix("").parts), [str(path)], "-O3")
    for path in sorted(SOURCE_ROOT.rglob("*.py"))
    if "import cython" in path.read_text(encoding="utf-8").splitlines()
]

setup(
    ext_modules=cythonize(
        [extension(SUPPORT, [], "-O1"), *loops],
        build_dir="build",
        include_path=[str(SOURCE_ROOT)],
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SUPPORT,
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
