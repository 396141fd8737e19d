"""matmul, dot and vecdot."""

import math

import torch

import torch_paddle_ops as P

from ..helpers import PRODUCT_DTYPES, ops, precise
from ..integration.programs import torch_matmul
from .draw import assert_repeats, derivatives, expect, is_inexact, rounding

NEVER = 1 << 30
WIDENED = {"widened_side": 9, "widened_side_8_bytes": 5, "packed_part": 32}
# The other specialised kernels, of which there are few.
WITHOUT_BOXES = {
    "specialised_bytes": 0,
    "boxes_side": 0,
    "boxes_side_16_bits": 0,
    "boxes_blas_side": 8,
}
LIMITS = [
    {
        "blas_side": 9,
        "blas_side_float16": 9,
        "blas_side_bfloat16": 9,
        "blas_side_complex64": 9,
        "blas_call_work": 1,
    },
    {"repack_side": 1, "repack_side_float16": 1, "repack_side_bfloat16": 1},
    {"blas_side_float16": NEVER, "blas_side_complex128": NEVER, "blas_side_bfloat16": NEVER},
    {"blas_side_complex64": NEVER, "blas_side_complex128": NEVER},
    {"stream_part": 8, "reduce_part": 8, "packed_part": 8},
    {"scaled_rows_size": 1},
    {"cached_bytes": 0, "uncached_bytes": 0},
    *[WITHOUT_BOXES] * 4,
    {"largest_short_index": 0},
    {"direct_depth": 0, "streamed_depth": 0},
    *[{"busy_threads": 1, "blas_side": NEVER}] * 4,
    *[{**WIDENED, "widened_blocks": blocks} for blocks in (1, 2, 8)] * 2,
]


def matmul(draw, dtypes):
    batch_rank = draw.choice([0, 1, 1, 1, 2, 2, 3, 5])
    m, k, n, *batch = draw.sizes(3 + batch_rank, 4 * draw.elements())
    if draw.random() < 0.35:
        m, k, n = (draw.choice([1, draw.randint(1, 8), draw.randint(1, 12)]) for _ in range(3))
        batch = draw.sizes(batch_rank, draw.elements() / 4)
    elif draw.random() < 0.25:
        m, k, n = (
            draw.choice([draw.randint(5, 31), draw.size(64), draw.size(256)]) for _ in range(3)
        )
        batch = draw.sizes(min(batch_rank, 2), min(40, 3e5 / (1 + m * k * n)))
    flags = draw.note([draw.random() < 0.3 for _ in range(2)])
    alpha = draw.note(draw.choice([1.0, 1.0, 1.0, -2.0]))
    shapes = [
        [k] if draw.random() < 0.08 else [*draw.broadcast(batch), *matrix[:: -1 if flag else 1]]
        for matrix, flag in zip(([m, k], [k, n]), flags, strict=True)
    ]
    return (
        lambda x, y: P.matmul(x, y, *flags, alpha=alpha),
        lambda x, y, sign=-1: (1 if alpha == 1 else 2 * sign) * torch_matmul(x, y, *flags),
        list(map(draw.tensor, shapes, dtypes)),
    )


