"""The quick reader of a decoded folder's arrays gives what `json` gives, or declines."""

import json

import numpy as np
import pytest

from gpu2perfetto.inputs.amd.decoded.number_rows import TAKEN, ColumnKind, Scan

ROWS = [[number, -number, 10**17 + number] for number in range(7)]
KINDS = ColumnKind(np.uint8, 0, 7), ColumnKind(np.int32, -6, 1), ColumnKind(np.int64, 0, 2**62)


def rows_of(scan, key):
    return np.transpose(scan.columns(key, KINDS)).tolist()


@pytest.mark.parametrize("style", [{"separators": (",", ":")}, {}, {"indent": "\t"}])
def test_rows_and_the_rest_of_the_document(style):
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
        Scan(b'{"a":' + array.encode()).columns("a", KINDS[:1])


@pytest.mark.parametrize("style", [{"separators": (",", ":")}, {"indent": 1}])
def test_columns_have_their_types(style):
    scan = Scan(json.dumps({"a": [[*row, 9] for row in ROWS], "b": []}, **style).encode())
    columns, empty = scan.columns("a", KINDS), scan.columns("b", KINDS)
    assert [column.dtype for column in columns] == [np.uint8, np.int32, np.int64]
    assert np.column_stack(columns).tolist() == ROWS and [len(column) for column in empty] == [0, 0, 0]
    assert scan.document() == {"a": TAKEN, "b": TAKEN}


@pytest.mark.parametrize("row", [[7, 0, 0], [-1, 0, 0], [256, 0, 0], [0, 2**32, 0], [0, -7, 0], [0, 0]])
def test_a_value_out_of_range_is_declined(row):
    with pytest.raises(ValueError):
        Scan(json.dumps({"a": [row]}).encode()).columns("a", KINDS)


@pytest.mark.parametrize("array", ["[[[1,2]]", "[[1,2]]]", "[1]],[[2]"])
def test_an_array_that_is_passed_over_must_close_its_brackets(array):
    scan = Scan(f'{{"c":{array},"cu":1}}'.encode())
    with pytest.raises(ValueError):
        scan.skip("c")
        scan.document()
