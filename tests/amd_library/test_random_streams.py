"""Compares with AMD's decoder 0.1.6 on the rules that no real capture reaches.

GPU2PERFETTO_AMD_LIBRARY names librocprof-trace-decoder.so.
"""

import os
import random
from collections import Counter
from pathlib import Path

import pytest

from fixtures.builders.streams import Gfx9Stream, RdnaStream
from gpu2perfetto.inputs.amd.sqtt import stream as streams
from gpu2perfetto.inputs.amd.sqtt.gfx9_tokens import MESSAGE
from gpu2perfetto.inputs.files import file_at
from tests.model import Decoded, table
from tools import amd_decoder

STREAMS = 400
GFX9_OPS = [*range(7), 5, 5, 5, 12, 13, 14, 15, 16, 17, 18, 28, 7, 29, *range(19, 25), 8, 31]


def gfx9_stream(rng):
    stream = Gfx9Stream(cu=1).program(0x1000)
    running, pending = set(), set()
    for _ in range(300):
        stream.at(stream.time + rng.choice([0, 0, 4, 4, 8, 40]))
        place = cu, simd, slot = rng.choice([1, 1, 1, 2]), rng.randrange(2), rng.randrange(2)
        luck = rng.random()
        if place not in running:
            running.add(place)
            stream.start(*place)
        elif place in pending:
            pending.remove(place)
            stream.token("INST", simd=simd, slot=slot, op=(op := rng.choice(GFX9_OPS)))
            if op == MESSAGE:  # a barrier, since AMD drops every other message
                stream.at(stream.time + rng.choice([4, 40])).immediate(simd, slot)
        elif luck < 0.03 and cu == 2:
            running.remove(place)
            stream.end(*place)
        elif luck < 0.08:
            stream.data(*place, rng.getrandbits(32))
        elif cu == 2:
            stream.token("PERF", cu=cu, bank=simd, count1=rng.randrange(1, 99))
        elif luck < 0.09:
            stream.token("MISC", effect=6).start(*place, 66).at(stream.time + 40).start(*place, 68)
        elif luck < 0.2:
            stream.token("INST", simd=simd, slot=slot, op=7)
        elif luck < 0.22:
            stream.token("MISC", effect=1, delta=255).token("TIMESTAMP", value=10**6 + stream.time + 1500).time += 1500
        else:
            stream.issue(simd, slot, code := rng.choice([1, 2, 2, 2, 3]))
            pending |= {place} if code == 2 else set()
    for place in sorted(running):
        stream.at(stream.time + 8).end(*place)
    return stream


def rdna_stream(rng, name):
    stream = RdnaStream(name, cu=129, simd=1).program(0x1000)
    running = set()
    for _ in range(300):
        stream.at(stream.time + rng.choice([0, 0, 1, 2, 30]))
        slot = rng.randrange(3)
        place = rng.choice([129, 129, 129, 2]), 1, slot
        luck, wide, delta = rng.random(), rng.randrange(2), rng.randrange(3)
        if place not in running:
            running.add(place)
            stream.start(*place)
        elif luck < 0.03:
            running.remove(place)
            stream.end(*place)
        elif luck < 0.08:
            stream.data(*place, rng.getrandbits(8), rng.randrange(4 if name == "gfx12" else 2))
        elif luck < 0.09:
            stream.start(*place, 66).at(stream.time + 9).start(*place, 68)
        elif luck < 0.1:
            stream.token("MISC", flags=8)
        elif luck < 0.25:
            stream.inst(slot, 117)
        elif luck < 0.55:
            stream.token(rng.choice(["READY", "READY", "IMM_MASK"]), mask=rng.randrange(8), delta=delta).time += delta
        elif luck < 0.7:
            stream.token(*rng.choice([("VALU",), ("IMM",)]), slot=slot, delta=delta).time += delta
        else:
            stream.token("INST", slot=slot, op=rng.randrange(256 if name == "gfx12" else 128), wide=wide)
    for place in sorted(running):
        stream.at(stream.time + 8).end(*place)
    return stream.token("NOP")


@pytest.mark.parametrize("name", ["gfx9", "gfx10", "gfx11", "gfx12"])
def test_records_equal_amds(name, tmp_path):
    library, compared = Path(os.environ["GPU2PERFETTO_AMD_LIBRARY"]), 0
    for seed in range(STREAMS):
        rng = random.Random(seed)
        stream = gfx9_stream(rng) if name == "gfx9" else rdna_stream(rng, name)
        data = bytes(stream) + bytes(32)
        amd, ours = amd_decoder.decode(library, data), Decoded(tmp_path, data)
        if amd["status"]:
            continue  # it gives up at an answer to an entry that it has deleted
        waves = sorted(amd["waves"], key=lambda wave: (wave["simd"], wave["slot"], wave["begin"]))
        entries = [(c * (c <= 12), t, s, max(d, 0)) for wave in waves for t, c, s, d, *_ in wave["instructions"]]
        assert ours.instructions == entries, seed
        assert ours.states == [(s, d) for wave in waves for s, d in wave["timeline"] if s and d > 0], seed
        edges = [(w[3], *w[:3], 1) for w in ours.waves] + [(w[4], *w[:3], 0) for w in ours.waves if w[5]]
        assert Counter(edges) == Counter(tuple(row[:5]) for row in amd["occupancy"]), seed
        other = table(ours.se_trace.other_simd, "time", "duration", "cu")
        assert other == [tuple(row[:3]) for row in amd["other_simd"]], seed
        samples = [row for row in table(ours.se_trace.counters, "time", "cu", "index", "value") if row[3]]
        assert sorted(samples) == sorted((t, cu, 4 * bank + 1, v) for t, _, v, _, _, cu, bank in amd["perf"]), seed
        words = []
        streams.decode(file_at(tmp_path / "1_1_shader_engine_0_1.att"), words.append)
        got = zip(*(column.tolist() for column in words[0].values()), strict=True)
        assert list(got) == [(t, (cu * 4 + simd) * 32 + slot, v, f) for t, v, cu, simd, slot, f in amd["shaderdata"]]
        compared += len(entries)
    print(f"{name}: {compared:,} instructions")
    assert compared > 20 * STREAMS
