"""Times, clocks, periods and margins, as people write them."""

import math
import re
from dataclasses import dataclass
from numbers import Real

from workbench.errors import WorkbenchError, suggest

Quantity = float | str
"""A number, or text with a unit such as "2ms" or "1.2 GHz"."""

CYCLES = "cycles"
ABSURD = 2.0**63
"""No real time, rate or margin is as large. A 64-bit counter that went below zero is."""
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
_SPELLINGS = {
    "cycle": CYCLES, "cyc": CYCLES, "sec": "s", "second": "s", "seconds": "s", "msec": "ms",
    "milliseconds": "ms", "usec": "us", "microseconds": "us", "\N{GREEK SMALL LETTER MU}s": "us",
    "nsec": "ns", "nanoseconds": "ns",
}  # fmt: skip
_NUMBER = r"[-+]?(?:\d{1,3}(?:,\d{3})+(?:\.\d*)?|\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def split_quantity(name: str, value: object, example: str) -> tuple[float, str]:
    """Return a finite number and its unit, which is "" for a bare number.

    >>> split_quantity("deadline", "2.5 usec", "2ms")
    (2.5, 'us')
    """
    number, unit = math.nan, ""
    if isinstance(value, str):
        if match := re.fullmatch(rf"\s*({_NUMBER})\s*([^\d\s.,]*)\s*", value):
            number, unit = float(match[1].replace(",", "")), _spelt(match[2])
    elif isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
    if not abs(number) < ABSURD:
        raise WorkbenchError(f"Cannot read the {name} {value!r}. Write it like {example}.")
    return number, unit


def parse_probability(p: object) -> float:
    """Return `p` if it lies strictly between 0 and 1."""
    number, unit = split_quantity("probability", p, "1e-9")
    if unit or not 0 < number < 1:
        raise WorkbenchError(f"A probability must lie between 0 and 1, such as 1e-9, not {p}.")
    return number


def parse_clock(clock: Quantity) -> float:
    """Return a clock rate in hertz.

    >>> parse_clock("1.2GHz")
    1200000000.0
    """
    number, unit = split_quantity("clock", clock, "1.2GHz")
    if unit not in (*_HERTZ, "") or number <= 0 or (not unit and number < 1e4):
        raise WorkbenchError(f"A clock is a rate with its unit, such as 1.2GHz, not {clock!r}.")
    return number * _HERTZ.get(unit, 1.0)


def parse_unit(unit: str) -> str:
    """Return the short name of the unit that the user says the times are in."""
    known = (CYCLES, *_SECONDS)
    if _spelt(str(unit)) not in known:
        raise WorkbenchError(f"'{unit}' is not a unit of time. {suggest(unit, known)}")
    return _spelt(unit)


def unit_of_column(name: object) -> str:
    """Return the unit that a column's name states, or "".

    >>> unit_of_column("CPU_CYCLES"), unit_of_column("latency (us)"), unit_of_column("time")
    ('cycles', 'us', '')
    """
    words = [_spelt(word) for word in re.findall(r"[^\W_]+", str(name))]
    return next((word for word in reversed(words) if word in (CYCLES, *_SECONDS)), "")


