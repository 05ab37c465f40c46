"""Writes one view's rows to a Parquet file, a row group at a time."""

from concurrent.futures import Future
from contextlib import suppress
from typing import BinaryIO, Self

import pyarrow as pa
import pyarrow.parquet as pq

from gpu2perfetto.common.workers import Workers

ROWS_PER_GROUP = 2**18
# The rows are in the order of these, so their statistics let a reader skip row groups. Others' would only cost time.
_SORTED = ("id", "capture", "wave_id", "wait_id", "memory_id")


class ParquetFile:
    """This is a file that the workers encode, while the next rows are being made. It begins by emptying `output`."""

    def __init__(self, output: BinaryIO, schema: pa.Schema, workers: Workers) -> None:
        self.rows = 0
        self._workers = workers
        self._batches: list[pa.RecordBatch] = []
        self._rows_written = 0
        self._writing: Future[None] | None = None
        numbers = [field.name for field in schema if pa.types.is_integer(field.type)]
        output.seek(0)
        output.truncate()
        self._writer = pq.ParquetWriter(
            output,
            schema,
            use_dictionary=[name for name in schema.names if name not in numbers],
            column_encoding=dict.fromkeys(numbers, "DELTA_BINARY_PACKED"),  # the quickest, and mostly the smallest
            write_statistics=[name for name in schema.names if name in _SORTED],
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self._workers.stop()
            with suppress(Exception):  # the first failure is the one to report
                self._writer.close()
            return
        with self._writer:
            self._flush()
            self._wait()

    def add(self, batch: pa.RecordBatch) -> None:
        self._batches.append(batch)
        self.rows += len(batch)
        if self.rows - self._rows_written >= ROWS_PER_GROUP:
            self._flush()

    def _flush(self) -> None:
        if self._batches:
            table = pa.Table.from_batches(self._batches)
            self._batches, self._rows_written = [], self.rows
            self._wait()
            self._writing = self._workers.start(lambda: self._writer.write_table(table.unify_dictionaries()))

    def _wait(self) -> None:
        if self._writing:
            self._workers.result(self._writing)
