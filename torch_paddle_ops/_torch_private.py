"""Every use that the package makes of torch's private Python API. A new torch may change any of
these, and this is then the only file to mend."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.utils._python_dispatch import _disable_current_modes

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


# ---- torch.func and checkpoints

unwrap_one_level = torch._C._functorch.get_unwrapped


def is_transformed(tensor: torch.Tensor) -> bool:
    return torch._C._functorch.is_functorch_wrapped_tensor(tensor)


class Checkpoint(NamedTuple):
    frame: object  # the same in the first run and in every replay
    is_replay: bool
    saved: int  # how many tensors this run has saved


def current_checkpoint() -> Checkpoint | None:
    """The non-reentrant checkpoint whose hooks would get a tensor that is saved now."""
    hooks: Any = torch._C._autograd._top_saved_tensors_default_hooks(False)
    if getattr(hooks[0], "__module__", None) != "torch.utils.checkpoint":
        return None
    pack = inspect.unwrap(hooks[0])
    cells = zip(pack.__code__.co_freevars, pack.__closure__, strict=True)
    known = {name: cell.cell_contents for name, cell in cells}
    if "frame" in known:
        return Checkpoint(known["frame"], False, len(known["frame"].weak_holders))
    frame = known["target_frame_ref"]()
    return Checkpoint(frame, True, frame.recomp_counter[known["gid"]])


# ---- Reading torch.compile's graphs


def likely_size(size: Any) -> int:
    """A traced size's value in the call that is being traced. The graph will not depend on it."""
    hint = size if isinstance(size, int) else size.node.hint
    return 1024 if hint is None else int(hint)  # there is none if the size depends on data


def example_of(node: Any) -> Any:
    """What a node of Dynamo's graph gave while it was traced."""
    return node.meta.get("example_value") if isinstance(node, torch.fx.Node) else None


def value_of(node: Any) -> Any:
    """The same for a node of Inductor's graph."""
    return node.meta["val"]


def is_plain_in_a_graph(value: Any) -> bool:
    """Whether a traced value stands for a dense tensor that is no subclass."""
    while isinstance(value, torch.Tensor) and is_transformed(value):
        value = unwrap_one_level(value)
    return type(value) is FakeTensor and value.layout == torch.strided


def outside_tracing() -> AbstractContextManager[None]:
    return _disable_current_modes()


# ---- Steering torch.compile. None of this imports the compiler before torch itself does.

Inductor = torch._TorchCompileInductorWrapper  # each `torch.compile(...)` makes one
_LATE_PASS = "post_grad_custom_post_pass"


def run_while_tracing(function: Callable[..., Any]) -> None:
    """As `torch.compiler.assume_constant_result`: Dynamo calls it once, and keeps the result."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]


def reroute_this_frame() -> None:
    """While Dynamo traces: the graph that it is capturing gets the steering below."""
    if context := torch._guards.CompileContext.try_get():
        context.paddle_ops_rerouted = True  # type: ignore[attr-defined]


def steered_inductor(mode: Any, options: Any, **more: Any) -> Any:
    compiler: Any = Inductor(mode, options, None, **more)
    compiler.paddle_ops_rerouted = True
    return compiler


def steer_inductor(is_on: Callable[[], bool], steer: Callable[..., Any]) -> None:
    """Once a compiled function has had to compile while `is_on()`, each of its graphs goes through
    `steer(graph_module, compile)`, where `compile(late_pass)` runs Inductor."""
    call, equals = Inductor.__call__, Inductor.__eq__

    def is_steered(compiler: Any) -> bool:
        return getattr(compiler, "paddle_ops_rerouted", is_on())

    def steered_call(self: Any, graph_module: Any, inputs: Any, **more: Any) -> Any:
        self.paddle_ops_rerouted = is_on() or is_steered(self)
        is_asked = hasattr(torch._guards.CompileContext.try_get(), "paddle_ops_rerouted")
        # The subclass compiles ahead of time, for processes that may not have this package.
        if type(self) is not Inductor or not (is_steered(self) or is_asked):
            return call(self, graph_module, inputs, **more)

        def compile_with(late_pass: Any) -> Any:
            compiler = copy.copy(self)
            compiler.config = {**self.config, _LATE_PASS: _after_the_others(self, late_pass)}
            return call(compiler, graph_module, inputs, **more)

        return steer(graph_module, compile_with)

    # Dynamo lets equal compilers share the graphs of one function.
    def steered_equals(self: Any, other: object) -> bool:
        return equals(self, other) and is_steered(self) == is_steered(other)

    Inductor.__call__, Inductor.__eq__ = steered_call, steered_equals  # type: ignore[assignment]


def _after_the_others(compiler: Any, late_pass: Callable[[Any], None]) -> Any:
    """A value for Inductor's setting that keeps any pass already there. Its `uuid` keeps these
    graphs apart from all others in the disk caches."""
    from torch._inductor import config, custom_graph_pass

    theirs = compiler.config.get(_LATE_PASS, getattr(config, _LATE_PASS))
    as_list = getattr(custom_graph_pass, "get_custom_graph_passes", None)  # from torch 2.13
    chained = None if as_list else theirs

    class Rerouting(custom_graph_pass.CustomGraphPass):
        def __call__(self, graph: Any) -> None:
            if chained:
                chained(graph)
            late_pass(graph)

        def uuid(self) -> Any:
            # With a pass that has none, Inductor caches nothing.
            other = getattr(chained, "uuid", lambda: None)() if chained else "alone"
            return other and f"paddle_ops {other!r}"

    return [*as_list(theirs), Rerouting()] if as_list else Rerouting()


def in_place_of(compiled: Any, wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """As `functools.wraps`, but without the marks by which Dynamo would strip the wrapper off."""
    marks = getattr(compiled, "__dict__", {}).items()
    vars(wrapper).update((name, mark) for name, mark in marks if "_torchdynamo" not in name)
    return wrapper


def name_backend(name: str, backend: Any) -> None:
    """An entry point does this too, but only for a package that pip has installed."""
    wrapper: Any = torch._TorchCompileWrapper
    init = wrapper.__init__

    def init_by_name(self: Any, given: Any, *args: Any, **kwargs: Any) -> None:
        init(self, backend if given == name else given, *args, **kwargs)

    wrapper.__init__ = init_by_name
