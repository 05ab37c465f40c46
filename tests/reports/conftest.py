"""Runs programs on the toy CU."""

import pytest

from gpu2perfetto.reports import profile as profile_module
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
