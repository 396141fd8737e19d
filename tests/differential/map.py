"""The elementwise operators."""

import functools

import torch

import torch_paddle_ops as P

from ..helpers import FLOATS, PRODUCT_DTYPES, ops, precise
from ..map.samples import COMPARISONS, NUMPY, takes
from .draw import assert_repeats, derivatives, expect, is_inexact, rounding

LIMITS = [
    {"map_largest_tile": 64, "map_smallest_tile": 16, "map_shortest_row": 1 << 30},
    {"map_tasks": 1, "map_place_bytes": 8},
    {"map_fewest_terms": 2, "map_most_terms": 4},
    {"uncached_bytes": 0},
    {"map_cached_bytes": 0},
    {"map_shortest_row": 0},
]
RARE_DTYPES = [torch.bool, torch.uint8, torch.int8, torch.int16]
DIVISIONS = ("divide", "remainder", "floor_divide", "divmod")
REFERENCES = {
    "floor_divide": lambda x, y: x.detach() // y.detach(),
    # Since 2.16 torch shares the gradient of a tie. In Paddle x wins it.
    "fmax": lambda x, y: torch.where(x >= y, x, y),
    "fmin": lambda x, y: torch.where(x <= y, x, y),
    "heaviside": lambda x, y: torch.where(x == 0, y, (x > 0).to(y.dtype)),
    "divmod": torch.remainder,
    "equal": torch.eq,
    "less_than": torch.lt,
    "greater_than": torch.gt,
    "truncate": lambda x, y: (x / y).trunc(),
}


def draw_operands(draw, name):
    pool = [t for t in PRODUCT_DTYPES * 4 + RARE_DTYPES if takes(name, t)]
    shape, dtype = (
        draw.sizes(draw.choice([0, 1, 2, 2, 3, 3, 4, 6]), draw.elements()),
        draw.choice(pool),
    )
    count, axis = 3 if name in ("where", "lerp") else 2, -1
    if len(shape) > 1 and draw.random() < 0.3:
        axis = draw.randrange(len(shape))
    shapes = [shape if draw.random() < 0.7 else draw.broadcast(shape)]
    shapes += [draw.broadcast(shape) for _ in range(count - 1)]
    if axis != -1:
        shapes = [shape, *(shape[axis : draw.randrange(axis, len(shape))] for _ in shapes[1:])]
    draw.shuffle(shapes)
    dtypes = [draw.choice(pool) if draw.random() < 0.1 else dtype for _ in shapes]
    if name == "where":
        dtypes[0] = torch.bool
    if any(t.is_complex for t in dtypes):  # complex numbers of 32 bits are refused
        dtypes = [
            torch.float32 if torch.result_type(torch.empty(1, dtype=t), 1j).itemsize == 4 else t
            for t in dtypes
        ]
    positive = [name == "pow", name == "pow" or name in DIVISIONS, False]
    operands = list(map(draw.tensor, shapes, dtypes, positive))
    if any(t.dim() for t in operands) and draw.random() < 0.5:
        operands = [t if t.dim() else t.cpu() for t in operands]
    return operands, draw.note(axis)


def promoted(operands):
    """As torch does it: a 0-D tensor counts only if it is of a higher kind."""
    ranked = [t.dtype for t in operands if t.dim()]
    rest = functools.reduce(
        torch.promote_types, [t.dtype for t in operands if not t.dim()], torch.bool
    )
    first = torch.empty(
        [1] * bool(ranked), dtype=functools.reduce(torch.promote_types, ranked, torch.bool)
    )
    return torch.result_type(first, torch.empty((), dtype=rest))


def check_spoil(draw):
    """The private operator that gives a singular matrix's gradient its NaN."""
    shape, dtype = draw.sizes(2, 300), draw.choice(FLOATS)
    value, sign = (draw.tensor(size, dtype).round() for size in (shape, draw.broadcast(shape)))
    expected = value.masked_fill((sign == 0) & (value != 0), torch.nan)
    torch.testing.assert_close(ops._spoil(value, sign), expected, rtol=0, atol=0, equal_nan=True)


