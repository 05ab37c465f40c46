"""The quick reader of a decoded folder's arrays gives what `json` gives, or declines."""

import json

import pytest

from gpu2perfetto.inputs.amd.decoded import number_rows
from gpu2perfetto.inputs.amd.decoded.number_rows import TAKEN, Scan

ROWS = [[number, -number, 10**17 + number] for number in range(7)]


def rows_of(scan, key):
    return [row for grid in scan.rows(key) for row in grid.T.tolist()]


@pytest.mark.parametrize("style", [{"separators": (",", ":")}, {}, {"indent": "\t"}])
def test_rows_and_the_rest_of_the_document(style, monkeypatch):
    monkeypatch.setattr(number_rows, "CHUNK_ROWS", 3)
    text = json.dumps({"a": ROWS, "cu": 1, "b": [], "c": [[1, [[2, 3]]]], "name": "]"}, **style)
    scan = Scan(text.replace("\n", "\r\n").encode())
    assert (rows_of(scan, "a"), rows_of(scan, "b")) == (ROWS, [])
    scan.skip("c")
    assert scan.document() == {"a": TAKEN, "cu": 1, "b": TAKEN, "c": TAKEN, "name": "]"}


@pytest.mark.parametrize(
    "array",
    """[[1,2],[3]] [[1],[2,3]] [[1.5]] [[1e3]] [["1"]] [[1],] [[1][2]] [[-]] [[]] [1] null
    [[1,2],[3, [[1] [[9223372036854775808]] [[1]\0] [""".split(),  # noqa: SIM905
)
def test_anything_else_is_declined(array):
    with pytest.raises(ValueError):
        rows_of(Scan(b'{"a":' + array.encode()), "a")
