"""The one table of AMD's chips: what they can hold, their products, and the instructions that tell them apart.

docs/hardware.md gives the sources. tests/llvm holds the table against LLVM.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from gpu2perfetto.common.errors import Gpu2PerfettoError, UsageError
from gpu2perfetto.model.dispatches import Gpu

KIB = 1024
SGPR_GRANULE = 16
WAVE64 = 64


@dataclass(frozen=True)
class Chip:
    """One chip, or one of LLVM's generic targets. From gfx10, what is said of a CU holds for a workgroup processor.

    VGPRs are counted for each lane of a wave of `wave_size`. A wave64 on a chip of wave32 takes twice the room.
    """

    name: str
    machine: int  # the low byte of e_flags in its code objects
    generation: int
    wave_size: int
    wave_slots: int  # for each SIMD
    vgprs: int  # for each SIMD
    vgpr_granule: int  # a wave is given a multiple of this
    vgpr_block: int  # a kernel descriptor counts in these
    sgprs: int  # for each SIMD; 0 where every slot has its own
    barriers: int  # for each CU; a workgroup of several waves takes one
    lds_bytes: int  # for each CU
    lds_block: int  # a launch counts LDS in these; 0 if the name leaves that open
    lds_banks: int
    cache_line_bytes: int
    has_wave64: bool = True
    unified_registers: bool = False  # accumulation registers are taken from the VGPRs
    f64_matrix_cycles: int = 32  # of a 16x16 instruction
    wmma_cycles: int = 0  # of a 16x16x16 instruction; 0 where the trace has its time
    valu_cycles: int = 1  # for which a vector instruction holds the vector port
    transcendental_cycles: int = 4
    half_rate_matrix: str = ""  # a pattern for the older matrix instructions, which newer ones outdo twofold
    cus_per_se: int = 0  # of its large products; 0 if they differ too much to tell
    cus_per_wgp: int = 1  # what a trace records as one CU counts as this many in a product's CUs
    # The cycles that a memory operation typically takes under light load. No measurement tells the chips apart yet.
    vmem_latency: int = 640
    lds_latency: int = 128
    smem_latency: int = 256

    def vgprs_in_blocks(self, blocks: int, wave_size: int = 0) -> int:
        """The VGPRs that a field of a kernel descriptor or of a launch stands for."""
        return blocks * self.vgpr_block * self.wave_size // (wave_size or self.wave_size)


@dataclass(frozen=True)
class Product:
    """A GPU as it is sold, with the bandwidth of its memory. What no reliable source states is None."""

    name: str
    chip: str
    cus: int
    ses: int | None
    bytes_per_second: float | None
    last_cache_bytes: float = 256e6


_VEGA = Chip(
    "", 0, generation=9, wave_size=64, wave_slots=10, vgprs=256, vgpr_granule=4, vgpr_block=4, sgprs=800, barriers=16,
    lds_bytes=64 * KIB, lds_block=512, lds_banks=32, cache_line_bytes=64, valu_cycles=4, transcendental_cycles=16,
)  # fmt: skip
_MI200 = replace(_VEGA, wave_slots=8, vgprs=512, vgpr_granule=8, vgpr_block=8, unified_registers=True)
_MI300 = replace(_MI200, cache_line_bytes=128, cus_per_se=9)
_MI350 = replace(
    _MI300, lds_bytes=160 * KIB, lds_block=1280, lds_banks=64, f64_matrix_cycles=64, cus_per_se=8,
    transcendental_cycles=8,
    half_rate_matrix=r"v_mfma_\w32_((16x16x16|32x32x8)_b?f16|(16x16x32|32x32x16)_(i|fp|bf)8)",
)  # fmt: skip
_RDNA1 = Chip(
    "", 0, generation=10, wave_size=32, wave_slots=20, vgprs=1024, vgpr_granule=8, vgpr_block=8, sgprs=0, barriers=32,
    lds_bytes=128 * KIB, lds_block=512, lds_banks=32, cache_line_bytes=128, cus_per_wgp=2,
)  # fmt: skip
_RDNA2 = replace(_RDNA1, wave_slots=16, vgpr_granule=16)
_RDNA3 = replace(_RDNA2, generation=11, wmma_cycles=32)
_LARGE_RDNA3 = replace(_RDNA3, vgprs=1536, vgpr_granule=24)
_RDNA4M = replace(_RDNA3, wmma_cycles=0)  # it has RDNA4's matrix instructions, at a rate that is not published
_RDNA4 = replace(_LARGE_RDNA3, generation=12, wmma_cycles=0)
_MI400 = replace(
    _RDNA2, generation=12, has_wave64=False, vgpr_block=16, barriers=16, lds_bytes=320 * KIB, lds_block=1024,
    cus_per_wgp=1,
)  # fmt: skip

_MACHINES_BY_DESIGN = {
    _VEGA: {"gfx900": 0x2C, "gfx902": 0x2D, "gfx904": 0x2E, "gfx906": 0x2F, "gfx908": 0x30, "gfx909": 0x31,
            "gfx90c": 0x32, "gfx9-generic": 0x51},
    _MI200: {"gfx90a": 0x3F},
    _MI300: {"gfx940": 0x40, "gfx941": 0x4B, "gfx942": 0x4C, "gfx9-4-generic": 0x5F},
    _MI350: {"gfx950": 0x4F},
    _RDNA1: {"gfx1010": 0x33, "gfx1011": 0x34, "gfx1012": 0x35, "gfx1013": 0x42, "gfx10-1-generic": 0x52},
    _RDNA2: {"gfx1030": 0x36, "gfx1031": 0x37, "gfx1032": 0x38, "gfx1033": 0x39, "gfx1034": 0x3E, "gfx1035": 0x3D,
             "gfx1036": 0x45, "gfx10-3-generic": 0x53},
    _RDNA3: {"gfx1102": 0x47, "gfx1103": 0x44, "gfx1150": 0x43, "gfx1152": 0x55, "gfx1153": 0x58,
             "gfx1154": 0x57, "gfx11-generic": 0x54},
    _LARGE_RDNA3: {"gfx1100": 0x41, "gfx1101": 0x46, "gfx1151": 0x4A},
    _RDNA4M: {"gfx1170": 0x5D, "gfx1171": 0x5E, "gfx1172": 0x5C, "gfx11-7-generic": 0x62},
    _RDNA4: {"gfx1200": 0x48, "gfx1201": 0x4E, "gfx12-generic": 0x59},
    _MI400: {"gfx1250": 0x49, "gfx1251": 0x5A, "gfx12-5-generic": 0x5B},
}  # fmt: skip
CHIPS = {
    name: replace(design, name=name, machine=machine)
    for design, machines in _MACHINES_BY_DESIGN.items()
    for name, machine in machines.items()
}
BY_MACHINE = {chip.machine: chip for chip in CHIPS.values()}

PRODUCTS = (
    Product("MI350X", "gfx950", 256, 32, 8.0e12),
    Product("MI355X", "gfx950", 256, 32, 8.0e12),
    Product("MI300X", "gfx942", 304, 32, 5.3e12),
    Product("MI325X", "gfx942", 304, 32, 6.0e12),
    Product("MI300A", "gfx942", 228, None, None),
    Product("MI308X", "gfx942", 80, None, None),
    Product("RX 7900 XTX", "gfx1100", 96, 6, 0.96e12, 96e6),
    Product("RX 9070 XT", "gfx1201", 64, 4, 0.64e12, 64e6),
    Product("R9700", "gfx1201", 64, 4, 0.64e12, 64e6),
    Product("Ryzen AI Max+ 395", "gfx1151", 40, None, 0.256e12, 32e6),
)
# The chips of which every product has the same CUs and memory. Other chips are sold in several sizes.
SOLD_IN_ONE_SIZE = {"gfx950": replace(PRODUCTS[0], name="MI350X or MI355X")}

# For each generation, the chip as which code of an unknown chip is best disassembled.
WIDEST_INSTRUCTION_SET = {9: "gfx950", 10: "gfx1030", 11: "gfx1100", 12: "gfx1200"}

# A stream or a decoded folder names only its generation. It is then taken to be from one of these, the commonest first.
_GENERATIONS = {
    "gfx9": "gfx942|gfx950|gfx90a",
    "gfx10": "gfx1030|gfx101.",
    "gfx11": "gfx1100|gfx11..",
    "gfx12": "gfx1201|gfx1200",
    "mi400": "gfx125.",
}
# The chips on which code for a generic target runs.
_GENERIC_TARGETS = {
    "gfx9-generic": "gfx90[02469c]",
    "gfx9-4-generic": "gfx94.|gfx950",
    "gfx10-1-generic": "gfx101.",
    "gfx10-3-generic": "gfx103.",
    "gfx11-generic": "gfx11[05].",
    "gfx11-7-generic": "gfx117.",
    "gfx12-generic": "gfx120.",
    "gfx12-5-generic": "gfx125.",
}
# Names of products that give only the chip.
_FAMILIES = {"mi100": "gfx908", "mi2[15]0x?": "gfx90a", "mi3(0[08]|25)[ax]?": "gfx942", "mi35[05]x?": "gfx950"}

# By generation: the chips, and the beginnings of mnemonics that no other chip of that generation has.
TELLING_MNEMONICS = {
    9: {
        "gfx950": r"v_mfma_(scale|\w+_f8f6f4|f32_(16x16x32|32x32x16)_b?f16|i32_(16x16x64|32x32x32)_i8)|v_bitop3_"
        r"|v_permlane(16|32)_swap|v_cvt_scalef32_|v_cvt_pk_b?f16_f32|v_prng_|v_m(ax|in)imum3_|ds_read_b\d+_tr_"
        r"|global_load_lds_dwordx",
        "gfx94.": r"v_mfma_\w+_xf32",
        "gfx94.|gfx950": r"v_mfma_\w+x\d+_(\d+b_)?(b?f|fp|i)\d|v_smfmac_|v_lshl_add_u64|v_mov_b64|buffer_inv$",
        "gfx908|gfx90a": r"v_mfma_\w+x\d+(b?f|i)\d",
        "gfx90a|gfx94.|gfx950": r"v_pk_(fma|mul|add)_f32|v_pk_mov_b32|v_accvgpr_mov_",
    },
    11: {"gfx117.": r"v_swmmac_|v_(wmma|cvt|dot4)_\w*[bf][fp]8"},
    12: {"gfx125.": r"s_wait_(xcnt|tensorcnt|asynccnt)|s_set_vgpr_msb|tensor_|global_\w+_async_|v_wmma_scale"},
}


def chips_matching(pattern: str) -> tuple[Chip, ...]:
    """The chips whose names match, in the order of the pattern's alternatives."""
    matches = (chip for part in pattern.split("|") for name, chip in CHIPS.items() if re.fullmatch(part, name))
    return tuple(dict.fromkeys(matches))


