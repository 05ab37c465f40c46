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
    """Find the kernel that holds the pc. With preloaded arguments, waves start some way after its symbol."""
    symbol = code_json.function_at(pc)
    if not symbol and (code_object := library.get(pc.code_object)):
        with library.tolerant():
            holder = code_object.function_at(pc.address)
            symbol = holder.symbol if holder else ""
    home = f" of code object {pc.code_object}" if pc.code_object else ""
    return kernel_named(symbol or fallback) if symbol or fallback else Kernel(f"kernel at {pc.address:#x}{home}", "")


def with_launch(resources: dict[str, int], launched: dict[str, int]) -> dict[str, int]:
    """Update the resources by a launch's registers. Those lack the wave size, so a wave64's stated VGPRs stay."""
    if "lds_bytes" in resources:
        launched = {name: value for name, value in launched.items() if name != "lds_blocks"}
    return resources | launched | ({"vgprs": resources["vgprs"]} if "wave_size" in resources else {})


def described_resources(kernels: Sequence[Kernel], homes: Sequence[int], library: Library) -> dict[str, int]:
    """Read the first kernel's resources from its descriptor, since rocprofv3 can halve gfx950's VGPRs."""
    for kernel, home in zip(kernels, homes, strict=True):
        if kernel.symbol and (code_object := library.get(home)):
            with library.tolerant():
                return code_object.resources(kernel.symbol)
    return {}
