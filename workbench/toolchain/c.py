"""C sources to a static AArch64 ELF.

A task is linked on its own where it can be, which is quick, and with musl where it needs libc.
"""

import functools
import hashlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from workbench.catalog.tasks import Task
from workbench.errors import WorkbenchError
from workbench.files import atomic, bundled, cache_folder, write_text
from workbench.progress import announce
from workbench.toolchain.zig import compile_error, run_zig, zig_folder, zig_version

_TARGET = "aarch64-linux-musl"
_DIALECT = (
    "-std=gnu17",
    # Benchmark suites are full of C that was legal when they were written.
    *("-w", "-fcommon", "-Wno-implicit-int", "-Wno-implicit-function-declaration"),
    *("-Wno-int-conversion", "-Wno-incompatible-pointer-types", "-Wno-return-mismatch"),
    # Otherwise a static input is folded away, and so is all the work for a static result.
    "-fkeep-persistent-storage-variables",
    # An endless loop or a null pointer must be reported, not optimised into something else.
    *("-fno-finite-loops", "-fno-delete-null-pointer-checks"),
)
UNDEFINED = re.compile(r"undefined symbol: (\S+)(?:\n>>> referenced by (\S+))?")


def build_elf(task: Task) -> bytes:
    """Return the task as an executable: compiled, or as it is if it is one already."""
    first = _read(task.sources[0])
    if first.startswith(b"\x7fELF") and len(task.sources) == 1:
        return first
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        objects = [
            compile_source(task, source, folder / f"{number}.o")
            for number, source in enumerate(task.sources)
        ]
        return _link(task, objects, folder)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise WorkbenchError(f"Cannot read {path}: {error.strerror}.") from None


def clang_command(
    optimisation: str, triple: str, headers: tuple[str, str], *flags: str
) -> list[str]:
    """Return clang's arguments for a musl target. `headers` are its own: musl's, and Linux's."""
    library = zig_folder() / "lib"
    names = (headers[0], "generic-musl", headers[1], "any-linux-any")
    folders = [library / "include", *(library / "libc" / "include" / name for name in names)]
    return [
        *("clang", f"--target={triple}", *flags, f"-O{optimisation}", "-c"),
        *("-fno-pic", "-fno-stack-protector", "-fno-color-diagnostics", "-nostdinc", *_DIALECT),
        *(f"-isystem{folder}" for folder in folders),
    ]


def _clang(optimisation: str) -> list[str]:
    return clang_command(optimisation, _TARGET, (_TARGET, "aarch64-linux-any"), "-mcpu=cortex-a53")


def compile_source(task: Task, source: Path, output: Path, clang: list[str] | None = None) -> Path:
    """Compile one file to `output`: for the simulator, unless `clang` is another command."""
    if source.suffix not in (".c", ".i", ".s", ".S"):
        raise WorkbenchError(
            f"{source.name} is not a C file. A program is .c files, one AArch64 ELF, "
            "or a .toml task file."
        )
    command = [
        *(*(clang or _clang(task.optimisation)), "-g", "-o", str(output)),
        *(f"-D{name}={value}" for name, value in task.defines.items()),
        *(f"-I{folder}" for folder in task.include_paths),
    ]
    # A static entry would be inlined or dropped, so take its address if this file has it.
    text = _read(source).decode("latin-1")
    static = [
        name
        for name in (task.entry, task.setup)
        if name and re.search(rf"\b(?:static|inline|STATIC)\b[^;{{}}]*\b{name}\s*\(", text)
    ]
    if static:
        keeper = output.with_suffix(".c")
        addresses = ", ".join(f"(void *){name}" for name in static)
        write_text(
            keeper, f"__attribute__((used)) static void *const __kept[] = {{{addresses}}};\n"
        )
        keeping = [
            *command,
            "-include",
            str(source),
            f"-fdebug-prefix-map={keeper.parent}=.",
            str(keeper),
        ]
        if run_zig(keeping, folder=Path(source.anchor)).returncode == 0:
            return output
    result = run_zig([*command, source], folder=Path(source.anchor))
    if result.returncode:
        raise compile_error(source, result.stderr)
    return output


