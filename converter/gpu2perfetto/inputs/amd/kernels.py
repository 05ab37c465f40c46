"""What the code says about a kernel."""

from collections.abc import Sequence

from gpu2perfetto.inputs.amd.addresses import Pc
from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.model.capture import Kernel
from gpu2perfetto.text import demangled


def kernel_named(symbol: str) -> Kernel:
    return Kernel(demangled(symbol.removesuffix(".kd")), symbol)


def kernel_at(pc: Pc, code_json: CodeJson, library: Library, fallback: str) -> Kernel:
    """The symbol need not be at the address itself: a kernel with preloaded arguments starts further on."""
    symbol = code_json.function_at(pc)
    if not symbol and (found := library.get(pc.code_object)):
        with library.tolerant():
            holder = found.function_at(pc.address)
            symbol = holder.symbol if holder else ""
    home = f" of code object {pc.code_object}" if pc.code_object else ""
    return kernel_named(symbol or fallback) if symbol or fallback else Kernel(f"kernel at {pc.address:#x}{home}", "")


def described_resources(kernels: Sequence[Kernel], homes: Sequence[int], library: Library) -> dict[str, int]:
    """From the first kernel's descriptor. It is preferred to rocprofv3, which can halve gfx950's VGPR count."""
    for kernel, home in zip(kernels, homes, strict=True):
        if kernel.symbol and (found := library.get(home)):
            with library.tolerant():
                return found.resources(kernel.symbol)
    return {}
