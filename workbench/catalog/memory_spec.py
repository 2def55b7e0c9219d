"""The settings of caches and DRAM, which every kind of platform shares."""

from dataclasses import dataclass
from typing import Literal

from workbench.catalog.schema import require_positive, require_power_of_two
from workbench.errors import WorkbenchError

Policy = Literal["lru", "fifo", "random"]
_MOST_LINES = 1 << 22


@dataclass(frozen=True)
class CacheSpec:
    """A set-associative cache. `latency_cycles` is what a hit adds to the level before it."""

    size_bytes: int
    ways: int
    line_bytes: int
    policy: Policy
    latency_cycles: int = 0

    def __post_init__(self) -> None:
        require_positive(self, "size_bytes", "ways")
        require_power_of_two(self, "line_bytes")
        if self.size_bytes % (self.ways * self.line_bytes) or self.sets.bit_count() != 1:
            raise WorkbenchError(
                f"size_bytes ({self.size_bytes}) must be ways ({self.ways}) x line_bytes "
                f"({self.line_bytes}) x a power of two."
            )
        if self.sets * self.ways > _MOST_LINES:
            raise WorkbenchError(f"size_bytes must come to at most {_MOST_LINES:,} lines.")

    @property
    def sets(self) -> int:
        return self.size_bytes // (self.ways * self.line_bytes)


@dataclass(frozen=True)
class DramSpec:
    """Open-page DRAM. Times are in cycles of the platform's clock."""

    channels: int
    banks: int
    row_bytes: int
    controller_cycles: int  # the way there and back, which overlaps freely
    cas_cycles: int
    activate_cycles: int
    precharge_cycles: int
    burst_cycles: int  # how long one line holds the data bus
    refresh_interval_cycles: int  # 0 turns refresh off
    refresh_cycles: int

    def __post_init__(self) -> None:
        require_positive(self, "channels", "banks", "burst_cycles")
        require_power_of_two(self, "row_bytes")
        if 0 < self.refresh_interval_cycles <= self.refresh_cycles:
            raise WorkbenchError("refresh_interval_cycles must exceed refresh_cycles, or be 0.")
