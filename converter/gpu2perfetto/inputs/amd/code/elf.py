"""AMDGPU code objects: ELF files, read piece by piece as the pieces are asked for.

pyelftools' `ELFFile` trusts every size in a file and refuses tinygrad's incomplete ones, so only its layouts are used.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpu2perfetto.common import limits
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.chips import BY_MACHINE, SGPR_GRANULE, WAVE64, Chip

if TYPE_CHECKING:
    from gpu2perfetto.inputs.amd.code.pipeline_note import PipelineNote

__all__ = ["CodeObject", "Function", "is_code_object", "layouts"]

_MACHINE_MASK = 0xFF  # of e_flags
_HEADER_BYTES = _SECTION_HEADER_BYTES = 64
_MAGIC = b"\x7fELF\x02"  # with the 64-bit class
_E_MACHINE, _EM_AMDGPU = slice(18, 20), b"\xe0\x00"
_BEFORE_E_SHOFF = 40
_SHF_ALLOC, _SHF_EXECINSTR, _SHF_COMPRESSED = 0x2, 0x4, 0x800
_SHN_XINDEX, _SHN_LORESERVE = 0xFFFF, 0xFF00
_STT_MASK, _STT_OBJECT, _STT_FUNC = 0xF, 1, 2
_RELOCATION_BYTES = {3: 8, 6: 4}  # R_AMDGPU_ABS64 and R_AMDGPU_ABS32
_ADDRESS_END = 2**62
_LONGEST_NAME = 2**16

_SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("address", "<i8"), ("size", "<i8")]
)
_RELOCATION = np.dtype([("offset", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
_DESCRIPTOR = np.dtype(
    {
        "names": ["group_segment_fixed_size", "private_segment_fixed_size", "compute_pgm_rsrc1", "properties"],
        "formats": ["<u4", "<u4", "<u4", "<u2"],
        "offsets": [0, 4, 48, 56],
        "itemsize": 64,
    }
)
_DESCRIPTOR_SUFFIX = ".kd"
_VGPR_BLOCKS, _SGPR_BLOCKS = 64, 16  # the ranges of the two lowest fields of compute_pgm_rsrc1
_WAVE32 = 0x400  # in the properties
_SGPR_BLOCK, _RDNA_SGPRS = 8, 128

_Symbols = NDArray[np.void]


@cache
def layouts() -> Any:
    """Return pyelftools' declarations for a 64-bit little-endian file."""
    from elftools.elf.structs import ELFStructs

    structs = ELFStructs(little_endian=True, elfclass=64)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs


def is_code_object(head: bytes) -> bool:
    if len(head) < _HEADER_BYTES or not head.startswith(_MAGIC):
        return False
    return head[_E_MACHINE] == _EM_AMDGPU or _is_incomplete(head)


def _is_incomplete(head: bytes) -> bool:
    """Tell whether the header has only the section table and at most the magic, as tinygrad's assembler leaves it."""
    return not any(head[:_BEFORE_E_SHOFF].removeprefix(_MAGIC)) and any(head[_BEFORE_E_SHOFF:_HEADER_BYTES])


@dataclass(frozen=True)
class Function:
    """A function of a code object. `size` is 0 if its symbol states none."""

    symbol: str
    address: int
    size: int


@dataclass(eq=False)
class _ElfSection:
    index: int
    name: int
    type: str | int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int

    @property
    def end(self) -> int:
        return self.address + self.size


