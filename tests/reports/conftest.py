"""The profiles of constructed kernels."""

from dataclasses import replace

import pytest

from gpu2perfetto.reports import profile as profile_module
from tests.reports.loop_kernels import capture
from tests.reports.profiles import profile_of_capture
from tests.reports.toy_gpu import write_capture


@pytest.fixture
def run(tmp_path):
    """Gives the profile of a program."""

    def profile(*arguments, gpu=None, **keywords):
        return profile_of_capture(
            write_capture(tmp_path / str(len([*tmp_path.iterdir()])), *arguments, **keywords), gpu=gpu
        )

    return profile


@pytest.fixture
def evidence_of(run, monkeypatch):
    """Gives the evidence from which a program's causes were found, so that a test can change one fact."""
    seen = []
    monkeypatch.setattr(profile_module, "causes_of", lambda evidence: seen.append(evidence) or ())
    return lambda *arguments, **keywords: run(*arguments, **keywords) and seen[-1]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A dispatch of 100,000 cycles, with nothing known of the whole GPU."""
    small = profile_of_capture(capture(tmp_path_factory.mktemp("plain")))
    return replace(small, cycles=100_000, launch=None, work=None, microseconds=None, clock_mhz=None)
