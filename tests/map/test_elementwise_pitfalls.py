"""Operands on which other implementations of broadcasting go wrong, eagerly and compiled."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch import tensor
from torch._dynamo.testing import AotEagerAndRecordGraphs
from torch.autograd import grad
from torch.testing import assert_close

import torch_paddle_ops as P
from benchmarks.measure import peak_bytes

from ..helpers import COMPLEXES, FLOATS, kernels, name_of, random, run_python
from .samples import DIFFERENTIABLE, NUMPY

INF, NAN = math.inf, math.nan


def slopes(function, *values, device="cpu", g=1, **options):
    operands = [tensor(v, device=device, requires_grad=True) for v in values]
    out = function(*operands, **options)
    return [t.cpu() for t in grad(out, operands, torch.full_like(out, g))]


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


@pytest.mark.parametrize(
    ("function", "dx", "dy"),
    [
        (P.maximum, [0.5, 0, 0, 0, 1], [0.5, 0, 0, 0, 0]),
        (P.minimum, [0.5, 0, 0, 0, 0], [0.5, 0, 0, 0, 1]),
        (P.fmax, [1, 0, 1, 1, 1], [0, 1, 0, 0, 0]),
        (P.fmin, [1, 0, 1, 1, 0], [0, 1, 0, 0, 1]),
    ],
)
def test_ties_and_nan(function, dx, dy, device):
    found = slopes(function, [1, NAN, 1, NAN, 2], [1, 1, NAN, NAN, 1], device=device)
    assert [t.tolist() for t in found] == [dx, dy]


def test_powers_at_zero_and_below(device):
    x, y = [0.0, 0, 2, -2], [0.0, 2, 0, 2]
    assert P.pow(tensor(x, device=device), tensor(y, device=device)).tolist() == [1, 0, 1, 4]
    expected = [tensor([0.0, 0, 0, -4]), tensor([0, 0, math.log(2), NAN])]
    assert_close(slopes(P.pow, x, y, device=device), expected, equal_nan=True)
    assert slopes(P.pow, [1 + 0j], [2 + 0j], g=1j, device=device)[0].item() == 2j


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_a_small_constant_exponent_takes_a_short_cut_to_the_same_values(dtype, device):
    x = tensor([0, 1, -1, 0.3, -2.5, 1e5, INF, NAN], dtype=dtype, device=device, requires_grad=True)
    for halves in range(-9, 10):
        short, usual = P.pow(x, halves / 2), P.pow(x, torch.full_like(x, halves / 2))
        assert_close(*((out, grad(out.sum(), x)) for out in (short, usual)), equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_remainders_are_exact_beside_whole_quotients(dtype, device):
    y = random((20_000,), dtype)
    x = y * (10 ** (8 * torch.rand_like(y))).round() * random(y.shape, dtype).sign()
    assert torch.equal(
        P.remainder(x.to(device), y.to(device)).cpu(), tensor(np.remainder(x.numpy(), y.numpy()))
    )


def test_higher_derivatives_of_a_whole_power_at_zero():
    for exponent, expected in [
        (0, [0, 0, 0, 0]),
        (1, [1, 0, 0, 0]),
        (2, [0, 2, 0, 0]),
        (3, [0, 0, 6, 0]),
    ]:
        x = torch.zeros((), requires_grad=True)
        value, found = P.pow(x, exponent), []
        for _ in range(4):
            (value,) = grad(value, x, create_graph=True)
            found.append(value.item())
        assert found == expected


def test_integer_edges(device):
    def of(*values, dtype=torch.int64):
        return tensor(values, dtype=dtype, device=device)

    assert P.pow(of(3, 2, 2, 1, -1, -1), of(39, 64, -1, -5, -5, -4)).tolist() == [
        3**39,
        0,
        0,
        1,
        -1,
        1,
    ]
    assert P.legacy.elementwise_div(of(-7), of(2)).item() == -3
    for dtype in (torch.int8, torch.int32, torch.int64):
        x, y = of(torch.iinfo(dtype).min, dtype=dtype), of(-1, dtype=dtype)
        assert [t.item() for t in P.divmod(x, y)] == [x.item(), 0]
        assert P.legacy.elementwise_div(x, y).item() == x.item()
    for function in (P.floor_divide, P.remainder, P.legacy.elementwise_div):
        with pytest.raises(ZeroDivisionError, match="integer division by zero"):
            function(of(1, 2), of(1, 0) if device == "cpu" else 0)
    assert_close(P.divide(of(1, 0), 0).cpu(), tensor([INF, NAN]), equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=name_of)
def test_floor_division_is_pythons(dtype, device):
    values = tensor([0, 1, -1, 0.1, -0.1, 7, 3e20, -1e-20, INF, -INF, NAN], dtype=dtype)
    x, y = values.unsqueeze(1), values
    with np.errstate(all="ignore"):
        expected = [tensor(part) for part in np.divmod(x.numpy(), y.numpy())]
    assert_close([t.cpu() for t in P.divmod(x.to(device), y.to(device))], expected, equal_nan=True)
    assert P.floor_divide(tensor(1, dtype=dtype, device=device), 0.1) == 9


def test_lerp_is_exact_at_both_ends(device):
    x, y = tensor([1e20, 3e38], device=device), tensor([1, -3e38], device=device)
    assert torch.equal(P.lerp(x, y, 1), y) and torch.equal(P.lerp(x, y, 0), x)
    assert slopes(P.lerp, 1.0, 4.0, 0.25, device=device)[2] == 3


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integer_division_by_zero_is_an_assertion_on_a_gpu(dtype, cuda):
    """Which ends the process's use of the GPU."""
    script = (
        "import torch, torch_paddle_ops as P\n"
        f"x = torch.arange(-500, 9, device='cuda', dtype=torch.{dtype})\n"
        "print(P.remainder(x, x).sum().item())"
    )
    run = run_python("-c", script)
    assert run.returncode and "integer division by zero" in run.stdout + run.stderr