class CodeObject:
    """One ELF file. Anything malformed raises `InputError`, here or when it is first needed.

    `target` is the chip, if the header names one, and `span` the size of the loaded image. The sections of a
    relocatable file have no addresses yet, and are placed one after the other from 0.
    """

    def __init__(self, file: File) -> None:
        self.file = file
        head = file.head[:_HEADER_BYTES]
        if not (is_code_object(head) or (len(head) == _HEADER_BYTES and _is_incomplete(head))):
            raise file.error("is not an AMDGPU code object" if head else "is empty")
        # A zero e_ident would not parse, and says nothing that the checks above have not.
        header = layouts().Elf_Ehdr.parse(_MAGIC + b"\x01\x01" + head[len(_MAGIC) + 2 :])
        self._chip = BY_MACHINE.get(header.e_flags & _MACHINE_MASK)
        self.target = self._chip.name if self._chip else None
        self._relocatable = header.e_type == "ET_REL"
        self._sections = self._section_table(header.e_shoff, header.e_shnum)
        self._section_names = self._sections[0].link if header.e_shstrndx == _SHN_XINDEX else header.e_shstrndx
        if self._relocatable:
            self._sections = list(_placed(self._sections))
        self._loaded = [section for section in self._sections if section.flags & _SHF_ALLOC]
        self._executable = [section for section in self._loaded if section.flags & _SHF_EXECINSTR]
        self.span = max((section.end for section in self._loaded), default=0)
        if self.span >= _ADDRESS_END:
            raise file.error(f"has a section that ends at the impossible address {self.span:#x}")
        self._names: dict[int, str] = {}

    def function_at(self, address: int) -> Function | None:
        """Find the function at an address. One with no size reaches to the next one, or to its section's end."""
        extent = self._extent_at(address)
        if extent is None:
            return None
        symbol, _ = extent
        return Function(self._name(int(symbol["name"])), int(symbol["address"]), int(symbol["size"]))

    def code_at(self, address: int) -> tuple[int, bytes] | None:
        """Return the start and the bytes of the function that holds the address, or else of its executable section."""
        section = _holding(self._executable, address)
        if section is None:
            return None
        extent = self._extent_at(address)
        start, stop = (int(extent[0]["address"]), extent[1]) if extent else (section.address, section.end)
        return start, self.read(start, stop)

    def read(self, start: int, stop: int) -> bytes:
        """Return the loaded bytes between two addresses, up to the end of the section that holds the first."""
        section = _holding(self._loaded, start)
        if section is None or section.type == "SHT_NOBITS":
            return b""
        size = max(0, min(stop, section.end) - start)
        return self._read(section.offset + start - section.address, size, f"what is loaded at {start:#x}")

    @cached_property
    def kernel_entries(self) -> list[int]:
        """The addresses at which kernels start: functions with a descriptor, else all, else code sections."""
        names, addresses = self._functions["name"].tolist(), self._functions["address"].tolist()
        strings = self._strings() if self._descriptors else b""
        kernels = {at for name, at in zip(names, addresses, strict=True) if _string(strings, name) in self._descriptors}
        return sorted(kernels or set(addresses) or {section.address for section in self._executable if section.size})

    def resources(self, symbol: str) -> dict[str, int]:
        """Return what the hardware allots to the kernel, by its descriptor. Registers come in blocks."""
        if symbol not in self._descriptors:
            return {}
        address = self._descriptors[symbol]
        data = self.read(address, address + _DESCRIPTOR.itemsize)
        if len(data) < _DESCRIPTOR.itemsize:
            raise self.file.error(f"has a kernel descriptor at {address:#x}, which is outside its sections")
        lds_bytes, scratch_bytes, rsrc1, properties = np.frombuffer(data, _DESCRIPTOR)[0].item()
        sizes = {"lds_bytes": lds_bytes, "scratch_bytes": scratch_bytes}
        return _registers(self._chip, rsrc1, wave32=bool(properties & _WAVE32)) | sizes if self._chip else sizes

    @cached_property
    def pipeline(self) -> "PipelineNote":
        """What a graphics driver says of the code. It is empty for HIP and OpenCL kernels."""
        from gpu2perfetto.inputs.amd.code.pipeline_note import read_pipeline_note  # slow to import

        return read_pipeline_note(self.section(".note") or b"")

    def is_wave64(self, symbol: str) -> bool:
        """Tell whether a function is stated to run as wave64 on a chip whose own size is wave32.

        A function that is only called states no size, and has that of the kernels if they agree.
        """
        if self._descriptors:
            kernels = [symbol] if symbol in self._descriptors else self._descriptors
            return all(self.resources(kernel).get("wave_size") == WAVE64 for kernel in kernels)
        stages = self.pipeline.hardware_stages
        own = [stage for key, stage in stages.items() if symbol == f"_amdgpu_{key[1:]}_main"]
        return {stage.wavefront_size for stage in own or stages.values()} == {WAVE64}

    def section(self, name: str) -> bytes | None:
        """Return the named section's content, uncompressed, and relocated if the file is not linked."""
        section = self._by_name.get(name)
        if section is None:
            return None
        data = self._content(section)
        if section.flags & _SHF_COMPRESSED:
            data = self._inflated(name, data)
        return self._relocated(section, data) if self._relocatable else data

    def _read(self, offset: int, size: int, what: str) -> bytes:
        if offset + size > (total := self.file.size):
            raise self.file.error(f"is cut short or damaged: {what} ends at byte {offset + size:,} of {total:,}")
        with self.file.open() as stream:
            stream.seek(offset)
            return stream.read(size)

    def _content(self, section: _ElfSection) -> bytes:
        return self._read(section.offset, section.size, f"section {section.index}")

    def _section_table(self, offset: int, count: int) -> list[_ElfSection]:
        if offset and not count:  # too many for the header's field
            count = self._section_table(offset, 1)[0].size
        if not (offset and count):
            raise self.file.error("has no section table")
        table = self._read(offset, count * _SECTION_HEADER_BYTES, "the section table")
        starts = range(0, len(table), _SECTION_HEADER_BYTES)
        return [_parsed_section(index, table[at : at + _SECTION_HEADER_BYTES]) for index, at in enumerate(starts)]

    def _numbered(self, index: int, what: str) -> _ElfSection:
        if index >= len(self._sections):
            raise self.file.error(f"is damaged: {what} are in section {index}, and it has {len(self._sections)}")
        return self._sections[index]

    @cached_property
    def _by_name(self) -> dict[str, _ElfSection]:
        strings = self._content(self._numbered(self._section_names, "the section names"))
        return {_string(strings, section.name): section for section in self._sections if section.type != "SHT_NOBITS"}

    def _inflated(self, name: str, data: bytes) -> bytes:
        layout = layouts().Elf_Chdr
        if len(data) < layout.sizeof() or (header := layout.parse(data)).ch_type != "ELFCOMPRESS_ZLIB":
            raise self.file.error(f"has a section {name} that is compressed with something other than zlib")
        if not 0 < header.ch_size <= limits.UNPACKED_FREELY:
            raise self.file.error(f"has a section {name} that claims to unpack to {header.ch_size:,} bytes")
        try:
            return zlib.decompressobj().decompress(data[layout.sizeof() :], header.ch_size)
        except zlib.error as error:
            raise self.file.error(f"has a section {name} that cannot be unpacked ({error})") from None

    def _relocated(self, section: _ElfSection, data: bytes) -> bytes:
        table = next((one for one in self._sections if one.type == "SHT_RELA" and one.info == section.index), None)
        if table is None:
            return data
        patched, addresses = bytearray(data), self._symbols["address"].tolist()
        for offset, kind, symbol, addend in self._rows(table, _RELOCATION).tolist():
            width = _RELOCATION_BYTES.get(kind, 0)
            if offset + width > len(data) or symbol >= len(addresses):
                raise self.file.error(f"is damaged: section {table.index} has a relocation that points nowhere")
            patched[offset : offset + width] = ((addresses[symbol] + addend) % 256**width).to_bytes(width, "little")
        return bytes(patched)

    def _rows(self, section: _ElfSection, row: np.dtype[np.void]) -> NDArray[np.void]:
        data = self._content(section)
        return np.frombuffer(data, row, len(data) // row.itemsize)

    @cached_property
    def _symbol_table(self) -> _ElfSection | None:
        """The full table of symbols or, in a stripped file, that of the dynamic ones."""
        tables = {section.type: section for section in self._sections}
        return tables.get("SHT_SYMTAB") or tables.get("SHT_DYNSYM")

    @cached_property
    def _symbols(self) -> _Symbols:
        symbols = self._rows(self._symbol_table, _SYMBOL).copy() if self._symbol_table else np.empty(0, _SYMBOL)
        if self._relocatable:
            starts = np.array([section.address for section in self._sections], np.int64)
            defined = symbols["section"] < min(len(starts), _SHN_LORESERVE)
            symbols["address"][defined] += starts[symbols["section"][defined]]
        return symbols

    def _defined(self, symbol_type: int) -> _Symbols:
        symbols = self._symbols
        placed = (symbols["section"] != 0) & (symbols["address"] >= 0) & (symbols["size"] >= 0)
        defined: _Symbols = symbols[placed & (symbols["info"] & _STT_MASK == symbol_type)]
        return defined

    @cached_property
    def _functions(self) -> _Symbols:
        """The functions, by address. Of several symbols for one address, the longest, most visible is last."""
        functions = self._defined(_STT_FUNC)
        return functions[np.lexsort((functions["info"], functions["size"], functions["address"]))]

    @cached_property
    def _function_starts(self) -> NDArray[np.int64]:
        return np.ascontiguousarray(self._functions["address"])

    @cached_property
    def _last_sized(self) -> NDArray[np.int64]:
        """The position of the last function with a size up to each function, or else of the first of all."""
        return np.maximum.accumulate(np.where(self._functions["size"] > 0, np.arange(len(self._functions)), 0))

    def _extent_at(self, address: int) -> tuple[np.void, int] | None:
        """Return the symbol of the function that holds the address, and where that function ends."""
        section = _holding(self._executable, address)
        if section is None:
            return None
        starts = self._function_starts
        following = int(starts.searchsorted(address, "right"))
        if not following or starts[following - 1] < section.address:
            return None
        nearest, sized = self._functions[following - 1], self._functions[self._last_sized[following - 1]]
        start, size = int(sized["address"]), int(sized["size"])
        if section.address <= start and address < start + size:
            return sized, start + size
        if nearest["size"]:
            return None
        return nearest, int(starts[following]) if following < len(starts) else section.end

    def _string_table(self) -> _ElfSection:
        return self._numbered(self._symbol_table.link if self._symbol_table else 0, "the symbol names")

    def _strings(self) -> bytes:
        return self._content(self._string_table())

    def _name(self, offset: int) -> str:
        if offset not in self._names:
            table = self._string_table()
            if offset >= table.size:
                raise self.file.error(f"is damaged: a name starts at byte {offset:,} of the {table.size:,} of names")
            size = min(table.size - offset, _LONGEST_NAME)
            self._names[offset] = _string(self._read(table.offset + offset, size, "a symbol's name"), 0)
        return self._names[offset]

    @cached_property
    def _descriptors(self) -> dict[str, int]:
        """The address of each kernel's descriptor, by the kernel's symbol."""
        objects = self._defined(_STT_OBJECT)
        objects = objects[objects["size"] == _DESCRIPTOR.itemsize]
        strings = self._strings() if len(objects) else b""
        named = ((_string(strings, name), address) for name, address in objects[["name", "address"]].tolist())
        return {name.removesuffix(_DESCRIPTOR_SUFFIX): at for name, at in named if name.endswith(_DESCRIPTOR_SUFFIX)}


def _parsed_section(index: int, entry: bytes) -> _ElfSection:
    header = layouts().Elf_Shdr.parse(entry)
    place = header.sh_addr, header.sh_offset, header.sh_size
    links = header.sh_link, header.sh_info
    return _ElfSection(index, header.sh_name, header.sh_type, header.sh_flags, *place, *links, header.sh_addralign)


def _placed(sections: list[_ElfSection]) -> Iterator[_ElfSection]:
    end = 0
    for section in sections:
        if section.flags & _SHF_ALLOC:
            placed = replace(section, address=end + -end % max(section.alignment, 1))
            end = placed.end
            yield placed
        else:
            yield replace(section, address=0)


def _holding(sections: list[_ElfSection], address: int) -> _ElfSection | None:
    return next((section for section in sections if section.address <= address < section.end), None)


def _string(strings: bytes, offset: int) -> str:
    end = strings.find(b"\0", offset, offset + _LONGEST_NAME)
    return strings[offset : end if end >= 0 else offset + _LONGEST_NAME].decode(errors="replace")


def _registers(chip: Chip, rsrc1: int, wave32: bool) -> dict[str, int]:
    """Return the registers that a descriptor asks for, and the wave size if that is not the chip's own."""
    higher_fields, vgpr_blocks = divmod(rsrc1, _VGPR_BLOCKS)
    wave_size = WAVE64 if chip.has_wave64 and not wave32 else chip.wave_size
    sgprs = (higher_fields % _SGPR_BLOCKS + 1) * _SGPR_BLOCK if chip.sgprs else _RDNA_SGPRS
    registers = {"vgprs": chip.vgprs_in_blocks(vgpr_blocks + 1, wave_size), "sgprs": sgprs + -sgprs % SGPR_GRANULE}
    return registers if wave_size == chip.wave_size else registers | {"wave_size": wave_size}
