"""Does the work behind a report of any kind, and keeps the warnings that it raises."""

import dataclasses
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import workbench as wb
from workbench.errors import WorkbenchError, WorkbenchWarning
from workbench.reports import kernels, timing
from workbench.reports.comparison import compared
from workbench.reports.findings import Findings
from workbench.reports.options import REPLAY, checked, is_saved_tests, kind_of, options_of
from workbench.reports.origin import describe_origin

_WORKERS: dict[str, Callable[..., Findings]] = {
    "task": timing.of_task,
    "measurements": timing.of_measurements,
    "suite": timing.of_suite,
    "kernel_profile": kernels.of_profile,
    "memtest": kernels.of_memtest,
}


def find(kind: str, subject: Any, options: Mapping[str, Any], *, progress: bool) -> Findings:
    """Return the findings of a report. The options have been through `checked`."""
    origin = describe_origin(kind, subject, options)
    with _kept_warnings() as warned:
        if kind == "comparison":
            found = _compare(subject, options, progress)
        else:
            found = _find_one(kind, subject, options, progress)
    return dataclasses.replace(
        found,
        title=str(options.get("title", found.title)),
        warnings=tuple(dict.fromkeys(warned)),
        origin=origin,
    )


def _find_one(kind: str, subject: Any, options: Mapping[str, Any], progress: bool) -> Findings:
    options = {"quick": False} | timing.omit(options, ["title"])
    try:
        return _WORKERS[kind](subject, progress=progress, **options)
    except WorkbenchError as error:  # A report's `runs` is the `max_runs` of `discover_events`.
        raise WorkbenchError(re.sub(r"^max_runs\b", "runs", str(error))) from None


def _compare(subject: Any, options: Mapping[str, Any], progress: bool) -> Findings:
    second, shared = options["compare"], timing.omit(options, ["compare"])
    if is_saved_tests(subject):
        if isinstance(second, Mapping):
            raise WorkbenchError("Saved tests are compared with a changed kernel. Give its file.")
        return kernels.of_replay(wb.replay(subject, source=second, **timing.pick(shared, REPLAY)))
    changed = dict(second) if isinstance(second, Mapping) else {"subject": second}
    other = changed.pop("subject", subject)
    kind, other_kind = kind_of(subject), kind_of(other)
    changed = checked(
        other_kind, other, timing.pick(shared, options_of(other_kind, other)) | changed
    )
    return compared(
        _find_one(kind, subject, shared, progress), _find_one(other_kind, other, changed, progress)
    )


@contextmanager
def _kept_warnings() -> Iterator[list[str]]:
    """Collect the library's warnings, even those that the filters would hide."""
    kept: list[str] = []
    show = warnings.showwarning

    def keep(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
        if not issubclass(category, WorkbenchWarning):
            show(message, category, *where, **more)
        elif str(message).startswith("Interrupted"):
            # A campaign goes on with the runs that it has. A report must stop instead.
            raise KeyboardInterrupt
        else:
            kept.append(str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", WorkbenchWarning)
        warnings.showwarning = keep
        yield kept
