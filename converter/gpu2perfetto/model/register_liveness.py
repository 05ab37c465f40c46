"""Counts the vector registers that are live at each instruction. docs/patterns.md has the method and its limits."""

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gpu2perfetto.model.table import Ints
from gpu2perfetto.model.wait_rules import NO_LIMIT, Role

NOT_KNOWN = -1  # in place of a count
# An instruction that could use any register reads and writes this one too. It makes every path through it unknown.
ANY_REGISTER = 1 << 512
_THREAD_INDEX = 0b111  # a wave starts with it in v0 to v2


def live_counts(reads: list[int], writes: list[int], bounds: list[int], edges: list[tuple[int, int]]) -> Ints:
    """Count, for each row, the larger of the registers that are live before it, and after it with its results.

    Block n has the rows `bounds[n]:bounds[n + 1]`, and `edges` lead from block to block. A register is live where some
    path has written it, and some path reads it before writing it.
    """
    blocks = [range(*pair) for pair in pairwise(bounds)]
    needed, written = [0] * len(blocks), [0] * len(blocks)
    for number, rows in enumerate(blocks):
        read = wrote = 0
        for row in rows:
            read |= reads[row] & ~wrote
            wrote |= writes[row]
        needed[number], written[number] = read, wrote
    replaced = [registers & ~ANY_REGISTER for registers in written]
    live_at_end = _spread([(after, before) for before, after in reversed(edges)], needed, replaced)
    written_at_start = _spread(edges, written, [0] * len(blocks))
    counts = [NOT_KNOWN] * len(reads)
    for rows, live, earlier, own in zip(blocks, live_at_end, written_at_start, written, strict=True):
        if (live | earlier | own) & ANY_REGISTER:
            continue
        defined, first_writes = earlier | _THREAD_INDEX, {}
        for row in rows:
            if new := writes[row] & ~defined:
                first_writes[row], defined = new, defined | new
        live &= defined
        for row in reversed(rows):
            live |= writes[row]
            after = live.bit_count()
            if row in first_writes:
                defined ^= first_writes[row]
            live = (live ^ writes[row] | reads[row]) & defined
            counts[row] = max(after, live.bit_count())
    return np.array(counts, np.int16)


def _spread(edges: list[tuple[int, int]], added: list[int], removed: list[int]) -> list[int]:
    """Carry sets along the edges until nothing changes, and give the set that arrives at each block."""
    following = defaultdict(list)
    for source, target in edges:
        following[source].append(target)
    arriving, queue, queued = [0] * len(added), deque(following), set(following)
    while queue:
        queued.remove(block := queue.popleft())
        leaving = added[block] | arriving[block] & ~removed[block]
        for target in following[block]:
            if leaving & ~arriving[target]:
                arriving[target] |= leaving
                if target not in queued:
                    queued.add(target)
                    queue.append(target)
    return arriving


def hold_until_awaited(reads: list[int], writes: Sequence[int], bounds: Ints, wait_rules: Ints) -> None:
    """Let each wait read the results of the loads that it covers, since even a result that is never used needs room.

    A load that no wait of its own block covers is read by the block's last instruction.
    """
    rows = np.flatnonzero(wait_rules[:-1, 0])
    ends = bounds[bounds.searchsorted(rows, "right")] - 1
    in_flight: defaultdict[int, deque[int]] = defaultdict(deque)
    rules = wait_rules[rows].T.tolist()
    for row, end, next_end, role, counter, _, *limits in zip(
        rows.tolist(), ends.tolist(), [*ends[1:].tolist(), None], *rules, strict=False
    ):
        if role < Role.WAIT:
            in_flight[counter].append(writes[row])
        elif role == Role.WAIT:
            for waited, limit in zip(limits[::2], limits[1::2], strict=True):
                while limit != NO_LIMIT and len(in_flight[waited]) > limit:
                    reads[row] |= in_flight[waited].popleft()
        if end != next_end or role == Role.WAIT_FOR_ALL:
            while in_flight:
                for registers in in_flight.popitem()[1]:
                    reads[row if role == Role.WAIT_FOR_ALL else end] |= registers
