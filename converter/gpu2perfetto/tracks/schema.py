"""Declares each kind of track that SQL reads or that has a fixed place: its name, order, view and arguments.

A Perfetto track can carry nothing but a description. So a description is a sentence for the reader, then `SQL: ` and
the name of the view, then the track's arguments as JSON:

    Modelled: a pipe works on one instruction at a time. SQL: att_pipe {"se": 0, "cu": 1, "simd": 2, "pipe": "LDS"}

The views take these names from here: in their files, `@PIPES` stands for 'att_pipe' and `@PIPES.simd` for '$.simd'.
Released traces hold them too, so a view or an argument can be added but never renamed. This module imports nothing
heavy, since `gpu2perfetto views` needs it.
"""

import json
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from gpu2perfetto.perfetto.canvas import Canvas

Argument: TypeAlias = int | str | None

VIEW_MARK = "SQL: "
RATE_BITS = 16  # a wave's `rate` is the cycles in a nanosecond, in fixed point
_FROM_VIEW_MARK = re.compile(rf" ?{VIEW_MARK}\w+(?: \{{.*\}})?\Z", re.DOTALL)


@dataclass(eq=False)
class TrackKind:
    """Declares a kind of track.

    `title` is the name of its tracks, with a `{field}` for each part that differs among them.

    `rank` orders it among its siblings. Perfetto orders top-level tracks by name instead.
    """

    title: str
    rank: int = 0
    about: str = ""
    view: str = ""
    arguments: tuple[str, ...] = ()

    def description(self, clean: Callable[[str], str], fields: Mapping[str, Argument]) -> str:
        """Write the description of a track.

        `clean` redacts the arguments before they become JSON, which it could break.
        """
        values = {name: clean(value) if isinstance(value := fields[name], str) else value for name in self.arguments}
        mark = VIEW_MARK + self.view if self.view else ""
        return " ".join(filter(None, (self.about, mark, json.dumps(values, ensure_ascii=False) if values else "")))

    def track(self, canvas: "Canvas", parent: int, position: int = 0, key: Hashable = None, **fields: Argument) -> int:
        """Give the slice track or group with these fields in its title and arguments. `position` adds to the rank."""
        description = canvas.verbatim(self.description(canvas.clean, fields))
        return canvas.track(parent, self.title.format_map(fields), self.rank + position, description, key)

    def counter_track(
        self, canvas: "Canvas", parent: int, position: int = 0, axis: tuple[str, str] = ("", ""), **fields: Argument
    ) -> int:
        """Give the same for a counter. `axis` is its unit, and a key that siblings with one y axis share."""
        description = canvas.verbatim(self.description(canvas.clean, fields))
        return canvas.counter_track(parent, self.title.format_map(fields), self.rank + position, description, *axis)


def without_view(description: str) -> str:
    """Take the view out of the description of a track that is copied from another trace, so that no view reads it."""
    return _FROM_VIEW_MARK.sub("", description)


# The summaries. The titles are chosen to sort in this order at the top level, above "GPU", "Notes" and "SIMD".
COMPARISON = TrackKind("A against B", 0, "How B differs from A. Select a slice to read all of it.")
VERDICT = TrackKind(
    "Bottleneck{gpu_tag}",
    1,
    "Not a timeline: what bounds the whole dispatch. Select a slice to read all of it, and for an arrow to an example.",
)
FINDINGS = TrackKind("More findings (not time)", -1, VERDICT.about)
BOUNDS = TrackKind("SIMD cycles by bound (not time)", 0, "A slice's width is its share of the SIMD cycles.")
BUSY_CUS = TrackKind("Busy CUs{gpu_tag}{of_all}", 1, "The CUs of the traced SEs that hold a wave.")
CAUSES = TrackKind(
    "Causes, where best seen", 2, "Each slice lasts as long as the instruction or iteration that it marks."
)
LIVE_VGPRS = TrackKind(
    "Live VGPRs in the typical iteration",
    0,
    "From the code: the VGPRs that are live at each instruction of that iteration. It is drawn as 0 outside of it.",
)
ICICLE = TrackKind(
    "Cycles by code (not time)",
    3,
    "A slice's width is its share of the SIMD cycles: the kernel, its loops, inlined calls, lines and instructions.",
)
REASONS = TrackKind(
    "Reasons for stall (not time)", 4, "The key to the slots' colours. A slice's width is its share of the stall."
)
ROW_NOTE = TrackKind("About this row", 10**9)

