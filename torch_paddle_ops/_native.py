"""Loads the compiled operators, which registers them, and gives them their kernels."""

from __future__ import annotations

import importlib.util
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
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
    def find(family: str, device: str, dtype: str) -> str | None:
        if device == "cpu":
            return str(cache.build(libraries.cpu_kernels(isa)))
        return find_cuda_kernels(torch.device(device).index)

    module.set_kernel_finder(find)


@remember
def _warn_once(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=2)


def find_cuda_kernels(device: int) -> str | None:
    """Called when a GPU is first used, so that importing us never starts CUDA."""
    if torch.version.hip:
        return None
    architecture = libraries.gpu_architecture(device)
    library = libraries.cuda_kernels(architecture)
    if cache.find(library) or compiler.find_nvcc():
        return str(cache.build(library))
    _warn_once(
        "torch_paddle_ops found no nvcc, so CUDA tensors take ATen's slower kernels. "
        "Install the CUDA toolkit, and put nvcc on the path or set CUDA_HOME."
    )
    return None


@contextmanager
def without_kernels() -> Iterator[None]:
    """Takes the path of a device that we have no kernels for, for tests."""
    module.enable_kernels(False)
    try:
        yield
    finally:
        module.enable_kernels(True)


_isa = libraries.chosen_isa()
module = _load_operators()
use_isa(_isa)
