"""Tests go through the front door: build an input, convert it, and ask the real trace_processor."""

import os
import shutil
import subprocess
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings

from tests.harness import DEMO, SETTING, Session, trace_processor

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def pytest_sessionstart():
    """Give every test, and every command that one starts, an engine that runs here, even with no network."""
    with suppress(OSError, subprocess.SubprocessError):  # the tests that need an engine then say what is wrong
        os.environ[SETTING] = trace_processor()


@pytest.fixture
def session(tmp_path):
    with Session(tmp_path) as opened:
        yield opened


@pytest.fixture(scope="module")
def shared_session(tmp_path_factory):
    """For traces that all tests of a module ask about: an engine takes a second or two to start."""
    with Session(tmp_path_factory.mktemp("shared")) as opened:
        yield opened


@pytest.fixture
def demo_copy(tmp_path):
    return shutil.copytree(DEMO, tmp_path / "capture")
