"""`%%c_task` and `%%opencl`: code in a cell, built and measured.

A cell becomes a source file and a task file in the cache folder, under a hash of both. So the
variable that it sets is an ordinary program, and keeps its meaning when the cell is edited.
"""

import argparse
import hashlib
import json
import keyword
import re
import shlex
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from IPython.display import HTML, Image, display

import workbench as wb
from workbench import markup
from workbench.catalog.kernels import KERNEL_FORMAT, load_kernel_task
from workbench.catalog.tasks import TASK_FORMAT
from workbench.errors import WorkbenchError, suggest
from workbench.files import cache_folder, write_text

_RUNS = 200


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WorkbenchError(f"{self.prog}: {message}. Run {self.prog}? to see its flags.")

    def read(self, line: str) -> dict[str, Any]:
        """Return the flags that are set, by the names that the library's functions give them."""
        words = shlex.shlex(line, posix=True)
        words.whitespace_split, words.escape = True, ""  # Windows paths have backslashes
        try:
            known, unknown = self.parse_known_args(list(words))
        except ValueError:
            self.error("a quotation mark is not closed")
        for word in unknown:
            flags = [flag for flag in self._option_string_actions if flag.startswith("--")]
            raise WorkbenchError(f"{self.prog} has no flag '{word}'. {suggest(word, flags)}")
        if not re.fullmatch(r"[A-Za-z_]\w*", known.name, re.ASCII) or keyword.iskeyword(known.name):
            self.error(f"'{known.name}' cannot be the name of a Python variable")
        given = {key: value for key, value in vars(known).items() if value is not None}
        return given | {key: dict(given.get(key, ())) for key in ("inputs", "defines")}


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, such as samples=0..4095, not '{text}'")
    return name, value


def _macro(text: str) -> tuple[str, str]:
    return _assignment(text if "=" in text else f"{text}=1")


def _names(text: str) -> list[str]:
    return text.split(",")


def _sizes(text: str) -> list[int]:
    if not re.fullmatch(r"\d+([,x]\d+)*", text):
        raise argparse.ArgumentTypeError(f"write a size like 1024 or 32,32, not '{text}'")
    return [int(size) for size in re.split("[,x]", text)]


def _parser(magic: str, description: str) -> _Parser:
    parser = _Parser(prog=f"%%{magic}", description=description, add_help=False, allow_abbrev=False)
    add = parser.add_argument
    add("name", metavar="NAME", help="The variable that will stand for the program.")
    add("--entry", help="The function to time.")
    add("--input", "-i", dest="inputs", action="append", type=_assignment, metavar="NAME=VALUE",
        help="5, 1,2,3, 0..4095 or 0..255:LENGTH. Repeat it for each input.")  # fmt: skip
    add("--define", "-D", dest="defines", action="append", type=_macro, metavar="NAME[=VALUE]")
    add("--platform", help="A platform's name, or its TOML file.")
    add("--seed", type=int, default=0)
    add("--build-only", action="store_true", help="Compile it, and run nothing.")
    return parser


def _task_parser() -> _Parser:
    parser = _parser("c_task", "Measure the C in this cell. Sets NAME and NAME_runs.")
    add = parser.add_argument
    add("--runs", type=int, default=_RUNS)
    add("--events", help="Events to count, with commas between, or all.")
    add("--setup", help="A function to run first, untimed.")
    add("--caches", help="cold or warm.")
    add("--corunners", type=_names, help="Programs for the other cores, with commas between.")
    add("--interrupt-cycles", type=int, help="The period of a timer interrupt.")
    add("--activations", type=int, help="Carry state through this many calls.")
    add("--optimisation", "-O", help="0-3, s or z.")
    return parser


def _kernel_parser() -> _Parser:
    parser = _parser("opencl", "Profile the OpenCL C in this cell. Sets NAME and NAME_profile.")
    parser.add_argument("--global-size", type=_sizes, help="1024, or 32,32.")
    parser.add_argument("--local-size", type=_sizes, help="64, or 8,8.")
    return parser


