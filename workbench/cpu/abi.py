"""How AArch64 Linux passes arguments to a function, and to a process as it starts."""

import struct

import unicorn
from unicorn import arm64_const as arm

from workbench.cpu.address_space import STACK_TOP, AddressSpace
from workbench.toolchain.binding import PAGE_BYTES, Binding
from workbench.toolchain.c_types import CType
from workbench.toolchain.image import Image

_REGISTERS = 8
_AT_PHDR, _AT_PHENT, _AT_PHNUM, _AT_PAGESZ, _AT_RANDOM = 3, 4, 5, 6, 25
_PROCESS_BYTES = 256


def start_process(memory: AddressSpace, image: Image) -> int:
    """Lay out argc, argv and the auxiliary vector as the kernel would. Return the stack pointer."""
    text = STACK_TOP - 16  # zeros: an empty argv[0], and the bytes that AT_RANDOM points to
    headers, header_count = image.program_headers
    words = [1, text, 0, 0, _AT_PHDR, headers, _AT_PHENT, 56, _AT_PHNUM, header_count]
    words += [_AT_PAGESZ, PAGE_BYTES, _AT_RANDOM, text, 0, 0]
    memory.write(STACK_TOP - _PROCESS_BYTES, struct.pack(f"<{len(words)}Q", *words))
    return STACK_TOP - _PROCESS_BYTES


def pass_arguments(engine: unicorn.Uc, memory: AddressSpace, binding: Binding, stack: int) -> int:
    """Move the arguments from their homes to registers and the stack. Return the stack pointer."""
    used = {arm.UC_ARM64_REG_X0: 0, arm.UC_ARM64_REG_D0: 0}
    spilled = b""
    for argument in binding.arguments:
        kind = argument.type
        data = memory.bytes_at(argument.address, kind.size_bytes).tobytes()
        floats = _floats(kind)
        first, width = (arm.UC_ARM64_REG_D0, floats[0]) if floats else (arm.UC_ARM64_REG_X0, 8)
        if not floats and kind.size_bytes > 16:  # passed as a pointer to the caller's copy
            stack -= _rounded(len(data), 16)
            memory.write(stack, data)
            data = stack.to_bytes(8, "little")
        signed = kind.dtype is not None and kind.dtype.kind == "i"
        parts = [data[start : start + width] for start in range(0, len(data), width)]
        if used[first] + len(parts) > _REGISTERS:
            used[first] = _REGISTERS
            spilled += data.ljust(_rounded(len(data), 8), b"\0")
            continue
        for part in parts:
            value = int.from_bytes(part, "little", signed=signed) % 2**64
            engine.reg_write(first + used[first], value)
            used[first] += 1
    if binding.result and binding.result.size_bytes > 16:
        stack -= _rounded(binding.result.size_bytes, 16)
        engine.reg_write(arm.UC_ARM64_REG_X8, stack)
    if spilled:
        stack -= _rounded(len(spilled), 16)
        memory.write(stack, spilled)
    return stack


def _floats(kind: CType) -> list[int]:
    """Return the sizes of up to four like floats that make up the whole type, or else none."""
    if kind.dtype is not None:
        return [kind.size_bytes] if kind.dtype.kind == "f" else []
    if kind.kind == "array" and kind.element:
        parts = [_floats(kind.element)] * min(kind.count, 5)
    else:
        parts = [_floats(m.type) for m in {m.offset_bytes: m for m in kind.members}.values()]
    sizes = [size for part in parts for size in part]
    return sizes if all(parts) and len(sizes) <= 4 and len(set(sizes)) == 1 else []


def _rounded(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