def plain_matmul(draw, dtypes):
    """Dense operands, in the narrow ranges of shapes that have kernels of their own."""
    some, side = draw.randint(1, 40), draw.choice([4, 6, 16, 31, 64])
    small = [draw.randint(1 + side // 2, side) for _ in range(3)]
    x_batch, y_batch, (m, k, n) = draw.note(
        draw.choice(
            [
                ([some], [some], small),
                ([some], [some], (draw.randint(5, 6), draw.randint(5, 31), draw.randint(5, 6))),
                ([], [], (draw.size(512), draw.randint(17, 56), draw.randint(17, 56))),
                ([], [7 + some], (draw.size(256), *(8 * draw.randint(1, v) for v in (16, 4)))),
                ([3, 4 * some], [3, 1], (1, 3, 3)),
                ([3, 8 * some], [3, 1], (1, 4, 4)),
                ([3, 1], [3, 8 * some], [draw.randint(2, 4)] * 3),
                ([2], [2], draw.sample([draw.randint(9, 32), draw.randint(65, 150), 4 * some], 3)),
                ([], [], (draw.randint(100, 128), draw.size(24), draw.choice([64, 120, 128]))),
                ([2], [2], (draw.randint(1, 8), draw.size(4096), draw.randint(1, 8))),
                ([64 + some], [64 + some], (1, draw.choice([2, 3, 4, 2 * some]), 1)),
                ([some, 2], [some, 1], (draw.size(24), draw.randint(1, 16), draw.size(64))),
            ]
        )
    )
    operands = list(map(draw.values, ([*x_batch, m, k], [*y_batch, k, n]), dtypes))
    if draw.note(some % 8 == 0):  # misaligned, after a number that would spoil any sum
        x = operands[0]
        before = math.nan if is_inexact(x.dtype) else 1 << 20
        operands[0] = x.new_full([x.numel() + 1], before)[1:].view(x.shape).copy_(x)
    return (
        P.matmul,
        lambda x, y, sign=0: x @ y,
        [t.mT.contiguous().mT if draw.note(draw.random() < 0.25) else t for t in operands],
    )


def scores(draw, dtypes):
    """A few queries against many keys, or the reverse, with the sum running along both."""
    sides = draw.sample([draw.randint(2, 16), draw.randint(9, 150)], 2)
    some, depth = draw.randint(1, 4), 16 * draw.randint(4, 12)
    gap = draw.note(draw.choice([0, 0, 3]))
    operands = map(draw.values, ([some, side, depth + gap] for side in sides), dtypes)
    return (
        lambda x, y: P.matmul(x, y, False, True),
        lambda x, y, sign=0: x @ y.mT,
        [t[..., gap:] for t in operands],
    )


def two_sums(draw, dtypes):
    """What only gradients meet otherwise, and so integers never would."""
    m, a, b, n = draw.sizes(4, 4 * draw.elements())
    m = draw.choice([1, m])
    operands = list(map(draw.tensor, ([m, a, b], [a, b, n]), dtypes))
    if draw.random() < 0.4:  # one row, whose sums cannot merge, times short runs of dense rows
        m, a, b, n = draw.note((1, draw.randint(5, 7), draw.randint(9, 16), draw.randint(130, 200)))
        operands = [draw.values([m, b, a], dtypes[0]).mT, draw.values([a, b, n], dtypes[1])]
    elif draw.random() < 0.3:  # many rows, with a gap between the runs of their sums
        m, a, b, n = draw.note((draw.randint(17, 40), 3, draw.randint(4, 9), draw.randint(17, 64)))
        operands = [
            draw.values([m, a, b + 1], dtypes[0])[..., 1:],
            draw.values([a, b, n], dtypes[1]),
        ]
    return (
        lambda x, y: ops._contract(x, y, "mab,abn->mn", [m, n]),
        lambda x, y, sign=0: x.flatten(1) @ y.flatten(0, 1),
        operands,
    )


def dot(draw, dtypes):
    shape = draw.sizes(draw.choice([1, 2, 2, 2]), 4 * draw.elements())
    return P.dot, lambda x, y, sign=0: (x * y).sum(-1), [draw.tensor(shape, t) for t in dtypes]


def vecdot(draw, dtypes):
    shape = draw.sizes(draw.randint(1, 4), draw.elements())
    axis = draw.note(draw.choice([-1, draw.randrange(len(shape))]))
    shapes = [shape, draw.broadcast(shape)]
    if draw.random() < 0.1:  # matrix products whose batch is the innermost axis
        m, k, n, batch = (draw.size(most) for most in (24, 24, 24, 4))
        shapes, axis = [[m, k, 1, batch], [1, k, n, batch]], draw.note(1)
    return (
        lambda x, y: P.vecdot(x, y, axis),
        lambda x, y, sign=0: (x.conj() * y).sum(axis),
        list(map(draw.tensor, draw.sample(shapes, 2), dtypes)),
    )


def prepacked(draw, dtypes):
    weight = draw.tensor([64 + draw.size(256), 64 + draw.size(96)], dtypes[0])
    x = draw.tensor([draw.size(12), len(weight)], dtypes[0])
    expected, magnitude = (f(precise(x)) @ f(precise(weight)) for f in (torch.clone, torch.abs))
    allowed = rounding(expected, magnitude, len(weight), x.dtype) if is_inexact(x.dtype) else 0
    expect("the product", P.matmul(x, P.prepack(weight)), expected, allowed)


def check(draw):
    dtype = draw.choice([torch.float32, torch.float32, *PRODUCT_DTYPES])
    dtypes = draw.sample([dtype, dtype.to_real() if draw.random() < 0.2 else dtype], 2)
    if draw.random() < 0.01:
        return prepacked(draw, dtypes)
    ours, reference, operands = draw.choice(
        [matmul] * 8 + [plain_matmul, dot, vecdot] * 2 + [scores, two_sums]
    )(draw, dtypes)
    out = ours(*operands)
    assert out.is_contiguous()
    if not is_inexact(dtype):
        return expect("the product", out, reference(*map(precise, operands)), 0)
    cotangent = draw.tensor(out.shape, dtype)
    directions = [draw.tensor(t.shape, t.dtype) for t in operands]
    actual = derivatives(ours, operands, cotangent, directions)

    def exact(transform, sign):
        x, y, g, *along = (transform(precise(t)) for t in (*operands, cotangent, *directions))
        wide = g.dtype
        orders = derivatives(lambda x, y: reference(x.to(wide), y.to(wide), sign), (x, y), g, along)
        return [t.detach() for order in orders for t in order]

    products = math.prod(sorted(t.numel() for t in (*operands, out))[1:])
    results = [t for order in actual for t in order]
    names = ["the product", "dx", "dy", "the second dx", "the second dy", "ddout"]
    for name, result, expected, magnitude in zip(
        names, results, exact(torch.clone, -1), exact(torch.abs, 1), strict=True
    ):
        terms = min(products, max(t.numel() for t in (*operands, out)))
        if name == "the product" and "matmul" in ours.__qualname__:
            terms = min(terms, max(operands[0].shape[-2:]))
        allowed = rounding(expected, magnitude, terms, dtype)
        if name == "ddout":  # two rounded products are added
            allowed += torch.finfo(dtype).eps * magnitude
        overflows = expected.abs() + allowed > torch.finfo(dtype).max
        expect(name, precise(result).masked_fill(overflows, 0), expected * ~overflows, allowed)
    if draw.random() < 0.1 and "blas" not in P.explain(
        derivatives, ours, operands, cotangent, directions
    ):
        assert_repeats(derivatives, ours, operands, cotangent, directions)
