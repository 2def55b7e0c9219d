"""What a campaign needs of a source of runs, and which source serves a program."""

import dataclasses
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from workbench.catalog.kernels import is_kernel, load_kernel_task
from workbench.catalog.platforms import PlatformLike, load_platform
from workbench.catalog.tasks import Program, Task, flatten_inputs, load_task, overlay
from workbench.errors import WorkbenchError
from workbench.readers.recorded import read_recorded

if TYPE_CHECKING:
    from workbench.cpu.source import CpuSource

Columns = dict[str, np.ndarray]
Job = Callable[[threading.Event | None], Columns]
"""Does its runs and returns their time and events, one value a run. It must pickle. Once the
event is set it returns the runs that it has finished, or {}."""


class Source(Protocol):
    """A program on a platform."""

    identity: dict[str, Any]  # the constant columns: program, platform, scenario, config, ...
    events: tuple[str, ...]
    counters: int
    activations: int  # rows that share state, and so belong in one job
    parallel: bool  # false if runs at the same time would disturb each other

    @property
    def recorded_rows(self) -> int | None:
        """How many rows of recorded inputs it has."""

    def job(self, seed: int, runs: range, groups: Sequence[Sequence[str]]) -> Job:
        """Draw the inputs of some runs. `groups` has the events to count in each of them."""


def open_source(program: Program, **options: Any) -> Source:
    """Build a program for its platform."""
    if is_kernel(program):
        platform = kernel_platform(program, options.pop("platform", None))
        if platform.kind == "fpga":
            from workbench.campaign.fpga import open_fpga_source

            return open_fpga_source(program, platform, **options)
        from workbench.campaign.gpu import open_gpu_source

        return open_gpu_source(program, platform, **options)
    task = open_task(program, **options)
    corunners = [open_task(other) for other in task.corunners]
    if task.platform == "host":
        from workbench.host.source import HostSource

        return HostSource(task, corunners)
    from workbench.cpu.source import CpuSource

    platform = load_platform(task.platform)
    if platform.kind != "cpu":
        raise WorkbenchError(f"{platform.name} runs OpenCL kernels. A C task needs a CPU: try pi3.")
    return CpuSource(task, platform, corunners)


def kernel_platform(program: Program, platform: PlatformLike | None) -> Any:
    """Return the platform for a kernel: the one named, or its own file's, or the FPGA."""
    platform = platform or load_kernel_task(program).platform
    loaded = None if platform == "host" else load_platform(platform or "fpga")
    if loaded is None or loaded.kind == "cpu":
        raise WorkbenchError("That platform runs C tasks. An OpenCL kernel needs fpga or gpu.")
    return loaded


def open_task(program: Program, **options: Any) -> Task:
    """Return a C task, with its file of recorded inputs, if it has one, read into its inputs."""
    task = load_task(program, **options)
    if task.recorded is None:
        return task
    # The caller's own inputs win over the recorded ones, and those over a task file's.
    given = options.get("inputs")
    own = flatten_inputs({} if given is None else given)
    inputs = overlay(task.inputs, read_recorded(Path(task.recorded)), own)
    return dataclasses.replace(task, inputs=inputs, recorded=None)


def open_simulated(program: Program, purpose: str, **options: Any) -> "CpuSource":
    """Build a C task for a simulated CPU, for a `purpose` that no other source can serve."""
    if is_kernel(program) or open_task(program, **options).platform == "host":
        raise WorkbenchError(f"{purpose} needs a C task on a simulated platform, such as pi3.")
    return cast("CpuSource", open_source(program, **options))
