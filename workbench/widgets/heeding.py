"""Collects warnings for a widget to show, since Jupyter hides those raised in a callback.

Python's filters are shared by all threads, and a campaign runs in the background while other
widgets and cells go on. So one hook serves everybody, and stays until its last user has left.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from workbench.errors import WorkbenchWarning

_lock = threading.Lock()
_hook = ExitStack()
_listeners: list[tuple[threading.Thread, list[str]]] = []


@contextmanager
def heeding() -> Iterator[list[str]]:
    """Yield a list that receives the library's warnings, each once."""
    heard: list[str] = []
    with _lock:
        if not _listeners:
            _install()
        _listeners.append((threading.current_thread(), heard))
    try:
        yield heard
    finally:
        with _lock:
            _listeners[:] = [pair for pair in _listeners if pair[1] is not heard]
            if not _listeners:
                _hook.close()


def _install() -> None:
    _hook.enter_context(warnings.catch_warnings())
    warnings.simplefilter("always", WorkbenchWarning)
    usual = warnings.showwarning

    def route(message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        heard = _listener() if issubclass(category, WorkbenchWarning) else None
        if heard is None:
            usual(message, category, *place, **more)
        elif str(message) not in heard:
            heard.append(str(message))

    warnings.showwarning = route


def _listener() -> list[str] | None:
    here, listeners = threading.current_thread(), list(_listeners)
    own = [heard for thread, heard in listeners if thread is here]
    if own or here is threading.main_thread():
        return own[-1] if own else None
    return listeners[0][1] if listeners else None  # a campaign's worker
