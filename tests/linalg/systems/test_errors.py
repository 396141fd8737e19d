"""What the solves, Cholesky and QR take, and what they say of the rest."""

import pytest
import torch
from expecttest import assert_expected_inline
from torch.testing import assert_close

from ...helpers import complaint, ops, random
from .samples import L, general


def test_errors():
    def ones(*shape, dtype=torch.float32):
        return torch.ones(shape, dtype=dtype)

    tall = ones(3, 2).requires_grad_()
    complaints = [
        complaint(L.solve, ones(2, 3), ones(2, 1)),
        complaint(L.solve, ones(3, 3), ones(2, 1)),
        complaint(L.solve, ones(3, 3), ones(2)),
        complaint(L.solve, ones(3, 3), ones(3), left=False),
        complaint(L.solve, ones(4, 3, 3), ones(5, 3, 1)),
        complaint(L.solve, ones(3, 3), ones(3, 1, dtype=torch.float64)),
        complaint(L.solve, ones(3, 3), ones(3, 1).to("meta")),
        complaint(L.solve, ones(3, 3)),
        complaint(L.triangular_solve, ones(3, 3), ones(3)),
        complaint(L.triangular_solve, ones(3, 3), ones(3, 1), "lower"),
        complaint(L.cholesky_solve, ones(3, 1), ones(3, 2)),
        complaint(L.cholesky_solve, ones(2, 1), ones(3, 3)),
        complaint(L.cholesky, ones(3)),
        complaint(L.cholesky, ones(3, 3, dtype=torch.int64)),
        complaint(L.qr, ones(3, 3), "economic"),
        complaint(L.qr, ones(3, 3), None),
        complaint(L.qr(tall, "complete")[0].sum().backward),
        complaint(ops._solve, ones(3, 3), ones(3, 1), "banded", False),
        complaint(ops._qr_backward, *[ones(3, 2), ones(2, 3)] * 2),
    ]
    assert_expected_inline(
        "\n".join(complaints),
        """\
ValueError: solve: x [2, 3] is not square: its last two axes differ
ValueError: solve: axis 0 of y [2, 1] must have size 3, as in the inputs before it
ValueError: solve: axis 0 of y [2] must have size 3, as in the inputs before it
ValueError: solve: y needs at least two axes, but has shape [3]
ValueError: solve: the batches do not broadcast: axis 0 of y [5, 3, 1] has size 5, not 4
TypeError: solve: y must be float32, but is float64
ValueError: solve: x is on cpu but y is on meta; move one of them with .to()
TypeError: solve: y must be a tensor, not NoneType
ValueError: triangular_solve: y needs at least two axes, but has shape [3]
TypeError: triangular_solve: upper must be True or False, not 'lower'
ValueError: cholesky_solve: y [3, 2] is not square: its last two axes differ
ValueError: cholesky_solve: axis 0 of y [3, 3] must have size 2, as in the inputs before it
ValueError: cholesky: x needs at least two axes, but has shape [3]
TypeError: cholesky: x is int64, but must be float16, bfloat16, float32, float64, complex64 or complex128
ValueError: qr: mode must be 'reduced', 'complete' or 'r', not 'economic'
TypeError: qr: mode must be a string, not NoneType
ValueError: qr: with mode 'complete', the last columns of a tall matrix's Q are not unique, so it has no derivative; use mode 'reduced'
ValueError: solve: there is no kind of matrix named 'banded'
ValueError: qr: q and r must be reduced factors""",
    )


@pytest.mark.parametrize(
    ("of_x", "of_y", "vectors"),
    [((4,), (3,), True), ((4,), (4, 3), True), ((3,), (3, 3), True), ((4,), (3, 3), False)],
)
def test_when_y_holds_vectors(of_x, of_y, vectors):
    x, y = general((*of_x, 3, 3), torch.float64), random(of_y)
    solution = L.solve(x, y)
    if vectors:
        assert_close((x @ solution[..., None])[..., 0], y.expand_as(solution))
    else:
        assert_close(x @ solution, y.expand_as(solution))
