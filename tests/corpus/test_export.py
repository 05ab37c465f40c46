"""The exported tables of the real captures against the views of their traces."""

import os
from pathlib import Path

import pytest

import gpu2perfetto
from tests.pipeline.exported_views import differences

CORPUS = Path(os.environ["GPU2PERFETTO_CORPUS"])
CAPTURES = sorted(path for kind in ("amd", "diagnosis", "rgp") for path in (CORPUS / kind).iterdir())


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.name)
def test_the_tables_equal_the_views(session, path):
    assert differences(gpu2perfetto.tables(path), session.convert(path, all=True)) == {}
