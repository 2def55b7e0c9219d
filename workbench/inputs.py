"""What may be fed to a task or a kernel, and how values are drawn for one run."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError, whole_number

Inputs = Mapping[Any, Any]
"""Names, each with a fixed value, a `Range`, or a function of a NumPy `Generator`."""


@dataclass(frozen=True)
class Range:
    """Values drawn uniformly from `low` to `high`, both included, afresh for each run.

    Parameters
    ----------
    low, high
        The ends. The type comes from the program.
    size
        The number of elements, where the program does not say: the buffer behind a pointer.

    Examples
    --------
    >>> Range(0, 4095, size=64)
    Range(0, 4095, size=64)
    """

    low: float
    high: float
    _: KW_ONLY
    size: int | None = None

    def __post_init__(self) -> None:
        for name in ("low", "high"):
            end = getattr(self, name)
            if not isinstance(end, Real) or not math.isfinite(end):
                raise WorkbenchError(f"The ends of a Range must be finite numbers, not {end!r}.")
            object.__setattr__(self, name, end.item() if isinstance(end, np.generic) else end)
        if self.low > self.high:
            raise WorkbenchError(f"Range({self.low}, {self.high}) is empty. Put the low end first.")
        if self.size is not None:
            object.__setattr__(self, "size", whole_number("A Range's size", self.size))

    def __repr__(self) -> str:
        size = "" if self.size is None else f", size={self.size}"
        return f"Range({self.low}, {self.high}{size})"


@dataclass(frozen=True, kw_only=True)
class Device:
    """An uncached register, or a block of them, for `devices={address: Device(...)}`.

    Parameters
    ----------
    size_bytes
        How much of the address space it covers.
    latency_cycles
        How long each load or store holds the core.
    reads
        What successive loads return, over and over: a number, a list, a `Range`, or a function
        of a NumPy `Generator`. Without it, a load returns what was last stored.

    Examples
    --------
    >>> ready_on_third_poll = Device(reads=[0, 0, 1], latency_cycles=60)
    """

    size_bytes: int = 4
    latency_cycles: int = 60
    reads: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "size_bytes", whole_number("size_bytes", self.size_bytes))
        if whole_number("latency_cycles", self.latency_cycles, least=0) >= 2**31:
            raise WorkbenchError("A device's latency_cycles must be under 2^31.")
        if isinstance(self.reads, str):
            object.__setattr__(self, "reads", parse_input(self.reads))


def draw(values: Range, rng: np.random.Generator, dtype: np.dtype, count: int) -> np.ndarray:
    """Return `count` values of the given type from the range."""
    if dtype.kind == "f":
        return rng.uniform(values.low, values.high, count).astype(dtype)
    return rng.integers(int(values.low), int(values.high), count, dtype=dtype, endpoint=True)


def input_rng(seed: int, run: int) -> np.random.Generator:
    """Return the generator of one run's inputs. It depends on no other run."""
    return np.random.default_rng([seed, run])


def convert(name: str, value: Any, dtype: np.dtype, type_name: str) -> np.ndarray:
    """Return `value` as a flat array of `dtype`, refusing whatever the type cannot hold."""
    if isinstance(value, bytes):
        return np.frombuffer(value, np.uint8).astype(dtype)
    try:
        array = np.asarray(value).ravel()
        if array.dtype.kind == "O" or (array.dtype.kind == "f" and dtype.kind in "iu"):
            # Python integers on both sides of 2**63 would be rounded on the way through float64.
            exact = np.asarray(value, dtype=object).ravel()
            whole = all(isinstance(item, int) for item in exact)
            array = exact if whole and dtype.kind in "iu" else array.astype(float)
        elif array.dtype.kind not in "biuf":
            raise ValueError
    except (ValueError, TypeError, OverflowError):
        raise WorkbenchError(
            f"Input '{name}' must be numbers, a Range or a function, not {value!r:.60}."
        ) from None
    if array.dtype == dtype or not array.size:
        return array.astype(dtype)
    if dtype.kind == "f":
        high = float(np.finfo(dtype).max)
        low, checked = -high, array[np.isfinite(array)]
    else:
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        checked = array
        if array.dtype.kind == "f" and (broken := array[array != np.floor(array)]).size:
            raise WorkbenchError(
                f"Input '{name}' is {type_name}, which cannot hold {broken[0]}. Give whole numbers."
            )
    for end in (
        np.array([checked.min(), checked.max()], checked.dtype).tolist() if checked.size else ()
    ):
        if not low <= end <= high:
            raise WorkbenchError(
                f"Input '{name}' is {type_name}, which holds {low} to {high}, but was given {end}."
            )
    return array.astype(dtype)


def parse_input(text: str) -> Any:
    """Read an input as it is written on the command line and in a task file.

    >>> parse_input("0..4095"), parse_input("-1.5..1.5:64"), parse_input("0x10")
    (Range(0, 4095), Range(-1.5, 1.5, size=64), 16)
    >>> parse_input("1,2,3"), parse_input("0:8")
    ([1, 2, 3], Range(0, 0, size=8))
    """
    try:
        if text.lstrip().startswith("["):
            return json.loads(text)
        if "," in text:
            return [_number(item) for item in text.split(",")]
        if match := re.fullmatch(r"([^:]+?)(?:\.\.([^:]+))?(?::(.+))?", text):
            low, high, size = match.groups()
            if high is None and size is None:
                return _number(low)
            return Range(_number(low), _number(high or low), size=int(size) if size else None)
    except ValueError:
        pass
    raise WorkbenchError(
        f"Cannot read the input '{text}'. Write a number (5), a list (1,2,3), a range (0..4095), "
        "or a range and a length (0..255:64)."
    )


def _number(text: str) -> float:
    try:
        return int(text, 16 if "x" in text.lower() else 10)
    except ValueError:
        return float(text)
