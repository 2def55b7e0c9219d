"""An emulator joined to a pipeline: inputs go in, and timed memory requests come out."""

from collections.abc import Iterator

import numpy as np

from workbench.catalog.cpu_spec import CpuPlatform
from workbench.catalog.events import EVENT_SLOTS
from workbench.cpu.address_space import RETURN_ADDRESS
from workbench.cpu.cluster import Trace
from workbench.cpu.emulator import CHUNK_STEPS, Emulator
from workbench.cpu.pipeline import (
    begin_call,
    forget_branches,
    issue_all,
    make_pipeline,
    most_requests,
    tally,
)
from workbench.cpu.requests import REQUEST
from workbench.cpu.workload import Workload
from workbench.toolchain.feed import Values

# A program that runs in the background may be endless, so only this much of it is repeated.
_BACKGROUND_REQUESTS, _BACKGROUND_CHUNKS = 1 << 21, 256


class Core:
    """The part of a run that depends on the inputs alone, and not on the state of memory."""

    def __init__(self, workload: Workload, platform: CpuPlatform, *, merge: bool = True) -> None:
        self.emulator = emulator = Emulator(workload, platform)
        self._pipeline = make_pipeline(platform, emulator.text_start, emulator.devices, merge=merge)
        self._requests = np.zeros(most_requests(platform, CHUNK_STEPS), REQUEST)
        self._return_instruction = (RETURN_ADDRESS - emulator.text_start) // 4

    def forget_branches(self) -> None:
        forget_branches(self._pipeline)

    def activate(self, counts: np.ndarray, stride: int = 0) -> Iterator[np.ndarray]:
        """Call the entry once, yielding requests that are valid until the next are asked for."""
        emulator = self.emulator
        begin_call(self._pipeline, self._return_instruction)
        try:
            for steps in emulator.activate():
                count = issue_all(
                    self._pipeline, emulator.uops, steps, self._requests, counts, stride
                )
                yield self._requests[:count]
        finally:
            tally(emulator.uops, emulator.decoded, counts, stride)


def trace_background(workload: Workload, values: Values, platform: CpuPlatform) -> Trace:
    """Return one call of a co-runner or a handler, with a predictor that has seen it before."""
    core = Core(workload, platform)
    for _ in range(2):
        counts = np.zeros((1, EVENT_SLOTS), np.int64)
        pieces: list[np.ndarray] = []
        core.emulator.reset(values)
        chunks = core.activate(counts)
        for requests in chunks:
            pieces.append(requests.copy())
            if len(pieces) == _BACKGROUND_CHUNKS or sum(map(len, pieces)) > _BACKGROUND_REQUESTS:
                break
        del chunks
    return Trace(np.concatenate(pieces), counts[0])
