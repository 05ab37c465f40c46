import os
import resource

import pytest

from tests.record import stand_in


@pytest.fixture
def rocm(tmp_path, monkeypatch):
    """Installs the stand-in for a machine, and makes an empty folder the current one."""

    def install(**machine):
        monkeypatch.setenv("PATH", f"{stand_in.install(tmp_path / 'rocm', **machine)}{os.pathsep}{os.environ['PATH']}")
        return tmp_path / "rocm"

    for name in ("ROCPROF_ATT_LIBRARY_PATH", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "no-rocm"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    limits = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (0, limits[1]))  # the stand-in aborts
    yield install
    resource.setrlimit(resource.RLIMIT_CORE, limits)
