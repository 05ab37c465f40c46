"""Compiles the hot loops: every module of the package that imports `cython`."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCE_ROOT = Path("converter")

# Bounds checks stay on, since the loops read untrusted bytes. Signed overflow on absurd input wraps.
DIRECTIVES = {"language_level": 3, "wraparound": False, "initializedcheck": False, "cdivision": True}
FLAGS = [] if os.name == "nt" else ["-O3", "-g0", "-fwrapv"]

extensions = [
    Extension(".".join(path.relative_to(SOURCE_ROOT).with_suffix("").parts), [str(path)], extra_compile_args=FLAGS)
    for path in sorted(SOURCE_ROOT.rglob("*.py"))
    if "import cython" in path.read_text(encoding="utf-8").splitlines()
]

setup(
    ext_modules=cythonize(
        extensions, build_dir="build", include_path=[str(SOURCE_ROOT)], compiler_directives=DIRECTIVES
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
