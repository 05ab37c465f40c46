"""The parts of a profile that are about the whole GPU, and not one CU: the launch, the work and its rates."""

from dataclasses import dataclass

from gpu2perfetto.model.table import Ints


@dataclass(frozen=True)
class Launch:
    """How the dispatch used the CUs of the traced SEs. The shares are of their time, from first wave to last.

    A CU is `busy` while it holds a wave, and `unused` if it never gets one. `early` is the time after its last wave,
    and `late` the time before its first. `kinds` names the kinds of loss.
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


@dataclass(frozen=True)
class Work:
    """The matrix FLOPs that the waves of the traced SEs executed, and the bytes that they requested from memory."""

    matrix_flops: float
    requested_bytes: float


@dataclass(frozen=True)
class Rates:
    """How fast the whole GPU worked, and how near that is to its limits. `memory_roof` is below, at or cached."""

    matrix_flops_per_second: float | None
    bytes_per_second: float | None
    matrix_peak_share: float | None
    bytes_in_flight: float | None
    memory_roof: str | None


@dataclass(eq=False)
class Series:
    """A figure over a capture's time, for a counter track. Each value holds from its cycle until the next.

    The cycles count from the capture's first wave. `name` is a fixed key, such as `busy_cus`.
    """

    name: str
    cycle: Ints
    value: Ints
