"""The two steps of reading markers that depend on what came before in the wave."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import I64s, U8s, i64

from gpu2perfetto.common import limits
from gpu2perfetto.model.table import Ints

EXIT = cython.declare(i64, 1)
ENTER = cython.declare(i64, 2)
DEEPEST = cython.declare(i64, limits.MARKER_DEPTH)


def frame(wave: I64s, payload: I64s) -> dict[str, Ints]:
    """Find the words that are headers, and how many of the words after each are its payload.

    `payload` is the count that each word would have as a header. A payload never reaches into the next wave.
    """
    headers: Rows = Rows("word")
    received: Rows = Rows("received")
    pending: i64 = 0
    word: i64
    with cython.nogil:
        for word in range(wave.shape[0]):
            if pending and wave[word] == wave[word - 1]:
                pending -= 1
                received.last()[0] += 1
            else:
                pending = payload[word]
                headers.add(word)
                received.add(0)
    return headers.drain() | received.drain()


def pair(wave: I64s, action: U8s) -> tuple[Ints, Ints, Ints]:
    """Find each header's depth, the header that closes it or -1, and whether it is an exit with nothing to close.

    `action` has the two flag bits of the word. If a depth is past the limit, the rest is not filled in.
    """
    count: i64 = wave.shape[0]
    results = np.zeros(count, np.int64), np.full(count, -1, np.int64), np.zeros(count, np.uint8)
    depth: I64s = results[0]
    closer: I64s = results[1]
    unmatched: U8s = results[2]
    stack: Rows = Rows("header")
    header: i64
    with cython.nogil:
        for header in range(count):
            if header and wave[header] != wave[header - 1]:
                stack.count = 0
            if action[header] & EXIT and stack.count:
                closer[stack.last()[0]] = header
                stack.count -= 1
            elif action[header] & EXIT:
                unmatched[header] = 1
            depth[header] = stack.count
            if stack.count > DEEPEST:
                break
            if action[header] & ENTER:
                stack.add(header)
    return results
