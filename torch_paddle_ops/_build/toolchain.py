"""Finding and starting the programs that a build needs."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import threading
from functools import cache
from pathlib import Path

import torch

_API_HEADERS = "include/torch/csrc/api/include"

# A process forked in the middle of `start` would hold its pipes open, so that reading never ends.
_starting = threading.Lock()
os.register_at_fork(
    before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_starting.release
)


class BuildError(ImportError):
    """A library could not be built."""


def start(*command: str, cwd: Path | None = None, **environment: str) -> subprocess.Popen[str]:
    """Starts a program whose output and errors can both be read from its `stdout`."""
    with _starting:
        return subprocess.Popen(
            command,
            cwd=cwd,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )


def cxx() -> tuple[str, ...]:
    program, *arguments = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    if not (found := shutil.which(program)):
        raise BuildError(
            f"torch_paddle_ops compiles its code at first use, but found no C++ compiler "
            f"({program!r}). Install g++ or clang++, or set CXX to one, or install a wheel "
            f"that `make wheel` has prebuilt for torch {torch.__version__} and this Python."
        )
    return (os.path.abspath(found), *arguments)


@cache
def version(command: tuple[str, ...]) -> str:
    try:
        return start(*command, "--version", LC_ALL="C").communicate()[0]
    except OSError as error:
        raise BuildError(f"torch_paddle_ops cannot run its compiler: {error}") from error


def identity() -> list[str]:
    """What tells one compiler from another, wherever it is installed and whatever launches it."""
    return [version(cxx()), *(word for word in cxx() if not shutil.which(word))]


def ninja() -> str:
    # The environment's own scripts are not on the path unless it was activated.
    found = shutil.which("ninja", path=sysconfig.get_path("scripts")) or shutil.which("ninja")
    if not found:
        raise BuildError("torch_paddle_ops needs ninja to compile its code: pip install ninja")
    return found


def python_headers() -> Path:
    folder = Path(sysconfig.get_path("include"))
    if not (folder / "Python.h").exists():
        raise BuildError(
            f"torch_paddle_ops needs Python's headers to compile, and {folder} has no Python.h. "
            f"Install your system's python3-dev or python3-devel package."
        )
    return folder


def torch_flags() -> tuple[list[str], list[str]]:
    """The flags for compiling against torch, and those for linking to it."""
    root = Path(torch.__file__).parent
    # conda-forge's torch keeps its headers and libraries at the top of the environment.
    homes = [root] if (root / "include/ATen").is_dir() else [root, root.parents[3]]
    includes = [home / part for home in homes for part in ("include", _API_HEADERS)]
    link = [f"-L{home / 'lib'}" for home in homes]
    link += ["-lc10", "-ltorch_cpu", "-ltorch_python", "-ldl"]
    if sys.platform == "darwin":
        link += ["-undefined", "dynamic_lookup"]
    return [
        flag for path in (*includes, python_headers()) for flag in ("-isystem", str(path))
    ], link


def jobs() -> int:
    """How many compilers may run at once."""
    if not (chosen := os.environ.get("MAX_JOBS", "").strip()):
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return cores or 1
    if not chosen.isdecimal() or int(chosen) == 0:
        raise BuildError(
            f"MAX_JOBS is {chosen!r}, but torch_paddle_ops needs a positive whole number of "
            f"compilers to run at once. Set it to one, or unset it to use every core."
        )
    return int(chosen)
