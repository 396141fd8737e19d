import pytest

from .differential import check_seed


@pytest.mark.parametrize("first", range(0, 1500, 300))
def test_random_problems_match_float64_to_second_order(first, device):
    for seed in range(first, first + 300):
        check_seed(seed, device)
