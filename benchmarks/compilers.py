"""The peers that an expert would reach for: `torch.compile`, jitted JAX and LIBXSMM.

Each gives a task for a case's workload, or None where it is not installed or does not apply.
"""

from __future__ import annotations

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .cases import Case, Workload, as_tuple
from .peers import OPERATORS, SYSTEMS

Task = Callable[[], Any]
_JAX_CACHE = Path(__file__).parents[1] / "build" / "jax-cache"
# The modes in which JAX 0.10 never finishes on two CPU cores.
_JAX_HANGS = {
    **{op: ["backward"] for op in SYSTEMS if "solve" in op},
    "slogdet": ["second"],
    "det": ["second"],
    "inv": ["backward", "second"],
}


def inductor(case: Case, work: Workload) -> Task | None:
    formula = OPERATORS[case.op].formula(case, torch)
    if not formula or work.mode == "second":  # compiled code has no second derivative
        return None
    torch.compiler.reset()
    return partial(work.run, torch.compile(formula, dynamic=False))


@cache
def _jax() -> Any:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # Its LAPACK is OpenBLAS, whose idle threads would spin through the next contenders' turns.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "24")  # 2^24 cycles
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    # Inductor keeps its code on disk unasked, and JAX only like this.
    if not jax.config.jax_compilation_cache_dir:
        jax.config.update("jax_compilation_cache_dir", str(_JAX_CACHE))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    return jax


def jax(case: Case, work: Workload) -> Task | None:
    hangs = case.device == "cpu" and work.mode in _JAX_HANGS.get(case.op, ())
    if not find_spec("jax") or hangs:
        return None
    jax = _jax()
    function = OPERATORS[case.op].formula(case, jax.numpy)

    def formula(*operands: Any) -> tuple[Any, ...]:
        return as_tuple(function(*operands))

    def step(operands: list[Any], cotangents: Any, directions: list[Any]) -> tuple[Any, ...]:
        if work.mode == "forward":
            return formula(*operands)

        def first_order(*operands: Any) -> tuple[Any, Any]:
            results, pull_back = jax.vjp(formula, *operands)
            # JAX's complex gradients are the conjugates of torch's.
            return [g.conj() for g in pull_back(tuple(c.conj() for c in cotangents))], results

        if work.mode == "backward":
            grads, results = first_order(*operands)
            return *results, *grads
        grads, pull_back, results = jax.vjp(first_order, *operands, has_aux=True)
        return *results, *grads, *pull_back(directions)

    def as_arrays(*tensors: Any) -> Any:
        return jax.tree.map(lambda tensor: jax.numpy.from_dlpack(tensor.detach()), tensors)

    cotangents = work.cotangents
    if work.vectors and work.mode != "forward":
        results = jax.jit(formula)(*as_arrays(*work.operands))
        cotangents = work.cotangents_for([torch.from_dlpack(result) for result in results])
    return partial(jax.jit(step), *as_arrays(work.operands, cotangents, work.directions))


@cache
def _xsmm_library() -> ctypes.CDLL | None:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("xsmm.cpp"), Path(folder, "xsmm.so")
        flags = ["-O2", "-fopenmp", "-fPIC", "-shared", "-lxsmm", "-lxsmmnoblas", "-ldl"]
        built = subprocess.run(["c++", source, *flags, "-o", library], capture_output=True)
        return None if built.returncode else ctypes.CDLL(str(library))


def libxsmm(case: Case, work: Workload) -> Task | None:
    """A kernel generated for the shape, and called for each matrix. It has no gradients."""
    applies = (case.op, work.mode, case.device) == ("matmul", "forward", "cpu")
    real = case.dtype in (torch.float32, torch.float64) and min(map(len, case.shapes)) > 1
    if not (applies and real and (library := _xsmm_library())):
        return None
    flips = [bool(case.attrs.get(flag)) for flag in ("transpose_x", "transpose_y")]
    x, y = (t.mT if flip else t for t, flip in zip(work.operands, flips, strict=True))
    (m, k), n, batch = x.shape[-2:], y.shape[-1], work.result_shape[:-2]
    if m * n * k > 2**21:
        return None
    strides = (t.expand(*batch, -1, -1).stride()[:-2] for t in (x, y))
    axes = torch.tensor([[1, 0, 0], *zip(batch, *strides, strict=True)])
    function = library.multiply_float if case.dtype == torch.float32 else library.multiply_double

    def task() -> tuple[Tensor]:
        out = x.new_empty(work.result_shape)
        pointers = (ctypes.c_void_p(t.data_ptr()) for t in (x, y, out, axes))
        function(*pointers, len(axes), m, n, k, *flips, torch.get_num_threads())
        return (out,)

    return task


COMPILERS = {"compile": inductor, "jax": jax, "libxsmm": libxsmm}