def check(draw):
    if draw.random() < 0.02:
        return check_spoil(draw)
    name = draw.note(draw.choice([*NUMPY, "add", "subtract"]))  # as they may also take alpha
    operands, axis = draw_operands(draw, name)
    function, reference = getattr(P, name), REFERENCES.get(name) or getattr(torch, name)
    dtype = promoted(operands[name == "where" :])
    if name == "divide" and not is_inexact(dtype):
        function, reference = P.legacy.elementwise_div, REFERENCES["truncate"]
        if dtype == torch.bool or draw.random() < 0.3:
            function, reference, dtype = P.divide, torch.divide, torch.float32
    if (
        name == "pow"
        and operands[0].is_floating_point()
        and operands[0].dim()
        and draw.random() < 0.4
    ):
        exponent, dtype, axis = draw.note(draw.randint(-8, 8) / 2), operands[0].dtype, -1
        function, reference = (lambda x, axis: P.pow(x, exponent)), (lambda x: x**exponent)
        operands = operands[:1]

    if name in ("add", "subtract") and dtype != torch.bool and draw.random() < 0.4:
        alpha = draw.note(draw.choice([-2, 3]))
        function, reference = (functools.partial(f, alpha=alpha) for f in (function, reference))

    def ours(*operands):
        out = function(*operands, axis=axis)
        return out[1] if name == "divmod" else out

    out, rank = ours(*operands), max(t.dim() for t in operands)
    assert out.dtype == (torch.bool if name in COMPARISONS else dtype)

    def aligned(tensor):
        behind = 0 if axis == -1 or tensor.dim() == rank else rank - axis - tensor.dim()
        return tensor[(..., *[None] * behind)]

    def full(tensor):
        """At the result's shape, so that each term of a summed gradient can be seen."""
        is_constant = tensor.is_cpu and not tensor.dim() and dtype in FLOATS[2:]
        tensor = tensor.resolve_neg().to(torch.float32 if is_constant else dtype)
        return precise(aligned(tensor)).expand(out.shape)

    exact = list(map(full, operands))
    if name == "where":
        exact[0] = aligned(operands[0]).cpu()
    if not is_inexact(out.dtype):
        return expect(name, out, reference(*exact).long().to(out.dtype).double(), 0)
    check_derivatives(draw, ours, reference, operands, exact, out, aligned)


def check_derivatives(draw, ours, reference, operands, exact, out, aligned):
    def real_if(is_real, tensor):
        return tensor.real if is_real and tensor.is_complex() else tensor

    leaves = [t for t in operands if is_inexact(t.dtype)]
    if not leaves:
        expected = reference(*exact)
        return expect("the result", out, expected, rounding(expected, expected.abs(), 1, out.dtype))
    cotangent = draw.tensor(out.shape, out.dtype)
    directions = [draw.tensor(t.shape, t.dtype).to(t.device) for t in leaves]
    actual = derivatives(ours, operands, cotangent, directions)

    def of_leaves(*given):
        rest = iter(given)
        pairs = zip(operands, exact, strict=True)
        return reference(*(next(rest).to(e.dtype) if is_inexact(t.dtype) else e for t, e in pairs))

    pairs = zip(operands, exact, strict=True)
    wide = [real_if(not t.is_complex(), e) for t, e in pairs if is_inexact(t.dtype)]
    along = [precise(aligned(v)).expand(out.shape) for v in directions]
    terms = derivatives(of_leaves, wide, precise(cotangent), along)
    # A 0-D operand may be wider than the result.
    unrounded = any(not t.dim() and t.dtype != out.dtype for t in operands)
    for order, (results, exacts) in enumerate(zip(actual, terms, strict=True)):
        for result, term in zip(results, exacts, strict=True):
            shape, term = aligned(result).shape, term.detach()
            # Each term is made of a few products of numbers within 3 of zero.
            expected, magnitude = (t.sum_to_size(shape) for t in (term, 4 * term.abs() + 16))
            count, dtypes = out.numel() / max(1, result.numel()), [out.dtype, result.dtype]
            allowed = rounding(expected, magnitude, count, *dtypes)
            if order == 2 or unrounded:  # rounded on the way
                allowed += max(torch.finfo(t.dtype).eps for t in (*leaves, out)) * magnitude
            expect(f"order {order}", aligned(result), expected, allowed)
    if draw.random() < 0.1:
        assert_repeats(lambda: derivatives(ours, operands, cotangent, directions)[:2])
