"""The traces that releases wrote, each beside the rows that its release's views gave. They are never written again."""

import gzip
import json

from tests.contract.surface import columns_of, view_names
from tests.harness import FIXTURES

TRACES = sorted((FIXTURES / "traces").glob("*.pftrace"))


def rows_file(trace_path):
    return trace_path.with_suffix(".rows.json.gz")


def released_rows(trace_path):
    """For each view, its `columns` and its `rows`."""
    return json.loads(gzip.decompress(rows_file(trace_path).read_bytes()))


def record_rows(trace):
    views = {
        view: {"columns": columns_of(trace, f"select * from {view}"), "rows": trace.rows(f"select * from {view}")}
        for view in view_names(trace)
    }
    rows_file(trace.path).write_bytes(gzip.compress(json.dumps(views).encode(), mtime=0))
