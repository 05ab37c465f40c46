"""Gives the rows of the `att_*` views straight from the captures, for the export command and `tables()`."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from gpu2perfetto.common.errors import Gpu2PerfettoError

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError:
    raise Gpu2PerfettoError("export and tables() need pyarrow: pip install pyarrow") from None

from gpu2perfetto.common.results import Problem
from gpu2perfetto.pipeline.export.captures import Exporter
from gpu2perfetto.pipeline.export.parquet import ParquetFile
from gpu2perfetto.pipeline.export.schemas import SCHEMAS
from gpu2perfetto.pipeline.output import Outputs
from gpu2perfetto.pipeline.request import Opened, Request, enforce_strict, public_problems


@dataclass(frozen=True)
class Export:
    """An export has the files that `export` wrote, with the number of rows in each."""

    rows: dict[Path, int]
    problems: tuple[Problem, ...]


def tables(request: Request) -> dict[str, pa.Table]:
    batches: dict[str, list[pa.RecordBatch]] = {}

    def begin() -> Callable[[str, pa.RecordBatch], None]:
        batches.update({view: [] for view in SCHEMAS})
        return lambda view, batch: batches[view].append(batch)

    with request.opened() as opened:
        _run(opened, begin)
    return {view: pa.Table.from_batches(batches.pop(view), SCHEMAS[view]).unify_dictionaries() for view in SCHEMAS}


def export(request: Request, folder: Path) -> Export:
    """Write a file for every view, with rows or not. No file takes its place until all are whole."""
    if folder.exists() and not folder.is_dir():
        raise Gpu2PerfettoError(f"{folder}: is not a folder; export writes one file for each view")
    paths = {view: folder / f"{view}.parquet" for view in SCHEMAS}
    files: dict[str, ParquetFile] = {}
    with request.opened() as opened, ExitStack() as unfinished:
        if not folder.exists():
            folder.mkdir(parents=True)
            unfinished.callback(_remove_if_empty, folder)
        for view, path in paths.items():
            _refuse_other_file(path, SCHEMAS[view])
        together = unfinished.enter_context(Outputs(opened.files))
        outputs = {
            view: unfinished.enter_context(together.replacing(path, follow_link=False)) for view, path in paths.items()
        }
        with ExitStack() as writers:

            def begin() -> Callable[[str, pa.RecordBatch], None]:
                writers.close()
                for view, output in outputs.items():
                    files[view] = writers.enter_context(ParquetFile(output, SCHEMAS[view], opened.workers))
                return lambda view, batch: files[view].add(batch)

            problems = _run(opened, begin)
    return Export({paths[view]: file.rows for view, file in files.items()}, problems)


def _refuse_other_file(path: Path, schema: pa.Schema) -> None:
    """The user named only the folder, so a file in it is replaced only if it is the table of an earlier export."""
    if not path.is_file() or not path.stat().st_size:
        return
    with suppress(pa.ArrowException, OSError), path.open("rb") as file:
        if set(pq.read_schema(file).names) <= set(schema.names):
            return
    raise Gpu2PerfettoError(f"{path}: is not a table that export wrote; move it away, or choose another folder with -o")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _run(opened: Opened, begin: Callable[[], Callable[[str, pa.RecordBatch], None]]) -> tuple[Problem, ...]:
    """`begin` discards any rows so far, and gives the function that takes the new ones."""
    options = opened.request.options
    if not opened.inputs.captures:
        path = options.redaction.file(str(opened.request.paths[0]))
        raise Gpu2PerfettoError(f"{path}: holds no AMD thread trace to export; try info or convert")
    enforce_strict(opened.inputs.problems, options)
    fold = opened.fold()
    problems = fold.run(lambda: Exporter(opened.inputs, fold, options, begin())).problems
    enforce_strict(problems, options)
    return options.redaction.tree(public_problems(problems))