@lru_cache(maxsize=64)
def possible_chips(name: str) -> tuple[Chip, ...]:
    """The chip of that name, those that a generation's name can stand for, or none if the name is unknown."""
    return (CHIPS[name],) if name in CHIPS else chips_matching(_GENERATIONS.get(name, ""))


@lru_cache(maxsize=64)
def chip_named(name: str) -> Chip:
    """The chip of that name. For any other name, the commonest chip of the generation that it names."""
    generation = re.match(r"gfx(9|1[012])|", name)
    chips = possible_chips(name) or possible_chips(generation[0] if generation and generation[0] else "gfx12")
    return chips[0] if len({chip.lds_block for chip in chips}) == 1 else replace(chips[0], lds_block=0)


def narrowed(chips: Iterable[Chip], mnemonics: Iterable[str]) -> tuple[Chip, ...]:
    """Those of the chips that have all of these instructions, as far as `TELLING_MNEMONICS` can tell."""
    chips, distinct = tuple(chips), set(mnemonics)
    for generation in {chip.generation for chip in chips}:
        for names, mnemonic in TELLING_MNEMONICS.get(generation, {}).items():
            if any(map(re.compile(mnemonic).match, distinct)):
                chips = tuple(chip for chip in chips if re.fullmatch(names, chip.name))
    return chips