def test_complex_division_does_not_overflow_early(device):
    x = tensor([3e30 + 4e30j, 3e-30 + 4e-30j], device=device)
    assert_close(P.divide(x, x), torch.ones_like(x))


def test_promotion_is_torchs(device_type):
    dtypes = [torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64, *FLOATS, *COMPLEXES]
    tensors = [torch.ones(s, dtype=d, device=device_type) for d in dtypes for s in [(), (2,)]]
    for x, y in itertools.product(
        tensors, [*tensors, True, 3, 2.5, 2j, np.float32(2), tensor(2.0)]
    ):
        if "complex32" not in str(torch.result_type(x, y)):  # nor bcomplex32, since torch 2.16
            assert_close(P.multiply(x, y), x * y)
            assert_close(P.divide(y, x), torch.divide(y, x))


def test_gradients_have_their_operands_dtypes(device):
    x = torch.ones(100_000, dtype=torch.float16, device=device, requires_grad=True)
    scale = torch.ones((), requires_grad=True)  # on the CPU, and its sum is too large for float16
    assert grad(P.multiply(x, scale), scale, x)[0].item() == 100_000
    real, other = (
        random((3,), device=device, requires_grad=True),
        random((2, 3), torch.complex128, device, True),
    )
    torch.autograd.gradcheck(P.divide, (real, other), check_forward_ad=True)
    torch.autograd.gradgradcheck(P.divide, (real, other))


def test_channels_last_stays_channels_last(device_type):
    x = (
        random((2, 3, 4, 5), device=device_type)
        .contiguous(memory_format=torch.channels_last)
        .requires_grad_()
    )
    y = random((3,), device=device_type)
    for out in (
        P.multiply(x, y, axis=1),
        P.multiply(y, x, axis=1),
        P.less_than(x, 0),
        P.where(x > 0, x, 0),
    ):
        assert out.stride() == x.stride()
    assert grad(P.multiply(x, y, axis=1), x, x)[0].stride() == x.stride()


def test_the_highest_rank(device):
    shape = [2, *[1] * 62, 3]
    assert (
        P.add(torch.ones(shape, device=device), torch.ones(3, device=device)).flatten().tolist()
        == [2] * 6
    )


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


