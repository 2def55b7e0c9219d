import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def python(code, folder=ROOT):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_data_flows_one_way():
    linted = python("from importlinter.cli import lint_imports; exit(lint_imports(no_cache=True))")
    assert linted.returncode == 0, linted.stdout + linted.stderr


def test_importing_the_package_loads_no_heavy_library():
    loaded = python("import sys, workbench; print(*sys.modules)").stdout.split()
    assert "workbench" in loaded
    assert not {"pandas", "numpy"} & set(loaded)


def test_analysing_a_file_loads_neither_the_compiler_nor_the_emulator(write):
    path = write("runs.csv", "cycles\n" + "\n".join(str(9000 + n * n % 97) for n in range(2000)))
    code = f"import sys, workbench as wb; wb.estimate_wcet(wb.read({str(path)!r}))"
    loaded = python(code + "; print(*sys.modules)").stdout.split()
    assert "workbench.wcet" in loaded
    assert not {"unicorn", "numba", "workbench.toolchain"} & set(loaded)
