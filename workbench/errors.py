"""The one error that a user can cause, the one warning, and help with wording them."""

import difflib
import operator
import sys
import warnings
from collections.abc import Iterable, Mapping
from typing import Any


class WorkbenchError(Exception):
    """Bad input. The message names the cause and the way out."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of the library's call stack, which would only hide the cause.
        return [f"WorkbenchError: {self}"]


class WorkbenchWarning(UserWarning):
    """The result stands, but there is something that its reader must know."""


def warn(message: str) -> None:
    """Warn, pointing at the user's line and not at the library's."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("workbench."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, WorkbenchWarning, stacklevel=level)


def suggest(name: object, known: Iterable[object]) -> str:
    """Return a sentence that offers the known names nearest to `name`, or else lists them.

    `known` may map each name to a note, such as its C type.

    >>> suggest("sample", {"samples": "int16_t[64]", "gain": "float"})
    "Did you mean 'samples' (int16_t[64])?"
    """
    notes = known if isinstance(known, Mapping) else {}
    shown = {
        str(key).lower(): f"'{key}'" + (f" ({notes[key]})" if key in notes else "") for key in known
    }
    wanted = str(name).lower()
    near = [wanted] if wanted in shown else difflib.get_close_matches(wanted, shown, n=3)
    if near:
        return f"Did you mean {' or '.join(shown[key] for key in near)}?"
    if not shown:
        return "There are none to choose from."
    more = f" and {len(shown) - 12} more" if len(shown) > 12 else ""
    return f"Choose from {', '.join(list(shown.values())[:12])}{more}."


def whole_number(name: str, value: Any, *, least: int = 1) -> int:
    """Return the option `name` as an int, or say what is wrong with it."""
    try:
        number = int(value) if isinstance(value, float) and value.is_integer() else value
        if not isinstance(value, bool) and operator.index(number) >= least:
            return operator.index(number)
    except TypeError:
        pass
    raise WorkbenchError(f"{name} must be a whole number, {least} or more, not {value!r}.")
