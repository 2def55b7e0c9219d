"""An emulator joined to a pipeline: inputs go in, and timed memory requests come out."""

from collections.abc import Iterator

import numpy as np

from workbench.catalog.cpu_spec import CpuPlatform
from workbench.catalog.events import EVENT_SLOTS
from workbench.cpu.address_space import RETURN_ADDRESS
from workbench.cpu.cluster import Trace
from workbench.cpu.emulator import CHUNK_STEPS, Emulator
from workbench.cpu.pipeline import begin_call, issue_all, make_pipeline
from workbench.cpu.port import most_requests
from workbench.cpu.requests import REQUEST
from workbench.cpu.uops import STEP
from workbench.cpu.workload import Workload
from workbench.jit import specialise
from workbench.toolchain.feed import Values

# A program that runs in the background may be endless, so only this much of it is repeated.
_BACKGROUND_REQUESTS, _BACKGROUND_CHUNKS = 1 << 21, 256


class Core:
    """The part of a run that depends on the inputs alone, and not on the state of memory."""

    def __init__(self, workload: Workload, platform: CpuPlatform, *, merge: bool = True) -> None:
        self.emulator = emulator = Emulator(workload, platform)
        self._pipeline = make_pipeline(platform, emulator.text_start, emulator.devices, merge=merge)
        self._requests = np.zeros(most_requests(platform, CHUNK_STEPS), REQUEST)
        table = np.zeros((1, EVENT_SLOTS), np.int64)
        types = (self._pipeline, emulator.uops, np.zeros(0, STEP), self._requests, table, 0)
        self._begin_call = specialise(begin_call, self._pipeline, 0, True)
        self._issue_all = specialise(issue_all, *types)
        self._return_instruction = (RETURN_ADDRESS - emulator.text_start) // 4

    def activate(self, counts: np.ndarray, stride: int = 0, *, cold: bool) -> Iterator[np.ndarray]:
        """Call the entry once, yielding requests that are valid until the next are asked for."""
        pipeline, uops, requests = self._pipeline, self.emulator.uops, self._requests
        self._begin_call(pipeline, self._return_instruction, cold)
        for steps in self.emulator.activate():
            yield requests[: self._issue_all(pipeline, uops, steps, requests, counts, stride)]


def trace_background(
    workload: Workload, values: Values, platform: CpuPlatform, *, merge: bool
) -> Trace:
    """Return one call of a co-runner or a handler, with a predictor that has seen it before."""
    core = Core(workload, platform, merge=merge)
    for cold in (True, False):
        counts = np.zeros((1, EVENT_SLOTS), np.int64)
        pieces: list[np.ndarray] = []
        core.emulator.reset(values)
        for requests in core.activate(counts, cold=cold):
            pieces.append(requests.copy())
            if len(pieces) == _BACKGROUND_CHUNKS or sum(map(len, pieces)) > _BACKGROUND_REQUESTS:
                break
    return Trace(np.concatenate(pieces), counts[0])
