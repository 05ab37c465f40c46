"""Source lines and inline chains, from a code object's DWARF."""

import inspect
import io
import posixpath
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from construct import Int8ul, Int16ul, Padding, PrefixedArray, Struct, VarInt, this

from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.model.code import CHAIN_ARROW

__all__ = ["SourceOrigin", "origins"]

_SECTIONS = ("info", "abbrev", "line", "str", "line_str", "str_offsets", "addr", "ranges", "rnglists", "loclists")

_ENTRY_TABLE = Struct("fields" / PrefixedArray(Int8ul, Struct("content" / VarInt, "form" / VarInt)), "entries" / VarInt)
_STEP_RULES = Struct("instructions_and_lines" / Padding(5), "opcode_base" / Int8ul, Padding(this.opcode_base - 1))


_MOST_REFERENCES = 4  # from an inlined call to the declaration that has the name


class SourceOrigin(NamedTuple):
    """Where an instruction comes from, as CodeRow has it. Code that was not inlined has no `frames`.

    `source` is `path:line`, followed by ` -> path:line` for each call that was inlined there.
    """

    source: str
    frames: tuple[str, ...]


def origins(code_object: CodeObject, addresses: Sequence[int]) -> dict[int, SourceOrigin]:
    """Return the origin of each of the addresses that has one."""
    sections = {name: code_object.section(f".debug_{name}") for name in _SECTIONS} if addresses else {}
    if not (sections.get("info") and sections.get("line")):
        return {}
    wanted, lines = sorted(set(addresses)), {}
    try:
        dwarf = _dwarf(sections)
        for unit in dwarf.iter_CUs():
            lines.update(_CompileUnit(dwarf, unit, wanted).lines())
    except Exception as error:  # pyelftools checks little, and fails on damaged input in whatever way Python does
        cause = str(error) or type(error).__name__
        raise code_object.file.error(f"has damaged debug information ({cause})") from None
    return lines


def _dwarf(sections: dict[str, bytes | None]) -> Any:
    from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

    # Every section is a required argument, and releases add more.
    arguments: dict[str, Any] = dict.fromkeys(inspect.signature(DWARFInfo).parameters)
    arguments["config"] = DwarfConfig(little_endian=True, machine_arch="AMDGPU", default_address_size=8)
    for name, data in sections.items():
        if data:
            arguments[f"debug_{name}_sec"] = DebugSectionDescriptor(io.BytesIO(data), f".debug_{name}", 0, len(data), 0)
    return DWARFInfo(**arguments)


