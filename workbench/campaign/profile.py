"""`wb.profile`: where the cycles of one run go, line by line."""

from typing import Any

from workbench.campaign.sources import kernel_platform
from workbench.catalog.kernels import is_kernel


def profile(program: Any, *, platform: Any = None, **options: Any) -> Any:
    """Return the cycles and events of one run of a kernel or a C task, by source line."""
    if not is_kernel(program):
        from workbench.campaign.task_profile import profile_task

        return profile_task(program, platform=platform, **options)
    loaded = kernel_platform(platform)
    if loaded.kind == "fpga":
        from workbench.campaign.fpga import profile_on_fpga

        return profile_on_fpga(program, loaded, **options)
    from workbench.campaign.gpu import profile_on_gpu

    return profile_on_gpu(program, loaded, **options)
