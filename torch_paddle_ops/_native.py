"""Loads the compiled operators, which registers them, and gives them their kernels."""

from __future__ import annotations

import importlib.util
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache as remember
from typing import Any

import torch
import torch.compiler.config

from ._build import cache, compiler, libraries


def _load_operators() -> Any:
    library = libraries.operators()
    spec = importlib.util.spec_from_file_location("paddle_ops", cache.build(library))
    assert spec and spec.loader
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    # torch.compile's disk cache cannot see our rules change, and would replay the old ones.
    rules = libraries.digest(sorted(libraries.PACKAGE.glob("*.py")), (library.key,))
    torch.compiler.config.cache_key_tag += f"+paddle_ops-{rules}"
    return loaded


def use_isa(isa: str) -> None:
    module.load_cpu_backend(str(cache.build(libraries.cpu_kernels(isa))))


@remember
def _warn_once(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=2)


def find_cuda_kernels(device: int) -> str | None:
    """Called when a GPU is first used, so that importing us never starts CUDA."""
    if torch.version.hip:
        return None
    architecture = libraries.gpu_architecture(device)
    if architecture == "sm_75":  # it lacks the instructions of the staged and held kernels
        module.set_limits("cuda", {"staged_side": 0, "shortest_held": 1 << 62})
    if architecture != "sm_90":  # elsewhere, float64 tensor cores are slow or not yet measured
        module.set_limits("cuda", {"widened_side": 1 << 62})
    library = libraries.cuda_kernels(architecture)
    if cache.find(library) or compiler.find_nvcc():
        return str(cache.build(library))
    _warn_once(
        "torch_paddle_ops found no nvcc, so CUDA tensors take ATen's slower kernels. "
        "Install the CUDA toolkit, and put nvcc on the path or set CUDA_HOME."
    )
    return None


@contextmanager
def limits(device: str, **changes: int) -> Iterator[None]:
    """Changes the planner's thresholds for a while, for tests and tuning."""
    before = module.limits(device)
    if unknown := changes.keys() - before.keys():
        raise ValueError(f"unknown limits {sorted(unknown)}; there are {sorted(before)}")
    module.set_limits(device, changes)
    try:
        yield
    finally:
        module.set_limits(device, before)


@contextmanager
def without_kernels() -> Iterator[None]:
    """Takes the path of a device that we have no kernels for, for tests."""
    module.enable_kernels(False)
    try:
        yield
    finally:
        module.enable_kernels(True)


def _limits_of_this_cpu(isa: str) -> dict[str, int]:
    """Where the planner's thresholds depend on the processor, or on how ATen fares on it."""
    if isa not in ("avx2", "avx512"):
        return {}
    words = ""
    with suppress(OSError), open("/proc/cpuinfo") as description:
        words = " ".join(description.read(200).split())
    is_amd = "AuthenticAMD" in words
    # On Zen 2 and Zen 4, the packed kernel ran at 0.95 to 1.6 times the speed of MKL.
    changes = {"vendor_is_slow": int(is_amd and torch.backends.mkl.is_available())}
    # On Skylake's servers, writing past the cache took 10% to 20% longer than writing through it.
    if "GenuineIntel cpu family : 6 model : 85 " in words:
        changes["uncached_bytes"] = 1 << 62
    if isa == "avx2":
        return changes | {"direct_depth": 14}  # it has 16 registers
    bfloat16 = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return changes | {"vendor_has_bfloat16": int(bfloat16)}


_isa = libraries.chosen_isa()
module = _load_operators()
use_isa(_isa)
module.set_limits("cpu", _limits_of_this_cpu(_isa))
module.set_cuda_finder(find_cuda_kernels)
