"""A kernel on the GPU model: the profile of one launch, and a source of runs."""

import hashlib
import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.campaign.result import Profile, source_table
from workbench.catalog.gpu_spec import GpuEvent, GpuPlatform
from workbench.catalog.kernels import load_kernel_task
from workbench.errors import WorkbenchError, warn, whole_number
from workbench.gpu.device import Device, Run
from workbench.inputs import Inputs, Range, input_rng
from workbench.kernel.ir import Op
from workbench.kernel.launch import Arguments, draw_arguments
from workbench.memory.random import seed_word

_LINE_COUNTS = {
    "transactions": GpuEvent.GLOBAL_SECTORS,
    "bank_conflicts": GpuEvent.BANK_CONFLICTS,
    "l1_misses": GpuEvent.L1_MISSES,
    "l2_misses": GpuEvent.L2_MISSES,
    "row_conflicts": GpuEvent.DRAM_ROW_CONFLICTS,
    "excess_transactions": GpuEvent.EXCESS_SECTORS,
    "instructions": GpuEvent.WARP_INSTRUCTIONS,
}


def profile_on_gpu(
    program: Any, platform: GpuPlatform, *, seed: int = 0, run: int | None = None, **options: Any
) -> Profile:
    """Profile one launch.

    With `run`, it is that row of `wb.measure`. Without, buffers lie where memory tests put them,
    so that a test's inputs give the test's cycles.
    """
    task = load_kernel_task(program, **options)
    device, seed = Device(task, platform), whole_number("seed", seed, least=0)
    number = 0 if run is None else whole_number("run", run, least=0)
    arguments = draw_arguments(device.kernel, task.inputs, input_rng(seed, number))
    launch = device.run(arguments, hardware_seed=None if run is None else seed_word(seed, number))
    totals = launch.timing.tally.events.sum(axis=0)
    return Profile(
        task.name,
        platform.name,
        launch.timing.cycles,
        source_table(device.kernel.sources, _by_line(device, launch)),
        clock_hz=platform.clock_hz,
        outputs=launch.outputs,
        events={event.name: int(totals[event]) for event in GpuEvent},
        notes=_notes(device),
    )


def _by_line(device: Device, launch: Run) -> dict[tuple[str, int], Counter[str]]:
    timing = launch.timing
    columns = {
        "cycles": timing.compute_cycles + timing.memory_cycles,
        "compute_cycles": timing.compute_cycles,
        "memory_cycles": timing.memory_cycles,
    } | {name: timing.tally.events[:, event] for name, event in _LINE_COUNTS.items()}
    lines: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    for number in np.flatnonzero(columns["instructions"]):
        location = device.kernel.instructions[number].location
        lines[location.file, location.line].update({k: int(v[number]) for k, v in columns.items()})
    return lines


def _notes(device: Device) -> list[str]:
    notes = [
        "Cycles are those of the core that ends last, and a wait is charged to the access that it "
        "is for. Counts cover all cores.",
        *device.kernel.notes,
    ]
    if any(item.op == Op.CHECKPOINT for item in device.kernel.instructions):
        notes.append("The GPU has no cycle counter, so the checkpoints are ignored.")
    return notes


class GpuSource:
    """See `campaign.sources.Source`."""

    activations, recorded_rows, parallel = 1, None, True

    def __init__(self, device: Device, name: str, inputs: Inputs) -> None:
        self._device, self._inputs, platform = device, inputs, device.platform
        self.events, self.counters = tuple(platform.events), platform.counters
        self.identity: dict[str, Any] = {
            "program": name,
            "platform": platform.name,
            "scenario": "alone",
            "config": self._config(),
            "simulated": True,
            "clock_hz": platform.clock_hz,
        }

    def job(self, seed: int, runs: range, groups: Sequence[Sequence[str]]) -> "GpuJob":
        # A user's function may not pickle, so it is called here. Ranges are drawn by the worker.
        calls = any(map(callable, self._inputs.values()))
        inputs = [self._draw(seed, run) if calls else self._inputs for run in runs]
        return GpuJob(self._device, seed, runs, inputs)

    def _draw(self, seed: int, run: int) -> Arguments:
        return draw_arguments(self._device.kernel, self._inputs, input_rng(seed, run))

    def _config(self) -> str:
        device = self._device
        ranges = sorted((n, repr(v)) for n, v in self._inputs.items() if isinstance(v, Range))
        settings = (device.kernel.digest, device.launch, device.platform, ranges)
        digest = hashlib.sha256(repr(settings).encode())
        for run in range(3):  # functions cannot be compared, so their first draws stand in
            for array in self._draw(0, run).values():
                digest.update(array.tobytes())
        return "c" + digest.hexdigest()[:11]


@dataclass(frozen=True)
class GpuJob:
    """Consecutive runs, ready to be sent to any worker."""

    device: Device
    seed: int
    runs: range
    inputs: list[Inputs]

    def __call__(self, stop: threading.Event | None = None) -> dict[str, np.ndarray]:
        rows = []
        for run, inputs in zip(self.runs, self.inputs, strict=True):
            if stop is not None and stop.is_set():
                break
            try:
                arguments = draw_arguments(self.device.kernel, inputs, input_rng(self.seed, run))
                timing = self.device.run(arguments, hardware_seed=seed_word(self.seed, run)).timing
            except WorkbenchError as error:
                raise WorkbenchError(f"{error} (Run {run}, seed {self.seed}.)") from None
            rows.append([timing.cycles, *timing.tally.events.sum(axis=0)])
        names = ["cycles", *(event.name for event in GpuEvent)]
        return dict(zip(names, np.array(rows).T, strict=True)) if rows else {}


def open_gpu_source(program: Any, platform: GpuPlatform, **options: Any) -> GpuSource:
    """Build a kernel for a campaign."""
    task = load_kernel_task(program, **options)
    device = Device(task, platform)
    for note in device.kernel.notes:
        warn(note)
    return GpuSource(device, task.name, task.inputs)
