"""Every use that the package makes of torch's private Python API. A new torch may change any of
these, and this is then the only file to mend."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode

# Fails if a 0-D tensor is false. Unlike torch.testing's checks it can be traced, and does not make
# the host wait for a GPU.
assert_async = torch._assert_async


def is_compiling_a_frame() -> bool:
    """Whether this thread is inside torch.compile, which includes tracing a backward graph."""
    return torch._guards.CompileContext.try_get() is not None


def is_under_a_mode_or_transform() -> bool:
    """Whether a dispatch mode or a torch.func transform would wrap the tensors made now."""
    return bool(torch._C._len_torch_dispatch_stack() or torch._C._are_functorch_transforms_active())


def intercept_while_tracing(op: Any, rule: Callable[..., Any]) -> None:
    """torch.compile and torch.export then call `rule(mode, op, types, args, kwargs)` for `op`."""
    torch.library.register_torch_dispatch(op, FunctionalTensorMode, rule)


def composite_kernel(op: Any) -> Callable[..., Any]:
    """The C++ function of a composite operator. While a program is lowered, the public
    `op.decompose` would call the decomposition table again."""
    return partial(op._op_dk, torch._C.DispatchKey.CompositeImplicitAutograd)


def handle_dtensors(op: Any, handler: Callable[..., Any]) -> None:
    """A call of `op` on DTensors then becomes `handler(op, args, kwargs)`. The public
    `register_sharding` could not turn the shapes among a call's arguments into local ones."""
    from torch.distributed.tensor import DTensor

    DTensor._op_dispatcher._custom_op_handlers[op] = handler


def hide_from_dynamo(function: Callable[..., object]) -> None:
    """As `torch.compiler.disable`, which would take seconds to import Dynamo."""
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def extend_compile_cache_tag(tag: str) -> None:
    """For all threads."""
    config: Any = torch.compiler.config
    config.cache_key_tag += tag
    # From torch 2.13 that reaches this thread alone, and the others read the default.
    config._config["cache_key_tag"].default += tag


def cpu_has_avx512_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported()
