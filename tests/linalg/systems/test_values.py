"""The results of the solves, Cholesky and QR, and their gradients, for each size and layout."""

import pytest
import torch

from ...helpers import COMPLEXES, FLOATS, LAYOUTS, name_of
from .samples import ONE_OF_EACH, OPERATORS, SOLVES, check, operands

SIZES = [
    (1, 1),
    (2, 3),
    (3, 3),
    (4, 1),
    (5, 5),
    (6, 6),
    (7, 9),
    (8, 2),
    (16, 16),
    (21, 5),
    (32, 32),
]
DTYPES = [torch.float32, torch.complex128]


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES, ids=name_of)
@pytest.mark.parametrize("name", OPERATORS)
def test_matches_numpy(name, dtype, device):
    for n, k in SIZES:
        check(name, operands(name, [19], n, k, dtype, device))


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "constant"])
@pytest.mark.parametrize("name", OPERATORS)
def test_any_layout(name, layout, device):
    for dtype, n, k in [(torch.float32, 3, 2), (torch.complex64, 5, 7), (torch.float64, 21, 16)]:
        check(name, operands(name, [3, 7], n, k, dtype, device, layout))


@pytest.mark.parametrize("name", OPERATORS)
def test_each_path(name, device, path):
    for dtype in (*DTYPES, torch.bfloat16):
        for batch, n, k in [([], 3, 2), ([5], 9, 11), ([2], 70, 3), ([2], 4, 150), ([2], 64, 64)]:
            check(name, operands(name, batch, n, k, dtype, device))


@pytest.mark.parametrize("name", OPERATORS)
def test_empty_axes(name, device, path):
    for batch, n, k in [([0], 3, 2), ([2, 0], 2, 2), ([2], 0, 0), ([2], 0, 3), ([2], 3, 0)]:
        check(name, operands(name, batch, n, k, torch.float32, device))


@pytest.mark.parametrize("name", SOLVES)
def test_batches_broadcast(name, device, path):
    pairs = [([], [37]), ([37], []), ([5, 1], [1, 9]), ([9], [4, 1]), ([40, 1], [40, 3])]
    for dtype in (*DTYPES, torch.float16):
        for of_matrices, of_sides in pairs:
            x, _ = operands(name, of_matrices, 4, 2, dtype, device, "transposed")
            _, y = operands(name, of_sides, 4, 2, dtype, device)
            check(name, [x, y])


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_more_axes_than_a_plan_holds(name, device):
    check(name, operands(name, [2] * 12, 2, 2, torch.float32, device, "reversed"))