@dataclass(frozen=True)
class Scale:
    """The unit that the times are in ("" if unknown), and the clock that links it to others."""

    unit: str = ""
    clock_hz: float | None = None

    @property
    def tick_seconds(self) -> float | None:
        """The length of one unit, if that is known."""
        if self.unit == CYCLES and self.clock_hz:
            return 1 / self.clock_hz
        return _SECONDS.get(self.unit)

    def convert(self, name: str, value: Quantity, *, zero: bool = False) -> float:
        """Return a length of time in this unit, which a bare number is taken to be in."""
        number, unit = split_time(name, value, zero=zero)
        if unit in ("", self.unit) or (unit == CYCLES and not self.unit):
            return number
        if not self.unit:
            raise WorkbenchError(
                f"The {name} is in {unit}, but the unit of the times is unknown. Give unit= "
                "(--unit us), or clock= (--clock 1.2GHz) if they are cycles."
            )
        theirs, ours = Scale(unit, self.clock_hz).tick_seconds, self.tick_seconds
        if theirs is None or ours is None:
            raise WorkbenchError(
                f"The {name} is in {unit} and the times are in {self.unit}. "
                "Give the clock rate with clock= (--clock 1.2GHz)."
            )
        # Rounding keeps 2 ms at 1.2 GHz at exactly 2,400,000 cycles.
        return float(f"{number * theirs / ours:.14g}")

    def period_seconds(self, period: Quantity) -> float:
        """Return a task's period, given as a time, a rate, or a bare number of seconds."""
        number, unit = split_period(period)
        if unit in _HERTZ:
            return 1 / (number * _HERTZ[unit])
        return Scale("s", self.clock_hz).convert("period", period)

    def show(self, time: float) -> str:
        """Return a time with its unit, and in seconds too where there is a clock.

        >>> Scale("cycles", 1.2e9).show(2.4e6), Scale("s").show(0.0000125)
        ('2,400,000 cycles (2 ms)', '12.5 µs')
        """
        tick = self.tick_seconds
        if tick and self.unit != CYCLES:
            return show_seconds(time * tick)
        text = f"{time:,.0f}" if abs(time) >= 1000 else f"{time:.4g}"
        return f"{text} {self.unit}".strip() + (f" ({show_seconds(time * tick)})" if tick else "")


@dataclass(frozen=True)
class Margin:
    """What is added to the observed maximum: a share of it, or a fixed time."""

    share: float = 0.0
    fixed: float = 0.0

    def over(self, maximum: float) -> float:
        """Return the maximum with the margin added."""
        return maximum * (1 + self.share) + self.fixed


def parse_margin(margin: Quantity, scale: Scale) -> Margin:
    """Return the margin that is written as 0.2, "20%", "5000 cycles" or "10us"."""
    number, unit = split_margin(margin)
    if unit in ("", "%"):
        return Margin(share=number / 100 if unit else number)
    return Margin(fixed=scale.convert("margin", margin, zero=True))


def split_time(name: str, value: Quantity, *, zero: bool = False) -> tuple[float, str]:
    """Return the number and unit of a length of time."""
    number, unit = split_quantity(name, value, "2ms or '5000 cycles'")
    if number < 0 or (number == 0 and not zero):
        raise WorkbenchError(f"The {name} must be above zero, not {value!r}.")
    return number, unit and parse_unit(unit)


def split_period(period: Quantity) -> tuple[float, str]:
    """Return the number and unit of a period, which may be given as a rate."""
    number, unit = split_quantity("period", period, "10ms or 100Hz")
    return (number, unit) if unit in _HERTZ and number > 0 else split_time("period", period)


def split_margin(margin: Quantity) -> tuple[float, str]:
    """Return the number and unit of a margin."""
    number, unit = split_quantity("margin", margin, "20% or '5000 cycles'")
    if number < 0:
        raise WorkbenchError(f"The margin must be zero or more, not {margin!r}.")
    if not unit and number > 1:
        raise WorkbenchError(
            f"A margin of {number:g} could be a share or a time. "
            f"Write '{number:g}%' or '{number:g} cycles', or a fraction such as 0.2."
        )
    return (number, unit) if unit in ("", "%") else split_time("margin", margin, zero=True)


def show_seconds(seconds: float) -> str:
    """Return a time in the largest unit that leaves it at 1 or more."""
    unit, size = fitting_unit(seconds)
    number = seconds / size
    text = f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"
    return f"{text} {unit}"


def fitting_unit(seconds: float) -> tuple[str, float]:
    """Return the symbol and the length of the largest unit that a time fills."""
    unit = next((name for name, size in _SECONDS.items() if abs(seconds) >= 0.99995 * size), "ns")
    return unit.replace("u", "µ"), _SECONDS[unit]


def _spelt(unit: str) -> str:
    folded = unit.casefold()  # This also turns the micro sign into a Greek mu.
    return _SPELLINGS.get(folded, folded)
