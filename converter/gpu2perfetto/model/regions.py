"""The executions of regions, which are the named parts of a kernel."""

from dataclasses import dataclass

from gpu2perfetto.model.table import Flags, Ints, Table


@dataclass(eq=False)
class Executions(Table):
    """Runs of waves through regions, in order of wave and begin, so that a region comes before what it holds.

    `region` is a position in the profile's `regions`, and `depth` counts the regions around it. Regions that only
    overlap in the code need not nest in time. The times are on the axis of the wave's SE. An execution is `bridged` if
    it spans short gaps, in which the wave ran instructions of other regions.
    """

    wave: Ints  # the wave's id in the job
    se: Ints
    wave_slot: Ints
    region: Ints
    begin: Ints
    end: Ints
    depth: Ints
    bridged: Flags
