"""What counters from `rocprofv3 --pmc` runs measured for a capture's launch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MeasuredCounters:
    """Figures of one dispatch on the whole GPU, as medians over the `launches` that match the traced one."""

    launches: int
    l2_hit_rate: float | None
    bytes_read: float | None
    bytes_written: float | None
    lds_conflict_share: float | None
    text: str
