"""How operands of different ranks are lined up by `axis`."""

import torch
from torch import tensor

import torch_paddle_ops as P

from .samples import slopes

ones = torch.ones


def test_operands_keep_their_order_when_x_has_the_lower_rank(device):
    assert P.pow(tensor([2.0], device=device), tensor([[3.0, 5]], device=device)).tolist() == [
        [8, 32]
    ]


def test_backward_and_every_function_align_by_axis(device):
    x, y = [[1.0, 2], [3, 4]], [1.5, 5]
    assert slopes(P.maximum, x, y, axis=0, device=device)[0].tolist() == [[0, 1], [0, 0]]
    assert P.fmax(tensor(x, device=device), tensor(y, device=device), axis=0).tolist() == [
        [1.5, 2],
        [5, 5],
    ]
    assert slopes(P.remainder, x, y, axis=0, device=device)[1].tolist() == [-1, 0]


def test_identical_shapes_ignore_axis_and_ones_may_overhang():
    assert P.add(ones(2, 3), ones(2, 3), axis=7).shape == (2, 3)
    assert P.add(ones(2, 3, 4), ones(4, 1), axis=2).shape == (2, 3, 4)


def test_the_highest_rank(device):
    shape = [2, *[1] * 62, 3]
    assert (
        P.add(torch.ones(shape, device=device), torch.ones(3, device=device)).flatten().tolist()
        == [2] * 6
    )
