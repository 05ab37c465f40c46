"""The compiled writer of a table's figures gives what Python's JSON does."""

import json

from gpu2perfetto.tracks.amd.json_rows import rows_text


def test_numbers_of_every_length_and_sign():
    edges = [0, 2**63 - 1, *(10**power + step for power in range(19) for step in (-1, 0))]
    columns = [tuple(edges), tuple(-1 - edge for edge in edges)]
    text = rows_text(('["größe",'.encode(),) * len(edges), columns, [b'"x"],'] * len(edges))
    rows = [["größe", *figures, "x"] for figures in zip(*columns, strict=True)]
    assert f"[{text[:-1]}]" == json.dumps(rows, ensure_ascii=False, separators=(",", ":"))
