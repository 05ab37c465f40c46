"""Names the chip of an .rgp file, which a chunk list gives only by Mesa's name for it."""

from collections.abc import Iterable

from gpu2perfetto.inputs.amd.sqtt.layout import Dialect
from gpu2perfetto.inputs.rgp.contents import Device
from gpu2perfetto.model.chips import CHIPS
from gpu2perfetto.model.dispatches import Gpu

# Later chips have names such as GFX1151, which need no table.
MESA_NAMES = {
    "vega10": "gfx900", "raven": "gfx902", "vega12": "gfx904", "vega20": "gfx906", "raven2": "gfx909",
    "renoir": "gfx90c", "navi10": "gfx1010", "navi12": "gfx1011", "navi14": "gfx1012", "navi21": "gfx1030",
    "navi22": "gfx1031", "navi23": "gfx1032", "vangogh": "gfx1033", "navi24": "gfx1034", "rembrandt": "gfx1035",
    "raphael_mendocino": "gfx1036", "navi31": "gfx1100", "navi32": "gfx1101", "navi33": "gfx1102",
    "phoenix": "gfx1103", "phoenix2": "gfx1103", "strix1": "gfx1150", "strix_halo": "gfx1151", "krackan1": "gfx1152",
}  # fmt: skip
POSSIBLE_MHZ = range(100, 10_000)
POSSIBLE_WAVE_SLOTS = range(1, 33)


def gpu_of(device: Device, dialect: Dialect, code_targets: Iterable[str | None]) -> Gpu:
    """`code_targets` are those of compute kernels. Mesa's ELF files name one chip for a whole generation.

    tinygrad calls every GPU NAVI31, so the device's description holds only if its name fits the streams and the code.
    """
    named = device.target or MESA_NAMES.get(device.product.lower(), device.product.lower())
    fitting = (
        name for name in (*code_targets, named) if name in CHIPS and CHIPS[name].generation == dialect.generation
    )
    name = next(fitting, None) or dialect.name
    if named in CHIPS and named != name:
        return Gpu(name)
    mhz = device.rated_hz // 10**6
    slots = device.wave_slots if device.wave_slots in POSSIBLE_WAVE_SLOTS else 0
    return Gpu(name, device.product, mhz if mhz in POSSIBLE_MHZ else 0, slots)
