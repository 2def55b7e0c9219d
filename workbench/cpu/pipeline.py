"""The in-order pipeline: turns executed instructions into cycles, events and memory requests.

Counts go to row `instruction * stride` of a table: a stride of 0 gives totals, and 1 a profile.
"""

from typing import NamedTuple

import numpy as np

from workbench.catalog.cpu_spec import CpuPlatform
from workbench.catalog.events import Event
from workbench.cpu.predictor import (
    Predictor,
    foresees_direction,
    foresees_return,
    foresees_target,
    make_predictor,
    push_return,
    reset_predictor,
)
from workbench.cpu.requests import CYCLES, Access
from workbench.cpu.uops import SCOREBOARD_SIZE, Kind, Unit
from workbench.jit import Record, inner_inline, jit, record, signed, unsigned

_NO_LINE = -1
_FETCH_SETS = 256
_STATE = np.dtype(
    [
        (name, "i8")
        for name in (
            *("width", "penalty_cycles", "exception_cycles", "line_shift", "page_shift"),
            *("text_start", "fetch_mask", "merge"),
            *("cycle", "issued", "units", "requested_cycle", "written"),
            *("fetch_line", "fetch_page", "data_line", "data_accesses"),
        )
    ]
    + [("ready_halves", "i8", SCOREBOARD_SIZE), ("fetched", "i8", _FETCH_SETS)]
)


class Pipeline(NamedTuple):
    state: Record
    predictor: Predictor
    devices: np.ndarray


def make_pipeline(
    platform: CpuPlatform, text_start: int, devices: np.ndarray, *, merge: bool
) -> Pipeline:
    """Return an idle pipeline.

    With `merge`, a request that is certain to hit and to change nothing is left out. That is not
    certain when interrupts can evict lines in between.
    """
    state = record(
        _STATE,
        width=platform.pipeline.issue_width,
        penalty_cycles=platform.predictor.penalty_cycles,
        exception_cycles=platform.pipeline.exception_cycles,
        line_shift=platform.l1d.line_bytes.bit_length() - 1,
        page_shift=platform.paging.page_bytes.bit_length() - 1,
        text_start=text_start,
        fetch_mask=min(platform.l1i.sets, _FETCH_SETS) - 1,
        merge=merge,
    )
    return Pipeline(state, make_predictor(platform.predictor), devices)


