"""Run each lesson in a fresh kernel, and print its CPU time and peak memory (Linux).

python -m benchmarks.lessons [--quick] [--keep FOLDER] [NUMBER ...]
"""

import argparse
import json
import tempfile
from pathlib import Path

import nbformat

from workbench.files import bundled
from workbench.reports.notebook import execute

# The children are the compiler's runs.
USAGE = """
import resource
own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
print([sum(own[:2] + children[:2]), own.ru_maxrss / 1024])
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, help="By default, all the lessons.")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--keep", type=Path, help="A folder for the executed notebooks.")
    options = parser.parse_args()
    for number, path in enumerate(sorted(bundled("notebooks", "lessons").glob("*.ipynb")), 1):
        if options.numbers and number not in options.numbers:
            continue
        notebook = nbformat.read(path, as_version=4)
        notebook.cells.append(nbformat.v4.new_code_cell(USAGE))
        with tempfile.TemporaryDirectory() as folder:
            nbformat.write(notebook, Path(folder, path.name))
            executed = execute(Path(folder, path.name), {"quick": options.quick})
        seconds, megabytes = json.loads(executed.cells.pop().outputs[0].text)
        print(f"{path.stem:32} {seconds:5.0f} CPU s {megabytes:6.0f} MB", flush=True)
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            nbformat.write(executed, options.keep / path.name)


if __name__ == "__main__":
    main()
