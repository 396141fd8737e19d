"""Which kernels run, what they allocate, and that a matrix's bits are its own."""

import re

import pytest
import torch
from expecttest import assert_expected_inline

import torch_paddle_ops as P
from benchmarks.measure import peak_bytes
from torch_paddle_ops import _native, _thresholds

from ...differential import hard_spectra
from ...helpers import against_guard_page, kernels, name_of
from .samples import ONE_OF_EACH, OPERATORS, L, check, dtype_for, operand


def test_plans():
    def plan(f, *shape, backward=False):
        x = torch.rand(shape, requires_grad=backward)
        step = (lambda: f(x).sum().backward()) if backward else (lambda: f(x))
        return re.sub(r" \[.*?\]", "", P.explain(step))

    plans = [
        plan(L.eigvalsh, 100, 3, 3),
        plan(lambda x: L.eigh(x)[1], 100, 9, 9, backward=True),
        plan(L.svdvals, 50, 3, 60, backward=True),
        plan(lambda x: L.svd(x, True), 50, 9, 8),
        plan(L.matrix_exph, 50, 4, 4, backward=True),
        plan(L.pinv, 200, 200),
    ]
    assert_expected_inline(
        "\n".join(plans),
        """\
eigvalsh small float32 batch=100 n=3
eigh small float32 batch=100 n=9
eigh small float32 batch=100 n=9
svd small float32 batch=50 m=60 n=3
svd small float32 batch=50 m=60 n=3
svd small float32 batch=50 m=9 n=8
svd small float32 batch=50 m=9 n=8 k=9
matrix_exph small float32 batch=50 n=4
matrix_exph small float32 batch=50 n=4
pinv reference""",
    )


@pytest.mark.parametrize(
    ("name", "limit", "dtype"),
    [
        ("eigh", "driven_matrix", torch.float32),
        ("svd", "rotated_matrix", torch.float32),
        ("pinv", "rotated_matrix_8_bytes", torch.float64),
        ("svd", "rotated_matrix_8_bytes", torch.complex128),
        ("svdvals", "rotated_values_16_bytes", torch.complex128),
    ],
)
def test_both_sides_of_the_largest_matrix(name, limit, dtype, device):
    if (name, dtype, device) == ("svd", torch.complex128, "cuda"):
        pytest.skip("on a GPU, this one outgrows driven_bytes first")
    largest = _native.module.limits(device)[limit]
    assert largest >= 16
    for n, kernel in [(largest, "small"), (largest + 1, "reference")]:
        x = operand(name, [3], n, n, dtype, device)
        assert kernels(OPERATORS[name].ours, x) == [kernel]
        check(name, x)


@pytest.mark.parametrize("name", OPERATORS)
def test_a_forward_pass_allocates_only_its_results(name, device_type):
    for dtype, m, n in [(torch.float32, 60, 3), (torch.float16, 3, 3), (torch.complex128, 9, 16)]:
        x = operand(name, [300], m, n, dtype, device_type, "transposed")
        allowed = sum(result.nbytes for result in OPERATORS[name].results(x)) + 2048
        assert peak_bytes(lambda x=x: OPERATORS[name].ours(x), device_type) <= allowed


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_nothing_outside_the_operand_is_read(name, at_end, cpu):
    for m, n in [(1, 1), (2, 1), (3, 3), (2, 5), (20, 20)]:
        for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.complex64):
            for batch in (1, 19):
                x = operand(name, [batch], m, n, dtype, cpu)
                check(name, against_guard_page(x, at_end))


def mixed_batch(name, m, n, dtype, device):
    """Neighbours here take very different numbers of steps."""
    operator, (m, n) = OPERATORS[name], OPERATORS[name].shape(m, n)
    wide = torch.promote_types(dtype_for(name, dtype), torch.float64)
    families = hard_spectra.FAMILIES.values()
    x = torch.stack([draw(m, n, wide, operator.is_hermitian)[:4] for draw in families], 1)
    x = x.flatten(0, 1).to(device, dtype_for(name, dtype))
    x[7, 0, 0] = torch.nan
    return x @ x.mH if name in ("sqrt", "rsqrt", "log") else x


def bits(results):
    """With the sign of each zero, but not that of a NaN."""
    parts = (torch.view_as_real(t) if t.is_complex() else t for t in results)
    return [t.nan_to_num(7).cpu().double().view(torch.int64).tolist() for t in parts]


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
@pytest.mark.parametrize("name", OPERATORS)
def test_the_same_bits_in_any_batch(name, dtype, device):
    for m, n in [(3, 3), (8, 5), (13, 12)]:
        x, results = mixed_batch(name, m, n, dtype, device), OPERATORS[name].results
        alone = [torch.stack(parts) for parts in zip(*map(results, x), strict=True)]
        assert bits(results(x)) == bits(alone)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128], ids=name_of)
def test_the_values_alone_are_the_same_values(dtype, device):
    for n in (3, 11):
        x = mixed_batch("svd", n, n, dtype, device)
        assert bits([L.eigvalsh(x), L.svdvals(x)]) == bits([L.eigh(x)[0], L.svd(x)[1]])


# A lone thread with all or some slots in registers, and teams of several sizes.
SPECIALISED = [
    (torch.float32, 3, 3, "dense"),
    (torch.float64, 7, 6, "transposed"),
    (torch.bfloat16, 60, 4, "reversed"),
    (torch.float32, 8, 5, "dense"),
    (torch.float64, 70, 9, "dense"),
    (torch.complex64, 13, 17, "conjugate"),
    (torch.float32, 32, 32, "sliced"),
    # Past 32 rows, a thread has several.
    (torch.float32, 47, 40, "dense"),
    (torch.complex64, 33, 33, "dense"),
]


@pytest.mark.parametrize("case", SPECIALISED, ids=lambda case: "-".join(map(name_of, case)))
@pytest.mark.parametrize("name", [*ONE_OF_EACH, "eigvalsh", "svdvals", "rotation"])
def test_specialised_kernels_give_the_bits_of_the_generic_one(name, case, cuda):
    dtype, m, n, layout = case
    hard, results = mixed_batch(name, max(m, n), min(m, n), dtype, cuda), OPERATORS[name].results
    with _thresholds.limits(cuda, specialised_bytes=_thresholds.NEVER):
        generic = results(hard)
    with _thresholds.limits(cuda, specialised_bytes=0):
        assert "#" in P.explain(results, hard)
        assert bits(results(hard)) == bits(generic)
        check(name, operand(name, [3, 45], m, n, dtype, cuda, layout))
