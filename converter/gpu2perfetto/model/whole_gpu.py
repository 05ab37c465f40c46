"""The parts of a profile that are about the whole GPU, and not one CU: the launch, its work, rates and counters."""

from dataclasses import dataclass
from enum import IntEnum

from gpu2perfetto.model.table import Ints

FEW_WORKGROUPS, PARTIAL_ROUND, UNEQUAL = "few_workgroups", "partial_round", "unequal"
SHORT, LEAVE_AT_ONCE = "short", "leave_at_once"
BELOW_ROOF, AT_ROOF, CACHED = "below", "at", "cached"

# What is summed in each step of a capture's time: matrix FLOPs, the bytes that one lane loads and stores, and the
# bytes that it loads times the cycles for which they are in flight.
Traffic = IntEnum("Traffic", "FLOPS LOADED STORED IN_FLIGHT", start=0)
STEPS = 128


@dataclass(frozen=True)
class Launch:
    """How the dispatch used the CUs of the traced SEs. The shares are of their time, from first wave to last.

    A CU is `busy` while it holds a wave, and `unused` if it never gets one. `early` is the time after its last wave,
    and `late` the time before its first. `kinds` names the kinds of loss. If the CUs are not `counted`, then `cus` has
    only those that the waves show, and `busy` is an upper bound.
    """

    cus: int
    cus_used: int
    busy: float
    unused: float
    early: float
    late: float
    waves_waited: bool
    kinds: tuple[str, ...]
    text: str | None
    advice: str | None
    counted: bool = True


@dataclass(frozen=True)
class Work:
    """The matrix FLOPs that the waves of the traced SEs executed, and the bytes that they requested from memory."""

    matrix_flops: float
    requested_bytes: float


@dataclass(frozen=True)
class Rates:
    """How fast the whole GPU worked, and how near that is to its limits.

    The FLOPs are executed ones, and the bytes requested ones. `bytes_in_flight` is an upper bound, for one CU.
    `memory_roof` is below, at or cached. It goes by `bandwidth_share`, which is of measured bytes where there are any.
    """

    matrix_flops_per_second: float | None
    bytes_per_second: float | None
    matrix_peak_share: float | None
    bytes_in_flight: float | None
    memory_roof: str | None
    bandwidth_share: float | None = None


@dataclass(eq=False)
class Series:
    """A figure over a capture's time, for a counter track. Each value holds from its cycle until the next.

    The cycles count from the capture's first wave. `name` is a fixed key, such as `busy_cus`.
    """

    name: str
    cycle: Ints
    value: Ints


@dataclass(frozen=True)
class MeasuredCounters:
    """Figures of one dispatch on the whole GPU, as medians over the `launches` that match the traced one."""

    launches: int
    l2_hit_rate: float | None
    bytes_read: float | None
    bytes_written: float | None
    lds_conflict_share: float | None
    text: str
