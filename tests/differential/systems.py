"""The solves, Cholesky and QR."""

import torch

import torch_paddle_ops as P

from ..helpers import COMPLEXES, FLOATS
from ..linalg.systems.samples import OPERATORS, PATHS, exactly
from .draw import assert_repeats, expect, gradients

LIMITS = [PATHS["columns apart"], PATHS["aten"]]


def draw_operands(draw, name):
    operator, dtype = OPERATORS[name], draw.choice([torch.float32, *FLOATS, *COMPLEXES])
    n = draw.size(draw.choices([6, 32, 64], [10, 6, 1])[0])
    k = n if draw.random() < 0.4 else draw.size(draw.choice([4, 8, 96]))
    if name == "qr complete":  # a tall matrix would have no derivative
        k = max(n, k)
    batch = draw.sizes(draw.choice([0, 1, 1, 2, 3]), draw.elements() / max(1, n * max(n, k)))
    own = draw.broadcast(batch) if operator.has_sides else batch
    shape = [*own, n, k if name.startswith("qr") else n]
    without = ["constant", "overlapping", *([] if own else ["expanded"])]
    x = draw.view(shape, lambda size: draw.values(size, dtype), without)
    distinct = x[:1] if own and not x.stride(0) else x
    distinct.copy_(operator.matrices(distinct.shape, dtype))
    return [x, draw.tensor([*draw.broadcast(batch), n, k], dtype)] if operator.has_sides else [x]


def orders(function, operands, cotangents, directions, is_hermitian):
    """The results, their gradients without a graph and with one, and the second derivatives."""
    leaves = [x.detach().requires_grad_() for x in operands]
    first = leaves[0]
    results = function((first + first.mH) / 2 if is_hermitian else first, *leaves[1:])
    fused = torch.autograd.grad(results, leaves, cotangents, retain_graph=True)
    recorded = gradients(results, leaves, cotangents)
    return [*results, *fused, *recorded, *gradients(recorded, leaves, directions)]


def check(draw):
    name = draw.note(draw.choice([*OPERATORS, "solve", "solve", "qr"]))
    operator, given = OPERATORS[name], draw_operands(draw, name)
    dtype, n, exact = given[0].dtype, max(given[0].shape[-2:]), exactly(given)
    plain = operator.results(*given)
    cotangents = [draw.tensor(result.shape, dtype) for result in plain]
    directions = [draw.tensor(x.shape, dtype) for x in given]
    is_hermitian = name in ("cholesky", "cholesky upper")
    ours = operator.results, given, cotangents, directions, is_hermitian
    actual = orders(*ours)
    wide = exact, exactly(cotangents), exactly(directions), is_hermitian
    expected = orders(lambda *xs: operator.expected(torch, *xs), *wide)
    computed, stored = min(torch.finfo(dtype).eps, 2**-23), torch.finfo(dtype).eps
    # A broadcast operand's gradient is a sum, whose terms may cancel.
    terms = max(1, plain[0].numel() / max(1, min(x.numel() for x in given))) * max(
        1, plain[0].shape[-1]
    )
    pairs = zip([*plain, *actual], [*expected[: len(plain)], *expected], strict=True)
    for index, (a, b) in enumerate(pairs):
        size = 1 + (b.abs().max().item() if b.numel() else 0)
        cancels = 1 if index < 2 * len(plain) else 4 * terms**0.5
        if size < torch.finfo(dtype).max / 4:
            allowed = (8 * (n + 1) * computed * cancels + stored * min(cancels, 4)) * size
            expect(f"{name}, result {index}", a, b, allowed)
    if draw.random() < 0.1 and "[aten]" not in P.explain(orders, *ours):
        # Autograd orders its nodes by counters that each thread keeps. With a GPU's backward pass
        # on a thread of its own, it may add up three gradients in another order the next time.
        with torch.autograd.set_multithreading_enabled(False):
            assert_repeats(orders, *ours)
