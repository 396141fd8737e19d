"""Our functions take every spelling that Paddle 3.3.1's do, and complain under their own names."""

import inspect
from importlib.util import find_spec
from operator import attrgetter, is_
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map

import torch_paddle_ops as P

from ..helpers import complaint, run_python
from .paddle_signatures import FUNCTIONS, RENAMED, example

PINNED = Path(__file__).with_name("paddle_signatures.txt").read_text()
SPELLINGS = {name: words for name, *words in map(str.split, PINNED.splitlines())}
MATRIX = torch.tensor([[2.0, 1], [0.5, 3]])


@pytest.mark.skipif(not find_spec("paddle"), reason="needs the paddle extra")
def test_the_pinned_spellings_are_paddles():
    assert run_python("-m", "tests.integration.paddle_signatures").stdout == PINNED


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_spelling_is_taken_and_means_the_same(function):
    ours, words = attrgetter(RENAMED.get(function, function))(P), SPELLINGS[function]
    positional, keywords = words[: words.index("*")], words[words.index("*") + 1 :]
    if function not in RENAMED:
        assert list(inspect.signature(ours).parameters)[: len(positional)] == positional
    given = {name: example(function, name, MATRIX) for name in positional if name != "out"}
    given |= {name: value + 1 for name, value in given.items() if name in ("y", "mat2")}
    expected = ours(*(value for name, value in given.items() if name != "name"))
    assert_close(ours(**given), expected)
    for word in keywords:
        alias, _, parameter = word.partition("=")
        if parameter:
            spelt = {alias if name == parameter else name: value for name, value in given.items()}
            assert_close(ours(**spelt), expected)
        elif word == "out":
            out = tree_map(torch.zeros_like, expected)
            assert all(map(is_, tree_leaves(ours(**given, out=out)), tree_leaves(out)))
            assert_close(out, expected)
        else:
            assert not torch.equal(
                ours(**given, **{word: example(function, word, MATRIX)}), expected
            )


def test_alpha_and_rounding_modes_give_paddles_values(device_type):
    def of(*values):
        return torch.tensor(values, device=device_type)

    assert P.add(of(1, 2), of(3, 4), alpha=-2).tolist() == [-5, -6]
    assert P.subtract(of(1.0), of(3.0), alpha=0.5).item() == -0.5
    assert P.add(of(3.0), of(3.0), alpha=1j).item() == 3 + 3j
    assert P.divide(of(7, -7), of(2, 2), rounding_mode="floor").tolist() == [3, -4]
    assert P.divide(of(7, -7), of(2, 2), rounding_mode="trunc").tolist() == [3, -3]
    assert P.divide(of(1.0, -7), of(0.1, 2), rounding_mode="floor").tolist() == [9, -4]
    assert P.divide(of(1.0, -7), of(0.1, 2), rounding_mode="trunc").tolist() == [10, -3]
    assert P.divide(of(255.0).bfloat16(), 1.001, rounding_mode="trunc").item() == 254
    assert [t.tolist() for t in P.where(of(False, True))] == [[1]]
    assert_close(P.vecdot(MATRIX, MATRIX.T, dim=0), P.vecdot(MATRIX, MATRIX.T, 0))


@pytest.mark.parametrize("function", [name for name in FUNCTIONS if name not in RENAMED])
def test_an_error_names_the_function_that_was_called(function):
    operands = [word for word in SPELLINGS[function] if word in ("condition", "x", "y", "weight")]
    takes_any_matrix = function.split(".")[-1] in ("qr", "svd", "svdvals", "pinv")
    misshapen = torch.ones(5) if takes_any_matrix else torch.ones(5, 7)
    for last in (misshapen, torch.ones(2, 2).to_sparse(), "text"):
        args = [example(function, name, MATRIX) for name in operands[:-1]]
        message = complaint(attrgetter(function)(P), *args, last)
        assert message.split(": ")[1] == function.split(".")[-1], message


def test_bad_keywords():
    whole = MATRIX.int()
    assert [
        complaint(P.add, MATRIX, MATRIX, other=MATRIX),
        complaint(P.add, whole, whole, alpha=0.5),
        complaint(P.add, MATRIX, MATRIX, alpha=MATRIX),
        complaint(P.divide, MATRIX, MATRIX, rounding_mode="up"),
        complaint(P.divide, MATRIX, 1j, rounding_mode="trunc"),
        complaint(P.vecdot, MATRIX, MATRIX, 0, dim=1),
    ] == [
        "TypeError: add: y and other are the same argument; pass only one",
        "TypeError: add: x and y are integers, so alpha must be one too",
        "TypeError: add: alpha must be a number, not Tensor",
        "ValueError: divide: rounding_mode must be None, 'floor' or 'trunc', not 'up'",
        "TypeError: divide: a complex quotient cannot be rounded",
        "TypeError: vecdot: axis and dim are the same argument; pass only one",
    ]
