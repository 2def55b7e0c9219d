"""The whole chip in time order: the task on core 0, its interrupts, and the other cores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.catalog.cpu_spec import CpuPlatform
from workbench.catalog.events import EVENT_SLOTS, Event
from workbench.cpu.hierarchy import Hierarchy, make_hierarchy, reset_hierarchy, serve
from workbench.cpu.mmu import KERNEL_SPACE
from workbench.cpu.requests import CYCLES, REQUEST
from workbench.jit import Record, inline, jit, record, signed, unsigned
from workbench.memory.random import seed_word

_NEVER = 1 << 62
_LEAD_IN_CYCLES_PER_LINE = 64
_CORUNNER = np.dtype([(name, "i8") for name in ("first", "end", "next", "due_cycle")])
_STATE = np.dtype(
    [
        (name, "i8")
        for name in (
            *("cycle", "due_cycle", "lead_in_cycles"),
            *("tick_cycle", "period_cycles", "exception_cycles", "handler_end"),
        )
    ]
)


class Trace(NamedTuple):
    """Requests, and the events of the pipeline that made them."""

    requests: np.ndarray
    counts: np.ndarray


class Cluster(NamedTuple):
    hierarchy: Hierarchy
    background: np.ndarray  # the handler's requests, and then each co-runner's
    corunners: np.ndarray
    handler_counts: np.ndarray
    unread_counts: np.ndarray  # the other cores' PMUs
    state: Record


def make_cluster(
    platform: CpuPlatform, corunners: Sequence[Trace], handler: Trace | None, period_cycles: int
) -> Cluster:
    """Return a chip whose co-runners repeat their traces, and whose timer runs the handler's."""
    handler = handler or Trace(np.zeros(0, REQUEST), np.zeros(EVENT_SLOTS, np.int64))
    streams = [handler.requests, *(trace.requests for trace in corunners)]
    ends = np.cumsum([len(stream) for stream in streams])
    others = np.zeros(len(corunners), _CORUNNER)
    others["first"], others["end"] = ends[:-1], ends[1:]
    # Co-runners were running before the task was released: long enough to have filled L2.
    lead_in = _LEAD_IN_CYCLES_PER_LINE * platform.l2.sets * platform.l2.ways if corunners else 0
    state = record(
        _STATE,
        lead_in_cycles=lead_in,
        period_cycles=period_cycles,
        exception_cycles=platform.pipeline.exception_cycles,
        handler_end=ends[0],
    )
    unread = np.zeros(EVENT_SLOTS, np.int64)
    background = np.concatenate(streams)
    return Cluster(make_hierarchy(platform), background, others, handler.counts, unread, state)


def reset_cluster(cluster: Cluster, seed: int) -> None:
    """Start a run. The seed also sets how far the co-runners and the timer have got."""
    reset_hierarchy(cluster.hierarchy, seed)
    state, period = cluster.state, int(cluster.state["period_cycles"])
    for number, other in enumerate(cluster.corunners):
        other["next"] = other["first"] + seed_word(seed, 300 + number) % (
            other["end"] - other["first"]
        )
        other["due_cycle"] = 0
    state["cycle"], state["due_cycle"] = state["lead_in_cycles"], 0
    phase = seed_word(seed, 400) << 32 | seed_word(seed, 401)
    state["tick_cycle"] = state["cycle"] + 1 + phase % period if period else _NEVER


@jit
def replay(cluster: Cluster, requests: np.ndarray, counts: np.ndarray, stride: int) -> int:
    """Serve the task's requests, and return the cycles that passed. See `pipeline` for `stride`."""
    state = cluster.state
    cycle = started = state.cycle
    for request in requests:
        row = counts[unsigned(signed(request.instruction) * stride)]
        asked = cycle = cycle + signed(request.gap_cycles)
        if cycle >= state.due_cycle:
            cycle = _attend(cluster, cycle, row)
        cycle = serve(cluster.hierarchy, 0, 0, request, cycle, row)
        if stride:
            row[CYCLES] += cycle - asked
    state.cycle = cycle
    return cycle - started


@jit
def _attend(cluster: Cluster, cycle: int, row: np.ndarray) -> int:
    """Let all else that is due by `cycle` happen. Return `cycle`, put back by any interrupts."""
    state = cluster.state
    while state.tick_cycle <= cycle:
        finished = _interrupt(cluster, state.tick_cycle, row)
        cycle += finished - state.tick_cycle
        # Ticks that fall inside the handler are lost, so the task always makes progress.
        missed = (finished - state.tick_cycle) // state.period_cycles
        state.tick_cycle += (missed + 1) * state.period_cycles
    state.due_cycle = min(state.tick_cycle, _run_corunners(cluster, cycle))
    return cycle


@inline
def _interrupt(cluster: Cluster, cycle: int, row: np.ndarray) -> int:
    state = cluster.state
    for event in range(EVENT_SLOTS):
        row[event] += cluster.handler_counts[event]
    row[Event.EXC_IRQ.value] += 1
    row[Event.EXC_TAKEN.value] += 1
    row[Event.EXC_RETURN.value] += 1
    cycle += state.exception_cycles
    for request in cluster.background[: state.handler_end]:
        cycle += signed(request.gap_cycles)
        if len(cluster.corunners):
            _run_corunners(cluster, cycle)
        cycle = serve(cluster.hierarchy, 0, KERNEL_SPACE, request, cycle, row)
    return cycle + state.exception_cycles


@jit
def _run_corunners(cluster: Cluster, until_cycle: int) -> int:
    """Serve the other cores' requests, earliest first. Return when the next is due."""
    while True:
        core, due = 0, _NEVER
        for number in range(len(cluster.corunners)):
            if cluster.corunners[number].due_cycle < due:
                core, due = number + 1, cluster.corunners[number].due_cycle
        if due > until_cycle:
            return due
        other = cluster.corunners[core - 1]
        request = cluster.background[other.next]
        done = serve(cluster.hierarchy, core, core, request, due, cluster.unread_counts)
        other.next = other.next + 1 if other.next + 1 < other.end else other.first
        other.due_cycle = done + signed(cluster.background[other.next].gap_cycles)
