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
    """One kernel launch, in host nanoseconds on boottime.

    `node` is the GPU's number in its run. `resources` has those of vgprs (accumulation registers included), sgprs,
    lds_bytes, scratch_bytes, workgroup_size and grid_size (both in work-items) that are known.
    """

    id: int
    kernel: str
    start_ns: int
    end_ns: int
    node: int
    queue: int
    resources: dict[str, int] = field(default_factory=dict)


@dataclass(eq=False)
class KernelTrace:
    """All dispatches of one run. `incidental` says that it was only found lying beside a capture."""

    run: str
    file: str
    gpus: dict[int, Gpu]  # by node
    dispatches: list[Dispatch]
    incidental: bool
