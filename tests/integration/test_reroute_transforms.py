"""Rerouting under torch.func, checkpoints and other hooks on saved tensors."""

import itertools
import re
from contextlib import nullcontext
from functools import partial

import pytest
import torch
from torch import func
from torch.autograd.functional import hessian
from torch.autograd.graph import saved_tensors_hooks
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import torch_paddle_ops as P

from ..helpers import complaint, random, rerouted, rerouting_at_any_size
from .rerouted_calls import CALLS, matrices

EAGER_CALLS = CALLS | {
    "vecdot": ("contract", lambda x: torch.linalg.vecdot(x, x[..., :1, :].sin())),
    "outer product": ("contract", lambda x: torch.einsum("...i,...j", x[..., 0], x[..., 1])),
}


def loss_of(call):
    return lambda x: EAGER_CALLS[call][1](x).sin().sum()


def with_our_kernel(call, run):
    """The result of `run()`, which must reach that call's kernel."""
    results = []
    with rerouting_at_any_size() as report:
        text = P.explain(lambda: results.append(run()))
    assert re.search(f"^({EAGER_CALLS[call][0]})", text, re.MULTILINE) and rerouted(report)
    return results[0]


@pytest.mark.parametrize("call", EAGER_CALLS)
def test_each_transform_reaches_our_kernels(call, device_type):
    x, loss = matrices(2, 4, device=device_type), loss_of(call)
    slope = func.grad(loss)(x)
    for run, expected in [
        (lambda: func.grad(loss)(x), slope),
        (lambda: func.vmap(loss)(x).sum(), loss(x)),
        (
            lambda: func.grad(lambda x: func.vmap(loss)(x).sum())(x),
            func.grad(lambda x: sum(map(loss, x)))(x),
        ),
        (lambda: func.vmap(func.grad(loss))(x), torch.stack([func.grad(loss)(a) for a in x])),
        (lambda: func.jvp(loss, (x,), (x.cos(),))[1], (slope * x.cos()).sum()),
    ]:
        assert_close(with_our_kernel(call, run), expected)


@pytest.mark.parametrize("call", CALLS)
def test_second_derivatives_are_right_in_every_order(call, device_type):
    """Torch's own are wrong in many of these. Reverse over reverse, without vmap, is right."""
    x, loss = matrices(3, device=device_type), loss_of(call)
    expected = torch.stack([hessian(loss, a) for a in x])
    for outer, inner in itertools.product([func.jacfwd, func.jacrev], repeat=2):
        with P.accelerate():
            mapped = func.vmap(outer(inner(loss)))(x)
            of_mapped = outer(inner(lambda x: func.vmap(loss)(x).sum()))(x)
        assert_close(mapped, expected)
        assert_close(torch.einsum("aijakl->aijkl", of_mapped), expected)


@pytest.mark.parametrize("n", [3, 150])
def test_matrices_of_any_size_are_right_under_nested_vmaps(n, device_type):
    x, sides = matrices(2, n=n, device=device_type), random((2, 2, n, n), device=device_type)
    # One at a time: see conftest.py.
    inverse = torch.stack([torch.linalg.inv(a) for a in x])
    factors = map(torch.stack, zip(*map(torch.linalg.lu_factor, x.flip(-2)), strict=True))

    def slope(a, direction):
        return func.jvp(lambda a: torch.slogdet(a)[1], (a,), (direction,))[1]

    with P.accelerate():
        slopes = func.vmap(func.vmap(slope, (None, 0)))(x, sides)
        solve = func.vmap(func.vmap(torch.linalg.lu_solve, (None, None, 0)))
        solutions = solve(*factors, sides)
    assert_close(slopes, (inverse.mT[:, None] * sides).sum((-2, -1)))
    assert_close(solutions, inverse.flip(-1)[:, None] @ sides)


def test_errors_and_infinities_under_a_transform_are_as_without_one(device_type):
    x = matrices(20, device=device_type)
    x[4], x[5] = 0, torch.tensor([torch.inf, 2, -2]).diag()
    calls = [
        partial(func.jvp, lambda a: torch.linalg.solve(a, a), (x[:5],), (x[:5],)),
        partial(func.jvp, torch.cholesky_inverse, (x[:, :2],), (x[:, :2],)),
        partial(func.vmap(torch.linalg.inv), x[:5]),
        partial(func.vmap(torch.det), x[:, :2]),
        partial(
            func.vmap(torch.matmul), x[:, None], x[:, :2, :2].expand(2, -1, -1, -1).transpose(0, 1)
        ),
    ]
    with rerouting_at_any_size():
        actual = list(map(complaint, calls))
        assert func.vmap(torch.det)(x)[4:6].tolist() == [0, -torch.inf]
        assert func.vmap(torch.slogdet)(x)[1][4:6].tolist() == [-torch.inf, torch.inf]
    assert actual == list(map(complaint, calls))


def gradient(loss, x):
    return torch.autograd.grad(loss(x), x)[0]


def checkpointed(function):
    return partial(checkpoint, function, use_reentrant=False)


@pytest.mark.parametrize("call", EAGER_CALLS)
def test_other_hooks_get_the_tensors_that_torch_saves(call, device_type):
    x, loss = matrices(2, 4, device=device_type).requires_grad_(), loss_of(call)

    def run():
        saved = []
        with saved_tensors_hooks(lambda t: saved.append(t.shape) or t.clone(), torch.clone):
            return gradient(loss, x), saved

    # For the others, torch calls elementwise operators, which we never replace.
    actual = with_our_kernel(call, run) if call in CALLS else P.accelerate(run)()
    assert_close(actual, run())


@pytest.mark.parametrize("call", EAGER_CALLS)
def test_a_checkpoint_may_be_replayed_on_either_side_of_the_switch(call, device_type):
    x, loss = matrices(2, 4, device=device_type).requires_grad_(), loss_of(call)
    expected = gradient(loss, x)
    ours = with_our_kernel(call, lambda: checkpointed(loss)(x))
    torchs = checkpointed(loss)(x)
    for value, switch in itertools.product([ours, torchs], [nullcontext, rerouting_at_any_size]):
        with switch():
            assert_close(torch.autograd.grad(value, x, retain_graph=True)[0], expected)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_broadcast_is_not_expanded_in_a_checkpoint(reentrant, device_type):
    poses = random((4, 1, 3, 3), device=device_type, requires_grad=True)
    points = random((4, 500, 3, 1), device=device_type)
    with P.accelerate() as report:
        checkpoint(
            lambda poses: (poses @ points).sin().sum(), poses, use_reentrant=reentrant
        ).backward()
    assert [(route.op, route.rerouted, route.calls) for route in report] == [("matmul", True, 2)]


def test_checkpoints_that_nest_map_and_switch_halfway(device_type):
    x = matrices(2, 400, device=device_type).requires_grad_()

    def inner(x):
        return func.vmap(lambda a: (a[:, None] @ a[:2]).det().sum() + (a[0] @ a[1, 0]).sum())(x)

    def outer(wrap, switch, x):
        first = (x @ x).det()
        with switch():
            second = wrap(inner)(x @ x.sin())
        return first.sum() + second.sum() + wrap(torch.linalg.inv)(x).sum()

    expected = gradient(partial(outer, lambda f: f, nullcontext), x)
    for before, halfway, after in itertools.product([nullcontext, P.accelerate], repeat=3):
        with before():
            value = checkpointed(partial(outer, checkpointed, halfway))(x)
        with after():
            assert_close(torch.autograd.grad(value, x)[0], expected)
