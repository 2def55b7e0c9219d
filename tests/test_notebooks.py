import pytest

from workbench.files import bundled
from workbench.reports.notebook import execute

ROOT = bundled("notebooks")
NOTEBOOKS = sorted(path for path in ROOT.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda p: str(p.relative_to(ROOT)))


@every_notebook
@pytest.mark.parametrize("quick", [True, pytest.param(False, marks=pytest.mark.full)])
def test_notebook_runs_and_shows_something(path, quick):
    cells = execute(path, {"quick": quick}).cells
    assert any(cell.get("outputs") for cell in cells)


@every_notebook
def test_notebook_is_stored_without_outputs(path):
    assert '"output_type"' not in path.read_text(encoding="utf-8")
