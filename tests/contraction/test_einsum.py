"""`P.einsum`: its grammar, its order of steps, its memory and its errors."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

import torch_paddle_ops as P
from benchmarks.measure import peak_bytes

from ..differential.draw import Draw
from ..differential.equations import draw_equation
from ..helpers import PRODUCT_DTYPES, assert_sum_close, name_of, precise, random


@pytest.mark.parametrize("operands", [1, 2, 3, 4, 8])
def test_random_equations_and_their_gradients(operands, device_type):
    for seed in range(120):
        draw = Draw(seed, device_type)
        equation, shapes = draw_equation(draw, operands)
        dtype = draw.choice([torch.float64, torch.complex128])
        given = [draw.tensor(shape, dtype).detach().requires_grad_() for shape in shapes]
        ours, theirs = P.einsum(equation, *given), torch.einsum(equation, *given)
        cotangent = draw.tensor(theirs.shape, dtype)
        assert_close(
            (ours, torch.autograd.grad(ours, given, cotangent)),
            (theirs, torch.autograd.grad(theirs, given, cotangent)),
            msg=lambda text, case=(equation, shapes): f"{case}: {text}",
        )
        assert ours.is_contiguous() or operands == 1


@pytest.mark.parametrize("dtype", PRODUCT_DTYPES, ids=name_of)
def test_every_dtype_is_kept(dtype, device_type):
    x, y = random((50, 3, 7), dtype, device_type), random((7, 4, 50), dtype, device_type)
    out, equation = P.einsum("bik,kjb->bji", x, y), "bik,kjb->bji"
    assert out.dtype == P.einsum("bik->i", x).dtype == dtype
    magnitude = torch.einsum(equation, precise(x).abs(), precise(y).abs())
    assert_sum_close(out, torch.einsum(equation, precise(x), precise(y)), magnitude, 7)


def test_empty_axes_and_mixed_operands(device_type):
    x, z = random((2, 0), device=device_type), random((3,), torch.complex128, device_type)
    assert P.einsum("ik,jk,l->ijl", x, x, z).equal(z.new_zeros(2, 2, 3))
    assert P.einsum("ik,l->kl", x, z).shape == (0, 3)
    assert_close(P.einsum("i,i,j", z.real, z.real, z), z.real.square().sum() * z)


def test_other_spellings():
    x, y = random((4, 2, 3)), random((3, 5))
    for product in [
        P.einsum(" ... i k , k j -> ... i j ", x, y),
        P.einsum("bik,kj->bij", [x, y]),
        P.einsum(x, [..., 0, 51], y, [51, 1]),
        P.einsum(x, [2, 1, 0], y, (0, 7), [2, 1, 7]),
        P.einsum("aAb,bB->aAB", x, y),  # two cases are two labels, as in torch,
        P.einsum("BIK,kj->bij", x, y),  # unless only Paddle's reading makes sense
    ]:
        assert_close(product, x @ y)


@pytest.mark.parametrize(
    ("equation", "shapes", "least"),
    [
        ("ij,jk,k->i", [(50, 50), (50, 50), (50,)], 2 * 50 * 50),
        ("i,j,ij->", [(40,), (50,), (40, 50)], 40 * 50 + 40),
        ("ab,cd,bc,d->a", [(30, 30)] * 3 + [(30,)], 3 * 30 * 30),
        ("ab,cd,ef,gh,bc,de,fg,hi,i->a", [(9, 9)] * 8 + [(9,)], 8 * 9 * 9),
    ],
)
def test_the_order_does_the_least_work(equation, shapes, least):
    operands = list(map(random, shapes))
    with FlopCounterMode(display=False) as counter:
        P.einsum(equation, *operands)
    assert counter.get_total_flops() == 2 * least


def test_no_operand_is_copied(device_type):
    x, y = random((300, 5, 40, 3), device=device_type), random((40, 3, 300, 2), device=device_type)
    equation = "bick,ckbj->cjbi"
    extra = peak_bytes(lambda: P.einsum(equation, x, y), device_type) - 40 * 2 * 300 * 5 * 8
    assert extra < y.nbytes / 4


def test_a_dynamic_batch_is_compiled_once(fresh_compiler):
    def chain(w, x):
        return P.einsum("ij,njk,lk->nil", w, x, w)

    compiled = torch.compile(chain, backend="aot_eager", dynamic=True, fullgraph=True)
    for batch in (500, 2, 70):
        w, x = random((4, 3)), random((batch, 3, 3))
        assert_close(compiled(w, x), w @ x @ w.T)
    assert fresh_compiler["stats"]["unique_graphs"] == 1


@pytest.mark.parametrize(
    ("equation", "caret", "cause"),
    [
        ("ij,jk->iq", "        ^", "label 'q' of the output is in no operand"),
        ("ij,jk->ii", "        ^", "label 'i' is in the output twice"),
        ("ij,kj->ik", "    ^", "label 'j' has size 4 in operand 1, but 3 in an earlier one"),
        ("ii,jk", " ^", "label 'i' takes a diagonal of operand 0, but has sizes 2 and 3"),
        ("ij,jkl", "   ^", "operand 1 has shape [3, 4], but 3 labels"),
        ("i,jk", "^", "operand 0 has shape [2, 3], but 1 label"),
        ("ij,j2", "    ^", "a label must be one of the letters a-z and A-Z, or an ellipsis '...'"),
        ("i..,jk", " ^", "a label must be one of the letters a-z and A-Z, or an ellipsis '...'"),
        ("...i...,jk", "    ^", "one term cannot have a second ellipsis"),
        ("ij,jk->i->k", "        ^", "there can only be one output"),
        ("ij,jk,k", "      ^", "the equation has terms for 3 operands, but the call has 2"),
        (
            "...i,...j",
            "     ^",
            "an axis under the ellipsis has size 3 in operand 1, but 2 in an earlier one",
        ),
    ],
)
def test_an_error_points_into_the_equation(equation, caret, cause):
    with pytest.raises(ValueError) as caught:
        P.einsum(equation, torch.ones(2, 3), torch.ones(3, 4))
    assert str(caught.value) == f"einsum: {cause}\n  {equation}\n  {caret}"


@pytest.mark.parametrize(
    ("args", "error", "cause"),
    [
        (["i"], ValueError, "at least one operand"),
        ([3, torch.ones(2)], TypeError, "equation must be a string, not int"),
        (["i,i", torch.ones(2), 3], TypeError, "operand 1 must be a tensor, not int"),
        (["i,i", torch.ones(2), torch.ones(2).int()], TypeError, "float32 but operand 1 is int32"),
        (["i", torch.ones(2).to_sparse()], TypeError, "operand 0 must be a dense tensor"),
        (["i,i", torch.ones(2), torch.ones(2, device="meta")], ValueError, "operand 1 is on meta"),
        ([torch.ones(2), [52]], ValueError, "label 52 in .* must be from 0 to 51"),
        ([torch.ones(2)], TypeError, "needs a list of labels"),
        (["i,\N{GREEK SMALL LETTER ALPHA}", *torch.ones(2, 2)], ValueError, "one of the letters"),
        (["...", torch.ones([1] * 53)], ValueError, "more than 52 different axes"),
    ],
)
def test_bad_arguments(args, error, cause):
    with pytest.raises(error, match=f"einsum: .*{cause}"):
        P.einsum(*args)


def test_numbers_as_labels_have_no_case():
    with pytest.raises(ValueError, match="label 26 of the output is in no operand"):
        P.einsum(torch.ones(2, 3), [0, 1], [26])
