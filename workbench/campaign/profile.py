"""`wb.profile`: where the cycles of one run go, line by line."""

from typing import Any

from workbench.campaign.sources import kernel_platform
from workbench.catalog.kernels import is_kernel


def profile(program: Any, *, platform: Any = None, **options: Any) -> Any:
    """Return the cycles and events of one run of a C task or a kernel, by source line.

    Parameters
    ----------
    program, platform
        As for `measure`, whose options this takes too. A .cl file runs on "fpga" by default.

    Other Parameters
    ----------------
    run : int, "slowest" or "typical"
        For a C task, which run to repeat of the campaign that `measure` makes with the same
        `runs` and `seed`. By default, the slowest.
    log : path
        For a kernel on the FPGA, a board's ProfCounter log to set beside the model.

    Examples
    --------
    >>> slow = profile("bsort", runs=50)
    >>> slow.cycles == int(slow.lines["cycles"].sum())
    True
    >>> profile("bsort", runs=50, run="typical").compare(slow).difference > 0
    True
    """
    if not is_kernel(program):
        from workbench.campaign.task_profile import profile_task

        return profile_task(program, platform=platform, **options)
    loaded = kernel_platform(program, platform)
    if loaded.kind == "fpga":
        from workbench.campaign.fpga import profile_on_fpga

        return profile_on_fpga(program, loaded, **options)
    from workbench.campaign.gpu import profile_on_gpu

    return profile_on_gpu(program, loaded, **options)
