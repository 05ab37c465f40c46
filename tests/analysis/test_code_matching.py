"""Code is matched by its instructions, in order."""

import random
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from gpu2perfetto.analysis import code_matching
from gpu2perfetto.analysis.code_matching import align_listings, lines_in_a, matches_of

TEXTS = st.lists(
    st.sampled_from(["v_add v0", "v_add v1, 4", "v_mul v2", "s_nop 0", "ds_read v[0:1]", None]), max_size=40
)


def longest_common(a, b):
    row = [0] * (len(b) + 1)
    for item in a:
        before, row = row, [0]
        for at, other in enumerate(b):
            row.append(before[at] + 1 if item == other else max(before[at + 1], row[-1]))
    return row[-1]


@given(TEXTS, TEXTS)
def test_every_instruction_stands_once_and_in_order(a, b):
    rows = align_listings(a, b)
    assert [at for at, _ in rows if at is not None] == list(range(len(a)))
    assert [at for _, at in rows if at is not None] == list(range(len(b)))
    assert all((a[i] or "?").split()[0] == (b[j] or "?").split()[0] for i, j in matches_of(rows))


def test_the_subsequence_is_the_longest():
    chance = random.Random(1)
    for _ in range(100):
        a, b = (chance.choices("abcd", k=chance.randrange(40)) for _ in "ab")
        matches = code_matching._common(a, b)
        assert len(matches) == longest_common(a, b) and all(a[i] == b[j] for i, j in matches)
        assert all(i < k and j < m for (i, j), (k, m) in pairwise(matches))


def test_code_that_is_too_long_for_the_table_is_matched_too(monkeypatch):
    monkeypatch.setattr(code_matching, "MOST_TABLE_BITS", 1)
    code = [f"op{n % 7} v0, {n}" for n in range(100)]
    rows = align_listings(["first", *code], [*code[:50], "new", *code[50:], "last"])
    assert matches_of(rows) == [(n + 1, n + (n >= 50)) for n in range(100)]


def test_registers_encodings_wait_counts_and_targets_do_not_count():
    a = ["v_add_f32_e32 v1, v2, v3", "s_waitcnt vmcnt(0)", "s_cbranch_scc1 65520"]
    b = ["s_nop 0", "v_add_f32_e64 v7, v8, s9", "s_waitcnt vmcnt(2) lgkmcnt(0)", "s_cbranch_scc1 65519"]
    assert align_listings(a, b) == [(None, 0), (0, 1), (1, 2), (2, 3)]


def test_offsets_tell_unrolled_copies_apart():
    def reads(offsets, register):
        return [f"ds_read_b32 v{register + n}, v0 offset:{offset}" for n, offset in enumerate(offsets)]

    assert matches_of(align_listings(reads(range(16), 1), reads(range(8, 16), 40))) == [(8 + n, n) for n in range(8)]


def test_a_line_follows_its_instructions():
    block = [f"op{n}" for n in range(6)]
    a = [(text, "k.hip:10") for text in block] + [("old", "k.hip:11")] + [(text + "x", "k.hip:12") for text in block]
    b = [("fresh", "k.hip:10"), ("moved", "k.hip:13")] + [(text, "k.hip:11") for text in block]
    b += [("rewritten", "k.hip:12")] + [(text + "x", "k.hip:13") for text in block]
    (texts_a, lines_a), (texts_b, lines_b) = zip(*a, strict=True), zip(*b, strict=True)
    lines = lines_in_a(lines_a, lines_b, align_listings(texts_a, texts_b))
    assert lines == [None, "k.hip:12", *["k.hip:10"] * 6, "k.hip:11", *["k.hip:12"] * 6]
