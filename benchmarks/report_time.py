"""How long the default report takes with warm caches, beside the campaign that it contains."""

import argparse
import subprocess
import sys
import tempfile
import time


def seconds(folder: str, *arguments: str) -> float:
    """Time a whole `workbench` command, as a user would."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "workbench", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(done.stderr)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", default="bsort")
    program = parser.parse_args().program
    with tempfile.TemporaryDirectory() as folder:
        seconds(folder, "report", program, "--quick")  # This fills the caches.
        whole = seconds(folder, "report", program, "-o", "whole.html")
        runs = seconds(folder, "measure", program, "--runs", "6000")
        page = seconds(folder, "report", "whole.runs.csv", "-o", "page.html")
    print(f"report {program}: {whole:.1f} s")
    print(f"measure, 6,000 runs: {runs:.1f} s (the report takes {whole / runs:.1f} times as long)")
    print(f"report on its saved runs: {page:.1f} s")


if __name__ == "__main__":
    main()