# A GPU's track, and its children.
CAPTURES = TrackKind(
    "GPU {name} ({unit})", 0, "Each thread trace, from its first wave to the end of its last.", "att_capture"
)
HOST_DISPATCHES = TrackKind("All dispatches", 10, view="host_dispatch")
HOST_DISPATCHES_IN_ORDER = TrackKind(
    "All dispatches (order only)",
    10,
    "Only their order is true on a ruler of cycles; --time ns draws them in real time.",
    "host_dispatch",
)
HOST_COUNTERS_GROUP = TrackKind("Counters of each dispatch", 11)
HOST_COUNTERS = TrackKind(
    "{name}",
    about="From rocprofv3 --pmc. Each value is the total of one dispatch on the whole GPU.",
    view="host_counter",
    arguments=("name",),
)
PROBLEMS = TrackKind("Problems", 500, "Losses, omissions and guesses, each where it happened.", "att_problem")
WHOLE_GPU_GROUP = TrackKind("Clock and rates", 600)
CLOCK = TrackKind("Shader clock", 0, "Measured between the samples of the realtime counter.")
MATRIX_RATE = TrackKind("Matrix FLOP/s (estimated)", 1, "What the traced waves executed, scaled to the whole GPU.")
BYTE_RATE = TrackKind("Bytes a second (estimated)", 2, "What the traced waves requested, scaled to the whole GPU.")
BYTES_IN_FLIGHT = TrackKind(
    "Bytes in flight (modelled)", 3, "An upper bound for one CU: a load counts until the wait that covers it ends."
)
TRACED_CU = TrackKind("{cu_title}", 1000)
OCCUPANCY_GROUP = TrackKind("Occupancy", 10**8)
OCCUPANCY = TrackKind("SE {se} occupancy", about="Waves resident on all CUs of the SE.")
COUNTER_GROUPS = TrackKind("Hardware counters", 10**8 + 1)
COUNTER_GROUP = TrackKind("{name}")
COUNTERS = TrackKind(
    "{name} {cu_title}",
    about="A sample counts the interval that ends at it. Zeros with no arguments are added where the hardware sent no "
    "sample, which it does not for all zeros.",
    view="att_counter",
    arguments=("name",),
)
DERIVED_GROUPS = TrackKind("Derived counters", 10**8 + 2)
DERIVED_COUNTERS = TrackKind(
    "{name} {cu_title}",
    about="Computed by --derive from the hardware counters of the interval that ends at a sample. It is drawn as "
    "0 where it is undefined.",
)
MARKER_VALUES_GROUP = TrackKind("Marker values", 10**8 + 4)
MARKER_VALUES = TrackKind("{name} ({cu_title})")
EVENTS_GROUP = TrackKind("Events", 10**8 + 5)
EVENTS = TrackKind("SE {se} events")
OTHER_CUS = TrackKind("Other CUs", 10**8 + 6, "Waves whose instructions are not traced.")
OTHER_WAVES = TrackKind("{cu_title}", 0, "Waves, named after their kernel, with their markers inside.", "att_wave")

# The tracks of a wave slot. Those of one slot have equal arguments, by which the views find a slice's wave.
_SLOT = ("gpu", "se", "cu", "simd", "slot")
STATES = TrackKind("{slot_title} states", 0, "What the wave does, coloured by why it is held up.", "att_state", _SLOT)
MARKED_WAVES = TrackKind("{slot_title} markers", 1, OTHER_WAVES.about, "att_wave", _SLOT)
REGIONS = TrackKind(
    "{slot_title} regions",
    1,
    "A wave's runs through named regions, or the main loop's stages.",
    "att_region",
    _SLOT,
)
WAVES = TrackKind("{slot_title} waves", 2, OTHER_WAVES.about, "att_wave", _SLOT)
INSTRUCTIONS = TrackKind(
    "{slot_title} instructions",
    3,
    "From the first attempt to issue, so the stall is included.",
    "att_instruction",
    _SLOT,
)
LOOPS = TrackKind("{slot_title} loops", 4, "One slice for each execution of a loop's head.", "att_iteration", _SLOT)

# The tracks of a SIMD.
PIPES_GROUP = TrackKind("SIMD {simd} pipes (modelled)")
PIPES = TrackKind(
    "SIMD {simd} {pipe} (modelled)",
    about="Modelled: a pipe works on one instruction at a time, from its issue. The matrix unit's time comes from the "
    "instruction's shape; the others have only the time to issue.",
    view="att_pipe",
    arguments=("se", "cu", "simd", "pipe"),
)
UTILISATION = TrackKind("SIMD {simd} {pipe} utilisation (modelled)", 1)
OTHER_SIMD = TrackKind(
    "Other SIMD memory",
    about="Memory instructions of the SIMD that shares the traced one's memory path.",
    view="att_other_simd",
)

