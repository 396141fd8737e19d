"""A family of kernels is asked for only when it will run, and ATen stands in if it is missing."""

import pytest
import torch

import torch_paddle_ops as P
from torch_paddle_ops import _native
from torch_paddle_ops._build import cache, libraries

from ..helpers import declined, rerouted, rerouting_at_any_size
from .planning import plain_limits, product

FOR_BLAS, FOR_THE_MAP, FOR_OURS = (
    product(256, 256, 256),
    product(1, 1, 12, (400,)),
    product(3, 3, 3, (50,)),
)


@pytest.fixture
def withhold():
    """withhold(*missing) hides those (family, dtype) pairs, and returns a list of all asked for."""

    def install(*missing):
        asked = []

        def find(family, device, dtype):
            asked.append((family, dtype))
            library = libraries.cpu_kernels(libraries.chosen_isa(), family, dtype)
            return None if (family, dtype) in missing else str(cache.build(library))

        _native.module.set_kernel_finder(find)
        return asked

    with plain_limits("cpu"):
        yield install
    _native.use_isa(libraries.chosen_isa())


@pytest.mark.parametrize(
    "sample, families",
    [(FOR_BLAS, []), (FOR_THE_MAP, ["map"]), (FOR_OURS, ["contraction"])],
    ids=str,
)
def test_only_the_family_that_runs_is_asked_for(sample, families, withhold):
    asked = withhold()
    P.matmul(*sample.operands(torch.float32, "cpu"))
    assert asked == [(family, "float32") for family in families]


@pytest.mark.parametrize(
    "sample, family", [(FOR_THE_MAP, "map"), (FOR_OURS, "contraction")], ids=str
)
def test_aten_stands_in_for_a_missing_family(sample, family, withhold):
    x, y = sample.operands(torch.float32, "cpu")
    with rerouting_at_any_size() as report:
        x @ y
    assert rerouted(report) == {"matmul"}

    withhold((family, "float32"))
    assert "[aten]" in P.explain(P.matmul, x, y)
    sample.check(x, y)
    with rerouting_at_any_size() as report:
        x @ y
    assert not rerouted(report) and "matmul" in declined(report, "")


def test_a_16_bit_gradient_over_many_axes_survives_without_float32_kernels(withhold):
    x = torch.ones((2, 1) * 6, dtype=torch.float16, requires_grad=True)
    y = torch.full((1, 2) * 6, 3, dtype=torch.float16)
    asked = withhold(("map", "float32"))
    P.multiply(x, y).sum().backward()
    assert ("map", "float32") in asked
    assert torch.equal(x.grad, torch.full_like(x, 3 * 2**6))