def _link(task: Task, objects: list[Path], folder: Path) -> bytes:
    digest = hashlib.sha256(_runtime_key().encode())
    for path in objects:
        digest.update(path.read_bytes())
    cached = cache_folder("elf") / f"{digest.hexdigest()[:24]}.elf"
    if cached.is_file():
        return cached.read_bytes()
    output = folder / "task.elf"
    layout = ["--image-base=0x400000", "-z", "separate-loadable-segments", "-e", "0"]
    result = run_zig(["ld.lld", *layout, *objects, _runtime("freestanding"), "-o", output])
    missing = [name for name, _ in UNDEFINED.findall(result.stderr)]
    if missing and all(in_libc(name) for name in missing):
        result = _link_with_libc(objects, output)
    elif missing:
        result.stderr = "\n".join(
            match[0] for match in UNDEFINED.finditer(result.stderr) if not in_libc(match[1])
        )
    if result.returncode:
        raise link_error(task, result.stderr)
    with atomic(cached) as scratch:
        shutil.copyfile(output, scratch)
    return output.read_bytes()


def _link_with_libc(objects: list[Path], output: Path) -> subprocess.CompletedProcess[str]:
    built = cache_folder("zig") / f"musl-{_TARGET}-{zig_version()}"
    if not built.exists():
        announce("Building the C library for AArch64. This takes a minute or two, once.")
    target = ["-target", _TARGET, "-mcpu=cortex_a53", "-O2", "-g", "-Wl,--no-gc-sections"]
    result = run_zig(["cc", *target, *objects, _runtime("hosted"), "-o", output])
    if result.returncode == 0:
        write_text(built, "")
    return result


def link_error(task: Task, diagnostics: str) -> WorkbenchError:
    """Return what the linker said as one short error."""
    if missing := UNDEFINED.findall(diagnostics):
        uses = ", ".join(
            f"'{name}' ({place})" if place else f"'{name}'" for name, place in missing[:5]
        )
        return WorkbenchError(
            f"{task.name} does not link: nothing defines {uses}. "
            "Check the spelling, or add the C file that does."
        )
    lines = [line for line in diagnostics.splitlines() if ".o:(" not in line]
    return WorkbenchError(f"{task.name} does not link:\n" + "\n".join(lines[:6]))


@functools.cache
def _runtime_key() -> str:
    """Hash all that decides a link, apart from the user's own objects."""
    sources = [Path(__file__), *sorted(bundled("data", "runtime").glob("*.c"))]
    text = b"".join(path.read_bytes() for path in sources) + zig_version().encode()
    return hashlib.sha256(text).hexdigest()[:16]


def _runtime(name: str) -> Path:
    built = cache_folder("runtime") / f"{name}-{_runtime_key()}.o"
    if not built.is_file():
        source = bundled("data", "runtime", f"{name}.c")
        with atomic(built) as scratch:
            result = run_zig([*_clang("2"), "-ffreestanding", source, "-o", scratch])
            if result.returncode:
                raise compile_error(source, result.stderr)
    return built


def in_libc(symbol: str) -> bool:
    """Say whether linking with libc may help, so that a typo does not cost the build of musl."""
    return symbol.startswith("__") or symbol in _libc_names()


@functools.cache
def _libc_names() -> frozenset[str]:
    headers = (zig_folder() / "lib" / "libc" / "include" / "generic-musl").rglob("*.h")
    text = "".join(path.read_text(encoding="latin-1") for path in headers)
    functions = re.findall(r"(\w+)\)?\s*\(", text)
    variables = re.findall(r"^extern\b.*?(\w+)(?:\[\d*\])?;", text, re.MULTILINE)
    return frozenset(functions + variables)
