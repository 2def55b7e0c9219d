"""Which of the user's instructions an entry could reach, and which of them some runs did."""

import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import capstone
import numpy as np

from workbench.catalog.cpu_spec import CpuPlatform
from workbench.cpu.emulator import Emulator, Stopped
from workbench.cpu.workload import Workload
from workbench.jit import jit
from workbench.toolchain.feed import Values
from workbench.toolchain.image import Image

FELL_THROUGH, JUMPED = 1, 2
"""Flags for the ways in which control has left an instruction."""


class Instruction(NamedTuple):
    address: int
    name: str
    operands: str

    @property
    def target(self) -> int | None:
        """The address that a direct branch, an `adr` or an `adrp` names."""
        direct = re.fullmatch(r"bl?|b\..*|[ct]bn?z|adrp?", self.name)
        return int(self.operands.rpartition("#")[2], 0) if direct else None

    @property
    def is_conditional(self) -> bool:
        return bool(re.fullmatch(r"b\..*|[ct]bn?z", self.name)) and self.target != self.address + 4


def reachable(image: Image, entry: str) -> list[Instruction]:
    """Return the instructions of the user's functions that the entry may call, at any depth."""
    bodies = {
        address: list(_disassemble(image, address, size_bytes))
        for address, size_bytes in image.debug.bodies.items()
    }
    found, waiting = set(), [image.function(entry)]
    while waiting:
        if (address := waiting.pop()) in found or address not in bodies:
            continue
        found.add(address)
        for instruction in bodies[address]:
            if instruction.name in ("b", "bl") and instruction.target:
                waiting.append(instruction.target)
        waiting += _named(bodies[address]) & bodies.keys()  # such as a callback for qsort
        if any(
            instruction.name == "blr" or _is_tail_call(instruction)
            for instruction in bodies[address]
        ):
            waiting += _address_taken(image, bodies)
    return [instruction for address in sorted(found) for instruction in bodies[address]]


def _is_tail_call(instruction: Instruction) -> bool:
    # A switch also jumps through a register, but the compiler picks a scratch one from x8 up.
    return instruction.name == "br" and instruction.operands in (
        "x0",
        "x1",
        "x2",
        "x3",
        "x16",
        "x17",
    )


def _disassemble(image: Image, address: int, size_bytes: int) -> Iterator[Instruction]:
    engine = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
    engine.skipdata = True
    for segment in image.segments:
        if 0 <= (offset := address - segment.address) < len(segment.data):
            for at, _, name, operands in engine.disasm_lite(
                segment.data[offset:][:size_bytes], address
            ):
                yield Instruction(at, name, operands)


def _named(body: list[Instruction]) -> set[int]:
    """Return the addresses that a function forms in registers."""
    addresses, pages = set(), {}
    for instruction in body:
        operands = instruction.operands.split(", ")
        if instruction.name == "adr" and instruction.target:
            addresses.add(instruction.target)
        elif instruction.name == "adrp":
            pages[operands[0]] = instruction.target or 0
        elif instruction.name == "add" and operands[1] in pages and operands[2].startswith("#"):
            addresses.add(pages[operands[1]] + int(operands[2][1:], 0))
    return addresses


def _address_taken(image: Image, bodies: dict[int, list[Instruction]]) -> set[int]:
    addresses = set().union(*map(_named, bodies.values()))
    for segment in image.segments:
        data = segment.data[-segment.address % 8 :]
        words = np.frombuffer(data[: len(data) // 8 * 8], "<i8")
        addresses.update(words[np.isin(words, list(bodies))].tolist())
    if "main" in image.functions:  # libc's start-up holds its address
        addresses.discard(image.functions["main"].address)
    return addresses & bodies.keys()


@dataclass(frozen=True)
class ReachJob:
    """Runs some inputs untimed, and returns the addresses that ran with their flags."""

    workload: Workload
    platform: CpuPlatform
    activations: int
    values: list[Values]

    def __call__(self, stop: threading.Event | None = None) -> dict[str, np.ndarray]:
        emulator = Emulator(self.workload, self.platform)
        emulator.stop = stop
        flags = np.zeros(len(emulator.uops), np.uint8)
        with suppress(Stopped):
            for number, values in enumerate(self.values):
                if number % self.activations:
                    emulator.write(values)
                else:
                    emulator.reset(values)
                for steps in emulator.activate():
                    _mark(steps, flags)
        ran = np.flatnonzero(flags)
        return {"address": emulator.text_start + 4 * ran, "flags": flags[ran]}


@jit
def _mark(steps: np.ndarray, flags: np.ndarray) -> None:
    for place in range(len(steps) - 1):
        instruction = steps[place].instruction
        jumped = steps[place + 1].instruction != instruction + 1
        flags[instruction] |= JUMPED if jumped else FELL_THROUGH
