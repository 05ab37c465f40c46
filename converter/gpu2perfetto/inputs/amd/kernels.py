"""What the code says about a kernel."""

from collections.abc import Sequence

from gpu2perfetto.common.text import demangled
from gpu2perfetto.inputs.amd.addresses import Pc
from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.model.capture import Kernel


def kernel_named(symbol: str) -> Kernel:
    return Kernel(demangled(symbol.removesuffix(".kd")), symbol)


def kernel_at(pc: Pc, code_json: CodeJson, library: Library, fallback: str) -> Kernel:
    """The symbol need not be at the address itself: a kernel with preloaded arguments starts further on."""
    symbol = code_json.function_at(pc)
    if not symbol and (code_object := library.get(pc.code_object)):
        with library.tolerant():
            holder = code_object.function_at(pc.address)
            symbol = holder.symbol if holder else ""
    home = f" of code object {pc.code_object}" if pc.code_object else ""
    return kernel_named(symbol or fallback) if symbol or fallback else Kernel(f"kernel at {pc.address:#x}{home}", "")


def with_launch(resources: dict[str, int], launched: dict[str, int]) -> dict[str, int]:
    """What a launch's registers say, over what other files do. It does not give its wave size, so its VGPRs yield."""
    if "lds_bytes" in resources:
        launched = {name: value for name, value in launched.items() if name != "lds_blocks"}
    return resources | launched | ({"vgprs": resources["vgprs"]} if "wave_size" in resources else {})


def described_resources(kernels: Sequence[Kernel], homes: Sequence[int], library: Library) -> dict[str, int]:
    """From the first kernel's descriptor. It is preferred to rocprofv3, which can halve gfx950's VGPR count."""
    for kernel, home in zip(kernels, homes, strict=True):
        if kernel.symbol and (code_object := library.get(home)):
            with library.tolerant():
                return code_object.resources(kernel.symbol)
    return {}
