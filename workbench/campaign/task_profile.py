"""The cycles and events of one run of a C task, by source line and by function."""

from typing import Any

import numpy as np
import pandas as pd

from workbench.campaign.collect import Campaign
from workbench.campaign.measure import default_runs
from workbench.campaign.result import Profile, source_table
from workbench.campaign.sources import open_simulated
from workbench.catalog.events import Event
from workbench.catalog.tasks import Program
from workbench.cpu.emulator import Emulator
from workbench.cpu.lines import line_at, short_names, source_lines
from workbench.cpu.requests import CYCLES
from workbench.cpu.simulator import Simulator
from workbench.cpu.source import CpuSource, hardware_seed
from workbench.errors import WorkbenchError, whole_number

_COLUMNS = {"cycles": CYCLES} | {event.name: event.value for event in Event}
_MEMORY_STALLS = ["STALL_ICACHE_MISS", "STALL_ITLB_MISS", "STALL_LOAD_MISS", "STALL_STORE"]
_LEADING = ["INST_RETIRED", "BR_MIS_PRED", "L1D_CACHE_REFILL", "L2D_CACHE_REFILL"]
NO_SOURCE = "(no source)"


def profile_task(
    program: Program,
    *,
    run: int | str = "slowest",
    runs: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Profile:
    """Repeat one run of the campaign that `measure` makes with the same arguments."""
    source = open_simulated(program, "A profile", **options)
    if isinstance(run, str):
        if run not in ("slowest", "typical"):
            raise WorkbenchError(f"run must be a number, 'slowest' or 'typical', not '{run}'.")
        runs = default_runs(source.recorded_rows, source.activations) if runs is None else runs
        run = pick_run(Campaign(source, seed, workers, None, progress).collect(runs, [()]), run)
    return profile_run(
        source, whole_number("seed", seed, least=0), whole_number("run", run, least=0)
    )


def pick_run(table: pd.DataFrame, which: str) -> int:
    """Return the number of the "slowest" run, or of the "typical" one, whose time is the median."""
    ranked = table.sort_values("cycles", kind="stable")["run"]
    return int(ranked.iloc[-1 if which == "slowest" else len(ranked) // 2])


def profile_run(source: CpuSource, seed: int, run: int) -> Profile:
    """Return a run's profile. The activations before it are run too, for the state they leave."""
    first = run - run % source.activations
    simulator = Simulator(source.experiment)
    values = [source.feed.values(seed, number) for number in range(first, run + 1)]
    counts = simulator.profile(values, hardware_seed(seed, first))
    emulator = simulator.core.emulator
    table = _by_instruction(emulator, counts)
    figures = [name for name in table.columns[3:] if name in _LEADING or table[name].any()]
    names = short_names(set(table["file"]) - {""})
    sources = {name: source_lines(file) for file, name in sorted(names.items())}
    # Each function of the C library stands as one line of a file of its own.
    library = sources[NO_SOURCE] = sorted(set(table.loc[table["file"] == "", "function"]))
    table.loc[table["file"] == "", "line"] = table["function"].map(
        {name: number for number, name in enumerate(library, 1)}
    )
    table["file"] = table["file"].map(names | {"": NO_SOURCE})
    by_line = table.groupby(["file", "line"])[figures].sum().to_dict("index")
    by_function = table.groupby("function", as_index=False)[figures[: 3 + len(_LEADING)]].sum()
    identity = source.identity
    activation = f", activation {run - first}" if source.activations > 1 else ""
    return Profile(
        program=identity["program"],
        platform=identity["platform"],
        clock_hz=identity["clock_hz"],
        cycles=int(table["cycles"].sum()),
        lines=source_table(sources, by_line),
        functions=by_function.sort_values("cycles", ascending=False, ignore_index=True),
        events={event.name: int(table[event.name].sum()) for event in Event},
        outputs=_outputs(emulator),
        notes=[
            f"This is run {run}{activation} with seed {seed}, {identity['scenario']}.",
            "A line is charged for the cycles that its instructions wait, so the wait for a slow "
            "result shows on the line that uses it.",
        ],
    )


def _by_instruction(emulator: Emulator, counts: np.ndarray) -> pd.DataFrame:
    ran = emulator.decoded[counts[emulator.decoded].any(axis=1)]
    image = emulator.workload.image
    places = pd.DataFrame([line_at(image, emulator.text_start + 4 * n) for n in ran.tolist()])
    figures = pd.DataFrame(counts[ran][:, list(_COLUMNS.values())], columns=list(_COLUMNS))
    memory = figures[_MEMORY_STALLS].sum(axis=1)
    figures = figures.assign(compute_cycles=figures["cycles"] - memory, memory_cycles=memory)
    order = dict.fromkeys(["cycles", "compute_cycles", "memory_cycles", *_LEADING, *_COLUMNS])
    return pd.concat([places, figures[list(order)]], axis=1)


def _outputs(emulator: Emulator) -> dict[str, np.ndarray]:
    """Return every global and buffer as the run left it."""
    workload = emulator.workload
    outputs: dict[str, np.ndarray] = {}
    variables = workload.image.debug.variables
    names = [
        name for name, found in variables.items() if len(found) == 1 and not found[0].type.const
    ]
    for name in [*names, *(name for name in workload.binding.buffers if name[0] != "&")]:
        outputs |= emulator.read(name)
    return outputs
