"""Running the compilers, through ninja.

Torch's extension builder gives every file the same flags and torch's headers; our kernels need
neither torch nor a CUDA build of it, and each instruction set needs flags of its own.
"""

from __future__ import annotations

import re
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import toolchain, unity
from .libraries import Library
from .toolchain import BuildError

_PROGRESS = re.compile(r"\[(\d+/\d+)\]")
_REMEDIES = {
    "No space left on device|quota exceeded": (
        "A disk is full. Run `python -m torch_paddle_ops clean` to remove old libraries, or set "
        "TORCH_PADDLE_OPS_CACHE and TMPDIR to folders with room."
    ),
    "Killed|out of memory|memory exhausted": (
        "The compiler may have run out of memory. Set MAX_JOBS=1 to run one at a time."
    ),
}
_RULES = """\
rule compile
  command = $compiler -c $in -o $out
  description = $out
rule link
  command = $compiler -shared $in $libraries -o $out
  description = $out
"""


def _words(*command: str) -> str:
    return shlex.join(command).replace("$", "$$")


def _write_sources(library: Library, work: Path) -> list[str]:
    """Returns the files to compile. The compiler sees no file of ours that the key leaves out."""
    files = dict(library.files)
    sizes = {name: len(files[name]) for name in library.compiled}
    joinable = {name: sizes.pop(name) for name in library.joinable}
    for number, members in enumerate(unity.group(joinable, toolchain.jobs())):
        unit = f"{library.name}-unit-{number}.cpp"
        files[unit] = "".join(f'#include "{name}"\n' for name in members).encode()
        sizes[unit] = sum(joinable[name] for name in members)
    for name, text in files.items():
        path = work / "csrc" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)
    # The largest first, so that no core is left with a long job at the end.
    return sorted(sizes, key=lambda name: -sizes[name])


def _steps(library: Library, work: Path, extra_flags: Sequence[str]) -> Iterator[str]:
    command = (*toolchain.cxx(), *library.flags)
    includes, link = toolchain.torch_flags() if library.uses_torch else ([], [])
    objects = {name: f"{library.name}/{name}.o" for name in _write_sources(library, work)}
    for name, output in objects.items():
        yield f"build {output}: compile csrc/{name}\n"
        yield f"  compiler = {_words(*command, *extra_flags, '-Icsrc', *includes)}\n"
    yield f"build {library.name}.so: link {' '.join(objects.values())}\n"
    yield f"  compiler = {_words(*command)}\n  libraries = {_words(*link)}\n"


def _names(libraries: Sequence[Library]) -> str:
    return libraries[0].name if len(libraries) == 1 else f"{len(libraries)} libraries"


def failure(libraries: Sequence[Library], cause: str) -> BuildError:
    """The error for what a compiler or the system said, with a remedy where we know one."""
    remedies = [remedy for signs, remedy in _REMEDIES.items() if re.search(signs, cause)]
    lines = [f"torch_paddle_ops could not build {_names(libraries)}:", cause.strip(), *remedies]
    return BuildError("\n".join(lines))


def _run_ninja(libraries: Sequence[Library], work: Path) -> None:
    command = (toolchain.ninja(), f"-j{toolchain.jobs()}")
    label, start = f"torch_paddle_ops: compiling {_names(libraries)} (once)", time.monotonic()
    terminal = sys.stderr.isatty()
    print(label, end=" ", file=sys.stderr, flush=True)
    messages = []
    with toolchain.start(*command, cwd=work, NINJA_STATUS="[%f/%t] ") as ninja:
        for line in ninja.stdout or ():
            if step := _PROGRESS.match(line):
                progress = f"\r{label} {step[1]}" if terminal else "."
                print(progress, end="", file=sys.stderr, flush=True)
            else:
                messages.append(line)
    print(f" {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)
    if ninja.returncode:
        raise failure(libraries, "".join(messages))


def compile_libraries(
    libraries: Sequence[Library], work: Path, extra_flags: Sequence[str] = ()
) -> dict[Library, Path]:
    """Builds them in the empty folder `work`, with a progress line on stderr."""
    steps = [step for library in libraries for step in _steps(library, work, extra_flags)]
    (work / "build.ninja").write_text(_RULES + "".join(steps))
    _run_ninja(libraries, work)
    return {library: work / f"{library.name}.so" for library in libraries}
