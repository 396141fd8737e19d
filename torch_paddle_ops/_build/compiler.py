"""Running the compilers, through ninja.

Torch's extension builder gives every file the same flags and torch's headers; our kernels need
neither torch nor a CUDA build of it, and each instruction set needs flags of its own.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import torch

from .libraries import SOURCES, Library

_API_HEADERS = "include/torch/csrc/api/include"
_PROGRESS = re.compile(r"\[(\d+/\d+)\]")


class BuildError(ImportError):
    """A library could not be built."""


def find_nvcc() -> str | None:
    homes = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"))
    named = [f"{home}/bin/nvcc" for home in homes if home]
    return next(filter(None, map(shutil.which, [*named, "nvcc", "/usr/local/cuda/bin/nvcc"])), None)


def _cxx() -> list[str]:
    command = shlex.split(os.environ.get("CXX") or "c++")
    if not shutil.which(command[0]):
        raise BuildError(
            f"torch_paddle_ops compiles its kernels on first import, but found no C++ compiler "
            f"({command[0]!r}). Install g++ or clang++, or set CXX to one, or install a wheel "
            f"built ahead of time with TORCH_PADDLE_OPS_PREBUILD=1."
        )
    return command


def _ninja() -> str:
    # The environment's own scripts are not on the path unless it was activated.
    found = shutil.which("ninja", path=sysconfig.get_path("scripts")) or shutil.which("ninja")
    if not found:
        raise BuildError("torch_paddle_ops needs ninja to compile its kernels: pip install ninja")
    return found


def _torch_flags() -> tuple[list[str], list[str]]:
    python, root = Path(sysconfig.get_path("include")), Path(torch.__file__).parent
    if not (python / "Python.h").exists():
        raise BuildError(
            f"torch_paddle_ops needs Python's headers to compile, and {python} has no Python.h. "
            f"Install your system's python3-dev or python3-devel package."
        )
    # conda-forge's torch keeps its headers and libraries at the top of the environment.
    homes = [root] if (root / "include/ATen").is_dir() else [root, root.parents[3]]
    includes = [home / part for home in homes for part in ("include", _API_HEADERS)] + [python]
    link = [*(f"-L{home / 'lib'}" for home in homes), "-lc10", "-ltorch_cpu", "-ltorch_python", "-ldl"]
    if sys.platform == "darwin":
        link += ["-undefined", "dynamic_lookup"]
    return [flag for path in includes for flag in ("-isystem", str(path))], link


def _script(library: Library, output: str, extra_flags: tuple[str, ...]) -> str:
    def path(name: Path) -> str:
        return re.sub(r"([$ :])", r"$\1", str(name))

    def words(command: list[str]) -> str:
        return shlex.join(command).replace("$", "$$")

    compiler = [find_nvcc() or "nvcc"] if library.uses_nvcc else _cxx()
    includes, link = _torch_flags() if library.uses_torch else ([], [])
    command = [*compiler, *library.flags]
    # The largest first, so that no core is left with a long job at the end.
    sources = sorted(library.sources, key=lambda source: -source.stat().st_size)
    objects = [f"{source.parent.name}_{source.stem}.o" for source in sources]
    return "\n".join(
        [
            "rule compile",
            f"  command = {words([*command, *extra_flags, f'-I{SOURCES}', *includes])} -c $in -o $out",
            "  description = $out",
            "rule link",
            f"  command = {words(command)} -shared $in {words(link)} -o $out",
            "  description = $out",
            *(f"build {o}: compile {path(s)}" for o, s in zip(objects, sources, strict=True)),
            f"build {output}: link {' '.join(objects)}\n",
        ]
    )


def _jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("MAX_JOBS") or cores or 1)


def compile_library(library: Library, output: Path, extra_flags: tuple[str, ...] = ()) -> None:
    """Builds `output`, leaving intermediate files beside it, with a progress line on stderr."""
    (output.parent / "build.ninja").write_text(_script(library, output.name, extra_flags))
    label, start = f"torch_paddle_ops: compiling {library.name} (once)", time.monotonic()
    terminal = sys.stderr.isatty()
    print(label, end=" ", file=sys.stderr, flush=True)
    messages = []
    with subprocess.Popen(
        [_ninja(), f"-j{_jobs()}"],
        cwd=output.parent,
        env={**os.environ, "NINJA_STATUS": "[%f/%t] "},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as ninja:
        for line in ninja.stdout or ():
            if step := _PROGRESS.match(line):
                progress = f"\r{label} {step[1]}" if terminal else "."
                print(progress, end="", file=sys.stderr, flush=True)
            else:
                messages.append(line)
    print(f" {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)
    if ninja.returncode:
        raise BuildError(f"torch_paddle_ops could not compile {library.name}:\n{''.join(messages)}")
