"""Loads the compiled operators, which registers them, and gives them their kernels."""

from __future__ import annotations

import ctypes
import importlib.util
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from . import _torch_private
from ._build import cache, instances, libraries, sources
from ._build.libraries import Library

_paths: dict[Library, str | None] = {}  # None for a library that failed, which is not tried again
_failures: dict[str, Exception] = {}


def _load_operators(library: Library) -> Any:
    spec = importlib.util.spec_from_file_location("paddle_ops", cache.build(library))
    assert spec and spec.loader
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


def _tag_compiled_programs(operators: Library) -> None:
    """torch.compile's disk cache cannot see our rules change, and would replay the old ones."""
    paths = [
        path for at in ("", "_rules/", "_compile/") for path in sources.PACKAGE.glob(f"{at}*.py")
    ]
    rules = {str(path.relative_to(sources.PACKAGE)): path.read_bytes() for path in paths}
    _torch_private.extend_compile_cache_tag(f"+paddle_ops-{sources.digest(rules, [operators.key])}")


def _warn_of_fallback(cause: object, depth: int = 2) -> None:
    message = f"torch_paddle_ops falls back to ATen's slower kernels.\n{cause}"
    warnings.warn(message, RuntimeWarning, stacklevel=depth)


def _load_kernels(library: Library) -> str | None:
    """The path of a library that is now loaded, or None after one warning for each cause."""
    if library not in _paths:
        try:
            path = str(cache.build(library))
            ctypes.CDLL(path)
            _paths[library] = path
        except (ImportError, OSError) as error:
            _paths[library] = None
            if _failures.setdefault(str(error), error) is error:
                _warn_of_fallback(error, depth=4)
    return _paths[library]


def _find_kernels(
    cpu_kernels: Callable[[str, str], Library], family: str, device: str, dtype: str
) -> str | None:
    """The operators call this at a family's first use, so importing us never starts CUDA."""
    if device == "cpu":
        return _load_kernels(cpu_kernels(family, dtype))
    return None if torch.version.hip else _load_kernels(libraries.cuda_launchers())


def _compile_kernel(*asked: Any) -> tuple[str, bytes] | str:
    """The operators call this at a CUDA kernel's first launch. A lone string says what failed."""
    try:
        return instances.build(instances.Instance(*asked))
    except (ImportError, OSError) as error:
        return str(error)


def use_driver(path: str = "libcuda.so.1") -> None:
    """Forgets the CUDA kernels that are loaded, and any failure. Tests name a mock driver."""
    module.set_kernel_compiler(path, _compile_kernel, _warn_of_fallback)


def use_isa(isa: str, substitute: Library | None = None) -> None:
    """Runs an instruction set's kernels from now on. A `substitute` must hold all of them."""

    def cpu_kernels(family: str, dtype: str) -> Library:
        return substitute or libraries.cpu_kernels(isa, family, dtype)

    module.plan_for_instruction_set(isa)
    module.set_kernel_finder(partial(_find_kernels, cpu_kernels))


@contextmanager
def without_kernels() -> Iterator[None]:
    """Takes the path of a device that we have no kernels for, for tests."""
    module.enable_kernels(False)
    try:
        yield
    finally:
        module.enable_kernels(True)


_isa, _operators = libraries.chosen_isa(), libraries.operators()
module = _load_operators(_operators)
_tag_compiled_programs(_operators)
for _callback in (_find_kernels, _compile_kernel, _warn_of_fallback, _torch_private.likely_size):
    _torch_private.hide_from_dynamo(_callback)
module.set_size_guesser(_torch_private.likely_size)
module.set_unwrapper(_torch_private.unwrap_one_level)
use_driver()
use_isa(_isa)
