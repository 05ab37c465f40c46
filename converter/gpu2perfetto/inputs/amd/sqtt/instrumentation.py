"""The packets that the profiler adds to a stream, as writes to two registers."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from gpu2perfetto.inputs.amd.addresses import CodeLoad
from gpu2perfetto.inputs.amd.sqtt.layout import bit_fields, parse_word
from gpu2perfetto.inputs.amd.sqtt.numbers import ADDRESS_MASK, Register
from gpu2perfetto.model.table import Ints

ENABLE = 0x434F5200
HEADER = bit_fields(32, opcode=(7, 0), type=(11, 8), data=(31, 12))
COMMIT = bit_fields(32, unload=0, preloaded=1, id=(31, 2))

CODE_OBJECT, CLOCK_SAMPLE, AGENT_INFO = 4, 5, 6  # opcodes
PacketPart = IntEnum("PacketPart", "COMMIT SIZE_LOW BASE_LOW BASE_HIGH SIZE_HIGH ID_LOW ID_HIGH RESERVED", start=0)
Info = IntEnum("Info", "REALTIME_KHZ COUNTER_INTERVAL", start=0)
WORD = 2**32


@dataclass
class Instrumentation:
    """What the profiler's packets say.

    `intervals` has each announcement of the counters' sampling interval, as (time, cycles).
    """

    loads: list[CodeLoad] = field(default_factory=list)
    realtime: list[tuple[int, int]] = field(default_factory=list)
    realtime_hz: int = 0
    intervals: list[tuple[int, int]] = field(default_factory=list)


def read_instrumentation(writes: dict[str, Ints]) -> Instrumentation:
    """Read the profiler's packets from the writes to the two registers.

    Other software uses the same registers, so what precedes the enable word is passed over. Some profilers send
    that word to a few SEs only, so a stream without it is read whole.
    """
    enables = ((writes["value"] == ENABLE) & (writes["register"] == Register.USERDATA2)).nonzero()[0]
    first = enables[0] + 1 if len(enables) else 0
    result = Instrumentation()

    def written_to(register: Register) -> Iterator[tuple[int, int, int]]:
        rows = writes["register"][first:] == register
        return zip(*(writes[column][first:][rows].tolist() for column in ("time", "queue", "value")), strict=True)

    _read_packets(written_to(Register.USERDATA2), result)
    _read_clock_samples(written_to(Register.USERDATA3), result)
    return result


def _read_packets(writes: Iterator[tuple[int, int, int]], result: Instrumentation) -> None:
    staged: defaultdict[int, defaultdict[int, int]] = defaultdict(lambda: defaultdict(int))
    loaded: set[int] = set()
    for time, _, word in writes:
        header = parse_word(HEADER, word)
        if header.opcode == AGENT_INFO and header.type == Info.REALTIME_KHZ:
            result.realtime_hz = 1000 * header.data
        elif header.opcode == AGENT_INFO and header.type == Info.COUNTER_INTERVAL:
            result.intervals.append((time, header.data))
        elif header.opcode == CODE_OBJECT and not header.data and header.type != PacketPart.RESERVED:
            time, queue, payload = next(writes, (-1, 0, 0))
            staged[queue][header.type] = payload
            if header.type == PacketPart.COMMIT and time >= 0:
                _commit(parse_word(COMMIT, payload), staged[queue], time, loaded, result.loads)


def _commit(commit: Any, parts: dict[int, int], time: int, loaded: set[int], loads: list[CodeLoad]) -> None:
    number = commit.id or (parts[PacketPart.ID_HIGH] * WORD + parts[PacketPart.ID_LOW]) % 2**62
    if commit.unload:
        loaded.discard(number)
    elif number and number not in loaded:
        loaded.add(number)
        low, high = parts[PacketPart.SIZE_LOW], parts[PacketPart.SIZE_HIGH]
        size = low if high == low else high * WORD + low  # rocprofv2 wrote the low half twice
        base = parts[PacketPart.BASE_HIGH] * WORD + parts[PacketPart.BASE_LOW]
        loads.append(CodeLoad(number, base & ADDRESS_MASK, size & ADDRESS_MASK, 0 if commit.preloaded else time))


def _read_clock_samples(writes: Iterator[tuple[int, int, int]], result: Instrumentation) -> None:
    """Read the clock samples. Each has the whole realtime counter, and then its low half again, read as it is sent."""
    for _, _, word in writes:
        if word == CLOCK_SAMPLE and len(words := [write for _, write in zip(range(3), writes, strict=False)]) == 3:
            (_, _, low), (_, _, high), (time, _, again) = words
            result.realtime.append((time, ((high + (again < low)) * WORD + again) % 2**62))
