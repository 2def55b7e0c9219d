"""The decoded form of an instruction, which the tracer and the pipeline share."""

from enum import IntEnum

import numpy as np

# Places in the pipeline's scoreboard: x0-x30, sp, v0-v31, and then these.
SP, FIRST_VECTOR = 31, 32
FLAGS, DIVIDER, FP_DIVIDER, NO_SOURCE, NO_RESULT, SCOREBOARD_SIZE = range(64, 70)


class Kind(IntEnum):
    """What an instruction does. The first two stop the emulator, for Python to deal with."""

    UNDECODED = 0
    SYSTEM_CALL = 1
    COMPUTE = 2
    LOAD = 3
    STORE = 4
    PREFETCH = 5
    CONDITIONAL = 6  # the branches come last
    JUMP = 7
    CALL = 8
    INDIRECT_JUMP = 9
    INDIRECT_CALL = 10
    RETURN = 11


class Unit(IntEnum):
    """What two instructions cannot share in one cycle. There are two ALUs, so they are absent."""

    NONE = 0
    MEMORY = 1
    MULTIPLY = 2
    BRANCH = 4
    FP_ADD = 8
    FP_MULTIPLY = 16
    ALL = 31  # barriers and system calls


class Extend(IntEnum):
    """How an index register is widened before it is added to the base."""

    NONE = 0
    UNSIGNED_WORD = 1
    SIGNED_WORD = 2


UOP = np.dtype(
    [
        ("kind", "u1"),
        ("unit", "u1"),
        ("extra_issue_cycles", "u1"),
        ("stall_event", "u1"),
        # Results are timed in half cycles. One that comes late in its cycle is in time for an
        # ALU, but a cycle late for an operand with a lead of 1: an address, or one to be shifted.
        ("sources", "u1", 4),
        ("lead_halves", "i1", 4),
        ("results", "u1", 3),
        ("latency_halves", "i4", 3),
        # A memory access is at base + (extend(index) << shift) + offset. A comparison is of base
        # with the rest of that sum. Registers are numbered as in the scoreboard.
        ("base", "u1"),
        ("index", "u1"),
        ("extend", "u1"),
        ("shift", "u1"),
        ("size_bytes", "u1"),
        ("alignment_mask", "u1"),
        ("compare_bytes", "u1"),
        ("fetch_line", "i4"),
        ("writes", "u4"),  # a bit for each general register
        ("offset", "i8"),
        # Counted by the pipeline, over all runs.
        ("executed", "i8"),
        ("taken", "i8"),
    ],
    align=True,
)

STEP = np.dtype([("instruction", "u4"), ("address", "u4")])
"""One executed instruction: its index in the text, and the address that it accessed, if any."""

DEVICE = np.dtype(
    [
        (name, "i8")
        for name in ("start", "end", "latency_cycles", "host", "script", "length", "next")
    ]
)
"""A device's range. `host` and `script` are where its memory and its scripted reads really are."""
