"""Random sizes, layouts and planner limits, and what every family of problems checks alike."""

import math
import random as choosing

import torch
from torch.autograd import grad

from ..helpers import LAYOUTS, precise, using_threads

# Around every vector width, tile and threshold.
EDGES = [1, 2, 3, 4, 6, 8, 12, 16, 20, 24, 32, 40, 48, 64, 96, 128, 192, 256, 512, 768, 1024, 4096]
VIEWS = LAYOUTS | {
    "overlapping": lambda new, shape: new([sum(shape) + 1]).as_strided(shape, [1] * len(shape)),
    "channels last": lambda new, shape: (
        new([shape[0], *shape[2:], shape[1]]).movedim(-1, 1) if len(shape) > 2 else new(shape)
    ),
}


class Draw(choosing.Random):
    def __init__(self, seed, device):
        super().__init__(seed)
        self.device, self.notes = device, []

    def note(self, value):
        self.notes.append(value)
        return value

    def size(self, most):
        if self.random() < 0.004:
            return 0
        edge = self.choice([edge for edge in EDGES if edge <= max(1, most)])
        return max(1, edge + self.choice([-1, 0, 0, 1]))

    def sizes(self, count, elements):
        """Whose product is about `elements` at most."""
        sizes = []
        for _ in range(count):
            sizes.append(self.size(elements / math.prod(filter(None, sizes))))
        self.shuffle(sizes)
        return sizes

    def elements(self):
        """Most problems are small, so that there can be many."""
        return self.choices([300, 5000, 60_000], [12, 6, 1])[0]

    def broadcast(self, shape):
        """A shape that broadcasts to this one."""
        kept = shape[self.choice([0, 0, self.randint(0, len(shape))]) :]
        return [size if self.random() < 0.75 else 1 for size in kept]

    def limits(self, choices):
        chosen = [limits for limits in choices if self.random() < 0.15]
        return self.note({name: value for limits in chosen for name, value in limits.items()})

    def values(self, shape, dtype, positive=False):
        """Within 2 of zero, or from 1 to 2; whole numbers within 9."""
        if dtype == torch.bool:
            return (torch.rand(shape) < 0.5 + positive).to(self.device)
        if not is_inexact(dtype):
            low = 1 if positive or not dtype.is_signed else -9
            return torch.randint(low, 4 if positive else 10, shape).to(self.device, dtype)
        values = torch.rand(shape, dtype=torch.complex128 if dtype.is_complex else torch.float64)
        return (values + 1 if positive else 4 * values - 2).to(self.device, dtype)

    def view(self, shape, new, without=()):
        names = [name for name in VIEWS if name not in without]
        name = self.choice(names) if shape and self.random() < 0.5 else "dense"
        view = VIEWS[name](new, list(shape))
        self.note((list(shape), view.dtype, name))
        return view

    def tensor(self, shape, dtype, positive=False):
        without = ["negative"] if positive or not dtype.is_signed else []
        return self.view(shape, lambda size: self.values(size, dtype, positive), without)


def is_inexact(dtype):
    return dtype.is_floating_point or dtype.is_complex


def gradients(outputs, leaves, cotangents):
    """With zeros where autograd finds no path."""
    pairs = [(o, c) for o, c in zip(outputs, cotangents, strict=True) if o.requires_grad]
    if not pairs:
        return list(map(torch.zeros_like, leaves))
    outputs, cotangents = zip(*pairs, strict=True)
    return grad(outputs, leaves, cotangents, create_graph=True, materialize_grads=True)


def derivatives(function, operands, cotangent, directions):
    """The result, its gradients, and theirs along the directions, by operands and cotangent."""
    operands = [t.detach().requires_grad_(is_inexact(t.dtype)) for t in operands]
    leaves, cotangent = (
        [t for t in operands if t.requires_grad],
        cotangent.detach().requires_grad_(),
    )
    out = function(*operands)
    first = gradients([out], leaves, [cotangent])
    return [out], first, gradients(first, [*leaves, cotangent], directions)


def expect(what, actual, expected, allowed):
    assert actual.shape == expected.shape, f"{what} has shape {actual.shape}"
    error = (precise(actual) - expected.detach()).abs()
    assert (error <= allowed).all(), f"{what} is off by up to {error.max():.3g}"


def rounding(expected, magnitude, terms, *dtypes):
    """What a sum of that many terms may be off by, if it passes through these dtypes. Long sums
    are blocked, so their error stops growing; the reference's may not."""
    stored = [torch.finfo(dtype) for dtype in dtypes if is_inexact(dtype)]
    computed = max(min(info.eps, 2**-23) for info in stored)
    relative = (4 + min(terms, 256) / 2) * computed + terms * 2**-53
    last = max(stored, key=lambda info: info.eps)
    floor = max(info.eps * info.tiny for info in stored)
    return (relative * magnitude + last.eps * expected.abs() + floor).detach()


def assert_repeats(function, *operands):
    """The same bits again, on another number of threads."""
    first = function(*operands)
    with using_threads(torch.get_num_threads() % 3 + 1):
        again = function(*operands)
    torch.testing.assert_close(again, first, rtol=0, atol=0, equal_nan=True)
