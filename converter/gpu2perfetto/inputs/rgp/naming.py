"""Names a dispatch, and says what it needs. Graphics drivers call every compute shader _amdgpu_cs_main."""

from gpu2perfetto.inputs.amd.kernels import kernel_named
from gpu2perfetto.inputs.amd.raw.survey import RSRC1, RSRC2
from gpu2perfetto.inputs.rgp.commands import ApiEvent, hash_text
from gpu2perfetto.inputs.rgp.launches import INITIATOR, Launches
from gpu2perfetto.inputs.rgp.marker_layout import APPLICATION_EVENTS, UNKNOWN_EVENT
from gpu2perfetto.inputs.rgp.marker_words import fields_of
from gpu2perfetto.inputs.rgp.pipelines import Pipeline
from gpu2perfetto.model.capture import UNKNOWN_KERNEL, Kernel
from gpu2perfetto.model.chips import WAVE64, Chip

DRIVER_SYMBOL = "_amdgpu_"  # how the entry points of all graphics drivers begin
WAVE32 = 32
LARGEST_GRID = 2**62


def symbol_at(pipeline: Pipeline | None, address: int) -> str:
    """The kernel's own name, if it has one, as those of HIP and OpenCL do."""
    function = pipeline.code.function_at(address - pipeline.load.base) if pipeline and pipeline.code else None
    return function.symbol if function and not function.symbol.startswith(DRIVER_SYMBOL) else ""


def kernel_of(address: int, pipeline: Pipeline | None, symbol: str, event: ApiEvent | None) -> Kernel:
    """By its symbol, else its innermost label, else its pipeline's name or hash.

    With no symbol, the hash stands in for one, so that --kernel finds a dispatch by that too.
    """
    if symbol:
        return kernel_named(symbol)
    known_as = pipeline.known_as if pipeline else None
    api_hash = known_as.api_hash if known_as else event.pipeline if event else None
    by_hash = f"pipeline {hash_text(api_hash)}" if api_hash else ""
    label = next(filter(None, reversed(event.command.labels)), "") if event else ""
    if name := label or (known_as.name if known_as else ""):
        return Kernel(name, by_hash)
    if not (by_hash or address):
        return UNKNOWN_KERNEL
    name, what = by_hash or f"kernel at {address:#x}", event.command.name if event else UNKNOWN_EVENT
    by_driver = what not in APPLICATION_EVENTS and not what.startswith(UNKNOWN_EVENT)
    return Kernel(f"{name} ({what})" if by_driver else name, by_hash)


def launch_resources(launches: Launches, row: int, event: ApiEvent | None, chip: Chip) -> dict[str, int]:
    """What the launch's registers say. `grid_size` is in work-items."""
    threads, initiator = int(launches.threads[row]), fields_of(INITIATOR, int(launches.initiator[row]))
    if not threads:
        return {}
    rsrc1, rsrc2 = fields_of(RSRC1, int(launches.rsrc1[row])), fields_of(RSRC2, int(launches.rsrc2[row]))
    wave_size = (WAVE32 if initiator.wave32 else WAVE64) if initiator.launch else chip.wave_size
    resources = {"workgroup_size": threads, "wave_size": wave_size}
    resources["vgprs"] = chip.vgprs_in_blocks(rsrc1.vgprs + 1, wave_size)
    if chip.lds_block or not rsrc2.lds:
        resources["lds_bytes"] = rsrc2.lds * chip.lds_block
    size = int(launches.workgroups[row]) * (1 if initiator.counts_threads else threads)
    if 0 < (grid_size := event.workgroups * threads if event and event.workgroups else size) < LARGEST_GRID:
        resources["grid_size"] = grid_size
    return resources