def most_requests(platform: CpuPlatform, steps: int) -> int:
    """Return how many requests `steps` instructions can make: a fetch and up to 64 bytes each."""
    return steps * (2 + max(1, 64 // platform.l1d.line_bytes)) + 1


def forget_branches(pipeline: Pipeline) -> None:
    reset_predictor(pipeline.predictor)


@jit
def begin_call(pipeline: Pipeline, return_instruction: int) -> None:
    """Empty the pipeline for a call of the entry. The predictor keeps what it has learnt."""
    state = pipeline.state
    state.cycle = state.issued = state.units = state.requested_cycle = 0
    state.fetch_line = state.fetch_page = state.data_line = _NO_LINE
    state.ready_halves[:] = 0
    state.fetched[:] = _NO_LINE
    push_return(pipeline.predictor, return_instruction)


@jit
def issue_all(
    pipeline: Pipeline,
    uops: np.ndarray,
    steps: np.ndarray,
    requests: np.ndarray,
    counts: np.ndarray,
    stride: int,
) -> int:
    """Time a chunk of steps, and return how many requests were written."""
    state, predictor, devices = pipeline
    state.written = 0
    # `cycle` is the one being filled: it has `issued` instructions, which hold `units`.
    cycle, issued, units = state.cycle, state.issued, state.units
    fetch_line, width = state.fetch_line, state.width
    for place in range(len(steps) - 1):
        step = steps[place]
        instruction = signed(step.instruction)
        uop = uops[step.instruction]
        row = counts[unsigned(instruction * stride)]
        before = cycle + (issued > 0)
        uop.executed += 1
        if uop.fetch_line != fetch_line:
            fetch_line = uop.fetch_line
            _fetch(state, requests, instruction, before, row)
        if issued >= width or units & uop.unit:
            cycle, issued, units = cycle + 1, 0, 0
        ready = _operands_ready(state, uop)
        if ready > cycle:  # a cycle in which anything was issued is no stall
            row[_stall_cause(state, uop, ready)] += ready - cycle - (issued > 0)
            cycle, issued, units = ready, 0, 0
        for result in range(3):
            state.ready_halves[uop.results[result]] = 2 * cycle + uop.latency_halves[result]
        issued, units = issued + 1, units | uop.unit
        if uop.size_bytes:
            cycle = _access(state, devices, requests, uop, step, cycle, row)
        elif uop.kind >= Kind.CONDITIONAL:
            target = signed(steps[place + 1].instruction)
            if uop.kind != Kind.CONDITIONAL or target != instruction + 1:
                uop.taken += 1
                issued, fetch_line = width, _NO_LINE
            if not _foreseen(predictor, uop, instruction, target):
                _count_misprediction(state, uop, row)
                cycle, issued = cycle + state.penalty_cycles, width
        elif uop.unit == Unit.ALL.value:
            cycle += 2 * state.exception_cycles * (uop.kind == Kind.SYSTEM_CALL)
        if stride:
            row[CYCLES] += cycle + 1 - before
    state.cycle, state.issued, state.units, state.fetch_line = cycle, issued, units, fetch_line
    last = signed(steps[len(steps) - 2].instruction)
    _request(state, requests, signed(Access.NONE.value), signed(0), last, cycle + 1)
    return state.written


@inner_inline
def _operands_ready(state: Record, uop: Record) -> int:
    ready_halves = 0
    for operand in range(4):
        needed = state.ready_halves[uop.sources[operand]] + uop.lead_halves[operand]
        ready_halves = max(ready_halves, needed)
    return ready_halves >> 1


@inner_inline
def _stall_cause(state: Record, uop: Record, ready: int) -> int:
    for operand in range(2 if uop.size_bytes else 0):
        if (state.ready_halves[uop.sources[operand]] + uop.lead_halves[operand]) >> 1 == ready:
            return unsigned(Event.STALL_INTERLOCK_ADDRESS.value)
    return unsigned(uop.stall_event)


@inner_inline
def _fetch(
    state: Record, requests: np.ndarray, instruction: int, cycle: int, row: np.ndarray
) -> None:
    row[Event.L1I_CACHE.value] += 1
    address = state.text_start + 4 * instruction
    line, page = address >> state.line_shift, address >> state.page_shift
    place = unsigned(line & state.fetch_mask)
    if not (state.merge and page == state.fetch_page and state.fetched[place] == line):
        state.fetch_page, state.fetched[place] = page, line
        _request(state, requests, signed(Access.FETCH.value), address, instruction, cycle)


@inner_inline
def _access(
    state: Record,
    devices: np.ndarray,
    requests: np.ndarray,
    uop: Record,
    step: Record,
    cycle: int,
    row: np.ndarray,
) -> int:
    """Ask for each line of a load or store, and return the last cycle in which it issues."""
    address, instruction = signed(step.address), signed(step.instruction)
    cycle += uop.extra_issue_cycles
    for number in range(len(devices)):
        if devices[number].start <= address < devices[number].end:
            latency = devices[number].latency_cycles
            _request(state, requests, signed(Access.DEVICE.value), latency, instruction, cycle + 1)
            return cycle
    if uop.kind == Kind.PREFETCH:
        state.data_line = _NO_LINE
        _request(state, requests, signed(Access.PREFETCH.value), address, instruction, cycle + 1)
        return cycle
    if address & uop.alignment_mask:
        row[Event.UNALIGNED_LDST_RETIRED.value] += 1
    access = Access.LOAD.value if uop.kind == Kind.LOAD else Access.STORE.value
    line, last = address >> state.line_shift, (address + uop.size_bytes - 1) >> state.line_shift
    while True:
        row[Event.L1D_CACHE.value] += 1
        seen = state.data_accesses if line == state.data_line and state.merge else 0
        state.data_line, state.data_accesses = line, seen | 1 << access
        if not seen & 1 << access:
            _request(state, requests, access, line << state.line_shift, instruction, cycle + 1)
        if line == last:
            return cycle
        line, cycle = line + 1, cycle + 1  # the next line is a look-up of its own


@inner_inline
def _foreseen(predictor: Predictor, uop: Record, instruction: int, target: int) -> bool:
    if uop.kind == Kind.CONDITIONAL:
        return foresees_direction(predictor, instruction, target != instruction + 1)
    if uop.kind == Kind.RETURN:
        return foresees_return(predictor, target)
    if uop.kind == Kind.CALL or uop.kind == Kind.INDIRECT_CALL:
        push_return(predictor, instruction + 1)
    return uop.kind < Kind.INDIRECT_JUMP or foresees_target(predictor, instruction, target)


@inner_inline
def _count_misprediction(state: Record, uop: Record, row: np.ndarray) -> None:
    row[Event.STALL_FRONTEND_OTHER.value] += state.penalty_cycles
    row[Event.BR_MIS_PRED.value] += 1
    if uop.kind == Kind.CONDITIONAL:
        row[Event.BR_COND_MIS_PRED.value] += 1
    else:
        row[Event.BR_INDIRECT_MIS_PRED.value] += 1


@inner_inline
def _request(
    state: Record, requests: np.ndarray, access: int, address: int, instruction: int, cycle: int
) -> None:
    request = requests[unsigned(state.written)]
    request.gap_cycles = cycle - state.requested_cycle
    request.address, request.instruction, request.access = address, instruction, access
    state.requested_cycle = cycle
    state.written += 1


@jit
def tally(uops: np.ndarray, decoded: np.ndarray, counts: np.ndarray, stride: int) -> None:
    """Add the events that follow from how often each instruction ran, and start afresh."""
    for instruction in decoded:
        uop = uops[instruction]
        if uop.executed == 0:
            continue
        row, times, kind = counts[instruction * stride], uop.executed, uop.kind
        row[Event.INST_RETIRED.value] += times
        row[Event.LD_RETIRED.value] += times * (kind == Kind.LOAD)
        row[Event.ST_RETIRED.value] += times * (kind == Kind.STORE)
        row[Event.MEM_ACCESS.value] += times * (kind == Kind.LOAD or kind == Kind.STORE)
        row[Event.EXC_TAKEN.value] += times * (kind == Kind.SYSTEM_CALL)
        row[Event.EXC_RETURN.value] += times * (kind == Kind.SYSTEM_CALL)
        if kind >= Kind.CONDITIONAL:
            row[Event.BR_PRED.value] += times
            row[Event.PC_WRITE_RETIRED.value] += uop.taken
            row[Event.BR_COND.value] += times * (kind == Kind.CONDITIONAL)
            row[Event.BR_IMMED_RETIRED.value] += times * (kind < Kind.INDIRECT_JUMP)
            row[Event.BR_INDIRECT_SPEC.value] += times * (kind >= Kind.INDIRECT_JUMP)
            row[Event.BR_RETURN_RETIRED.value] += times * (kind == Kind.RETURN)
        uop.total_executed += times
        uop.total_taken += uop.taken
        uop.executed = uop.taken = 0
