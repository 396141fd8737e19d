"""Which kernels run, what they allocate, and that a GPU's specialised ones are right."""

import re

import pytest
import torch
from expecttest import assert_expected_inline

import torch_paddle_ops as P
from benchmarks.measure import peak_bytes
from torch_paddle_ops import _native, _thresholds

from ...helpers import against_guard_page, kernels, name_of
from .samples import ONE_OF_EACH, OPERATORS, SOLVES, L, check, operands


def test_plans():
    def plan(f, *shapes, backward=False):
        given = [torch.rand(shape, requires_grad=backward) for shape in shapes]
        step = (lambda: f(*given).sum().backward()) if backward else (lambda: f(*given))
        return re.sub(r" \[.*?\]", "", P.explain(step))

    plans = [
        plan(L.solve, (100, 3, 3), (100, 3, 2), backward=True),
        plan(L.solve, (3, 3), (100, 3, 2)),
        plan(L.triangular_solve, (2, 4, 4), (2, 4, 1000)),
        plan(L.cholesky, (50, 6, 6), backward=True),
        plan(lambda x: L.qr(x)[0], (50, 60, 3), backward=True),
        plan(L.cholesky, (200, 200)),
    ]
    assert_expected_inline(
        "\n".join(plans),
        """\
solve small float32 batch=100 n=3 k=2
solve small float32 batch=100 n=3 k=2
solve small float32 batch=1 n=3
solve small float32 batch=100 n=3 k=2
triangular_solve small float32 batch=2000 n=4 k=1
cholesky small float32 batch=50 n=6
cholesky small float32 batch=50 n=6
qr small float32 batch=50 m=60 n=3 k=3
qr small float32 batch=50 m=60 n=3
cholesky reference""",
    )


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_both_sides_of_the_largest_matrix(name, device):
    largest = _native.module.limits(device)["driven_matrix"]
    for n, kernel in [(largest, "small"), (largest + 1, "reference")]:
        given = operands(name, [3], n, n, torch.float32, device)
        assert kernels(OPERATORS[name].ours, *given) == [kernel]
        check(name, given)


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_our_kernels_take_32_rows_of_any_dtype(name, device):
    given = operands(name, [3], 32, 32, torch.complex128, device)
    assert kernels(OPERATORS[name].ours, *given) == ["small"]


def test_a_matrix_too_tall_for_the_cache_goes_to_aten(device):
    rows = _native.module.limits(device)["driven_bytes"] // 4
    given = operands("qr", [1], 40, 2, torch.float32, device)[0].repeat(1, rows // 40, 1)
    assert kernels(L.qr, given) == ["reference"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.complex128], ids=name_of)
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_forward_pass_allocates_only_its_results(name, dtype, device_type):
    operator = OPERATORS[name]
    for n, k, shared in [(3, 2, False), (16, 16, False), (8, 1, True), (3, 500, True)]:
        given = operands(
            name, [300], n, k if name != "qr" else n, dtype, device_type, "transposed", shared
        )
        results = sum(result.nbytes for result in operator.results(*given))
        allowed = results + 2048 + (16 * n * (n + 2) if shared else 0)
        assert peak_bytes(lambda given=given: operator.ours(*given), device_type) <= allowed


@pytest.mark.parametrize("name", SOLVES)
def test_a_shared_matrix_is_not_expanded_for_its_gradient(name, device_type):
    x, y = (
        t.requires_grad_()
        for t in operands(name, [4000], 32, 1, torch.float32, device_type, shared=True)
    )
    cotangent = torch.ones_like(y)

    def step():
        return torch.autograd.grad(OPERATORS[name].ours(x, y), (x, y), cotangent)

    step()  # cuBLAS allocates its workspace once
    assert peak_bytes(step, device_type) < 8 * y.nbytes


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_nothing_outside_the_operands_is_read(name, at_end, cpu):
    for n, k in [(1, 1), (2, 1), (3, 3), (5, 2), (16, 3), (23, 23), (3, 70)]:
        for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.complex64):
            for batch in (1, 16, 19):
                given = operands(name, [batch], n, k, dtype, cpu)
                check(name, [against_guard_page(x, at_end) for x in given])


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_the_same_bits_in_any_batch(name, device):
    for n in (3, 8, 17):
        given = operands(name, [150], n, 2, torch.float32, device)
        given[0][7] = 0
        whole = OPERATORS[name].results(*given)
        for part in (slice(21, 22), slice(8, 70)):
            found = OPERATORS[name].results(*(x[part] for x in given))
            assert all(torch.equal(a, b[part]) for a, b in zip(found, whole, strict=True))


# A lone thread with all or some slots in registers, and teams of each kind.
SPECIALISED = [
    (torch.float32, 3, 2, "dense", False),
    (torch.float64, 8, 8, "transposed", False),
    (torch.bfloat16, 5, 1, "reversed", True),
    (torch.complex64, 13, 17, "conjugate", False),
    (torch.float32, 32, 3, "sliced", False),
    (torch.float64, 20, 70, "dense", True),
    # Past 32 rows, a thread has several.
    (torch.float32, 40, 40, "dense", False),
    (torch.float32, 64, 64, "dense", False),
    (torch.complex64, 33, 33, "dense", False),
]


@pytest.mark.parametrize("case", SPECIALISED, ids=lambda case: "-".join(map(name_of, case)))
@pytest.mark.parametrize("name", [*ONE_OF_EACH, "unit lower", "qr r"])
def test_specialised_kernels(name, case, cuda):
    dtype, n, k, layout, shared = case
    given = operands(name, [3, 45], n, k, dtype, cuda, layout, shared and name in SOLVES)
    with _thresholds.limits(cuda, specialised_bytes=0):
        assert "#" in P.explain(OPERATORS[name].ours, *given)
        check(name, given)