def chips_running(name: str, mnemonics: Iterable[str]) -> tuple[Chip, ...]:
    """The chips that a capture can be from, by the name in its files and, if that is a generation's, by its code."""
    chips, distinct = possible_chips(name), set(mnemonics)
    if name not in _GENERATIONS:
        return chips
    whole_generation = (chip for chip in CHIPS.values() if chip.generation == chips[0].generation)
    return narrowed(chips, distinct) or narrowed(whole_generation, distinct) or chips


def product_named(text: str | None) -> Product | None:
    """The product that a text such as "AMD Instinct MI350X" or "rx7900xtx" names."""
    letters = _letters(text or "")
    return next((product for product in PRODUCTS if _letters(product.name) in letters), None)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def chip_from_option(given: str) -> Chip:
    """The chip that `--gpu` names, as `rocminfo` or `--offload-arch` writes it, or by its product."""
    name = given.strip().lower().partition(":")[0]
    if product := product_named(name):
        return CHIPS[product.chip]
    name = next((chip for family, chip in _FAMILIES.items() if re.fullmatch(family, name)), name)
    if name not in CHIPS:
        known = ", ".join(sorted((name for name in CHIPS if name not in _GENERIC_TARGETS), key=lambda n: (len(n), n)))
        products = ", ".join(product.name for product in PRODUCTS)
        raise UsageError(f"--gpu {given}: there is no such chip; there are {known}, and the products {products}")
    return CHIPS[name]


def chosen_gpu(gpu: Gpu, option: str | None, file: str, mnemonics: Iterable[str] = ()) -> Gpu:
    """The GPU that a file names, with the chip and the product of `--gpu`. The file and its code must allow them."""
    if not option:
        return gpu
    chip = chip_from_option(option)
    if not _can_be(gpu.name, chip):
        raise Gpu2PerfettoError(f"{file}: was recorded on {gpu.name}, so --gpu {option} is wrong; leave it out")
    if foreign := next((mnemonic for mnemonic in sorted(set(mnemonics)) if not narrowed([chip], [mnemonic])), None):
        raise Gpu2PerfettoError(f"{file}: its code has {foreign}, which {chip.name} lacks, so --gpu {option} is wrong")
    product = None if product_named(gpu.product) else product_named(option)
    return replace(gpu, name=chip.name, product=product.name if product else gpu.product)


def _can_be(name: str, chip: Chip) -> bool:
    """Whether files that give this name can be from that chip."""
    if name in _GENERATIONS and name != "mi400":
        return chip.generation == chip_named(name).generation
    return name == chip.name or chip in chips_matching(_GENERIC_TARGETS.get(name) or _GENERATIONS.get(name, ""))