def _refuse_empty_entries(stream: io.BytesIO, offset: int, structs: Any) -> None:
    """Refuse a DWARF 5 line table that claims folders or files of no bytes. pyelftools would read any number."""
    from elftools.dwarf.enums import DW_FORM_raw2name

    stream.seek(offset)
    structs.Dwarf_initial_length("unit_length").parse_stream(stream)
    if Int16ul.parse_stream(stream) < 5:  # the version
        return
    stream.seek(2 + structs.dwarf_format // 8, io.SEEK_CUR)  # the sizes of an address, a selector and the header
    _STEP_RULES.parse_stream(stream)
    for kind in ("folders", "files"):
        table = _ENTRY_TABLE.parse_stream(stream)
        forms = [structs.Dwarf_dw_form[DW_FORM_raw2name[field.form]] for field in table.fields]
        for _ in range(table.entries):
            start = stream.tell()
            for form in forms:
                form.parse_stream(stream)
            if stream.tell() == start:
                raise ValueError(f"the line table at {offset:#x} lists {kind} with no name")


class _CompileUnit:
    """One compile unit, and the sorted addresses that are asked about."""

    def __init__(self, dwarf: Any, unit: Any, wanted: list[int]) -> None:
        self.dwarf, self.unit, self.wanted = dwarf, unit, wanted
        self.top = unit.get_top_DIE()

    def lines(self) -> dict[int, SourceOrigin]:
        ranges = list(self._ranges(self.top))
        if ranges and not any(self._within(*one) for one in ranges):
            return {}
        if (offset := _value(self.top, "DW_AT_stmt_list", None)) is None:
            return {}
        _refuse_empty_entries(self.dwarf.debug_line_sec.stream, offset, self.unit.structs)
        program = self.dwarf.line_program_for_CU(self.unit)
        rows = [entry.state for entry in program.get_entries() if entry.state]
        paths = self._paths(program.header)
        innermost = {address: f"{paths[file]}:{line}" for address, file, line in self._places(rows)}
        callers: dict[int, SourceOrigin] = {}
        for addresses, call, file, line in self._inlined_calls() if innermost else ():
            callee, outermost = _function_name(call), SourceOrigin("", (_caller_name(call),))
            for address in addresses:
                outer = callers.get(address, outermost)
                callers[address] = SourceOrigin(
                    f"{CHAIN_ARROW}{paths[file]}:{line}{outer.source}", (callee, *outer.frames)
                )
        chains = {address: callers.get(address, SourceOrigin("", ())) for address in innermost}
        return {
            address: SourceOrigin(innermost[address] + chain.source, chain.frames) for address, chain in chains.items()
        }

    def _within(self, start: int, stop: int) -> list[int]:
        return self.wanted[bisect_left(self.wanted, start) : bisect_left(self.wanted, stop)]

    def _places(self, rows: list[Any]) -> Iterator[tuple[int, int, int]]:
        """Yield the address, file and line of each row. Code of line 0 gets the line before, as in rocprofv3."""
        file = line = 0
        for row, following in pairwise(rows):
            if row.end_sequence:
                line = 0
            elif row.line:
                file, line = row.file, row.line
            if line:
                yield from ((address, file, line) for address in self._within(row.address, following.address))

    def _inlined_calls(self) -> Iterator[tuple[list[int], Any, int, int]]:
        """Yield each inlined call's addresses, its entry, and its file and line. Outer calls come first."""
        for entry in self.unit.iter_DIEs():
            if entry.tag == "DW_TAG_inlined_subroutine" and (line := _value(entry, "DW_AT_call_line", 0)):
                addresses = [address for span in self._ranges(entry) for address in self._within(*span)]
                if addresses:
                    yield addresses, entry, _value(entry, "DW_AT_call_file", 0), line

    def _ranges(self, entry: Any) -> Iterator[tuple[int, int]]:
        if "DW_AT_ranges" in entry.attributes:
            base = _value(self.top, "DW_AT_low_pc", 0)
            offset = entry.attributes["DW_AT_ranges"].value
            for item in self.dwarf.range_lists().get_range_list_at_offset(offset, self.unit):
                if hasattr(item, "base_address"):
                    base = item.base_address
                else:
                    origin = 0 if item.is_absolute else base
                    yield origin + item.begin_offset, origin + item.end_offset
        elif "DW_AT_high_pc" in entry.attributes:
            low, high = _value(entry, "DW_AT_low_pc", 0), entry.attributes["DW_AT_high_pc"]
            yield low, high.value if high.form.startswith("DW_FORM_addr") else low + high.value

    def _paths(self, header: Any) -> dict[int, str]:
        """Return the source paths by file number. Before DWARF 5, files count from 1 and folder 0 is left out."""
        first = 0 if header.version >= 5 else 1
        home = _value(self.top, "DW_AT_comp_dir", b"")
        folders = [b"", *header.include_directory] if first else list(header.include_directory)
        if not first and folders[0] == home:
            folders[0] = b""
        paths = (posixpath.join(home, folders[file.dir_index], file.name) for file in header.file_entry)
        return {number: path.decode(errors="replace") for number, path in enumerate(paths, first)}


def _function_name(entry: Any) -> str:
    """Return the name of a call's or a definition's function, which its declaration has."""
    for _ in range(_MOST_REFERENCES):
        if isinstance(name := _value(entry, "DW_AT_name", None), bytes):
            return name.decode(errors="replace")
        references = [key for key in ("DW_AT_abstract_origin", "DW_AT_specification") if key in entry.attributes]
        if not references:
            break
        entry = entry.get_DIE_from_attribute(references[0])
    return ""


def _caller_name(call: Any) -> str:
    """Return the function that a call was inlined into, through any number of other calls and blocks."""
    while call is not None and call.tag != "DW_TAG_subprogram":
        call = call.get_parent()
    return "" if call is None else _function_name(call)


def _value(entry: Any, attribute: str, default: Any) -> Any:
    return entry.attributes[attribute].value if attribute in entry.attributes else default
