"""The one list of broadcasting samples, and each function written with NumPy or plain torch."""

from dataclasses import dataclass

import numpy as np
import torch

import torch_paddle_ops as P

from ..helpers import LAYOUTS, assert_sum_close, precise, random

NUMPY = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "fmax": np.fmax,
    "fmin": np.fmin,
    "pow": np.power,
    "remainder": np.remainder,
    "floor_divide": np.floor_divide,
    "heaviside": lambda x, y: np.where(x == 0, y, x > 0),
    "equal": np.equal,
    "not_equal": np.not_equal,
    "less_than": np.less,
    "less_equal": np.less_equal,
    "greater_than": np.greater,
    "greater_equal": np.greater_equal,
    "divmod": np.divmod,
    "where": np.where,
    "lerp": lambda x, y, weight: x + weight * (y - x),
}
COMPARISONS = [name for name in NUMPY if "equal" in name or "than" in name]
DIFFERENTIABLE = [name for name in NUMPY if name not in COMPARISONS]
TAKE_COMPLEX = ["add", "subtract", "multiply", "divide", "pow", "equal", "not_equal", "where"]
REFUSE_BOOL = ["subtract", "pow", "remainder", "floor_divide", "divmod", "lerp"]
SHORT = [
    "add",
    "sub",
    "mul",
    "div",
    "max",
    "min",
    "fmax",
    "fmin",
    "pow",
    "mod",
    "floordiv",
    "heaviside",
]
OP_NAMES = {name: f"elementwise_{short}" for name, short in zip(NUMPY, SHORT, strict=False)}


def takes(function, dtype):
    if dtype.is_complex:
        return function in TAKE_COMPLEX
    if dtype == torch.bool:
        return function not in REFUSE_BOOL
    return dtype.is_floating_point or function != "lerp"


@dataclass(frozen=True)
class Sample:
    x: tuple
    y: tuple
    axis: int = -1
    layouts: tuple = ("dense", "dense")

    def __str__(self):
        shapes = ("x".join(map(str, shape)) for shape in (self.x, self.y))
        return (
            ",".join(f"{s}.{k}" for s, k in zip(shapes, self.layouts, strict=True))
            + f"@{self.axis}"
        )

    def operands(self, function, dtype, device, requires_grad=False):
        """Random operands in the function's domain, unlikely to lie at a jump or a kink."""

        def new(shape, positive=False):
            values = random(shape, dtype, device)
            if not positive:
                return values
            inexact = dtype.is_floating_point or dtype.is_complex
            return values / 8 + 1.5 if inexact else (values.long().abs() % 3 + 1).to(dtype)

        def operand(which, positive):
            shape, layout = (self.x, self.y)[which], self.layouts[which]
            plain = not shape or (layout == "negative" and (positive or not dtype.is_signed))
            view = LAYOUTS["dense" if plain else layout](lambda size: new(size, positive), shape)
            return view.detach().requires_grad_(requires_grad)

        divides = function in ("divide", "remainder", "floor_divide", "divmod", "pow")
        operands = [operand(0, function == "pow"), operand(1, divides)]
        if function == "where":
            return [torch.rand(self.y, device=device) < 0.5, *operands]
        return [*operands, operand(1, False)] if function == "lerp" else operands

    def aligned(self, tensor):
        """With 1s added to its shape, so that NumPy's broadcasting lines it up as `axis` does."""
        rank = max(len(self.x), len(self.y))
        if self.axis == -1 or tensor.dim() == rank:
            return tensor
        return tensor.reshape([*tensor.shape, *[1] * rank][: rank - self.axis])

    def call(self, function, *operands):
        return getattr(P, function)(*operands, axis=self.axis)

    def check_values(self, function, operands):
        dtype = operands[-1].dtype
        inexact = dtype.is_floating_point or dtype.is_complex or function == "divide"
        plain = [
            precise(t) if inexact else t.detach().to("cpu", torch.int64, copy=True)
            for t in operands
        ]
        expected = NUMPY[function](*(self.aligned(t).numpy() for t in plain))
        actual = self.call(function, *operands)
        if function in COMPARISONS:
            dtype = torch.bool
        elif function == "divide" and not (dtype.is_floating_point or dtype.is_complex):
            dtype = torch.float32
        pairs = zip(actual, expected, strict=True) if function == "divmod" else [(actual, expected)]
        for ours, theirs in pairs:
            rounds = dtype.is_floating_point or dtype.is_complex
            tolerance = torch.finfo(dtype).eps * (1 if dtype.itemsize == 2 else 8) if rounds else 0
            theirs = torch.tensor(theirs).to(dtype)
            torch.testing.assert_close(ours.cpu(), theirs, rtol=tolerance, atol=tolerance)

    def check_sums(self, function, operands, cotangent_layout="dense"):
        """Compares the gradients of a function that is linear in each operand with torch's."""
        leaves = [t.detach().requires_grad_(t.dtype != torch.bool) for t in operands]
        out = self.call(function, *leaves)
        layout = LAYOUTS[cotangent_layout if out.dim() else "dense"]
        dout = layout(lambda shape: random(shape, out.dtype, out.device), out.shape)
        actual = torch.autograd.grad(out, [t for t in leaves if t.requires_grad], dout)

        def exact(transform):
            plain = [
                t.cpu() if t.dtype == torch.bool else transform(precise(t)).requires_grad_()
                for t in operands
            ]
            result = getattr(torch, function)(*map(self.aligned, plain))
            return torch.autograd.grad(
                result, [t for t in plain if t.requires_grad], transform(precise(dout))
            )

        for grad, expected, magnitude in zip(
            actual, exact(torch.clone), exact(torch.abs), strict=True
        ):
            assert grad.dtype == out.dtype
            assert_sum_close(grad, expected, magnitude.abs(), out.numel() / max(1, grad.numel()))


