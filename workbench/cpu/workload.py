"""A task that is built and bound: all that an emulator needs, in a form that pickles."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from workbench.catalog.tasks import Task
from workbench.errors import WorkbenchError
from workbench.inputs import Device
from workbench.toolchain.binding import Binding
from workbench.toolchain.c import build_elf
from workbench.toolchain.feed import Feed, Values
from workbench.toolchain.image import Image, load_image


@dataclass(frozen=True)
class Workload:
    image: Image
    binding: Binding
    entry: str
    setup: str | None
    fixed: Values
    devices: Mapping[int, Device]
    stack_bytes: int
    max_instructions: int


def prepare(task: Task) -> tuple[Workload, Feed]:
    """Build a task and bind its inputs."""
    label = task.sources[0].name if len(task.sources) == 1 else task.name
    image = load_image(label, build_elf(task))
    feed = Feed(image, task.entry, task.inputs, task.devices)
    if task.setup:
        image.function(task.setup)
        signature = image.debug.signatures.get(task.setup)
        if signature and signature.parameters:
            raise WorkbenchError(
                f"The setup function {signature} takes parameters. Wrap it in one that takes none."
            )
    workload = Workload(
        image=image,
        binding=feed.binding,
        entry=task.entry,
        setup=task.setup,
        fixed=feed.fixed,
        devices={at: replace(device, reads=None) for at, device in task.devices.items()},
        stack_bytes=task.stack_bytes,
        max_instructions=task.max_instructions,
    )
    return workload, feed