def c_task(line: str, cell: str, variables: dict[str, Any]) -> None:
    """Build a cell of C, measure it, and show the distribution."""
    from workbench.campaign.sources import open_source
    from workbench.widgets.distribution import describe_runs, plot_runs
    from workbench.widgets.pictures import render

    options = _task_parser().read(line)
    name, build_only = options.pop("name"), options.pop("build_only")
    how = {key: options.pop(key, None) for key in ("runs", "events", "seed")}
    if _defines_function(cell, name) and not _defines_function(cell, "main"):
        options.setdefault("entry", name)
    settings = {"format": TASK_FORMAT, "sources": [f"{name}.c"]} | options
    program = _store(f"{name}.c", cell, settings)
    _forget(variables, name, f"{name}_runs")
    if build_only:
        open_source(program)
        variables[name] = program
        display(HTML(markup.answer(f"{name} compiles.", f"Measure it with wb.measure({name}).")))
        return
    runs = wb.measure(program, **how)
    variables |= {name: program, f"{name}_runs": runs}
    where = markup.note(f"The table is {name}_runs. For more, call wb.measure({name}, runs=1000).")
    picture = render(partial(plot_runs, runs), (6, 2))
    display(HTML(describe_runs(runs) + where), Image(picture, alt="A histogram of the times"))


def opencl(line: str, cell: str, variables: dict[str, Any]) -> None:
    """Build a cell of OpenCL C and, if it has its inputs, show its profile."""
    from workbench.kernel.build import build_kernel

    options = _kernel_parser().read(line)
    name, build_only, seed = (options.pop(key) for key in ("name", "build_only", "seed"))
    settings = {"format": KERNEL_FORMAT, "source": f"{name}.cl"} | options
    program = _store(f"{name}.cl", cell, settings)
    _forget(variables, name, f"{name}_profile")
    kernel = build_kernel(load_kernel_task(program))
    variables[name] = program
    if build_only or (kernel.parameters and not options["inputs"]):
        advice = f"Profile it with wb.profile({name}, inputs=...), or give the cell --input flags."
        display(HTML(markup.answer(f"{name} compiles.", advice)))
        return
    profile = variables[f"{name}_profile"] = wb.profile(program, seed=seed)
    display(profile, HTML(markup.note(f"The result is {name}_profile.")))


def load_ipython_extension(ipython: Any) -> None:
    """Register `%%c_task` and `%%opencl`. `%load_ext workbench` calls it."""
    for magic, parser in ((c_task, _task_parser()), (opencl, _kernel_parser())):

        def run(line: str, cell: str, magic: Any = magic) -> None:
            magic(line, cell, ipython.user_ns)

        run.__doc__ = parser.format_help()
        ipython.register_magic_function(run, "cell", magic.__name__)


def _defines_function(code: str, name: str) -> bool:
    return bool(re.search(rf"\b{name}\s*\([^;{{}}]*\)\s*\{{", code))


def _forget(variables: dict[str, Any], *names: str) -> None:
    """Drop what an earlier version of the cell set, so that a failure leaves no stale figures."""
    for name in names:
        variables.pop(name, None)


def _store(file_name: str, cell: str, settings: dict[str, Any]) -> Path:
    """Write the source and its task file, and return the path of the task file."""
    # The first line stands in for the magic's, so that line numbers are those of the cell.
    source = f"// {file_name}, from a notebook cell\n{cell}"
    settings = settings | {"include_paths": [str(Path.cwd())]}
    if "platform" in settings:
        settings["platform"] = _from_here(settings["platform"])
    if "corunners" in settings:
        settings["corunners"] = [_from_here(name) for name in settings["corunners"]]
    text = "".join(f"{key} = {_toml(value)}\n" for key, value in settings.items())
    folder = cache_folder("cells") / hashlib.sha256(f"{source}\0{text}".encode()).hexdigest()[:16]
    program = (folder / file_name).with_suffix(".toml")
    write_text(folder / file_name, source)
    write_text(program, text)
    return program


def _from_here(name: str) -> str:
    return str(Path(name).resolve()) if Path(name).suffix else name


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