def test_both_gradients_take_one_pass_and_only_what_they_read_is_saved():
    x, y = random((4, 3), requires_grad=True), random((3,), requires_grad=True)
    assert kernels(grad, P.multiply(x, y), (x, y), x) == ["map+sum"]
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.shape), lambda _: None):
        P.add(x, y), P.subtract(x, y), P.multiply(x, y.detach())
    assert saved == [y.shape]


def test_a_long_sum_is_accurate_and_has_the_same_bits_on_any_number_of_threads(device):
    x, y = (
        torch.full((3_000_000, 3), 0.1, device=device),
        torch.ones(3, device=device, requires_grad=True),
    )
    assert_close(grad(P.add(x, y), y, x)[0], torch.full_like(y, 3e5), rtol=2e-6, atol=0)
    x, threads = x.normal_(), torch.get_num_threads()
    first = grad(P.add(x, y), y, x)[0]
    torch.set_num_threads(1)
    try:
        assert torch.equal(grad(P.add(x, y), y, x)[0], first)
    finally:
        torch.set_num_threads(threads)


def test_offsets_past_two_to_the_31(device):
    storage = torch.empty(2**31 + 100, dtype=torch.float16, device=device)
    x = storage.as_strided((2, 3), (2**31, 1)).copy_(random((2, 3)))
    assert torch.equal(P.add(x, x), 2 * x) and torch.equal(P.add(x.T, 0), x.T)


def test_results_past_two_to_the_31_elements(cuda):
    x = torch.ones(2**16 + 1, 1, dtype=torch.bfloat16, device=cuda, requires_grad=True)
    out = P.multiply(x, torch.full((2**15,), 2, dtype=torch.bfloat16, device=cuda))
    assert out[-1].eq(2).all() and grad(out, x, out)[0].eq(2**17).all()


def apply(function, x, y):
    operands = {"where": (y > 0, x, y), "lerp": (x, y, y)}.get(function, (x, y))
    out = getattr(P, function)(*operands, axis=0)
    return out[1] if function == "divmod" else out


def test_compiled_code_has_the_same_values_and_gradients(device_type, fresh_compiler):
    """With ties, zeros, infinities and NaN among the operands."""
    values = tensor([0, 1, -1, 0.1, 2, -7, INF, NAN], device=device_type)

    def everything(pairs):
        return [apply(function, *pair) for function, pair in zip(NUMPY, pairs, strict=True)]

    def with_gradients(f):
        pairs = [
            [t.clone().requires_grad_() for t in (values.expand(8, 8), values.expand(8, 8).T)]
            for _ in NUMPY
        ]
        outs = f(pairs)
        sum(out.sum() for out in outs).backward()
        return outs, [
            [t.grad for t in pair]
            for name, pair in zip(NUMPY, pairs, strict=True)
            if name in DIFFERENTIABLE
        ]

    assert_close(
        with_gradients(torch.compile(everything, fullgraph=True)),
        with_gradients(everything),
        equal_nan=True,
    )


def test_floats_are_lowered_for_fusion_and_integer_division_is_not(fresh_compiler):
    def step(x, y):
        return P.floor_divide(P.maximum(x, y, axis=0), 2).sum() + P.multiply(x, y, axis=0).sum()

    for dtype, lowered in [(torch.float32, True), (torch.int32, False)]:
        x, y = (random(shape, dtype, requires_grad=True) for shape in [(2, 3), (2,)])
        backend = AotEagerAndRecordGraphs()
        value = torch.compile(step, backend=backend, fullgraph=True)(x, y)
        assert_close(value, step(x, y))
        if lowered:
            assert_close(grad(value, (x, y)), grad(step(x, y), (x, y)))
        assert all(
            ("paddle_ops" in g.code) != lowered for g in backend.fw_graphs + backend.bw_graphs
        )


def test_export_keeps_the_operators():
    class Model(torch.nn.Module):
        def forward(self, x, y):
            return P.maximum(x, y, axis=0)

    for strict in (False, True):
        exported = torch.export.export(Model(), (torch.ones(2, 3), torch.ones(2)), strict=strict)
        assert "paddle_ops.elementwise_max" in str(exported.run_decompositions().graph)
