"""Writes a PyTorch profile as Kineto lays it out, with Python stacks, shapes, memory events, launches and kernels.

usage: python -m benchmarks.pytorch_profile FILE MEGABYTES
"""

import random
import sys
from collections.abc import Iterator
from itertools import count
from pathlib import Path

PID, DEVICE, STREAM = 41_230, 0, 7
OPERATORS = 200
SHAPES = 50
HEAD = '{\n  "schemaVersion": 1,\n  "deviceProperties": [],\n  "traceEvents": [\n'
TAIL = """  {"name": "process_name", "ph": "M", "ts": 0, "pid": 41230, "tid": 0, "args": {"name": "python"}}
  ],
  "traceName": "profile.json",
  "baseTimeNanoseconds": 1735632360000000000
}
"""


def complete(category: str, name: str, ts: float, dur: float, args: str, pid: int = PID, tid: int = PID) -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", "pid": {pid}, "tid": {tid},\n'
        f'    "ts": {ts:.3f}, "dur": {dur:.3f},\n    "args": {{\n      {args}\n    }}\n  }},\n'
    )


def flow(phase: str, number: int, ts: float, pid: int, tid: int) -> str:
    binding = ', "bp": "e"' if phase == "f" else ""
    return (
        f'  {{\n    "ph": "{phase}", "id": {number}, "pid": {pid}, "tid": {tid}, "ts": {ts:.3f},\n'
        f'    "cat": "ac2g", "name": "ac2g"{binding}\n  }},\n'
    )


def call(number: int, chance: random.Random) -> Iterator[str]:
    """One operator, from the Python frames above it to its kernel. One in 20 has a name that no other event has."""
    ts = 5_312_400_000_000 + number * 50 + chance.random()
    operator, size = chance.randrange(OPERATORS), chance.randrange(SHAPES)
    address = 0x7F0000000000 + 64 * (number if number % 20 == 0 else operator)
    frames = (
        f"torch/nn/modules/module.py({operator}): _call_impl",
        f"<built-in method op{operator} of Tensor object at {address:#x}>",
    )
    for depth, frame in enumerate(frames):
        frame_id = 2 * number + depth
        ids = f'"Python parent id": {frame_id}, "Python id": {frame_id + 1}, "Ev Idx": {4 * number + depth}'
        yield complete("python_function", frame, ts + depth, 40 - 2 * depth + chance.random(), ids)
    rows = 64 * (size + 1)
    yield complete(
        *("cpu_op", f"aten::op{operator}", ts + 2, 30 + chance.random()),
        f'"External id": {number},"Record function id": 0, "Sequence number": {number}, "Fwd thread id": 0, '
        f'"Concrete Inputs": ["", ""], "Input type": ["c10::BFloat16", "c10::BFloat16"], '
        f'"Input Strides": [[4096, 1], [{rows}, 1]], "Input Dims": [[{rows}, 4096], [4096, {rows}]], '
        f'"Ev Idx": {4 * number + 2}',
    )
    yield (
        f'  {{\n    "ph": "i", "cat": "cpu_instant_event", "s": "t", "name": "[memory]", "pid": {PID}, "tid": {PID},\n'
        f'    "ts": {ts + 4:.3f},\n    "args": {{\n      "Total Reserved": {2**33}, '
        f'"Total Allocated": {chance.randrange(2**33)}, "Bytes": {rows * 8192}, "Addr": {chance.randrange(2**47)}, '
        f'"Device Id": 0, "Device Type": 1, "Ev Idx": {4 * number + 3}\n    }}\n  }},\n'
    )
    ids = f'"External id": {number}, "correlation": {number}'
    yield complete("cuda_runtime", "hipLaunchKernel", ts + 10, 5 + chance.random(), f'{ids}, "cbid": 211')
    yield flow("s", number, ts + 10, PID, PID)
    yield complete(
        *("kernel", f"void at::native::elementwise_kernel<128, 4, Functor{operator}<c10::BFloat16> >(int)"),
        *(ts + 25, 40 * chance.random()),
        f'{ids}, "queued": 0, "device": {DEVICE}, "context": 1, "stream": {STREAM}, "registers per thread": 32, '
        f'"shared memory": 0, "blocks per SM": {rows / 108:.6f}, "warps per SM": {rows / 27:.6f}, '
        f'"grid": [{rows}, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": {size}',
        *(DEVICE, STREAM),
    )
    yield flow("f", number, ts + 25, DEVICE, STREAM)


def write_profile(path: Path, megabytes: float) -> None:
    chance = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        size = file.write(HEAD)
        for number in count(1):
            size += file.write("".join(call(number, chance)))
            if size >= megabytes * 10**6:
                break
        file.write(TAIL)


if __name__ == "__main__":
    write_profile(Path(sys.argv[1]), float(sys.argv[2]))
