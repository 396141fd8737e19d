"""The samples of matmul and dot, and their references. A shape added here gets every check."""

from dataclasses import dataclass

import torch
from torch.autograd import grad

import torch_paddle_ops as P

from ..helpers import LAYOUTS, assert_sum_close, ops, precise, random


@dataclass(frozen=True)
class Sample:
    x: tuple
    y: tuple
    trans_x: bool = False
    trans_y: bool = False
    layouts: tuple = ("dense", "dense")

    def __str__(self):
        def operand(shape, flag, layout):
            return "x".join(map(str, shape)) + "T" * flag + f".{layout}" * (layout != "dense")

        return "@".join(map(operand, (self.x, self.y), self.flags, self.layouts))

    @property
    def flags(self):
        return self.trans_x, self.trans_y

    def operands(self, dtype, device, requires_grad=False):
        def new(shape):
            return random(shape, dtype, device)

        views = (LAYOUTS[k](new, s) for k, s in zip(self.layouts, (self.x, self.y), strict=True))
        return [view.detach().requires_grad_(requires_grad) for view in views]

    def reference(self, x, y):
        flip_x, flip_y = self.trans_x and x.dim() > 1, self.trans_y and y.dim() > 1
        return torch.matmul(x.mT if flip_x else x, y.mT if flip_y else y)

    def check(self, x, y, cotangent_layout="dense"):
        """Compares the product and both gradients with torch's in double precision."""
        out = ops.matmul_v2(x, y, *self.flags)
        layout = LAYOUTS[cotangent_layout if out.dim() else "dense"]
        dout = layout(lambda shape: random(shape, out.dtype, out.device), out.shape)
        actual = (out, *ops.matmul_v2_grad(x, y, dout, *self.flags))

        products = out.numel() * x.shape[-2 if self.trans_x and x.dim() > 1 else -1]

        def exact(transform):
            a, b, g = (transform(precise(t)).requires_grad_() for t in (x, y, dout))
            product = self.reference(a, b)
            return product.detach(), *torch.autograd.grad(product, (a, b), g)

        for result, like, expected, magnitude in zip(
            actual, (out, x, y), exact(torch.clone), exact(torch.abs), strict=True
        ):
            assert result.is_contiguous() and result.dtype == like.dtype
            assert_sum_close(result, expected, magnitude, products / max(1, result.numel()))


def _with_all_flags(x, y):
    def flipped(shape, flag):
        return (*shape[:-2], shape[-1], shape[-2]) if flag and len(shape) > 1 else shape

    flags = (False, True)
    return [Sample(flipped(x, a), flipped(y, b), a, b) for a in flags for b in flags]


SAMPLES = [
    # Ranks and flags
    *_with_all_flags((3,), (3,)),
    *_with_all_flags((3,), (2, 3, 4)),
    *_with_all_flags((2, 4, 3), (3,)),
    *_with_all_flags((2, 1, 2, 3), (3, 3, 4)),
    Sample((2, 3, 4, 5), (3, 6, 5), trans_y=True),
    Sample((2, 3, 4), (3, 2, 4, 5)),
    Sample((1, 1), (1, 1)),
    Sample((2, 1) * 5 + (1, 2), (1, 2) * 5 + (2, 1)),  # more axes than a plan holds
    # Empty axes
    Sample((2, 0), (0, 3)),
    Sample((0, 3, 3), (3, 3)),
    Sample((2, 0, 3), (3,)),
    Sample((0,), (0,)),
    # Batches of tiny matrices
    Sample((37, 3, 3), (37, 3, 3), trans_y=True),
    Sample((41, 2, 2), (41, 2, 2)),
    Sample((300, 8, 8), (300, 8, 8)),
    Sample((35, 1, 6), (35, 6, 6)),
    Sample((19, 11, 9), (19, 9, 12)),
    Sample((70, 1, 3, 3), (70, 2, 3, 3)),
    Sample((3, 401, 1, 7), (401, 7, 13)),  # y is taken in pieces, for each of 3 rows
    # One small operand and one long one, whose gradients are long sums
    Sample((2, 1, 3, 3), (2, 333, 3, 1)),
    Sample((2, 1, 4, 4), (2, 150, 4, 4)),
    Sample((2, 1, 3, 3), (2, 151, 3, 3)),
    Sample((2, 2), (2101, 2, 2)),
    Sample((20011, 4), (4, 4)),
    Sample((3, 3), (3, 1001)),
    Sample((2, 40, 1, 3, 3), (2, 1, 50, 3, 1)),
    Sample((700,), (700, 90)),
    Sample((90, 700), (700,)),
    Sample((9, 1, 64), (9, 64, 1)),
    Sample((40001,), (40001,)),
    # Matrices of middling size, for the packed kernel
    Sample((1, 13, 7, 1, 8), (3, 1, 7, 8, 16)),
    Sample((2100, 2, 1, 20), (1, 2, 20, 20)),
    Sample((21, 21), (3, 5, 21, 12), trans_x=True),
    Sample((3, 49, 32), (3, 49, 32), trans_y=True),
    Sample((401, 300), (300, 5)),
    Sample((1, 3, 50, 40), (4, 1, 36, 40), trans_y=True),
    Sample((2, 16, 70), (2, 203, 70), trans_y=True),  # written down the result's columns
    # Large matrices, which BLAS may take if they are floats
    Sample((260, 270), (270, 280)),
    Sample((2, 270, 260), (2, 270, 280), trans_x=True),
    # Strides and lazy views, for several kernels
    *(
        Sample(x, y, layouts=(layout, other))
        for layout, other in zip(LAYOUTS, [*LAYOUTS, "dense"][1:], strict=True)
        for x, y in [((33, 3, 4), (33, 4, 2)), ((200, 3), (3, 3)), ((2, 40, 33), (33, 36))]
    ),
    Sample((260, 270), (270, 280), layouts=("conjugate", "negative")),
    Sample((260, 270), (270, 280), layouts=("spaced", "expanded")),
    Sample((260, 270), (270, 280), layouts=("constant", "constant")),
]


SMALL_DOT_SHAPES = [(3,), (1,), (0,), (2, 3), (0, 3), (2, 0), (3, 1)]
DOT_SHAPES = [
    *SMALL_DOT_SHAPES,
    (100_003,),
    (5000, 3),
    (130, 2),
    (200, 4),
    (700, 12),
    (300, 64),
    (9, 769),
    (2, 40_000),
]


def check_dot(function, x, y, axis=-1):
    """Compares `P.dot` or `P.vecdot`, and both gradients, with torch's in double precision."""

    def reference(a, b):
        return ((a if function is P.dot else a.conj()) * b).sum(axis)

    out = function(x, y) if function is P.dot else function(x, y, axis)
    dout, actual = random(out.shape, out.dtype, out.device), [out]
    if function is P.dot:
        actual += ops.dot_grad(x, y, dout)
    elif x.requires_grad:
        actual += grad(out, (x, y), dout)

    def exact(transform):
        a, b, g = (transform(precise(t)).requires_grad_() for t in (x, y, dout))
        return reference(a, b).detach(), *grad(reference(a, b), (a, b), g)

    products = torch.broadcast_shapes(x.shape, y.shape).numel()
    for result, expected, magnitude in zip(
        actual, exact(torch.clone), exact(torch.abs), strict=False
    ):
        assert_sum_close(result, expected, magnitude, products / max(1, result.numel()))
