"""Which kernel variants there are, and which of them ran.

A variant is one compiled instance of a template: a CUDA kernel, or a CPU function that was not
inlined. The list comes from the library's own symbols, so none can be forgotten.
"""

from __future__ import annotations

import ctypes
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from torch_paddle_ops import _native
from torch_paddle_ops._build import cache, libraries

from .kernels import every_family


def library_for(target: str) -> libraries.Library:
    """`target` is "cuda", or an instruction set, which is then compiled with entered.h."""
    if target == "cuda":
        return libraries.cuda_kernels(libraries.gpu_architecture(0))
    header = Path(__file__).with_name("entered.h")
    return every_family("counting", target, "-pg", "-mfentry", "-include", str(header))


def _short(name: str) -> str:
    name = re.sub(r"paddle_ops::|\(anonymous namespace\)::| \[clone .*", "", name)
    return re.sub(r"\s", "", re.sub(r"^void ", "", name))


def variants(target: str) -> dict[int, str]:
    """By their offsets in the library."""
    command = ["nm", "--demangle", "--defined-only", str(cache.build(library_for(target)))]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    # A CUDA kernel takes one job by value, and the host's functions take references.
    name = (
        r"(?:void )?paddle_ops::cuda::[^&\n]*\(paddle_ops[^&\n]*\)"
        if target == "cuda"
        else r".*::cpu::.*"
    )
    symbols = re.findall(rf"^(\w+) [tTwW] ({name})$", listing, re.M)
    # Cleaning up after an exception, and handing work to threads, are not kernels.
    others = r"\.cold|::~|TaskRange::TaskRange"
    return {int(at, 16): _short(name) for at, name in symbols if not re.search(others, name)}


@contextmanager
def watching(target: str) -> Iterator[set[str]]:
    """Runs on a target's kernels. At the end, the set holds the variants that ran."""
    ran: set[str] = set()
    if target == "cuda":
        with torch.autograd.profiler.profile(
            use_device="cuda", use_cpu=False, use_kineto=True
        ) as p:
            yield ran
        ran |= set(map(_short, {event.name() for event in p.kineto_results.events()}))
        return
    library = library_for(target)
    path = str(cache.build(library))
    _native.use_isa(target, library)
    yield ran
    entered = (ctypes.c_ubyte * 2**23).in_dll(ctypes.CDLL(path), "paddle_ops_entered")
    ran |= {name for at, name in variants(target).items() if any(entered[at : at + 12])}
