"""What follows from an operator's signature, shown on the two that take several tensors."""

import pytest
import torch
from expecttest import assert_expected_inline
from torch.autograd import gradcheck
from torch.testing import assert_close

from ..helpers import complaint, ops, random


def test_error_messages():
    x, regular = torch.ones(2, 3, 3), torch.ones(2, dtype=torch.bool)
    complaints = [
        complaint(ops._cofactor_change, x, x.double()),
        complaint(ops._cofactor_change, x, x.to("meta")),
        complaint(ops._cofactor_change, x, x[0, 0]),
        complaint(ops._cofactor_change, x, torch.ones(2, 4, 4)),
        complaint(ops._cofactor_change, x, torch.ones(5, 3, 3)),
        complaint(ops._inverse_product, x, x, regular.int(), 1.0),
    ]
    assert_expected_inline(
        "\n".join(complaints),
        """\
TypeError: det: v must be float32, but is float64
ValueError: det: x is on cpu but v is on meta; move one of them with .to()
ValueError: det: v needs at least two axes, but has shape [3]
ValueError: det: axis 1 of v [2, 4, 4] must have size 3, as in the inputs before it
ValueError: det: the batches do not broadcast: axis 0 of v [5, 3, 3] has size 5, not 2
TypeError: inv: regular must be bool, but is int32""",
    )


@pytest.mark.parametrize("n", [3, 6])
def test_batches_broadcast(n, device_type):
    x = random((2, 1, n, n), device=device_type, requires_grad=True)
    v = random((3, n, n), device=device_type, requires_grad=True)
    regular = torch.tensor([True, False, True], device=device_type)

    def both(x, v):
        return ops._cofactor_change(x, v), ops._inverse_product(x, v, regular, 2.0)

    def determinant_slope(x):
        return torch.linalg.det(x)[..., None, None] * torch.linalg.inv(x).mT

    whole = tuple(t.detach().contiguous() for t in torch.broadcast_tensors(x, v))
    expected = torch.autograd.functional.jvp(determinant_slope, *whole)[1], 2 * x @ v
    assert_close(both(x, v), expected)
    assert [t.shape for t in both(x[:0], v)] == [(0, 3, n, n)] * 2
    assert ops._cofactor_change(x.to("meta"), v.to("meta")).shape == (2, 3, n, n)
    gradcheck(both, (x, v), fast_mode=True, check_forward_ad=True, check_batched_grad=True)


def test_more_batch_axes_than_a_job_holds(device_type):
    x, v = (random([2] * 14, device=device_type) for _ in range(2))
    x = x.permute(*reversed(range(14)))
    a, b, c, d = v.flatten(-2).unbind(-1)
    assert_close(ops._cofactor_change(x, v), torch.stack([d, -c, -b, a], -1).view_as(v))
