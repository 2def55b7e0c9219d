"""Kernels on the FPGA platform: the profile of one launch, and a source of many."""

import hashlib
import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.campaign.result import Profile, source_table
from workbench.catalog.fpga_spec import FpgaPlatform
from workbench.catalog.kernels import KernelTask, load_kernel_task
from workbench.errors import WorkbenchError, warn, whole_number
from workbench.files import PathLike
from workbench.fpga import stamps, tables
from workbench.fpga.estimate import estimate
from workbench.fpga.schedule import Schedule
from workbench.fpga.simulate import Design, Run, Stopped, count_edges
from workbench.inputs import Range, input_rng
from workbench.kernel.build import build_kernel
from workbench.kernel.launch import Arguments, Launch, draw_arguments, make_launch
from workbench.readers import profcounter


@dataclass(frozen=True)
class _Experiment:
    """A kernel that has been synthesised, with its launch."""

    design: Design
    launch: Launch
    max_instructions: int

    def run(
        self, arguments: Arguments, seed: int, run: int, stop: threading.Event | None = None
    ) -> Run:
        hardware_seed = seed * 0x1_0000_0001_B3 + run
        return self.design.run(
            self.launch,
            arguments,
            seed=hardware_seed,
            max_instructions=self.max_instructions,
            stop=stop,
        )


def _synthesise(task: KernelTask, platform: FpgaPlatform) -> _Experiment:
    kernel = build_kernel(task, copy_engine=True)
    launch = make_launch(kernel, task.global_size, task.local_size)
    return _Experiment(Design(Schedule(kernel, platform)), launch, task.max_instructions)


def profile_on_fpga(
    program: Any,
    platform: FpgaPlatform,
    *,
    seed: int = 0,
    run: int = 0,
    log: PathLike | None = None,
    **options: Any,
) -> Profile:
    """Profile the launch that `wb.measure` would number `run`. `log` is a board's, to compare."""
    seed, run = whole_number("seed", seed, least=0), whole_number("run", run, least=0)
    task = load_kernel_task(program, **options)
    board, board_notes = (None, []) if log is None else _read_log(log)
    experiment = _synthesise(task, platform)
    schedule, launch = experiment.design.schedule, experiment.launch
    arguments = draw_arguments(schedule.source, task.inputs, input_rng(seed, run))
    # This pass is the quicker, so it goes first and meets any fault.
    edges = count_edges(schedule.source, launch, arguments, task.max_instructions)
    result, static = experiment.run(arguments, seed, run), estimate(schedule, launch)
    charged = tables.attribute(schedule, result)
    by_line = charged.groupby(["file", "line"])[tables.TIMES].sum()
    lines = source_table(schedule.source.sources, by_line.to_dict("index"))
    checkpoints = stamps.checkpoint_table(experiment.design, result, launch)
    segments = stamps.segment_table(checkpoints)
    notes = _design_notes(schedule) + stamps.counter_notes(result, platform.counter.fifo_stamps)
    if board is not None:
        checkpoints, segments, agreement = stamps.beside_board(board, checkpoints, segments)
        lines, notes = _with_segments(lines, checkpoints, segments), agreement + board_notes + notes
    return Profile(
        task.name,
        platform.name,
        result.cycles,
        lines,
        clock_hz=platform.clock_hz,
        checkpoints=checkpoints,
        segments=segments,
        loops=tables.loop_table(schedule, result, static, charged, edges),
        functions=tables.function_table(charged),
        accesses=tables.access_table(schedule, result),
        outputs=result.outputs,
        events=result.events
        | ({"LOG_WRITTEN_CYCLE": result.log_cycle} if result.log_cycle else {}),
        static_cycles=None if math.isnan(static.cycles) else round(static.cycles),
        notes=tuple(notes),
    )


def _design_notes(schedule: Schedule) -> list[str]:
    return [*schedule.source.notes, *tables.schedule_notes(schedule)]


