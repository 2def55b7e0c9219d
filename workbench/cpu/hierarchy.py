"""Each core's way to memory: L1 caches, the store buffer and prefetches, above the uncore."""

from typing import NamedTuple

import numpy as np

from workbench.catalog.cpu_spec import CpuPlatform
from workbench.catalog.events import Event
from workbench.cpu.mmu import (
    DATA,
    INSTRUCTIONS,
    SPACE_SHIFT,
    Mmu,
    make_mmu,
    micro_hit,
    physical_line,
    refill_micro,
    reset_mmu,
)
from workbench.cpu.prefetcher import STREAM, train
from workbench.cpu.requests import Access
from workbench.cpu.uncore import Uncore, make_uncore, read_line, reset_uncore, write_line
from workbench.jit import Record, inner, inner_inline, record, signed
from workbench.memory.cache import MISS, Cache, install, lookup, make_cache, reset_cache, victim
from workbench.memory.random import seed_word

_STATE = np.dtype([(name, "i8") for name in ("trigger", "max_stride", "depth")])


class DataSide(NamedTuple):
    l1d: Cache
    store_done_cycles: np.ndarray  # by core and entry of the store buffer
    streams: np.ndarray  # by core
    state: Record


class Hierarchy(NamedTuple):
    l1i: Cache
    data: DataSide
    mmu: Mmu
    uncore: Uncore


def make_hierarchy(platform: CpuPlatform) -> Hierarchy:
    cores, prefetcher = platform.cores, platform.prefetcher
    l1i, l1d = (
        make_cache(spec.sets, spec.ways, spec.policy, copies=cores)
        for spec in (platform.l1i, platform.l1d)
    )
    state = record(
        _STATE,
        trigger=prefetcher.trigger_misses,
        max_stride=prefetcher.max_stride_lines,
        depth=prefetcher.depth_lines,
    )
    stores = np.zeros((cores, platform.store_buffer_lines), np.int64)
    data = DataSide(l1d, stores, np.zeros((cores, prefetcher.streams), STREAM), state)
    return Hierarchy(l1i, data, make_mmu(platform), make_uncore(platform))


def reset_hierarchy(hierarchy: Hierarchy, seed: int) -> None:
    """Make everything cold. The seed sets page placement, replacement and the refresh phase."""
    reset_cache(hierarchy.l1i, seed_word(seed, 1))
    reset_cache(hierarchy.data.l1d, seed_word(seed, 2))
    hierarchy.data.store_done_cycles[:] = 0
    hierarchy.data.streams[:] = 0
    reset_mmu(hierarchy.mmu, seed)
    reset_uncore(hierarchy.uncore, seed)


@inner_inline
def serve(
    hierarchy: Hierarchy, core: int, space: int, request: Record, cycle: int, row: np.ndarray
) -> int:
    """Return the cycle at which the pipeline can go on, after a request made at `cycle`."""
    address = space << SPACE_SHIFT | signed(request.address)
    if request.access <= Access.STORE:
        _, data, mmu, uncore = hierarchy
        return _load_or_store(
            data, mmu, uncore, core, address, request.access == Access.STORE, cycle, row
        )
    if request.access == Access.FETCH:
        return _fetch(hierarchy.l1i, hierarchy.mmu, hierarchy.uncore, core, address, cycle, row)
    if request.access == Access.PREFETCH:
        line = physical_line(hierarchy.mmu.state, address)
        _prefetch(hierarchy.data.l1d, hierarchy.uncore, core, line, cycle, row)
    elif request.access == Access.DEVICE:
        row[Event.EXT_MEM_REQ.value] += 1
        row[Event.EXT_MEM_REQ_NC.value] += 1
        row[Event.BUS_ACCESS.value] += 1
        return cycle + signed(request.address)
    return cycle


