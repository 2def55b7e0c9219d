"""From a disassembled AArch64 instruction to its registers, latency and address.

Operands are read from capstone's text, because its `regs_access` is wrong for aliases such as
`cmp` and for register lists.
"""

import math
import re
from dataclasses import dataclass, field

import capstone

from workbench.catalog.cpu_spec import CpuPlatform
from workbench.catalog.events import Event
from workbench.cpu import uops
from workbench.cpu.uops import Extend, Kind, Unit
from workbench.errors import WorkbenchError
from workbench.jit import Record

_REGISTER = re.compile(r"\b([xwbhsdqv]\d+|w?sp|[xw]zr)\b")
_ADDRESS = re.compile(r"\[(x\d+|sp)(?:, ([^\]]+))?\](!|, .+)?")
_MODIFIER = re.compile(r", (ls[lr]|asr|ror|[su]xt[bhwx])(?: #(\w+))?$")
_BYTES = {"b": 1, "h": 2, "w": 4, "s": 4, "x": 8, "d": 8, "q": 16}
_BRANCHES = {
    "b": Kind.JUMP,
    "bl": Kind.CALL,
    "br": Kind.INDIRECT_JUMP,
    "blr": Kind.INDIRECT_CALL,
    "ret": Kind.RETURN,
}
_LINK = "x30"
_ZERO_BLOCK_BYTES = 64

_ONLY_FLAGS = re.compile(r"f?c?cm[pn]e?|tst")
_SETS_FLAGS = re.compile(r"(add|sub|and|bic|adc|sbc|neg|ngc)s")
_READS_FLAGS = re.compile(r"f?cs(el|inc|inv|neg|etm?)|cin[cv]|cneg|f?ccm[pn]e?|(adc|sbc|ngc)s?")
_READS_RESULT = re.compile(
    r"movk|bf(i|m|xil|c)|bsl|bi[tf]|ins|tbx|s[lr]i|aes[ed]|sha.*|\w*ml[as]l?2?|[su]r?sra|[su]adalp"
    r"|[su]abal?2?|\w*(xtu?n|hn|shru?n|cvtx?n)2"
)
_MULTIPLIES = re.compile(r"[su]?m(ul|add|sub|neg)[lh]?")
_FP_FUSED = re.compile(r"fn?m(add|sub)|fml[as]|frecps|frsqrts")
_FP_MULTIPLIES = re.compile(r"\w*(mul|ml[as])\w*")
_BARRIERS = {"dmb", "dsb", "isb", "msr", "mrs", "dc", "ic", "clrex", "wfi", "wfe"}

_EARLY, _SAME_CYCLE = 1, -2  # leads, in half cycles


@dataclass
class _Draft:
    """Registers by name, with the lead of each source and the latency of each result."""

    sources: list[tuple[str, int]] = field(default_factory=list)
    results: list[tuple[str, int]] = field(default_factory=list)


