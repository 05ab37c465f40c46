"""The exported tables of the real captures against the views of their traces.

Reading every row of a large trace takes minutes, so those captures are left out unless GPU2PERFETTO_SLOW is set.
"""

import os
from pathlib import Path

import pytest

import gpu2perfetto
from tests.pipeline.exported_views import differences

CORPUS = Path(os.environ["GPU2PERFETTO_CORPUS"])
LARGEST_BYTES = 2_200_000
CAPTURES = sorted(
    path
    for kind in ("amd", "diagnosis", "rgp")
    for path in (CORPUS / kind).iterdir()
    if "GPU2PERFETTO_SLOW" in os.environ or sum(file.stat().st_size for file in path.rglob("*")) < LARGEST_BYTES
)


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.name)
def test_the_tables_equal_the_views(session, path):
    assert differences(gpu2perfetto.tables(path), session.convert(path, all=True)) == {}
