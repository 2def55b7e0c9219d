"""Real hardware beyond `wb.measure`: whole commands, and a harness for another machine."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.campaign.measure import default_runs
from workbench.campaign.sources import Source, open_task
from workbench.catalog.kernels import is_kernel
from workbench.catalog.tasks import Program, Task
from workbench.errors import WorkbenchError


@dataclass(frozen=True)
class Command:
    """An executable and its arguments. No shell sees them."""

    words: tuple[str, ...]


def open_command(command: Command, options: dict[str, Any]) -> Source:
    """Return a command on this computer as a source of runs."""
    from workbench.host.source import CommandSource

    return CommandSource(command.words, _corunners_of_command(options))


def export_harness(
    subject: Program | Command,
    folder: Path,
    target: str,
    runs: int | None,
    events: str | None,
    seed: int,
    options: dict[str, Any],
) -> None:
    """Cross-compile a harness that makes these runs on a Linux board."""
    from workbench.host.build import target_named
    from workbench.host.bundle import command_bundle, task_bundle
    from workbench.host.export import export

    architecture = target_named(target)
    if isinstance(subject, Command):
        corunners = _corunners_of_command(options)
        bundle = command_bundle(subject.words, corunners, architecture, here=False)
    elif is_kernel(subject) or options.get("platform", "host") != "host":
        raise WorkbenchError("A harness runs a C task on real hardware: no kernel, no --platform.")
    else:
        task = open_task(subject, **options)
        bundle = task_bundle(task, [open_task(other) for other in task.corunners], architecture)
    if runs is None:
        runs = default_runs(bundle.recorded_rows, bundle.subject.activations)
    export(bundle, folder, runs=runs, events=events.split(",") if events else [], seed=seed)


def _corunners_of_command(options: dict[str, Any]) -> list[Task]:
    if options.get("platform", "host") != "host":
        raise WorkbenchError("A command runs on this computer. Leave --platform out.")
    for name in sorted(options.keys() - {"platform", "corunners"}):
        raise WorkbenchError(
            f"The option '{name}' is for a task that the workbench builds. A command takes only "
            "--runs, --events, --corunners, --output and --export."
        )
    return [open_task(other) for other in options.get("corunners", [])]
