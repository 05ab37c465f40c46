"""The compiled scanner against construct, and streams that are cut short."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fixtures.builders.streams import Gfx9Stream, RdnaStream
from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.inputs.amd.sqtt import rdna_tokens, stream
from gpu2perfetto.inputs.amd.sqtt.gfx9_tokens import GFX9
from gpu2perfetto.inputs.amd.sqtt.layout import Field, TokenKind, from_bits
from gpu2perfetto.inputs.amd.sqtt.scanner import PADDING
from tests.harness import run
from tests.model import Decoded

DIALECTS = [GFX9, *map(rdna_tokens.dialect, rdna_tokens.NAMES)]


@st.composite
def built_tokens(draw, dialect):
    """Tokens with any field values, but for those that spell a longer prefix or an extension byte."""
    result, in_extension = [], False
    for token in draw(st.lists(st.sampled_from([t for t in dialect.tokens if t.prefix]), max_size=30)):
        fields = {name: draw(st.integers(0, 2**width - 1)) for name, _, width in token.fields()}
        bits = token.layout.build(fields)
        if dialect.by_first_byte[from_bits((bits + bytes(8))[:8])[0]] is token and not (in_extension and bits[0]):
            result.append((token, fields, bits))
            in_extension = dialect.generation == 12 and (
                token.kind == TokenKind.START_EXT or (token.kind == TokenKind.NOP and in_extension)
            )
    return result


@pytest.mark.parametrize("dialect", DIALECTS, ids=lambda dialect: dialect.name)
@settings(max_examples=60)
@given(data=st.data())
def test_the_compiled_loop_reads_what_construct_built(dialect, data):
    tokens = data.draw(built_tokens(dialect))
    raw = from_bits(bytes(dialect.header_bits) + b"".join(bits for _, _, bits in tokens))
    scanner = stream.scanner(np.frombuffer(raw + bytes(PADDING), np.uint8), dialect, set(TokenKind), in_file_order=True)
    positions = [position for position, _ in scanner.tokens()][: len(tokens)]
    assert positions == np.cumsum([dialect.header_bits] + [token.bits for token, _, _ in tokens])[:-1].tolist()
    for position, (token, fields, _) in zip(positions, tokens, strict=True):
        assert scanner.fields(position) == {field.name: fields.get(field.name, 0) for field in Field}
        assert dialect.parse(raw, position) == (token, fields)


def story(name):
    built = Gfx9Stream(cu=0) if name == "gfx9" else RdnaStream(name)
    for wave in range(3):
        built.at(100 + 100 * wave).start(0, 0, wave % 2).start(1, 1, wave)
        for step in range(3):
            built.at(built.time + 12).inst(*((0, wave % 2, 1) if name == "gfx9" else (wave % 2, 0)))
            built.data(0, 0, wave % 2, step)
        built.at(built.time + 8).end(0, 0, wave % 2).end(1, 1, wave)
    return bytes(built)


@pytest.mark.parametrize("name", ["gfx9", *rdna_tokens.NAMES])
def test_a_stream_cut_at_any_byte_gives_a_prefix_or_an_error(name, tmp_path):
    data = story(name)
    whole, seen = Decoded(tmp_path, data), 0
    for size in range(len(data)):
        try:
            part = Decoded(tmp_path, data[:size])
        except Gpu2PerfettoError as error:
            assert size <= 8 and "1_1_shader_engine_0_1.att: " in str(error)
            continue
        answered = sorted((entry for entry in part.instructions if entry[0]), key=lambda entry: entry[1])
        assert answered == sorted(whole.instructions, key=lambda entry: entry[1])[: len(answered)]
        assert {wave for wave in part.waves if wave[5]} <= set(whole.waves)
        assert {wave[:4] for wave in part.waves} <= {wave[:4] for wave in whole.waves}
        assert all(wave[5] for wave in part.waves) or part.problems["wave_unfinished"].partial
        assert len(answered) >= seen
        seen = len(answered)
    assert seen == len(whole.instructions) >= 9


@pytest.mark.parametrize("name", ["gfx9", *rdna_tokens.NAMES])
def test_dump_gives_a_line_for_each_token(name, tmp_path):
    (tmp_path / "a.att").write_bytes(story(name))
    lines = [line.split() for line in run("dump", tmp_path / "a.att").stdout.splitlines()]
    assert lines[0][:3] == ["0x0", "0", "HEADER"] and lines[1][0] == "0x8"
    starts = [line for line in lines if line[2] in ("WAVE_START", "START")]
    assert [int(line[1]) for line in starts] == [100, 100, 200, 200, 300, 300]
    assert {"cu=1", "simd=1", "slot=2"} <= set(starts[-1])
