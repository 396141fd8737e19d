"""The memory that factorisations allocate, read and address."""

import pytest
import torch

import torch_paddle_ops as P
from benchmarks.measure import peak_bytes

from ..helpers import against_guard_page, name_of, random
from .samples import check, well_conditioned


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.complex128], ids=name_of)
@pytest.mark.parametrize("n", [3, 30, 64])
def test_a_forward_pass_allocates_only_its_results(n, dtype, device_type):
    x = random((300, n, n), dtype, device_type).mT
    results = P.slogdet(x).nbytes
    assert peak_bytes(lambda: P.slogdet(x), device_type) <= results + 512


@pytest.mark.parametrize("at_end", [False, True])
def test_nothing_outside_the_operand_is_read(cpu, at_end):
    for n in (1, 2, 3, 5, 23, 33):
        for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.complex64):
            for batch in (1, 16, 19):
                check(against_guard_page(well_conditioned((batch, n, n), dtype), at_end))


def test_matrices_past_two_to_the_31(device):
    storage = torch.empty(2**31 + 100, dtype=torch.float16, device=device)
    x = storage.as_strided((2, 3, 3), (2**31, 3, 1))
    x.copy_(well_conditioned((2, 3, 3)))
    assert torch.equal(P.slogdet(x), P.slogdet(x.contiguous()))