def _read_log(log: PathLike) -> tuple[pd.DataFrame, list[str]]:
    try:
        path = Path(log)
        table = profcounter.stamps(path.read_bytes(), path.name)
    except TypeError:
        raise WorkbenchError(f"log is the path of a ProfCounter log, not {log!r:.60}.") from None
    except OSError as error:
        raise WorkbenchError(f"Cannot read {log}: {error.strerror}.") from None
    first, notes = table[table["launch"] == 0], []
    if len(first) < len(table):
        notes.append(
            f"{path.name} has {table['launch'].nunique()} launches. Only the first is shown."
        )
    if first["may_have_overflowed"].any():
        notes.append(f"{path.name} may have overflowed, so a segment in it may span several.")
    return first, notes


def _with_segments(
    lines: pd.DataFrame, checkpoints: pd.DataFrame, segments: pd.DataFrame
) -> pd.DataFrame:
    """Put the time of the segments that end at each checkpoint on that checkpoint's line."""
    places = checkpoints.drop_duplicates("id").set_index("id")[["file", "line"]]
    ends = segments.join(places, on="to_id").groupby(["file", "line"])[["cycles", "board_cycles"]]
    totals = ends.sum(min_count=1).astype("Int64")
    totals.columns = pd.Index(["model_segment_cycles", "board_segment_cycles"])
    return lines.join(totals, on=["file", "line"])


class FpgaSource:
    """See `campaign.sources.Source`."""

    activations, recorded_rows, parallel = 1, None, True

    def __init__(self, task: KernelTask, platform: FpgaPlatform) -> None:
        self._inputs, self._experiment = task.inputs, _synthesise(task, platform)
        self._kernel = self._experiment.design.schedule.source
        for note in _design_notes(self._experiment.design.schedule):
            warn(note)
        sample = draw_arguments(self._kernel, task.inputs, input_rng(0, 0))
        ranges = {name: item for name, item in task.inputs.items() if isinstance(item, Range)}
        settings = (self._kernel.digest, platform, self._experiment.launch, sorted(ranges.items()))
        digest = hashlib.sha256(repr(settings).encode())
        for value in sample.values():
            digest.update(value.tobytes())
        masters = platform.traffic.masters
        self.identity: dict[str, Any] = {
            "program": task.name,
            "platform": platform.name,
            "scenario": f"{masters} x {platform.traffic.pattern} traffic" if masters else "alone",
            "config": "c" + digest.hexdigest()[:11],
            "simulated": True,
            "clock_hz": platform.clock_hz,
        }
        self.events, self.counters = tuple(platform.events), platform.counters

    def job(self, seed: int, runs: range, groups: Sequence[Sequence[str]]) -> "_Job":
        drawn = {
            run: draw_arguments(self._kernel, self._inputs, input_rng(seed, run)) for run in runs
        }
        return _Job(self._experiment, seed, drawn)


@dataclass(frozen=True)
class _Job:
    """Launches with their arguments, by run, ready to be sent to any worker."""

    experiment: _Experiment
    seed: int
    arguments: dict[int, Arguments]

    def __call__(self, stop: threading.Event | None = None) -> dict[str, np.ndarray]:
        rows = []
        with suppress(Stopped):
            for run, arguments in self.arguments.items():
                try:
                    result = self.experiment.run(arguments, self.seed, run, stop)
                except WorkbenchError as error:
                    raise WorkbenchError(f"{error}\n(Run {run}, seed {self.seed}.)") from None
                rows.append({"cycles": result.cycles} | result.events)
        return {name: np.array([row[name] for row in rows]) for name in rows[0]} if rows else {}


def open_fpga_source(program: Any, platform: FpgaPlatform, **options: Any) -> FpgaSource:
    """Synthesise a kernel once, for a campaign."""
    return FpgaSource(load_kernel_task(program, **options), platform)
