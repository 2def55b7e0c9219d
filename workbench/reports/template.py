"""A template's parameters, and the one call by which it gets its findings.

`wb.report` does the work in the caller's process, where progress shows, Ctrl-C acts and inputs may
be functions, and hands the findings to the notebook. Anywhere else, the notebook works them out.
"""

import ast
import os
import pickle
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import workbench as wb
from workbench.errors import WorkbenchError
from workbench.reports.findings import Findings
from workbench.reports.options import ALL_OPTIONS, checked, choose_kind, require_known
from workbench.reports.origin import NOT_STORED
from workbench.reports.work import find

HANDOVER = "WORKBENCH_FINDINGS"
"""The environment variable that names a private scratch file, which lasts for one report."""
_INJECTED = "# Parameters\n"  # how papermill opens the cell that it adds
_EXAMPLE_RUNS = 1000


def gather(parameters: Mapping[str, Any]) -> Findings:
    """Return the findings that a notebook's parameters ask for.

    Parameters
    ----------
    parameters
        A template's `globals()`: `subject`, any options of `wb.report`, and the `kind` of report,
        which by default is the one that suits the subject.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> runs = pd.DataFrame({"cycles": np.random.default_rng(0).normal(1e6, 1e4, 5000).round()})
    >>> gather({"subject": runs, "deadline": "2e6 cycles"}).estimate.check_deadline().met
    True
    """
    if handed := os.environ.pop(HANDOVER, None):
        return pickle.loads(Path(handed).read_bytes())
    _refuse_unknown(parameters.get("In", []))
    options = {name: parameters.get(name) for name in ALL_OPTIONS}
    options = {name: item for name, item in options.items() if not isinstance(item, ModuleType)}
    subject = parameters.get("subject")
    for name, item in (options | {"subject": subject}).items():
        if isinstance(item, str | list | dict) and NOT_STORED in str(item):
            raise WorkbenchError(
                f"'{name}' held a Python object that a notebook cannot store. Set it in the "
                "parameters cell, or call wb.report again."
            )
    if subject is None and parameters.get("kind") == "measurements":
        subject = wb.measure("bsort", runs=_EXAMPLE_RUNS, events=["BR_MIS_PRED", "INST_RETIRED"])
    kind = choose_kind(subject, parameters.get("kind"), options)
    return find(kind, subject, checked(kind, subject, options), progress=True)


def declared(code: str) -> dict[str, Any]:
    """Return the names that a cell assigns, each with its value if that is a literal."""
    values: dict[str, Any] = {}
    with suppress(SyntaxError):
        for line in ast.parse(code).body:
            if isinstance(line, ast.Assign | ast.AnnAssign) and line.value is not None:
                targets = line.targets if isinstance(line, ast.Assign) else [line.target]
                names = [target.id for target in targets if isinstance(target, ast.Name)]
                values |= dict.fromkeys(names)
                with suppress(ValueError):
                    values |= dict.fromkeys(names, ast.literal_eval(line.value))
    return values


def _refuse_unknown(cells: list[str]) -> None:
    """Refuse a parameter that papermill injected and nothing reads, since papermill only warns."""
    known = {"subject", "kind", *ALL_OPTIONS}
    unknown: list[str] = []
    for code in cells:
        if code.startswith(_INJECTED):
            unknown = [name for name in declared(code) if name not in known]
        else:
            known |= declared(code).keys()
    require_known(unknown, sorted(known - set(unknown)), "This template")
