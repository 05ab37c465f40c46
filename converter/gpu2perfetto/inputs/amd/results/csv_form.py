"""`_kernel_trace.csv` and `_agent_info.csv`, as rocprofv3 writes them or a spreadsheet saves them again."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.text import shortened
from gpu2perfetto.inputs.amd.results.records import NUMBER_END, Results, displayed, gpu, resources
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import as_text
from gpu2perfetto.model.dispatches import Dispatch
from gpu2perfetto.model.problems import Problem

_TRACE_COLUMNS = ("Dispatch_Id", "Kernel_Name", "Start_Timestamp", "End_Timestamp", "Agent_Id")
_AGENT_COLUMNS = ("Logical_Node_Id", "Agent_Type", "Name")
_COUNTER_COLUMN = "counter_name"  # _counter_collection.csv has all of a kernel trace's columns too
_DELIMITERS = ",;\t"
_LINES_BEFORE_HEADER = 10
_LONGEST_CELL = 2**31 - 1  # the csv module's default is less than some kernels' names
_WHOLE_NUMBER = re.compile(r"([0-9]{1,19})(?:[.,]00?)?")
_SCIENTIFIC = re.compile(r"([0-9])[.,]?([0-9]{0,17})e\+?([0-9]{1,2})", re.IGNORECASE)
_AGENT = re.compile(r"(agent|gpu|)\s*([0-9]{1,18})", re.IGNORECASE)


@dataclass(frozen=True)
class _Header:
    lines_before: int
    delimiter: str
    columns: list[str]  # in lower case


@dataclass(eq=False)
class _Row:
    file: File
    line: int
    cells: dict[str, str]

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

    def optional_number(self, *columns: str) -> int | None:
        """From the first of the columns that has a value."""
        return next((self.number(column) for column in columns if self.text(column)), None)

    def error(self, column: str, fault: str) -> InputError:
        value = shortened(self.text(column), 40)
        return self.file.error(f"line {self.line}: {column} {value!r} {fault}; use the file as rocprofv3 wrote it")


def is_kernel_trace(file: File) -> bool:
    header = _header(as_text(file.head), _TRACE_COLUMNS)
    return _COUNTER_COLUMN not in header.columns if header else file.basename.endswith("_kernel_trace.csv")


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
    """`gpu_nodes` are the run's GPUs in order, if they are known."""
    results = Results()
    results.dispatches.extend(_dispatch(row, gpu_nodes) for row in _rows(file, _TRACE_COLUMNS, results.problems))
    return results


def _dispatch(row: _Row, gpu_nodes: list[int]) -> Dispatch:
    used = resources(
        vgprs=row.optional_number("VGPR_Count"),
        accumulation_vgprs=row.optional_number("Accum_VGPR_Count"),
        sgprs=row.optional_number("SGPR_Count"),
        lds_bytes=row.optional_number("LDS_Block_Size", "Group_Segment_Size"),
        scratch_bytes=row.optional_number("Scratch_Size", "Private_Segment_Size"),
        workgroup=[row.optional_number(f"Workgroup_Size_{axis}") for axis in "XYZ"],
        grid=[row.optional_number(f"Grid_Size_{axis}") for axis in "XYZ"],
    )
    name = displayed(row.text("Kernel_Name") or f"kernel {row.optional_number('Kernel_Id') or 0}")
    times = row.number("Start_Timestamp"), row.number("End_Timestamp")
    place = _node(row, gpu_nodes), row.optional_number("Queue_Id") or 0
    return Dispatch(row.number("Dispatch_Id"), name, *times, *place, used)


def _node(row: _Row, gpu_nodes: list[int]) -> int:
    """`Agent 2` and `2` are nodes. `GPU 0`, from `--agent-index type-relative`, counts the GPUs only."""
    match = _AGENT.fullmatch(row.text("Agent_Id"))
    if not match:
        raise row.error("Agent_Id", "is not of the form 'Agent 2'")
    index = int(match[2])
    return gpu_nodes[index] if match[1].upper() == "GPU" and index < len(gpu_nodes) else index


def _header(text: str, required: tuple[str, ...]) -> _Header | None:
    """The first line that has all the required columns, and the delimiter that makes it so."""
    wanted = {column.lower() for column in required}
    for lines_before, line in enumerate(islice(io.StringIO(text, newline=""), _LINES_BEFORE_HEADER + 1)):
        if required[0].lower() in line.lower() and len(line) < csv.field_size_limit():
            for delimiter in _DELIMITERS:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                columns = [cell.strip().lower() for cell in cells]
                if wanted.issubset(columns):
                    return _Header(lines_before, delimiter, columns)
    return None


def _rows(file: File, required: tuple[str, ...], problems: list[Problem]) -> Iterator[_Row]:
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
            problems.append(Problem("cut_short", cause, file.name))
        elif len(cells) < width or any(map(str.strip, cells[len(header.columns) :])):
            raise file.error(f"line {line} has {len(cells)} cells, and the header has {width}")
        else:
            yield _Row(file, line, dict(zip(header.columns, cells, strict=False)))
