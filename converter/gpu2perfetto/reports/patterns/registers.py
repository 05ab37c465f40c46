"""A profile's live registers: the listing's column, their peak, and how many to free for another wave."""

from gpu2perfetto.analysis.occupancy import VGPRS, OccupancyModel, limits_on
from gpu2perfetto.common.columns import Column, Picked, objects
from gpu2perfetto.model.chips import Chip
from gpu2perfetto.model.patterns import Registers
from gpu2perfetto.model.register_liveness import NOT_KNOWN
from gpu2perfetto.model.se_trace import SIMDS
from gpu2perfetto.model.table import Ints
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode

_SMALLEST_GRANULE = 4  # VGPRs


def live_column(executed: ExecutedCode) -> Column:
    """Give the live VGPRs of each row of the code, or None where they are not known."""
    live = executed.code.live_vgprs(executed.on_chip)
    return Picked(objects([*range(live.max(initial=0) + 1), None]), live)  # NOT_KNOWN picks the last


def registers_of_kernel(
    executed: ExecutedCode, listed: Ints, model: OccupancyModel, limited_by: str | None
) -> Registers | None:
    """Find the peak among the listed rows, which need not have run. It is known only if all that ran are."""
    live = executed.code.live_vgprs(executed.on_chip)
    if not len(listed) or NOT_KNOWN in live[executed.code_row[: executed.placed]]:
        return None
    row = listed[live[listed].argmax()]
    to_free = _to_free(model, executed.on_chip.chip) if limited_by == VGPRS else None
    return Registers(int(live[row]), int(executed.code.pc[row]), model.resources.get("vgprs"), to_free)


def _to_free(model: OccupancyModel, chip: Chip) -> int | None:
    """Count the allocated VGPRs that stand in the way of more waves, unless another limit is known to do so too.

    Waves come by the workgroup, so a SIMD may need room for more than one.
    """
    resources, allocated = model.resources, model.resources["vgprs"]
    together = max(resources.get("workgroup_size", 0) // (resources.get("wave_size", chip.wave_size) * SIMDS), 1)
    wanted = (model.limits[VGPRS] // together + 1) * together
    if any(waves < wanted for resource, waves in model.limits.items() if resource != VGPRS):
        return None
    counts = range(allocated - allocated % _SMALLEST_GRANULE, 0, -_SMALLEST_GRANULE)
    fitting = (count for count in counts if (limits_on(chip, resources | {"vgprs": count})[VGPRS] or 0) >= wanted)
    return next((allocated - count for count in fitting), None)