class Decoder:
    """Fills in uops for one platform."""

    def __init__(self, platform: CpuPlatform) -> None:
        self._spec, self._line_bytes = platform.pipeline, platform.l1i.line_bytes
        self._capstone = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)

    def decode(self, uop: Record, word: bytes, address: int) -> None:
        """Decode one instruction. What is not one is left for the emulator to refuse."""
        undefined = (address, 4, "udf", "")
        _, _, name, operands = next(self._capstone.disasm_lite(word, address), undefined)
        draft = _Draft()
        uop["base"] = uop["index"] = uops.NO_SOURCE
        uop["fetch_line"] = address // self._line_bytes
        uop["kind"], uop["stall_event"] = Kind.COMPUTE, Event.STALL_INTERLOCK_OTHER
        if name == "mrs" and re.search("cnt[pv]ct|pmccntr|pmevcntr", operands):
            raise WorkbenchError(
                "The task reads a hardware clock or counter, which would give this computer's time "
                "and not the model's. Take the timing code out: the entry is timed for you."
            )
        if name == "svc":
            uop["kind"], uop["unit"] = Kind.SYSTEM_CALL, Unit.ALL
        elif name in _BRANCHES or re.match(r"b\.|[ct]bn?z", name):
            self._branch(uop, draft, name, operands)
        elif name == "dc" and operands.startswith("zva"):
            self._memory(uop, draft, "stzero", f"[{operands[5:]}]")
        elif name.startswith(("ld", "st", "prf")):
            self._memory(uop, draft, name, operands)
        else:
            self._compute(uop, draft, name, operands)
        sources = [(_place(name, uops.NO_SOURCE), lead) for name, lead in draft.sources]
        results = [(_place(name, uops.NO_RESULT), halves) for name, halves in draft.results]
        uop["writes"] = sum({1 << place for place, _ in results if place <= uops.SP})
        uop["sources"], uop["lead_halves"] = _columns(sources, 4, uops.NO_SOURCE)
        uop["results"], uop["latency_halves"] = _columns(results, 3, uops.NO_RESULT)

    def _branch(self, uop: Record, draft: _Draft, name: str, operands: str) -> None:
        uop["kind"], uop["unit"] = _BRANCHES.get(name, Kind.CONDITIONAL), Unit.BRANCH
        registers = _REGISTER.findall(operands) or ([_LINK] if name == "ret" else [])
        # A branch resolves late in the pipeline, so it can pair with the comparison before it.
        draft.sources = [(r, _SAME_CYCLE) for r in (["flags"] if "." in name else registers)]
        if uop["kind"] in (Kind.CALL, Kind.INDIRECT_CALL):
            draft.results = [(_LINK, 2)]
        if name.startswith("cb"):
            _compare(uop, registers[0], "#0")

    def _memory(self, uop: Record, draft: _Draft, name: str, operands: str) -> None:
        kind = {"ld": Kind.LOAD, "st": Kind.STORE}.get(name[:2], Kind.PREFETCH)
        uop["kind"], uop["unit"] = kind, Unit.MEMORY
        match = _ADDRESS.search(operands)
        data_text = operands[: match.start()] if match else operands
        data = _REGISTER.findall(data_text)
        if re.match("stl?x", name):
            draft.results.append((data.pop(0), 2 * self._spec.load_cycles))
        element_bytes, size_bytes = _access_bytes(name, data, data_text)
        uop["size_bytes"], uop["alignment_mask"] = size_bytes, element_bytes - 1
        draft.sources = [("none", 0), ("none", 0)]  # the first two are always the address
        if match is None:
            uop["offset"] = int(operands.rpartition("#")[2], 0)
        else:
            base, rest, write_back = match.groups()
            uop["base"] = _place(base, uops.NO_SOURCE)
            _second_operand(uop, rest or "#0")
            for place, register in enumerate([base, *_REGISTER.findall(rest or "")]):
                draft.sources[place] = (register, _EARLY)
            if write_back:
                draft.results.append((base, 2))
        spec = self._spec
        width = spec.load_bytes_per_cycle if kind == Kind.LOAD else spec.store_bytes_per_cycle
        extra = math.ceil(size_bytes / width) - 1
        uop["extra_issue_cycles"] = extra
        ends = list(dict.fromkeys(data[:1] + data[-1:]))  # they stand for a longer list
        if kind == Kind.STORE:
            draft.sources += [(register, _SAME_CYCLE) for register in ends]
        elif kind == Kind.LOAD:
            draft.results += [
                (register, 2 * (spec.load_cycles + (extra if register == ends[-1] else 0)))
                for register in ends
            ]
        if any(_is_vector(register) for register in data):
            uop["stall_event"] = Event.STALL_INTERLOCK_FP

    def _compute(self, uop: Record, draft: _Draft, name: str, operands: str) -> None:
        registers = _REGISTER.findall(operands)
        uop["unit"] = Unit.ALL if name in _BARRIERS else Unit.NONE
        has_result = bool(registers) and name not in _BARRIERS - {"mrs"}
        written = registers[:1] if has_result and not _ONLY_FLAGS.fullmatch(name) else []
        read = registers[len(written) :]
        one_lane = operands.partition(",")[0].endswith("]")
        in_place = name in ("orr", "bic") and not read
        if _READS_RESULT.fullmatch(name) or one_lane or in_place:
            read += written
        if _ONLY_FLAGS.fullmatch(name) or _SETS_FLAGS.fullmatch(name):
            written.append("flags")
        draft.sources = [(register, 0) for register in read]
        if any(_is_vector(register) for register in registers):
            halves = 2 * self._floating(uop, draft, name, operands)
        else:
            halves = self._integer(uop, draft, name, operands)
        if _READS_FLAGS.fullmatch(name):
            draft.sources.append(("flags", 0))
        draft.results += [(register, halves) for register in written]

    def _integer(self, uop: Record, draft: _Draft, name: str, operands: str) -> int:
        """Return the latency in half cycles."""
        spec = self._spec
        if name in ("sdiv", "udiv"):
            cycles = spec.divide_cycles
            draft.sources.append(("divider", 0))
            draft.results.append(("divider", 2 * cycles))
            return 2 * cycles
        if _MULTIPLIES.fullmatch(name):
            uop["unit"] = Unit.MULTIPLY
            cycles = spec.multiply_cycles
            if len(draft.sources) == 3:  # the addend is needed only in the last cycle
                draft.sources[2] = _late(draft.sources[2], cycles - 1)
            return 2 * cycles + 1
        if name in ("cmp", "cmn", "subs", "ccmp"):
            left, _, right = operands.split(", ", int(name == "subs"))[-1].partition(", ")
            _compare(uop, left, right.split(", ")[0] if name == "ccmp" else right, name == "cmn")
        if draft.sources and _MODIFIER.search(operands) and not re.search(r"#\w+, lsl", operands):
            draft.sources[-1] = (draft.sources[-1][0], _EARLY)
        # A constant needs no ALU, and so is ready at the start of the next cycle.
        return 2 * spec.alu_cycles + bool(draft.sources)

    def _floating(self, uop: Record, draft: _Draft, name: str, operands: str) -> int:
        """Return the latency in cycles."""
        spec = self._spec
        uop["unit"], uop["stall_event"] = Unit.FP_MULTIPLY, Event.STALL_INTERLOCK_FP
        if name in ("fdiv", "fsqrt"):
            double = operands.startswith("d") or ".2d" in operands
            cycles = spec.fp_divide_64_cycles if double else spec.fp_divide_cycles
            draft.sources.append(("fp_divider", 0))
            # The next division can start while this one's result is being rounded and written.
            draft.results.append(("fp_divider", 2 * max(1, cycles - 4)))
            return cycles
        if _FP_FUSED.fullmatch(name):
            if len(draft.sources) == 3:
                draft.sources[2] = _late(draft.sources[2], spec.fp_fused_cycles - spec.fp_cycles)
            return spec.fp_fused_cycles
        if _FP_MULTIPLIES.fullmatch(name):
            return spec.fp_multiply_cycles
        uop["unit"] = Unit.FP_ADD
        return spec.fp_cycles


