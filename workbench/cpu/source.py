"""A C task on a simulated CPU, as a source of runs."""

import dataclasses
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.catalog.cpu_spec import CpuPlatform
from workbench.catalog.events import Event
from workbench.catalog.tasks import Task, load_task, name_corunners
from workbench.cpu.emulator import Stopped
from workbench.cpu.requests import CYCLES
from workbench.cpu.simulator import Experiment, borrow_simulator
from workbench.cpu.state import warn_of_state
from workbench.cpu.workload import Workload, prepare
from workbench.errors import WorkbenchError, warn
from workbench.files import bundled
from workbench.tables import config_hash
from workbench.toolchain.feed import Feed, Values

_SHORTEST_PERIOD_CYCLES = 10_000


class CpuSource:
    """See `campaign.sources.Source`."""

    def __init__(self, task: Task, platform: CpuPlatform, corunners: Sequence[Task] = ()) -> None:
        if len(corunners) >= platform.cores:
            raise WorkbenchError(
                f"{platform.name} has {platform.cores} core(s), so it can run at most "
                f"{platform.cores - 1} co-runners, not {len(corunners)}."
            )
        if 0 < task.interrupt_cycles < _SHORTEST_PERIOD_CYCLES:
            raise WorkbenchError(
                f"interrupt_cycles is the timer's period, and under {_SHORTEST_PERIOD_CYCLES:,} "
                f"the handler would fill it. A 1 kHz tick is {platform.clock_hz // 1000:,}."
            )
        workload, self.feed = prepare(task)
        distinct = {repr(other): other for other in corunners}
        prepared = {key: prepare(other) for key, other in distinct.items()}
        others = [prepared[repr(other)] for other in corunners]
        settings = (task.caches, task.activations or 1, task.interrupt_cycles, platform)
        config = config_hash(
            settings, *(_fingerprint(*item) for item in [(workload, self.feed), *others])
        )
        self.experiment = Experiment(
            key=config_hash(
                config, workload.max_instructions, workload.image.name, workload.image.debug.spans
            ),
            workload=workload,
            platform=platform,
            warm=task.caches == "warm",
            corunners=tuple((other, feed.values(0, 0)) for other, feed in others),
            handler=_timer_handler() if task.interrupt_cycles else None,
            interrupt_cycles=task.interrupt_cycles,
        )
        self.identity: dict[str, Any] = {
            "program": task.name,
            "platform": platform.name,
            "scenario": task.scenario or _scenario(task, corunners),
            "config": config,
            "simulated": True,
            "clock_hz": platform.clock_hz,
        }
        self.events = tuple(platform.events)
        self.counters = platform.counters
        self.activations = task.activations or 1
        self.recorded_rows = self.feed.recorded_rows
        self.parallel = True
        if task.activations is None and task.entry != "main":
            warn_of_state(workload, platform, self.feed)

    def job(self, seed: int, runs: range, groups: Sequence[Sequence[str]]) -> "CpuJob":
        values = [self.feed.values(seed, run) for run in runs]
        return CpuJob(self.experiment, seed, runs.start, self.activations, values)


@dataclass(frozen=True)
class CpuJob:
    """Consecutive runs with their inputs, ready to be sent to any worker."""

    experiment: Experiment
    seed: int
    first_run: int
    activations: int
    values: list[Values]

    def __call__(self, stop: threading.Event | None = None) -> dict[str, np.ndarray]:
        finished = []
        with suppress(Stopped), borrow_simulator(self.experiment, stop) as simulator:
            for start in range(0, len(self.values), self.activations):
                run = self.first_run + start
                values = self.values[start : start + self.activations]
                try:
                    finished.append(simulator.run(values, hardware_seed(self.seed, run)))
                except WorkbenchError as error:
                    raise WorkbenchError(f"{error} (Run {run}, seed {self.seed}.)") from None
                status = simulator.core.emulator.status
                if status and self.experiment.workload.entry == "main":
                    warn(f"main returned {status}, which usually means that the program failed.")
        if not finished:
            return {}
        counts = np.concatenate(finished).T
        return {"cycles": counts[CYCLES].copy()} | {e.name: counts[e].copy() for e in Event}


def hardware_seed(seed: int, run: int) -> int:
    """Return what decides a run's page placement, replacement and phases."""
    return seed * 0x1_0000_0001_B3 + run


def _timer_handler() -> Workload:
    return prepare(load_task(bundled("data", "runtime", "timer.c"), entry="timer_tick"))[0]


def _scenario(task: Task, corunners: Sequence[Task]) -> str:
    parts = [name_corunners(corunners)]
    parts += ["warm"] * (task.caches == "warm") + ["timer"] * bool(task.interrupt_cycles)
    return ", ".join(parts)


def _fingerprint(workload: Workload, feed: Feed) -> tuple[Any, ...]:
    devices = {at: dataclasses.astuple(device) for at, device in workload.devices.items()}
    code = (workload.image.digest, workload.entry, workload.setup, workload.stack_bytes)
    return (*code, devices, feed.digest())