@inner
def _fetch(
    l1i: Cache, mmu: Mmu, uncore: Uncore, core: int, address: int, cycle: int, row: np.ndarray
) -> int:
    if not micro_hit(mmu, core, signed(INSTRUCTIONS), address):
        translated = refill_micro(mmu, uncore, core, signed(INSTRUCTIONS), address, cycle, row)
        row[Event.L1I_TLB_REFILL.value] += 1
        row[Event.STALL_ITLB_MISS.value] += translated - cycle
        cycle = translated
    line = address >> mmu.state.line_shift  # the instruction cache is indexed virtually
    if lookup(l1i, core, line) != MISS:
        return cycle
    arrival = read_line(uncore, physical_line(mmu.state, address), cycle, row)
    install(l1i, victim(l1i, core, line), line, arrival)
    row[Event.L1I_CACHE_REFILL.value] += 1
    row[Event.STALL_ICACHE_MISS.value] += arrival - cycle
    return arrival


@inner_inline
def _load_or_store(
    data: DataSide,
    mmu: Mmu,
    uncore: Uncore,
    core: int,
    address: int,
    storing: bool,
    asked: int,
    row: np.ndarray,
) -> int:
    cycle = asked
    if not micro_hit(mmu, core, signed(DATA), address):
        row[Event.L1D_TLB_REFILL.value] += 1
        cycle = refill_micro(mmu, uncore, core, signed(DATA), address, cycle, row)
    line = physical_line(mmu.state, address)
    slot = lookup(data.l1d, core, line)
    if slot == MISS or data.l1d.slots[slot].prefetched:
        cycle = _first_use(data, uncore, mmu.state, core, address, slot, storing, cycle, row)
    elif storing:
        data.l1d.slots[slot].dirty = True
    else:
        cycle = max(cycle, data.l1d.slots[slot].ready_cycle)
    if cycle != asked:
        row[Event.STALL_STORE.value if storing else Event.STALL_LOAD_MISS.value] += cycle - asked
    return cycle


@inner
def _first_use(
    data: DataSide,
    uncore: Uncore,
    paging: Record,
    core: int,
    address: int,
    slot: int,
    storing: bool,
    cycle: int,
    row: np.ndarray,
) -> int:
    """Serve a miss or the first use of a prefetched line, and let the prefetcher see it."""
    l1d, line = data.l1d, physical_line(paging, address)
    if slot == MISS:
        row[Event.L1D_CACHE_REFILL.value] += 1
        entry = _first_free(data.store_done_cycles[core])
        if storing and data.store_done_cycles[core, entry] > cycle:
            row[Event.STORE_BUFFER_FULL.value] += 1
            cycle = data.store_done_cycles[core, entry]
        slot = _refill(l1d, uncore, core, line, cycle, row)
        if storing:
            data.store_done_cycles[core, entry] = l1d.slots[slot].ready_cycle
    l1d.slots[slot].prefetched = False
    if storing:
        l1d.slots[slot].dirty = True
        return cycle
    arrival = max(cycle, l1d.slots[slot].ready_cycle)
    state = data.state
    virtual = address >> paging.line_shift
    stride = train(data.streams[core], virtual, cycle, state.trigger, state.max_stride)
    page_shift = paging.page_shift - paging.line_shift
    for distance in range(1, state.depth + 1 if stride else 0):
        if (line + distance * stride) >> page_shift == line >> page_shift:
            _prefetch(l1d, uncore, core, line + distance * stride, cycle, row)
    return arrival


@inner_inline
def _first_free(done_cycles: np.ndarray) -> int:
    first = 0
    for entry in range(1, len(done_cycles)):
        if done_cycles[entry] < done_cycles[first]:
            first = entry
    return first


@inner
def _prefetch(
    l1d: Cache, uncore: Uncore, core: int, line: int, cycle: int, row: np.ndarray
) -> None:
    if lookup(l1d, core, line) == MISS:
        row[Event.PREFETCH_LINEFILL.value] += 1
        l1d.slots[_refill(l1d, uncore, core, line, cycle, row)].prefetched = True


@inner_inline
def _refill(l1d: Cache, uncore: Uncore, core: int, line: int, cycle: int, row: np.ndarray) -> int:
    arrival = read_line(uncore, line, cycle, row)
    slot = victim(l1d, core, line)
    if l1d.slots[slot].dirty:
        row[Event.L1D_CACHE_WB.value] += 1
        write_line(uncore, l1d.slots[slot].line, cycle, row)
    install(l1d, slot, line, arrival)
    return slot