# What the trace says about itself.
NOTES = TrackKind("Notes from gpu2perfetto", about="Not a timeline: select a slice to read it.")
ABOUT = TrackKind("About this trace")
LINK = TrackKind("Link with the SQL views", 1)
VIEW_TEXT = TrackKind("Text of the SQL views", 2)
TOTALS = TrackKind(
    "Totals", 10**8 + 7, "Not a timeline: sums over each whole capture, drawn or not, as JSON.", "att_hotspot"
)

# The items of a row of the totals. Format 1 ends before `reason`.
HOTSPOT = ("code_object", "pc", "text", "source", "hits", "latency", "stall", "idle", "hidden", "reason")

# The tables of a profile that are stored beside those rows, and the items of their rows.
STATE_SUMS = ("state", "cycles")
CLASS_SUMS = ("category", "hits", "latency", "stall", "idle", "exposed")
REASON_SUMS = ("reason", "stall")
MNEMONIC_SUMS = ("mnemonic", "reason", "hits", "latency", "stall", "idle", "exposed")
PIPE_SUMS = ("pipe", "cycles", "share")
LOOP_SUMS = ("pc", "count", "entries", "cycles", "min", "mean", "max", "source")
MARKER_SUMS = ("name", "count", "unfinished", "cycles", "min", "mean", "max")
OCCUPANCY_SUMS = ("peak",)
SUMS: dict[str, tuple[str, ...]] = {
    "states": STATE_SUMS,
    "classes": CLASS_SUMS,
    "reasons": REASON_SUMS,
    "mnemonics": MNEMONIC_SUMS,
    "pipes": PIPE_SUMS,
    "loops": LOOP_SUMS,
    "markers": MARKER_SUMS,
    "occupancy": OCCUPANCY_SUMS,
}

# The further tables, from format 3. A cause's row ends with its example, which begins `offset` ns after its capture.
CAUSE_ROWS = (
    "rank",
    "kind",
    "bound",
    "share",
    "pc",
    "source",
    "title",
    "advice",
    "wave",
    "offset",
    "category",
    "cycles",
)
WAIT_ROWS = ("code_object", "pc", "memory_code_object", "memory_pc", "counter", "count")
CHANGE_ROWS = ("place", "a", "b", "change")

# SmartPerf. `capture` is the name of the group.
SDK_COUNTERS = TrackKind(
    "{name}", about="A counter of a SmartPerf plugin.", view="sdk_counter", arguments=("plugin", "id", "capture")
)
SDK_SLICES = TrackKind(
    "{name}", about="A track of a SmartPerf plugin.", view="sdk_slice", arguments=("plugin", "id", "capture")
)
SDK_OBJECTS = TrackKind("Declared, with no data", about="One instant each, with no time.", view="sdk_object")

# Intel.
COMPILATIONS = TrackKind(
    "{name}", about="What the compiler counted. The entry's place and width mean nothing.", view="visa_kernel"
)

# Radeon GPU Profiler.
RGP_QUEUE_EVENTS = TrackKind(
    "{queue} submissions", 20, "Timed by the driver, on the GPU's clock.", "rgp_queue_event", ("queue",)
)
RGP_COMMANDS = TrackKind(
    "{queue} commands", 200, "Timed by the command processor, ahead of the waves.", "rgp_marker", ("queue",)
)
RGP_COUNTERS_GROUP = TrackKind("GPU counters", 10**8 + 3)
RGP_COMPONENTS_GROUP = TrackKind("Components of the rates", 10**6)
RGP_COUNTERS = TrackKind(
    "{name}",
    about="Of the whole GPU. Each value is drawn over the interval that it counts.",
    view="rgp_counter",
    arguments=("name", "unit"),
)

# The views that lose rows when a budget leaves out things of each name.
VIEWS_OF_PARTS = {
    "waves": ("att_wave",),
    "instructions": ("att_instruction", "att_wait"),
    "states": ("att_state",),
    "loop iterations": ("att_iteration",),
    "markers": ("att_marker", "att_shaderdata", "att_region"),
    "runs of regions": ("att_region",),
    "pipe periods": ("att_pipe",),
    "instructions of the other SIMD": ("att_other_simd",),
    "counter samples": ("att_counter",),
    "rows of att_hotspot": ("att_hotspot",),
    "tables of sums": ("_g2p_sum", "att_cause"),
    "dispatches": ("host_dispatch", "host_counter"),
}
