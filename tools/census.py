"""Which kernel variants there are, and which of them ran.

On the CPU, a variant is a compiled function that was not inlined. The list comes from the library's
own symbols, so none can be forgotten. A GPU's instances are compiled on demand and have no list.
There a variant is a kernel's template, or an entry in a planner's table.
"""

from __future__ import annotations

import ctypes
import re
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from unittest import mock

from torch_paddle_ops import _native
from torch_paddle_ops._build import cache, instances, libraries, sources

from .kernels import every_family


def _counting_library(isa: str) -> libraries.Library:
    header = Path(__file__).with_name("entered.h")
    return every_family("counting", isa, "-pg", "-mfentry", "-include", str(header))


def _short(name: str) -> str:
    name = re.sub(r"paddle_ops::|\(anonymous namespace\)::| \[clone .*", "", name)
    return re.sub(r"\s", "", re.sub(r"^void ", "", name))


def _cpu_variants(isa: str) -> dict[int, str]:
    """By their offsets in the library."""
    command = ["nm", "--demangle", "--defined-only", str(cache.build(_counting_library(isa)))]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    symbols = re.findall(r"^(\w+) [tTwW] (.*::cpu::.*)$", listing, re.M)
    # Cleaning up after an exception, handing work to threads and sorting are not kernels.
    others = r"\.cold|::~|TaskRange::TaskRange|^void std::__"
    return {int(at, 16): _short(name) for at, name in symbols if not re.search(others, name)}


def _in_source(name: str, pattern: str) -> list[str]:
    return re.findall(pattern, sources.AT_IMPORT.files[name].decode(), re.S)


def cuda_templates() -> set[str]:
    """The name of every __global__ function."""
    kernel = r"__global__ void\s+(?:__launch_bounds__\([^{]*?\)\s+)?(\w+)\(const"
    headers = sources.AT_IMPORT.under("cuda", ".cuh")
    return {name for header in headers for name in _in_source(header, kernel)}


def template_of(instance: instances.Instance) -> str:
    return instance.name.partition("<")[0].rpartition("::")[2]


def _cuda_variants() -> set[str]:
    (lu_kernels,) = _in_source("plan/linalg/lu.h", r"enum class Kernel \{(.*?)\}")
    kernels = ["tiles", *re.findall(r"\w+", lu_kernels)]
    rows = _native.module.contraction_table("cuda")
    return {*cuda_templates(), *(f"row {row}" for row in rows), *(f"plan {k}" for k in kernels)}


def variants(target: str) -> set[str]:
    """`target` is "cuda", or an instruction set."""
    return _cuda_variants() if target == "cuda" else set(_cpu_variants(target).values())


@contextmanager
def _watching_cuda() -> Iterator[set[str]]:
    """A template is seen only at the first launch of an instance in this process."""
    ran: set[str] = set()
    plans, rows = _native.module.start_plan_log(), _native.module.start_row_log()
    with mock.patch.object(instances, "build", wraps=instances.build) as build:
        yield ran
    ran |= {template_of(*call.args) for call in build.call_args_list}
    for line in _native.module.stop_plan_log(plans):
        if "[cuda]" in line:
            ran.add(f"plan {line.split()[2].partition('+')[0]}")
    for line in _native.module.stop_row_log(rows):
        ran |= {f"row {name}" for name in re.split(r" \[|\] ", line)[1:]}


@contextmanager
def _watching_cpu(isa: str) -> Iterator[set[str]]:
    ran: set[str] = set()
    library = _counting_library(isa)
    path = str(cache.build(library))
    _native.use_isa(isa, library)
    yield ran
    entered = (ctypes.c_ubyte * 2**23).in_dll(ctypes.CDLL(path), "paddle_ops_entered")
    ran |= {name for at, name in _cpu_variants(isa).items() if any(entered[at : at + 12])}


def watching(target: str) -> AbstractContextManager[set[str]]:
    """Runs on a target's kernels. At the end, the set holds the variants that ran."""
    return _watching_cuda() if target == "cuda" else _watching_cpu(target)
