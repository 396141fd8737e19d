"""Calling `P.compat.slogdet` from Python: its named pair, and `out=`."""

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from .samples import well_conditioned

ones = torch.ones


def test_the_pair_has_names_and_takes_out():
    x = well_conditioned((3, 2, 2), torch.complex64)
    pair = P.compat.slogdet(x)
    assert_close((pair.sign, pair.logabsdet), torch.linalg.slogdet(x))
    out = (x.new_empty(0), torch.zeros(3))
    assert P.compat.slogdet(x, out=out).logabsdet is out[1]
    assert_close(out, pair)
    untouched = x.new_zeros(3)
    with pytest.raises(ValueError, match="out has shape"):
        P.compat.slogdet(x, out=(untouched, ones(2)))
    assert not untouched.any()
