"""Each library is built by itself, so any one may be missing while the others are there."""

import pytest
import torch

from torch_paddle_ops import _native
from torch_paddle_ops._build import libraries

from ..helpers import as_list
from ..operators import ROWS


def results_and_two_derivatives(row, dtype):
    torch.manual_seed(0)
    inputs = [x.requires_grad_() for x in row.inputs(dtype=dtype)]
    found = latest = as_list(row.ours(*inputs))
    if losses := [x.square().sum() for x in latest if x.requires_grad]:  # by the fused kernels
        found = [
            *found,
            *torch.autograd.grad(losses, inputs, retain_graph=True, materialize_grads=True),
        ]
    for _ in range(2):
        if losses := [x.square().sum() for x in latest if x.requires_grad]:
            latest = torch.autograd.grad(losses, inputs, create_graph=True, materialize_grads=True)
            found = [*found, *latest]
    return found


# A 16-bit operator may ask for float32 kernels as well as its own.
@pytest.mark.parametrize("missing", [*libraries.cpu_families(), "half", "float32"])
@pytest.mark.usefixtures("forget_kernels_afterwards")
def test_every_operator_works_without(missing, monkeypatch):
    load, refused = _native._load_kernels, []

    def load_the_others(library):
        return refused.append(library) if missing in library.name.split("-") else load(library)

    def run_every_row():
        _native.use_isa(libraries.chosen_isa())
        return {
            (name, dtype): results_and_two_derivatives(row, dtype)
            for name, row in ROWS.items()
            if "_grad" not in name  # the derivatives of the other rows run these
            for dtype in (torch.float32, torch.bfloat16)
            if dtype == torch.float32 or not name.startswith("torch's")  # which takes no 16 bits
        }

    with monkeypatch.context() as patch:
        patch.setattr(_native, "_load_kernels", load_the_others)
        without = run_every_row()
    for (name, dtype), expected in run_every_row().items():
        tolerance = 1e-4 if dtype == torch.float32 else 0.1
        for ours, right in zip(without[name, dtype], expected, strict=True):
            error = (ours.double() - right.double()).norm()
            assert error <= tolerance * (1 + right.double().norm()), (name, dtype)
    assert refused
