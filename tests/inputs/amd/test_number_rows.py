"""The reader of a decoded folder's rows gives what `json` gives, or says what is wrong and where."""

import json

import numpy as np
import pytest

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.amd.decoded.number_rows import ANY_COLUMNS, ColumnKind, RowFile
from gpu2perfetto.inputs.files import file_at

ROWS = [[number, -number, 10**18 + number] for number in range(7)]
KINDS = ColumnKind("x", np.uint8, 0, 7), ColumnKind("y", np.int32, -6, 1), ColumnKind("z", np.int64, 0, 2**62)


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "rows.json").write_bytes(text.encode(encoding))
        return file_at(tmp_path / "rows.json")

    return save


def rows_of(file, kinds=KINDS, salvage=None):
    content = RowFile(file, {"a": kinds}.get, salvage)
    return np.transpose(content.columns(content.document.get("a"), kinds)).tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("style", [{"separators": (",", ":")}, {"sort_keys": True}, {"indent": "\t"}])
def test_rows_and_the_rest_of_the_document(saved, style, encoding):
    others = {"cu": 1, "name": '"a":[[1]] é', "words": [["a"]], "in": {"a": [[0.5]]}}
    document = {"c": [[1, [[2, 3]]]], "b": [], "n": None, **others, "a": [[*row, 9] for row in ROWS]}
    file = saved(json.dumps(document, ensure_ascii=False, **style).replace("\n", "\r\n"), encoding)
    content = RowFile(file, dict.fromkeys("abn", KINDS).get)
    full, *empty = (content.columns(content.document[key], KINDS) for key in "abn")
    assert np.column_stack(full).tolist() == ROWS
    assert [len(column) for columns in empty for column in columns] == [0] * 6
    assert all([column.dtype for column in columns] == [np.uint8, np.int32, np.int64] for columns in (full, *empty))
    assert {key: content.document[key] for key in others} == others


@pytest.mark.parametrize(
    ("array", "place"),
    [
        *((f"[{row}]", "row 0") for row in ("[1.5]", "[1e3]", '["1"]', "[]", "1", "[null]", "[[1]]", "[true]", "{}")),
        ("[[1,2],[3]]", "row 1"),
        ("[[1],[2],[2,3]]", "row 2"),
        ("[[1],null]", "row 1"),
        ('[["rows at byte 6"]]', "row 0"),
        ("5", "5"),
    ],
)
def test_a_row_of_another_form_is_named(saved, array, place):
    with pytest.raises(ValueError, match=place):
        rows_of(saved(f'{{"a":{array}}}'), KINDS[:1])


@pytest.mark.parametrize(
    ("row", "cause"),
    [([7, 0, 0], "x 7"), ([-1, 0, 0], "x -1"), ([256, 0, 0], "x 256"), ([0, 2**32, 0], "y 4294967296")]
    + [([0, -7, 0], "y -7"), ([0, 0], "3 or more")]
    + [([0, 0, big], f"z {big}") for big in (2**63, 2**64 + 1, 10**25)],
)
@pytest.mark.parametrize("before", [0, 7])
def test_a_value_out_of_range_is_named(saved, row, cause, before):
    with pytest.raises(ValueError) as raised:
        rows_of(saved(json.dumps({"a": [*ROWS[:before], row]})))
    assert cause in str(raised.value) and f"row {before}" in str(raised.value)


def test_a_column_may_take_another_value_instead(saved):
    file = saved(json.dumps({"a": [[-1], [2], [300], [2**64 + 1]]}))
    assert rows_of(file, (ColumnKind("x", np.uint8, 0, 7, instead=5),)) == [[5], [2], [5], [5]]
    assert rows_of(file, ANY_COLUMNS[:1]) == [[-1], [2], [300], [2**63 - 1]]


@pytest.mark.parametrize("key", "ac")
@pytest.mark.parametrize("array", ["[[1],\n[2]]]", "[[1]]],[[2]", "[[1],\n[2]],x", '[[1],\n[2]],"n":NaN', "[[1],\n[2]"])
def test_broken_json_gets_the_message_of_the_whole_text(saved, key, array):
    file = saved(f'{{"b":[[1],\n[2],\n[3]],"{key}":{array},"cu":1}}')
    with pytest.raises(InputError) as whole:
        jsonfile.load(file)
    with pytest.raises(InputError) as raised:
        RowFile(file, dict.fromkeys("ab", KINDS[:1]).get)
    assert str(raised.value) == str(whole.value)


@pytest.mark.parametrize("array", ["[[1],]", "[[1][2]]", "[[-]]", "[[1]\0]"])
def test_rows_that_are_not_json_are_refused(saved, array):
    with pytest.raises(InputError):
        rows_of(saved(f'{{"a":{array}}}'), KINDS[:1])


def test_a_cut_keeps_the_whole_rows_before_it(saved):
    text = json.dumps({"info": {}, "a": ROWS, "c": [[1, [[2, 3]]]]})
    ends = [text.index(json.dumps(row)) + len(json.dumps(row)) for row in ROWS]
    for cut in range(text.index('"a"'), len(text)):
        problems = []
        assert rows_of(saved(text[:cut]), salvage=problems) == ROWS[: sum(end <= cut for end in ends)]
        assert [problem.kind for problem in problems] == ["cut_short"]
