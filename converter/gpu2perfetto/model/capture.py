"""A thread trace of one GPU, outlined up front and read one SE at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from gpu2perfetto.model.code import Code
from gpu2perfetto.model.dispatches import Dispatch, Gpu
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.recording import Recording
from gpu2perfetto.model.se_reader import SeReader
from gpu2perfetto.model.se_trace import Waves
from gpu2perfetto.model.table import Flags, Ints
from gpu2perfetto.model.whole_gpu import MeasuredCounters

# Says which waves are wanted, so that a reader need not read the instructions of the others.
WaveFilter: TypeAlias = Callable[[Waves], Flags]


@dataclass(frozen=True)
class Kernel:
    """A kernel that waves ran."""

    name: str  # demangled
    symbol: str
    aliases: tuple[str, ...] = ()  # other names by which --kernel finds it, such as the labels around its dispatch


UNKNOWN_KERNEL = Kernel("unknown kernel", "")


@dataclass(eq=False)
class SeSummary:
    """What must be known of every SE before the first can be drawn."""

    se: int
    first_wave: int | None  # the first start that was seen
    earliest: int  # begin of the first wave, started or not
    latest: int  # end of the last
    launch: int | None
    realtime: Ints  # rows of (cycle, realtime tick)
    wave_slots: Ints  # those that held a wave
    waves: int
    # Guesses from the numbers of tokens or the sizes of files, by which a budget is spread.
    instructions: int
    words: int = 0

    @property
    def records(self) -> int:
        """A measure of the work that the SE takes."""
        return self.instructions + self.waves + self.words


@dataclass(eq=False)
class Contents:
    """A capture's code, and the way to its SEs."""

    code: Code
    open_se: Callable[[int, WaveFilter], SeReader]  # by SE number; any thread may call it
    problems: list[LocatedProblem] = field(default_factory=list)


@dataclass(eq=False)
class Capture:
    """One start-to-stop trace on one GPU. `file` is the one that stands for it in messages."""

    run: str
    agent: int | None
    dispatch: int | None
    file: str
    form: str  # raw, decoded or rgp
    generation: int
    gpu: Gpu
    kernels: list[Kernel]
    summaries: list[SeSummary]
    contents: Callable[[], Contents]
    counter_names: list[str] = field(default_factory=list)
    realtime_hz: int = 0  # 0 if unknown
    resources: dict[str, int] = field(default_factory=dict)  # vgprs, sgprs, lds_bytes, workgroup_size, grid_size
    host: Dispatch | None = None
    problems: list[LocatedProblem] = field(default_factory=list)
    snapshot_folder: Path | None = None  # where rocprofv3's copies of the source files would be
    recording: Recording | None = None  # the .rgp file whose time axis it shares with other captures
    measured: MeasuredCounters | None = None  # from --pmc runs of the same launch

    @property
    def kernel(self) -> str:
        return ", ".join(dict.fromkeys(k.name for k in self.kernels if k != UNKNOWN_KERNEL)) or UNKNOWN_KERNEL.name
