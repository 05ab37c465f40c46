"""Real streams, cut as `--att-no-intercept` cuts them out of a longer trace."""

import pytest

import gpu2perfetto
from gpu2perfetto.inputs.amd.sqtt.gfx9_tokens import GFX9
from gpu2perfetto.inputs.amd.sqtt.header import HEADER_BYTES
from gpu2perfetto.inputs.amd.sqtt.layout import TokenKind
from gpu2perfetto.inputs.amd.sqtt.numbers import Register
from tests.corpus.test_thread_traces import CORPUS


def cut_at_the_launch(data):
    """The header, the register tokens so far, and the stream from the launch on."""
    kept, at = [data[:HEADER_BYTES]], HEADER_BYTES
    while True:
        token, fields = GFX9.parse(data[at : at + 8], 0)
        if token.kind == TokenKind.REG_CS and fields["register"] == Register.INITIATOR and fields["value"] & 1:
            return b"".join([*kept, data[at:]])
        if token.kind in (TokenKind.REG, TokenKind.REG_CS):
            kept.append(data[at : at + token.bits // 8])
        at += token.bits // 8


@pytest.mark.parametrize("name", ["gfx942-loads", "gfx950-scaled-mfma-early-json", "gfx950-tinygrad-gemm"])
def test_a_stream_with_no_time_reset_near_its_start(name, tmp_path):
    def instructions(data):
        (tmp_path / stream.name).write_bytes(data)
        (capture,) = gpu2perfetto.convert(tmp_path, output=tmp_path / "out.pftrace", strict=True, all=True).captures
        (tmp_path / "out.pftrace").unlink()
        return capture.waves, capture.instructions

    stream = min((CORPUS / "amd" / name).rglob("*.att"))
    whole = instructions(stream.read_bytes())
    assert instructions(cut_at_the_launch(stream.read_bytes())) == whole
    assert whole[1] > 100
