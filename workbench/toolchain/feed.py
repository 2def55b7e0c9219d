"""The values of a C task's inputs for each run, checked against their C types."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from workbench.errors import WorkbenchError, suggest
from workbench.inputs import Device, Inputs, Range, convert, draw, input_rng
from workbench.toolchain.binding import Slot, bind
from workbench.toolchain.image import Image

Values = dict[str | int, np.ndarray]
"""Flat arrays by slot name, and the scripts of devices by address."""
_WORD = np.dtype("i8")
_DRAWN_READS = 256


class Feed:
    """Draws inputs. It stays in the caller's process, so users' functions need not be pickled.

    An input is a fixed value, a `Range`, a function of a generator, or a Series with one recorded
    value for each run. A tuple of names takes a function that returns all of them, and the empty
    tuple one that returns a dict.
    """

    def __init__(
        self, image: Image, entry: str, inputs: Inputs, devices: Mapping[int, Device]
    ) -> None:
        self._inputs = dict(inputs)
        self._scripts = {at: item.reads for at, item in devices.items() if item.reads is not None}
        sample = self._evaluate(input_rng(0, 0), 0, self._inputs)
        self.binding = bind(image, entry, {name: _length(item) for name, item in sample.items()})
        self._varying = {
            name: item for name, item in self._inputs.items() if _varies(item) or callable(item)
        }
        self.ranges: dict[str, tuple[Slot, Range]] = {
            slot.name: (slot, _checked_range(slot, item, len(self.binding.slots[name]) == 1))
            for name, item in self._inputs.items()
            if isinstance(item, Range)
            for slot in self.binding.slots[name]
        }
        fixed = {name: item for name, item in self._inputs.items() if name not in self._varying}
        self.fixed: Values = self._converted(fixed)
        self.fixed |= {
            name: draw(span, input_rng(0, 0), slot.dtype, slot.count)
            for name, (slot, span) in self.ranges.items()
            if not _varies(span)
        }
        self.ranges = {name: pair for name, pair in self.ranges.items() if _varies(pair[1])}
        self._varying = {
            n: item for n, item in self._varying.items() if not isinstance(item, Range)
        }
        self.recorded_rows = self._recorded_rows()
        self.values(0, 0)  # so that a mistake shows before any work is done

    def values(self, seed: int, run: int) -> Values:
        """Return the values that vary, for one run. `fixed` holds the rest."""
        if not (self.ranges or self._varying or self._scripts):
            return {}
        rng = input_rng(seed, run)
        values: Values = {
            name: draw(span, rng, slot.dtype, slot.count)
            for name, (slot, span) in self.ranges.items()
        }
        values |= self._converted(self._evaluate(rng, run, self._varying))
        for address, reads in self._scripts.items():
            name = f"the device at {address:#x}"
            if isinstance(reads, Range):
                convert(name, [reads.low, reads.high], _WORD, "a 64-bit word")
                values[address] = draw(reads, rng, _WORD, reads.size or _DRAWN_READS)
            else:
                script = _call(name, reads, rng) if callable(reads) else reads
                values[address] = convert(name, script, _WORD, "a 64-bit word")
            if not values[address].size:
                raise WorkbenchError(f"The reads of {name} are empty. Give at least one value.")
        return values

    def digest(self) -> str:
        """Hash the inputs. Functions cannot be compared, so their first few draws stand in."""
        digest = hashlib.sha256(repr([self.binding.slots, self.ranges]).encode())
        for values in (self.fixed, *(self.values(0, run) for run in range(3))):
            for array in values.values():
                digest.update(array.tobytes())
        for item in self._varying.values():
            if isinstance(item, pd.Series):
                digest.update(repr([np.asarray(cell).tolist() for cell in item]).encode())
        return digest.hexdigest()

    def _recorded_rows(self) -> int | None:
        recorded = {n: item for n, item in self._varying.items() if isinstance(item, pd.Series)}
        if len({len(column) for column in recorded.values()}) > 1:
            raise WorkbenchError("The recorded inputs differ in length. Give one row for each run.")
        for name, column in recorded.items():
            if column.isna().any():
                row = int(np.argmax(column.isna().to_numpy())) + 1
                raise WorkbenchError(f"Recorded input '{name}' has no value in row {row}.")
            if column.dtype != object:
                for slot in self.binding.slots[name]:
                    _fit(replace(slot, shape=(len(column),)), column.to_numpy())
        return next((len(column) for column in recorded.values()), None)

    @staticmethod
    def _evaluate(rng: np.random.Generator, run: int, inputs: Inputs) -> dict[str, Any]:
        """Call the functions and look up the records. Other inputs pass through."""
        found: dict[str, Any] = {}
        for name, item in inputs.items():
            if isinstance(name, tuple):
                found |= _joint(name, item, rng)
            elif isinstance(item, pd.Series):
                if item.empty:
                    raise WorkbenchError(f"Recorded input '{name}' has no rows.")
                found[name] = item.iloc[run % len(item)]
            else:
                found[name] = _call(name, item, rng) if callable(item) else item
        return found

    def _converted(self, inputs: Mapping[str, Any]) -> Values:
        values: Values = {}
        for name, item in inputs.items():
            if name not in self.binding.slots:
                raise WorkbenchError(
                    f"The input function gave '{name}' on one run and not on its first. "
                    f"Return the same names each time. {suggest(name, list(self.binding.slots))}"
                )
            slots = self.binding.slots[name]
            if isinstance(item, Range):
                continue
            if len(slots) > 1 and _length(item) is not None:
                raise WorkbenchError(
                    f"Input '{name}' is a struct, so give its fields one by one, "
                    f"such as '{slots[0].name}'."
                )
            values |= {slot.name: _fit(slot, item) for slot in slots}
        return values


def _varies(item: Any) -> bool:
    return isinstance(item, pd.Series) or (isinstance(item, Range) and item.low != item.high)


def _length(item: Any) -> int | None:
    if isinstance(item, Range):
        return item.size
    if isinstance(item, bytes):
        return len(item)
    array = item if isinstance(item, np.ndarray) else np.asarray(item, dtype=object)
    return array.size if array.ndim else None


def _call(name: object, function: Callable[..., Any], rng: np.random.Generator) -> Any:
    try:
        return function(rng)
    except WorkbenchError:
        raise
    except Exception as error:
        raise WorkbenchError(
            f"The function for input {name!r} raised {type(error).__name__}: {error}. "
            "It is called with one argument, a NumPy Generator."
        ) from error


def _joint(names: tuple[str, ...], function: Any, rng: np.random.Generator) -> dict[str, Any]:
    drawn = _call(names or "values", function, rng)
    if isinstance(drawn, Mapping):
        return {str(name): item for name, item in drawn.items()}
    if names and isinstance(drawn, tuple | list) and len(drawn) == len(names):
        return dict(zip(names, drawn, strict=True))
    raise WorkbenchError("A function for several inputs must return a dict of them, by name.")


def _fit(slot: Slot, value: Any) -> np.ndarray:
    """Return the slot's values: one number fills it, and anything else must match its length."""
    array = convert(slot.name, value, slot.dtype, slot.type_name)
    if slot.bits and array.size:
        low = -(1 << (slot.bits - 1)) if slot.dtype.kind == "i" else 0
        if not low <= int(array.min()) <= int(array.max()) < low + (1 << slot.bits):
            raise WorkbenchError(
                f"Input '{slot.name}' is {slot.type_name}, which holds {low} to "
                f"{low + (1 << slot.bits) - 1}, but was given {array.min()} to {array.max()}."
            )
    if array.size == slot.count:
        return array
    if _length(value) is None:
        return np.repeat(array, slot.count)
    raise _wrong_length(slot, array.size)


def _checked_range(slot: Slot, span: Range, whole: bool) -> Range:
    _fit(replace(slot, shape=(2,)), [span.low, span.high])
    if whole and span.size not in (None, slot.count):
        raise _wrong_length(slot, span.size)
    return span


def _wrong_length(slot: Slot, given: int | None) -> WorkbenchError:
    plain = re.sub(r"\[.*", "", slot.type_name)
    return WorkbenchError(
        f"Input '{slot.name}' is {slot.type_name}, so it takes {slot.count} {plain} "
        f"value{'s' * (slot.count != 1)}, but was given {given}."
    )