SMALL = [
    Sample((), ()),
    Sample((3,), ()),
    Sample((2, 3), (2, 3)),
    Sample((2, 3, 2), (3,), 1),
    Sample((2,), (2, 3), 0),
    Sample((2, 1, 2), (3, 1)),
    Sample((2, 3, 2), (2, 1), 2),
    Sample((0, 3), (3,)),
    Sample((2, 3), (3,), layouts=("transposed", "spaced")),
    Sample((2, 3), (2, 1), layouts=("conjugate", "negative")),
]
SAMPLES = [
    *SMALL,
    Sample((2, 0), (2, 1)),
    Sample((20011,), (20011,)),
    Sample((20011,), ()),
    Sample((20011, 3), (3,)),
    Sample((5000, 3), (5000,), 0),
    Sample((300, 70), (300, 1)),
    Sample((3, 5, 9001), (3, 5), 0),
    Sample((140, 1, 3), (1, 400, 3)),
    Sample((70, 200, 7, 7), (200,), 1),
    Sample((40, 3, 53, 53), (1, 3, 53, 53)),
    Sample((3, 1, 41, 176), (3, 9, 1, 176)),
    Sample((3, 2, 3, 2, 9000), (2, 1, 2, 1)),
    Sample((2, 3, 2, 3, 8200), (3, 1, 3, 8200)),
    Sample((2, 1) * 6, (1, 2) * 6),  # more axes than a plan holds
    *(
        Sample(x, y, axis, (layout, other))
        for layout, other in zip(LAYOUTS, [*LAYOUTS, "dense"][1:], strict=True)
        for x, y, axis in [((33, 5, 70), (33, 5, 70), -1), ((50, 7, 30), (7,), 1)]
    ),
]


def slopes(function, *values, device="cpu", g=1, **options):
    """The gradient for each operand, on the CPU, given a cotangent that is `g` everywhere."""
    operands = [torch.tensor(v, device=device, requires_grad=True) for v in values]
    out = function(*operands, **options)
    return [t.cpu() for t in torch.autograd.grad(out, operands, torch.full_like(out, g))]
