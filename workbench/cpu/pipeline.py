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
from workbench.cpu.uops import SCOREBOARD_SIZE, Kind
from workbench.jit import Record, inline, jit, record, signed, unsigned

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
    state = pipeline.state
    state.written = 0
    for place in range(len(steps) - 1):
        step = steps[place]
        instruction = signed(step.instruction)
        uop = uops[step.instruction]
        row = counts[unsigned(instruction * stride)]
        before = state.cycle + (state.issued > 0)
        uop.executed += 1
        _fetch(state, requests, instruction, row)
        _issue(state, uop, row)
        if uop.size_bytes:
            _access(pipeline, requests, uop, step, row)
        elif uop.kind >= Kind.CONDITIONAL:
            _branch(pipeline, uop, instruction, signed(steps[place + 1].instruction), row)
        elif uop.kind == Kind.SYSTEM_CALL:
            state.cycle += 2 * state.exception_cycles
        if stride:
            row[CYCLES] += state.cycle + (state.issued > 0) - before
    _request(state, requests, Access.NONE, 0, steps[len(steps) - 2].instruction)
    return state.written


@inline
def _issue(state: Record, uop: Record, row: np.ndarray) -> None:
    """Find the first cycle with a free slot and unit and with every operand ready."""
    cycle, issued, units = state.cycle, state.issued, state.units
    if issued == state.width or units & uop.unit or (uop.alone and issued):
        cycle, issued, units = cycle + 1, 0, 0
    address_ready = max(_ready(state, uop, 0), _ready(state, uop, 1))
    ready = max(address_ready, _ready(state, uop, 2), _ready(state, uop, 3))
    if ready > cycle:
        on_address = uop.size_bytes and address_ready == ready
        cause = Event.STALL_INTERLOCK_ADDRESS.value if on_address else uop.stall_event
        row[cause] += ready - cycle - (issued > 0)  # a cycle that issued anything is no stall
        cycle, issued, units = ready, 0, 0
    for place in range(3):
        state.ready_halves[uop.results[place]] = 2 * cycle + uop.latency_halves[place]
    state.cycle = cycle + uop.extra_issue_cycles
    state.issued = state.width if uop.alone else issued + 1
    state.units = units | uop.unit


@inline
def _ready(state: Record, uop: Record, operand: int) -> int:
    return (state.ready_halves[uop.sources[operand]] + uop.lead_halves[operand]) >> 1


@inline
def _fetch(state: Record, requests: np.ndarray, instruction: int, row: np.ndarray) -> None:
    address = state.text_start + 4 * instruction
    line = address >> state.line_shift
    if line == state.fetch_line:
        return
    state.fetch_line = line
    row[Event.L1I_CACHE.value] += 1
    page, place = address >> state.page_shift, unsigned(line & state.fetch_mask)
    if not (state.merge and page == state.fetch_page and state.fetched[place] == line):
        state.fetch_page, state.fetched[place] = page, line
        _request(state, requests, Access.FETCH, address, instruction)


@inline
def _access(
    pipeline: Pipeline, requests: np.ndarray, uop: Record, step: Record, row: np.ndarray
) -> None:
    state, address = pipeline.state, signed(step.address)
    for device in pipeline.devices:
        if device.start <= address < device.end:
            _request(state, requests, Access.DEVICE, device.latency_cycles, step.instruction)
            return
    if uop.kind == Kind.PREFETCH:
        state.data_line = _NO_LINE
        _request(state, requests, Access.PREFETCH, address, step.instruction)
        return
    if address & uop.alignment_mask:
        row[Event.UNALIGNED_LDST_RETIRED.value] += 1
    access = Access.LOAD.value if uop.kind == Kind.LOAD else Access.STORE.value
    line, last = address >> state.line_shift, (address + uop.size_bytes - 1) >> state.line_shift
    while True:
        row[Event.L1D_CACHE.value] += 1
        seen = state.data_accesses if line == state.data_line and state.merge else 0
        state.data_line, state.data_accesses = line, seen | 1 << access
        if not seen & 1 << access:
            _request(state, requests, access, line << state.line_shift, step.instruction)
        if line == last:
            return
        line += 1
        state.cycle += 1  # the next line is a look-up of its own


@inline
def _branch(
    pipeline: Pipeline, uop: Record, instruction: int, target: int, row: np.ndarray
) -> None:
    state, predictor = pipeline.state, pipeline.predictor
    taken, foreseen = True, True
    if uop.kind == Kind.CONDITIONAL:
        taken = target != instruction + 1
        foreseen = foresees_direction(predictor, instruction, taken)
    elif uop.kind == Kind.RETURN:
        foreseen = foresees_return(predictor, target)
    elif uop.kind >= Kind.INDIRECT_JUMP:
        foreseen = foresees_target(predictor, instruction, target)
    if uop.kind == Kind.CALL or uop.kind == Kind.INDIRECT_CALL:
        push_return(predictor, instruction + 1)
    if taken:
        uop.taken += 1
        state.issued, state.fetch_line = state.width, _NO_LINE
    if not foreseen:
        state.issued = state.width
        state.cycle += state.penalty_cycles
        row[Event.STALL_FRONTEND_OTHER.value] += state.penalty_cycles
        row[Event.BR_MIS_PRED.value] += 1
        if uop.kind == Kind.CONDITIONAL:
            row[Event.BR_COND_MIS_PRED.value] += 1
        else:
            row[Event.BR_INDIRECT_MIS_PRED.value] += 1


@inline
def _request(
    state: Record, requests: np.ndarray, access: int, address: int, instruction: int
) -> None:
    cycle = state.cycle + (state.issued > 0)
    request = requests[unsigned(state.written)]
    request.gap_cycles = cycle - state.requested_cycle
    request.address, request.instruction, request.access = address, instruction, access + 0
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
