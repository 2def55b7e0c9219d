"""Timing Workbench: measurement-based timing analysis in Jupyter.

The names below are the public API. Each is imported on first use, so that the analysis of a CSV
file never loads the compiler or the emulator.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Device": "inputs",
    "Range": "inputs",
    "WorkbenchError": "errors",
    "WorkbenchWarning": "errors",
    "coverage": "campaign.coverage",
    "discover_events": "campaign.discover",
    "estimate_wcet": "wcet.estimate",
    "explore": "widgets.explore",
    "find_slow_inputs": "campaign.slow_inputs",
    "generate_tests": "memtest.generate",
    "list_events": "catalog.listings",
    "list_platforms": "catalog.listings",
    "list_programs": "catalog.listings",
    "load_platform": "catalog.platforms",
    "load_suite": "memtest.store",
    "measure": "campaign.measure",
    "measure_interference": "campaign.interference",
    "profile": "campaign.profile",
    "read": "readers.read",
    "replay": "memtest.replay",
    "report": "reports.report",
    "run_kernel": "campaign.run_kernel",
    "select_events": "events.select",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("timing-workbench")
    if name == "load_ipython_extension":  # for `%load_ext workbench`
        return import_module("workbench.widgets.magics").load_ipython_extension
    if name not in _HOMES:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(import_module(f"workbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
