"""Reads rocprofv3's kernel trace, counter collection and agent info, also after a spreadsheet has saved them."""

import csv
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.text import shortened
from gpu2perfetto.inputs.amd.results.records import NUMBER_END, KernelNames, Results, gpu, resources
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import as_text
from gpu2perfetto.model.dispatches import Dispatch
from gpu2perfetto.model.problems import LocatedProblem

_TRACE_COLUMNS = ("Dispatch_Id", "Kernel_Name", "Start_Timestamp", "End_Timestamp", "Agent_Id")
_AGENT_COLUMNS = ("Logical_Node_Id", "Agent_Type", "Name")
_COUNTER_COLUMNS = ("Counter_Name", "Counter_Value", "Dispatch_Id", "Kernel_Name", "Agent_Id")
_DELIMITERS = ",;\t"
_LINES_BEFORE_HEADER = 10
_LONGEST_CELL = 2**31 - 1  # the csv module's default is less than some kernels' names
_WHOLE_NUMBER = re.compile(r"([0-9]{1,19})(?:[.,]00?)?")
_SCIENTIFIC = re.compile(r"([0-9])[.,]?([0-9]{0,17})e\+?([0-9]{1,2})", re.IGNORECASE)
_DECIMAL = re.compile(r"-?(?:[0-9]+(?:[.,][0-9]*)?(?:e[-+]?[0-9]+)?|nan|inf)", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_AGENT = re.compile(r"(agent|gpu|)\s*([0-9]{1,18})", re.IGNORECASE)


@dataclass(frozen=True)
class _CsvHeader:
    lines_before: int
    delimiter: str
    columns: list[str]  # in lower case


@dataclass(eq=False)
class _CsvRow:
    file: File
    line: int
    cells: dict[str, str]
    delimiter: str

    def text(self, column: str) -> str:
        return self.cells.get(column.lower(), "").strip()

    def number(self, column: str) -> int:
        text = self.text(column)
        match = _WHOLE_NUMBER.fullmatch(text)
        if match and int(match[1]) < NUMBER_END:
            return int(match[1])
        match = _SCIENTIFIC.fullmatch(text)
        if match and len(match[2]) == int(match[3]):  # every digit is there
            return int(match[1] + match[2])
        raise self.error(column, "has been rounded by a spreadsheet" if match else "is not a plain whole number")

    def decimal(self, column: str) -> float:
        """A number that may have a fraction. A spreadsheet that separates by semicolons writes a decimal comma."""
        text = self.text(column)
        if not _DECIMAL.fullmatch(text):
            raise self.error(column, "is not a plain number")
        if (match := _MAYBE_THOUSANDS.fullmatch(text)) and match[1] != ("," if self.delimiter == ";" else "."):
            raise self.error(column, "may have either a fraction or a separator of thousands")
        return float(text.replace(",", "."))

    def optional_number(self, *columns: str) -> int | None:
        """The number in the first of the columns that has a value."""
        return next((self.number(column) for column in columns if self.text(column)), None)

    def error(self, column: str, fault: str) -> InputError:
        value = shortened(self.text(column), 40)
        return self.file.error(f"line {self.line}: {column} {value!r} {fault}; use the file as rocprofv3 wrote it")


def is_kernel_trace(file: File) -> bool:
    header = _header(as_text(file.head), _TRACE_COLUMNS)
    return "counter_name" not in header.columns if header else file.basename.endswith("_kernel_trace.csv")


def is_counter_collection(file: File) -> bool:
    named = file.basename.endswith("_counter_collection.csv")
    return named or _header(as_text(file.head), _COUNTER_COLUMNS) is not None


def is_agent_info(file: File) -> bool:
    return file.basename.endswith("_agent_info.csv") or _header(as_text(file.head), _AGENT_COLUMNS) is not None


def read_agent_info(file: File) -> Results:
    results = Results()
    for row in _rows(file, _AGENT_COLUMNS, results.problems):
        if row.text("Agent_Type").upper() == "GPU":
            node = row.number("Logical_Node_Id")
            results.gpus[node] = gpu(row.text("Name"), row.text("Product_Name"), row.optional_number)
    return results


def read_kernel_trace(file: File, gpu_nodes: list[int]) -> Results:
    """The dispatches of a kernel trace. `gpu_nodes` are the run's GPUs in order, if they are known."""
    results, names = Results(), KernelNames()
    rows = _rows(file, _TRACE_COLUMNS, results.problems)
    results.dispatches.extend(_dispatch(row, gpu_nodes, names) for row in rows)
    return results


def read_counter_collection(file: File, gpu_nodes: list[int]) -> Results:
    """The dispatches of a counter file, which has a row for each counter of each. A doubled row counts once."""
    results, names = Results(), KernelNames()
    dispatches: dict[tuple[object, ...], Dispatch] = {}
    for row in _rows(file, _COUNTER_COLUMNS, results.problems):
        numbers = (row.optional_number(column) for column in ("Process_Id", "Dispatch_Id", "Start_Timestamp"))
        key = (*numbers, names[row.text("Kernel_Name")])
        if key not in dispatches:
            dispatches[key] = _dispatch(row, gpu_nodes, names)
        name, value = row.text("Counter_Name"), row.decimal("Counter_Value")
        if not name:
            raise row.error("Counter_Name", "is empty")
        # A derived counter that divides by 0 has no value.
        if math.isfinite(value) and dispatches[key].counters.setdefault(name, value) != value:
            raise row.error("Counter_Name", "already has another value for this dispatch")
    results.dispatches.extend(dispatches.values())
    return results


def _dispatch(row: _CsvRow, gpu_nodes: list[int], names: KernelNames) -> Dispatch:
    used = resources(
        vgprs=row.optional_number("VGPR_Count"),
        accumulation_vgprs=row.optional_number("Accum_VGPR_Count"),
        sgprs=row.optional_number("SGPR_Count"),
        lds_bytes=row.optional_number("LDS_Block_Size", "Group_Segment_Size"),
        scratch_bytes=row.optional_number("Scratch_Size", "Private_Segment_Size"),
        workgroup=_sides(row, "Workgroup_Size"),
        grid=_sides(row, "Grid_Size"),
    )
    kernel_id = row.optional_number("Kernel_Id")
    name, recorded = names[row.text("Kernel_Name") or f"kernel {kernel_id or 0}"]
    is_timed = "start_timestamp" in row.cells
    return Dispatch(
        row.number("Dispatch_Id"),
        name,
        row.number("Start_Timestamp") if is_timed else 0,
        row.number("End_Timestamp") if is_timed else 0,
        _node(row, gpu_nodes),
        row.optional_number("Queue_Id") or 0,
        used,
        static_lds_bytes=row.optional_number("LDS_Block_Size"),
        kernel_id=kernel_id,
        recorded_name=recorded,
    )


def _sides(row: _CsvRow, size: str) -> list[int | None]:
    """The factors of a size. A kernel trace has a column for each axis, and a counter file has their product."""
    columns = [size] if row.text(size) else [f"{size}_{axis}" for axis in "XYZ"]
    return [row.optional_number(column) for column in columns]


def _node(row: _CsvRow, gpu_nodes: list[int]) -> int:
    """The row's node, as in `Agent 2` or `2`. `GPU 0`, from `--agent-index type-relative`, counts the GPUs only."""
    match = _AGENT.fullmatch(row.text("Agent_Id"))
    if not match:
        raise row.error("Agent_Id", "is not of the form 'Agent 2'")
    index = int(match[2])
    return gpu_nodes[index] if match[1].upper() == "GPU" and index < len(gpu_nodes) else index


def _header(text: str, required: tuple[str, ...]) -> _CsvHeader | None:
    """The first line that has all the required columns, and the delimiter that makes it so."""
    wanted = {column.lower() for column in required}
    for lines_before, line in enumerate(islice(io.StringIO(text, newline=""), _LINES_BEFORE_HEADER + 1)):
        if required[0].lower() in line.lower() and len(line) < csv.field_size_limit():
            for delimiter in _DELIMITERS:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                columns = [cell.strip().lower() for cell in cells]
                if wanted.issubset(columns):
                    return _CsvHeader(lines_before, delimiter, columns)
    return None


def _rows(file: File, required: tuple[str, ...], problems: list[LocatedProblem]) -> Iterator[_CsvRow]:
    text = as_text(file.read())
    header = _header(text, required)
    if header is None:
        raise file.error(f"has no header line with the columns {', '.join(required)}")
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    lines = io.StringIO(text, newline="")
    above = header.lines_before + 1
    reader = csv.reader(islice(lines, above, None), delimiter=header.delimiter, skipinitialspace=True)
    width = max(position for position, column in enumerate(header.columns, 1) if column)
    for cells in reader:
        line = above + reader.line_num
        if not any(map(str.strip, cells)):
            continue
        if len(cells) < width and lines.tell() == len(text):
            cause = f"is cut short at line {line}; what comes before the cut is kept"
            problems.append(LocatedProblem("cut_short", cause, file.name))
        elif len(cells) < width or any(map(str.strip, cells[len(header.columns) :])):
            raise file.error(f"line {line} has {len(cells)} cells, and the header has {width}")
        else:
            yield _CsvRow(file, line, dict(zip(header.columns, cells, strict=False)), header.delimiter)
