"""GPUs and kernel dispatches as the host saw them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Gpu:
    """A GPU as the files describe it. `name` is the chip, or else its generation.

    `product`, `cus` and `ses` are None where they are not known, and the other numbers are then 0. `cus` and `ses`
    count the whole GPU, or the partition that the program saw. On RDNA a WGP counts as two CUs.
    """

    name: str
    product: str | None = None
    max_clock_mhz: int = 0
    max_waves_per_simd: int = 0
    wave_size: int = 0
    cus: int | None = None
    ses: int | None = None


@dataclass(frozen=True)
class Dispatch:
    """One kernel launch, in host nanoseconds on boottime. Both times are 0 if the file has none.

    `node` is the GPU's number in its run. `resources` has those of vgprs (accumulation registers included), sgprs,
    lds_bytes, scratch_bytes, workgroup_size and grid_size (both in work-items) that are known. `counters` are the
    launch's totals from a `--pmc` run, by name.
    """

    id: int
    kernel: str
    start_ns: int
    end_ns: int
    node: int
    queue: int
    resources: dict[str, int] = field(default_factory=dict)
    counters: dict[str, float] = field(default_factory=dict)
    # Not every form of results file has the following, so they do not tell two dispatches apart.
    static_lds_bytes: int | None = field(default=None, compare=False)  # without what the launch allocates
    kernel_id: int | None = field(default=None, compare=False)  # an autotuner's variants share a name, but not this
    recorded_name: str = field(default="", compare=False)  # as rocprofv3 wrote it, which may still be mangled


@dataclass(eq=False)
class KernelTrace:
    """The dispatches of one run. `incidental` says that it only accompanies a capture, and does not set the ruler."""

    run: str
    file: str
    gpus: dict[int, Gpu]  # by node
    dispatches: list[Dispatch]
    incidental: bool

    @property
    def has_times(self) -> bool:
        """Whether the dispatches are timed. A counter file from before ROCm 6.3 has no times."""
        return any(dispatch.end_ns for dispatch in self.dispatches)
