"""The samples and bad inputs of PyTorch's own OpInfo database, through our operators."""

import functools

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from ..differential.draw import gradients
from ..helpers import PRECISE, PRODUCT_DTYPES, name_of


def solve_triangular(a, b, *, upper, left=True, unitriangular=False):
    solve = functools.partial(P.linalg.triangular_solve, upper=upper, unitriangular=unitriangular)
    return solve(a, b) if left else solve(a, b.mT, transpose=True).mT


def pinv(a, *, rtol=None):
    return P.linalg.pinv(a, rtol)


OURS = {
    "matmul": P.matmul,
    "dot": P.dot,
    "linalg.vecdot": P.vecdot,
    "linalg.slogdet": lambda x: tuple(P.compat.slogdet(x)),
    "linalg.det": P.linalg.det,
    "linalg.inv": P.linalg.inv,
    "linalg.solve": P.linalg.solve,
    "linalg.solve_triangular": solve_triangular,
    "linalg.cholesky": P.linalg.cholesky,
    "cholesky_solve": P.linalg.cholesky_solve,
    "linalg.qr": P.linalg.qr,
    "linalg.eigvalsh": P.linalg.eigvalsh,
    "linalg.svdvals": P.linalg.svdvals,
    "linalg.pinv": pinv,
    "where": lambda x, condition, y: P.where(condition, x, y),
    "lerp": P.lerp,
    "add": P.add,
    "sub": P.subtract,
    "mul": P.multiply,
    "true_divide": P.divide,
    "eq": P.equal,
    "ne": P.not_equal,
    "lt": P.less_than,
    "le": P.less_equal,
    "gt": P.greater_than,
    "ge": P.greater_equal,
    **{
        name: getattr(P, name)
        for name in "maximum minimum fmax fmin pow remainder floor_divide heaviside".split()  # noqa: SIM905
    },
}
DTYPES = [*PRODUCT_DTYPES, torch.bool, torch.uint8]

# The deliberate differences, which docs/guarantees.md lists too.
NOT_TAKEN = {
    # Paddle has no such kernels.
    **{name: [torch.uint8] for name in ("matmul", "dot")},
    "lerp": [torch.complex64, torch.complex128],
    "pow": [torch.bool],
}
# For these, the reference is torch in float64: its 16-bit sums and float32 inverses are too
# inaccurate, and its remainder can be NaN where the quotient overflows.
NO_REFERENCE_WHEN_NARROW = ("matmul", "dot", "linalg", "cholesky", "remainder")


@functools.cache
def info_of(name):
    from torch.testing._internal.common_methods_invocations import op_db

    return next(info for info in op_db if info.name == name and not info.variant_test_name)


def without_signs(name, x, results):
    """What must not depend on the library, of the results of eigh or svd."""
    if name.endswith("eigh"):
        return [results[0], results[1].abs()]
    (u, s, vh), p = results, min(x.shape[-2:])
    return [u[..., :p].abs(), s, vh[..., :p, :].abs()]


def wide(value):
    if not isinstance(value, torch.Tensor) or not (value.is_floating_point() or value.is_complex()):
        return value
    return value.to(torch.promote_types(value.dtype, torch.float64))


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
@pytest.mark.parametrize("name", OURS)
def test_samples(name, dtype, device_type):
    info = info_of(name)
    if dtype not in info.supported_dtypes(device_type):
        pytest.skip("torch has no samples of this dtype")
    samples = list(info.sample_inputs(device_type, dtype))
    assert samples
    for sample in samples:
        args = sample.input, *sample.args
        if dtype in NOT_TAKEN.get(name, ()):
            with pytest.raises(TypeError):
                OURS[name](*args, **sample.kwargs)
            continue
        theirs = info.op(*args, **sample.kwargs)
        in_float64 = name.startswith(NO_REFERENCE_WHEN_NARROW)
        expected = info.op(*map(wide, args), **sample.kwargs) if in_float64 else theirs
        actual = OURS[name](*args, **sample.kwargs)
        pairs = (t if isinstance(t, tuple) else [t] for t in (actual, theirs, expected))
        for ours, like, exact in zip(*pairs, strict=True):
            inexact = like.is_floating_point() or like.is_complex()
            tolerance = (
                torch.finfo(like.dtype).eps * (2 if like.itemsize == 2 else 200) if inexact else 0
            )
            size = exact.nan_to_num(0, 0, 0).abs().max().item() if inexact and exact.numel() else 0
            assert_close(
                ours, exact.to(like.dtype), rtol=tolerance, atol=tolerance * size, equal_nan=True
            )


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
@pytest.mark.parametrize("name", OURS)
def test_gradients_of_samples(name, dtype, device_type):
    info = info_of(name)
    if dtype not in info.supported_backward_dtypes(device_type) or dtype in NOT_TAKEN.get(name, ()):
        pytest.skip("torch has no gradient of this dtype, or we do not take it")
    for sample in info.sample_inputs(device_type, dtype, requires_grad=True):
        args = sample.input, *sample.args
        leaves = [t for t in args if isinstance(t, torch.Tensor) and t.requires_grad]
        outs = [f(*args, **sample.kwargs) for f in (OURS[name], info.op)]
        outs = [out[-1] if isinstance(out, tuple) else out for out in outs]
        cotangent = torch.randn_like(outs[0])
        ours, theirs = (gradients([out], leaves, [cotangent]) for out in outs)
        if name == "cholesky_solve" and leaves[-1] is args[1]:  # in the triangle that is read
            upper = sample.kwargs.get("upper", False)
            theirs = [*theirs[:-1], theirs[-1].triu() if upper else theirs[-1].tril()]
        assert_close(ours, theirs, equal_nan=True)


@pytest.mark.parametrize("dtype", PRECISE, ids=name_of)
@pytest.mark.parametrize("name", ["eigh", "svd"])
def test_samples_with_vectors(name, dtype, device_type):
    """Their signs are arbitrary, so the moduli are compared, and the gradients through those."""
    info = info_of(f"linalg.{name}")
    for sample in info.sample_inputs(device_type, dtype, requires_grad=True):
        x, options = sample.input, {"full_matrices": True} if name == "svd" else {}
        found = []
        for function in (getattr(P.linalg, name), info.op):
            moduli = without_signs(name, x, function(x, **options | sample.kwargs))
            found.append([moduli, gradients(moduli, [x], [t.detach().cos() for t in moduli])])
        assert_close(*found)


@pytest.mark.parametrize("name", OURS)
def test_bad_inputs(name, device_type):
    info = info_of(name)
    if info.error_inputs_func is None:
        pytest.skip("torch lists no bad inputs")
    for bad in info.error_inputs(device_type):
        sample = bad.sample_input
        call = functools.partial(OURS[name], sample.input, *sample.args, **sample.kwargs)
        if any(isinstance(operand, int | float) for operand in call.args):
            assert isinstance(call(), torch.Tensor)  # we take a number on either side
        else:
            with pytest.raises((TypeError, ValueError), match=r"^\w+: "):
                call()
