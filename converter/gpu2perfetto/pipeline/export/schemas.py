"""Declares the columns of each exported view, and turns NumPy's columns into Arrow's.

They are the columns of the SQL views, without the ids of slices. An instruction has an `id` instead, to which
`att_wait` and `att_cause` refer.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gpu2perfetto.model.table import Flags, Ints

# A column is an integer, unless `%` marks it as a fraction, `$` as text, or `@` as text from a dictionary.
_COLUMNS = {
    "att_capture": "id $run agent dispatch $gpu $kernel waves instructions "
    "workgroup_size grid_size vgprs sgprs lds_bytes",
    "att_wave": "id capture dispatch se cu simd slot @kernel begin_cycle end_cycle finished",
    "att_instruction": "id wave_id cycle @category stall duration idle code_object pc @text @source "
    "hidden exposed @reason elapsed",
    "att_state": "wave_id cycle duration @state",
    "att_counter": "capture dispatch se cu counter_index @name cycle value",
    "att_marker": "wave_id @name @kind cycle duration depth value finished @location",
    "att_region": "wave_id @name @kind cycle duration depth",
    "att_shaderdata": "wave_id cycle value",
    "att_iteration": "wave_id loop_pc iteration cycle duration code_object @source",
    "att_wait": "wait_id memory_id @counter",
    "att_pipe": "capture se cu simd @pipe ts duration",
    "att_other_simd": "capture se cu cycle duration @category",
    "att_hotspot": "capture dispatch code_object pc $text $source hits latency stall idle hidden exposed $reason",
    "att_cause": "instruction_id capture rank $kind $bound %share pc $source $title $advice",
    "att_problem": "capture dispatch se $kind count $message",
}
_TYPES = {"%": pa.float64(), "$": pa.string(), "@": pa.dictionary(pa.int32(), pa.string())}

SCHEMAS = {
    view: pa.schema([(column.lstrip("%$@"), _TYPES.get(column[0], pa.int64())) for column in columns.split()])
    for view, columns in _COLUMNS.items()
}

Sink = Callable[[str, pa.RecordBatch], None]


class Names:
    """Texts by number, from which a dictionary column is made. An empty text is NULL, and so is the number -1."""

    def __init__(self, texts: Iterable[str | None]) -> None:
        positions: dict[str, int] = {}
        numbers = [positions.setdefault(text, len(positions)) if text else -1 for text in texts]
        self._positions = np.array([*numbers, -1], np.int32)
        self._dictionary = pa.array(list(positions), pa.string())

    def column(self, numbers: Ints) -> pa.Array:
        positions = self._positions.take(numbers)
        return pa.DictionaryArray.from_arrays(_array(positions, positions >= 0), self._dictionary, safe=False)


def where(known: Flags, values: Ints) -> pa.Array:
    """Make an integer column that is NULL where it is not `known`."""
    return _array(values.astype(np.int64, copy=False), known)


def _array(values: Ints, known: Flags | None = None) -> pa.Array:
    """Make an array from its buffers, since `pa.array` imports pandas, and takes a mask one element at a time."""
    bitmap = None if known is None or known.all() else pa.py_buffer(np.packbits(known, bitorder="little"))
    buffers = [bitmap, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def add_columns(sink: Sink, view: str, count: int, **columns: Any) -> None:
    """A column is an Arrow array, a NumPy array of integers or flags, or one integer or None for all `count` rows."""
    if count:
        arrays = [_column(columns[name], count) for name in SCHEMAS[view].names]
        sink(view, pa.RecordBatch.from_arrays(arrays, schema=SCHEMAS[view]))


def _column(column: Any, count: int) -> pa.Array:
    if column is None:
        return pa.nulls(count, pa.int64())
    if isinstance(column, pa.Array):
        return column
    return _array(np.broadcast_to(column, count).astype(np.int64, copy=False))


def add_rows(sink: Sink, view: str, rows: Sequence[dict[str, Any]]) -> None:
    """Add the rows of a small table. A column that a row lacks is NULL."""
    if rows:
        sink(view, pa.RecordBatch.from_pylist(rows, SCHEMAS[view]))
