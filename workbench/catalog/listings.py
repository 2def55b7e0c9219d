"""Tables of what is bundled."""

import pandas as pd

from workbench.catalog.events import Event
from workbench.catalog.kernels import bundled_kernels, load_kernel_task
from workbench.catalog.platforms import PlatformLike, bundled_platforms, load_platform
from workbench.catalog.tasks import bundled_tasks, load_task
from workbench.errors import WorkbenchError


def list_programs() -> pd.DataFrame:
    """Return the bundled C tasks, enemies (co-runners) and kernels, each with what it teaches.

    Examples
    --------
    >>> "bsort" in set(list_programs()["name"])
    True
    """
    rows = [
        (task.name, kind, task.description, str(task.sources[0]))
        for kind, folder in (("task", "programs"), ("example", "examples"), ("enemy", "enemies"))
        for task in map(load_task, bundled_tasks(folder))
    ]
    kernels = sorted(map(load_kernel_task, bundled_kernels()), key=lambda kernel: kernel.name)
    rows += [(kernel.name, "kernel", kernel.description, str(kernel.source)) for kernel in kernels]
    return pd.DataFrame(rows, columns=["name", "kind", "description", "source"])


def list_platforms() -> pd.DataFrame:
    """Return the bundled platforms. All are simulated; copy a file to make your own.

    Examples
    --------
    >>> int(list_platforms().set_index("name").loc["pi3", "counters"])
    6
    """
    columns = ["name", "kind", "description", "clock_hz", "counters"]
    rows = [
        [*(getattr(load_platform(name), column) for column in columns), str(path)]
        for name, path in bundled_platforms().items()
    ]
    return pd.DataFrame(rows, columns=[*columns, "file"])


def list_events(platform: PlatformLike = "pi3") -> pd.DataFrame:
    """Return the events that a platform can count, with Arm's numbers and what each means.

    Examples
    --------
    >>> list_events("pi3").set_index("name").loc["BR_MIS_PRED", "number"]
    '0x10'
    """
    if platform == "host":
        raise WorkbenchError(
            "The host's events depend on the machine. They are the columns of "
            "wb.measure('pid', platform='host', events='all', runs=100)."
        )
    spec = load_platform(platform)
    rows = [
        (name, f"0x{Event[name].value:02X}" if spec.kind == "cpu" else None, meaning)
        for name, meaning in spec.events.items()
    ]
    return pd.DataFrame(rows, columns=["name", "number", "meaning"])
