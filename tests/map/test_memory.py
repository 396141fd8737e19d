"""The memory that the elementwise functions allocate, read and address."""

import pytest
import torch
from torch.autograd import grad

import torch_paddle_ops as P
from benchmarks.measure import peak_bytes

from ..helpers import against_guard_page, random
from .samples import SAMPLES


@pytest.mark.parametrize(
    "shapes",
    [[(16, 64, 32, 32), (64, 1, 1)], [(600, 1, 3), (600, 3)], [(2**18, 4), (2**18, 1)]],
    ids=str,
)
def test_backward_makes_no_temporary_of_the_full_size(shapes, device_type):
    x, y = (random(shape, torch.float32, device_type, True) for shape in shapes)
    out = P.divide(x, y)
    g = torch.ones_like(out)
    assert (
        peak_bytes(lambda: grad(out, (x, y), g), device_type)
        < x.nbytes + y.nbytes + out.nbytes / 10
    )


@pytest.mark.parametrize("at_end", [False, True])
def test_nothing_outside_the_operands_is_read(cpu, at_end):
    for sample in SAMPLES[1:18]:
        for dtype in (torch.float32, torch.bfloat16, torch.complex64):
            operands = sample.operands("where", dtype, cpu)
            if all(t.numel() for t in operands):
                sample.check_values("where", [against_guard_page(t, at_end) for t in operands])


def test_offsets_past_two_to_the_31(device):
    storage = torch.empty(2**31 + 100, dtype=torch.float16, device=device)
    x = storage.as_strided((2, 3), (2**31, 1)).copy_(random((2, 3)))
    assert torch.equal(P.add(x, x), 2 * x) and torch.equal(P.add(x.T, 0), x.T)


def test_results_past_two_to_the_31_elements(cuda):
    x = torch.ones(2**16 + 1, 1, dtype=torch.bfloat16, device=cuda, requires_grad=True)
    out = P.multiply(x, torch.full((2**15,), 2, dtype=torch.bfloat16, device=cuda))
    assert out[-1].eq(2).all() and grad(out, x, out)[0].eq(2**17).all()
