"""`workbench wcet`."""

from pathlib import Path

import workbench as wb
from workbench.cli.options import Json, Probability, Time, print_json


def wcet(
    file: Path, probability: Probability = 1e-9, time: Time = None, as_json: Json = False
) -> None:
    """Estimate how long a task can take, and whether that figure can be trusted."""
    estimate = wb.estimate_wcet(wb.read(file), time=time)
    if as_json:
        print_json(estimate.to_dict(probability))
    else:
        print("\n".join(estimate.describe(probability)))
