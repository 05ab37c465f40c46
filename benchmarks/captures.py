"""Builds the large thread traces that the benchmarks convert, from small real ones.

usage: python -m benchmarks.captures KIND CORPUS FOLDER COUNT

It is a process of its own, so that the memory it takes is not counted against the converter.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np

from fixtures.builders.folders import Wave, write_folder
from gpu2perfetto.inputs.amd.sqtt import gfx9_tokens, stream
from gpu2perfetto.inputs.amd.sqtt.layout import TokenKind, from_bits
from gpu2perfetto.inputs.amd.sqtt.scanner import PADDING

SES = 32
GAP_CYCLES = 1000
UNIT_BYTES = 32


def _dispatch_5(corpus: Path) -> tuple[Path, Path]:
    """A real stream of 317,948 instructions, and its code."""
    source = corpus / "amd/gfx950-three-dispatches"
    return next(source.rglob("*_5.att")), next(source.glob("*_dispatch_5/code.json"))


def _add_code(code: Path, folder: Path, dispatch: int) -> None:
    (decoded := folder / f"ui_output_agent_1_dispatch_{dispatch}").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(code, decoded / "code.json")


def streams(corpus: Path, folder: Path, count: int) -> None:
    """One stream many times over, as dispatches of up to 32 SEs."""
    source, code = _dispatch_5(corpus)
    for dispatch, se in (divmod(number, SES) for number in range(count)):
        _add_code(code, folder, dispatch + 1)
        shutil.copyfile(source, folder / f"1_1_shader_engine_{se}_{dispatch + 1}.att")


def one_se(corpus: Path, folder: Path, count: int) -> None:
    """One stream in which all the waves of a real one run many times over. Its absolute times move along."""
    source, code = _dispatch_5(corpus)
    _add_code(code, folder, 1)
    data = source.read_bytes()
    padded = np.frombuffer(data + bytes(PADDING), np.uint8)

    def tokens(kind: TokenKind) -> list[tuple[int, int]]:
        scanner = stream.scanner(padded, gfx9_tokens.GFX9, {kind})
        return [(at, time) for at, time in scanner.tokens() if gfx9_tokens.GFX9.parse(data, at)[0].kind == kind]

    (first, begin), (last, end) = tokens(TokenKind.START)[0], tokens(TokenKind.END)[-1]
    stop = last + gfx9_tokens.GFX9.parse(data, last)[0].bits
    stamps = [(at, *gfx9_tokens.GFX9.parse(data, at)) for at, _ in tokens(TokenKind.TIMESTAMP) if first < at < stop]
    body, misc = bytearray(data[first // 8 : stop // 8]), gfx9_tokens.GFX9.by_first_byte[0]
    gap = from_bits(misc.layout.build({"delta": GAP_CYCLES // gfx9_tokens.CYCLES_PER_DELTA}))
    with (folder / "1_1_shader_engine_0_1.att").open("wb") as file:
        file.write(data[: first // 8])
        for turn in range(count):
            for at, token, fields in stamps:
                moved = fields | {"value": fields["value"] + turn * (end - begin + GAP_CYCLES)}
                body[(at - first) // 8 : (at - first + token.bits) // 8] = from_bits(token.layout.build(moved))
            file.write(body + gap)
        file.write(bytes(-(file.tell() - gfx9_tokens.GFX9.header_bits // 8) % UNIT_BYTES))


def long_wave(corpus: Path, folder: Path, count: int) -> None:
    """A decoded folder with one wave, which runs the 65,457 instructions of a real one many times over."""
    source = next((corpus / "amd/gfx942-gemm-million").glob("ui_*"))
    real = json.loads((source / "se0_sm0_sl0_wv0.json").read_text())["wave"]
    rows, period = np.array(real["instructions"]), sum(duration for _, duration in real["timeline"])
    instructions = np.concatenate([rows + [turn * period, 0, 0, 0, 0] for turn in range(count)]).tolist()  # noqa: RUF005
    wave = Wave(
        real["begin"], real["begin"] + count * period, instructions=instructions, timeline=real["timeline"] * count
    )
    shutil.copyfile(source / "code.json", write_folder(folder, [wave], None) / "code.json")


if __name__ == "__main__":
    build = {kind.__name__: kind for kind in (streams, one_se, long_wave)}[sys.argv[1]]
    build(Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