def _late(source: tuple[str, int], cycles: int) -> tuple[str, int]:
    """Return a source that is not needed until some cycles after issue."""
    return source[0], -2 * min(max(0, cycles), 60)


def _compare(uop: Record, left: str, right: str, negated: bool = False) -> None:
    """Note a comparison's operands, which guide the search for slow inputs."""
    if re.search(r"lsr|asr|ror|xt[bh]", right) or (negated and not right.startswith("#")):
        return
    uop["compare_bytes"], uop["base"] = _BYTES.get(left[0], 8), _place(left, uops.NO_SOURCE)
    _second_operand(uop, right)
    uop["offset"] *= -1 if negated else 1


def _second_operand(uop: Record, text: str) -> None:
    """Read `#16`, `#1, lsl #12`, `x2` or `w2, sxtw #3`."""
    first = text.split(",")[0]
    modifier = _MODIFIER.search(text)
    shift = int(modifier[2], 0) if modifier and modifier[2] else 0
    if first.startswith("#"):
        uop["offset"] = int(first[1:], 0) << shift
        return
    uop["index"], uop["shift"] = _place(first, uops.NO_SOURCE), shift
    if first.startswith("w"):
        uop["extend"] = Extend.SIGNED_WORD if "sxtw" in text else Extend.UNSIGNED_WORD


def _access_bytes(name: str, data: list[str], data_text: str) -> tuple[int, int]:
    """Return the size of one element, and of the whole access."""
    if not data:
        return 1, _ZERO_BLOCK_BYTES if name == "stzero" else 1
    if shape := re.search(r"\.(\d*)([bhsd])", data_text):
        element = _BYTES[shape[2]]
        lanes = 1 if name.endswith("r") else int(shape[1] or 1)
        return element, element * lanes * len(data)
    narrow = re.search(r"(b|h|(?<=s)w)$", name)
    element = _BYTES[narrow[1] if narrow else data[0][0]]
    return element, element * len(data)


def _is_vector(register: str) -> bool:
    return register[0] in "bhsdqv" and register != "sp"


def _place(register: str, otherwise: int) -> int:
    """Return a register's place in the scoreboard. The zero register has none."""
    if register[1:].isdigit():
        return int(register[1:]) + uops.FIRST_VECTOR * _is_vector(register)
    named = {"flags": uops.FLAGS, "divider": uops.DIVIDER, "fp_divider": uops.FP_DIVIDER}
    return uops.SP if register.endswith("sp") else named.get(register, otherwise)


def _columns(pairs: list[tuple[int, int]], count: int, filler: int) -> list[tuple[int, ...]]:
    padded = (pairs + [(filler, 0)] * count)[:count]
    return list(zip(*padded, strict=True))
