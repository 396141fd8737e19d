"""Each library is built by itself, so any one may be missing while the others are there."""

import pytest

from torch_paddle_ops import _native
from torch_paddle_ops._build import libraries

from ..differential import check_seed


@pytest.mark.parametrize("missing", [*libraries.cpu_families(), "float32"])
def test_random_problems_are_right_without(missing, monkeypatch):
    load, refused = _native._load_kernels, set()

    def load_the_others(library):
        return refused.add(library) if missing in library.name.split("-") else load(library)

    monkeypatch.setattr(_native, "_load_kernels", load_the_others)
    _native.use_isa(libraries.chosen_isa())
    try:
        for seed in range(200):
            check_seed(seed, "cpu")
    finally:
        _native.use_isa(libraries.chosen_isa())
    if not refused:
        pytest.skip(f"no random problem uses {missing}")
