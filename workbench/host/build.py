"""Links a C task with the harness, into a static executable for a Linux machine."""

import hashlib
import platform
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from workbench.catalog.cores import A53, ARM_PARTS, FIRST_OWN_NUMBER
from workbench.catalog.events import Event
from workbench.catalog.tasks import Task
from workbench.errors import WorkbenchError, suggest
from workbench.files import atomic, bundled, cache_folder, write_text
from workbench.host.call import call_source
from workbench.progress import announce
from workbench.toolchain.c import UNDEFINED, clang_command, compile_source, in_libc, link_error
from workbench.toolchain.debug import Signature
from workbench.toolchain.image import Image, load_image
from workbench.toolchain.zig import compile_error, run_zig, zig_version


@dataclass(frozen=True)
class Target:
    """An architecture, as the compiler knows it."""

    triple: str
    headers: tuple[str, str]
    clang_flags: tuple[str, ...]
    zig_cpu: str


TARGETS = {
    # The simulator's flags, so that a Pi runs the code that the model ran. Any Armv8 core can.
    "aarch64": Target(
        "aarch64-linux-musl",
        ("aarch64-linux-musl", "aarch64-linux-any"),
        ("-mcpu=cortex-a53",),
        "cortex_a53",
    ),
    # The first Pi's core, so that every Pi with a 32-bit system can run it.
    "arm": Target(
        "arm-linux-musleabihf",
        ("arm-linux-musl", "arm-linux-any"),
        ("-mcpu=arm1176jzf-s", "-marm", "-fomit-frame-pointer", "-D__ARM_EABI__=1"),
        "arm1176jzf_s",
    ),
    "x86_64": Target("x86_64-linux-musl", ("x86_64-linux-musl", "x86-linux-any"), (), "baseline"),
}
_ALIASES = {"arm64": "aarch64", "amd64": "x86_64", "x86-64": "x86_64"}
_ALIASES |= dict.fromkeys(("armv6l", "armv7l", "armv8l", "armhf"), "arm")


def target_named(name: str) -> Target:
    """Return an architecture by the name that `uname -m` prints."""
    key = _ALIASES.get(name.lower(), name.lower())
    if key not in TARGETS:
        raise WorkbenchError(
            f"The harness does not run on '{name}'. {suggest(name, list(TARGETS))}"
        )
    return TARGETS[key]


def native_target() -> Target:
    if not sys.platform.startswith("linux"):
        raise WorkbenchError(
            "Live measurement needs Linux. From here, export a harness for a Linux board with "
            "workbench measure --export FOLDER, or use the simulated pi3."
        )
    return target_named(platform.machine())


def build_task(task: Task, target: Target) -> tuple[bytes, Image]:
    """Return the executable, and where the task's functions and variables are in it."""
    label = task.sources[0].name if len(task.sources) == 1 else task.name
    if task.sources[0].suffix not in (".c", ".i", ".s", ".S"):
        raise WorkbenchError(
            f"The host builds a task from C files, and {label} is not one. "
            f"To measure a whole executable: workbench measure -- ./{label}"
        )
    with tempfile.TemporaryDirectory() as scratch:
        folder, clang = Path(scratch), _clang(target, task.optimisation)
        objects = [
            compile_source(task, source, folder / f"{number}.o", clang)
            for number, source in enumerate(task.sources)
        ]
        # The call needs the entry's types, which only a first link reveals.
        elf = _link(task, [*objects, _call(None, target)], target, folder)
        image = load_image(label, elf, emulated=False)
        signature = image.debug.signatures.get(task.entry)
        if call_source(signature) != call_source(None):
            elf = _link(task, [*objects, _call(signature, target)], target, folder)
        return elf, load_image(label, elf, emulated=False)


def build_bare(target: Target) -> bytes:
    """Return the harness without a task, which can probe a machine and measure commands."""
    with tempfile.TemporaryDirectory() as scratch:
        return _link(Task("harness", ()), [_call(None, target)], target, Path(scratch))


def _clang(target: Target, optimisation: str) -> list[str]:
    return clang_command(optimisation, target.triple, target.headers, *target.clang_flags)


def _link(task: Task, objects: list[Path], target: Target, folder: Path) -> bytes:
    output = folder / "harness"
    support = [_harness(target, with_libc=False), _freestanding(target)]
    layout = ["--image-base=0x400000", "-z", "separate-loadable-segments", "-z", "norelro"]
    result = run_zig(["ld.lld", *layout, *objects, *support, "-o", output])
    missing = list(UNDEFINED.finditer(result.stderr))
    if unknown := [match[0] for match in missing if not in_libc(match[1])]:
        raise link_error(task, "\n".join(unknown))
    if missing:
        built = cache_folder("zig") / f"musl-{target.triple}-{zig_version()}"
        if not built.exists():
            announce(
                f"Building the C library for {target.triple}. This takes a minute or two, once."
            )
        flags = ["-target", target.triple, f"-mcpu={target.zig_cpu}", "-O2", "-g", "-static"]
        flags += ["-Wl,--no-gc-sections", "-Wl,--wrap=main", "-Wl,-z,norelro"]
        result = run_zig(["cc", *flags, *objects, _harness(target, with_libc=True), "-o", output])
        if result.returncode == 0:
            write_text(built, "")
    if result.returncode:
        raise link_error(task, result.stderr)
    return output.read_bytes()


def _harness(target: Target, *, with_libc: bool) -> Path:
    files = {
        path.name: path.read_text("utf-8")
        for path in sorted(bundled("data", "host").glob("*.[ch]"))
    }
    flags = ("-DWITH_LIBC",) if with_libc else ()
    return _object("harness.c", files | {"cores.h": _cores_header()}, target, flags)


def _freestanding(target: Target) -> Path:
    text = bundled("data", "runtime", "freestanding.c").read_text("utf-8")
    return _object("freestanding.c", {"freestanding.c": text}, target)


def _call(signature: Signature | None, target: Target) -> Path:
    try:
        return _object("call.c", {"call.c": call_source(signature)}, target)
    except WorkbenchError as error:
        if "call.c" not in str(error):
            raise
        raise WorkbenchError(
            f"The harness cannot pass the arguments of {signature}. Pass its structs by pointer."
        ) from None


def _object(main: str, files: dict[str, str], target: Target, flags: tuple[str, ...] = ()) -> Path:
    """Compile the harness's own code, once. It has no debug information, so no input is its own."""
    command = [*_clang(target, "2"), "-ffreestanding", "-fno-strict-aliasing", *flags]
    key = hashlib.sha256(repr((files, command, zig_version())).encode()).hexdigest()[:24]
    built = cache_folder("host") / f"{key}.o"
    if not built.is_file():
        with tempfile.TemporaryDirectory() as folder, atomic(built) as scratch:
            for name, text in files.items():
                write_text(Path(folder, name), text)
            result = run_zig([*command, main, "-o", scratch], folder=Path(folder))
            if result.returncode:
                raise compile_error(Path(folder, main), result.stderr)
    return built


def _cores_header() -> str:
    cores = "".join(f'{{{part:#x}, "{name}"}},' for part, name in ARM_PARTS.items())
    own = "".join(f'{{"{e.name}", 0, {e.value:#x}}},' for e in Event if e >= FIRST_OWN_NUMBER)
    a53 = next(part for part, name in ARM_PARTS.items() if name == A53)
    return (
        f"#define A53_PART {a53:#x}\n"
        f"static const struct {{ unsigned part; const char *name; }} ARM_CORES[] = {{{cores}}};\n"
        f"static const struct event A53_OWN_EVENTS[] = {{{own}}};\n"
    )
