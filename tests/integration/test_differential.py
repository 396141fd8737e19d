"""A few seeds of each differential check. `make soak` runs many."""

import pytest

from ..differential import check_seed, hard_matrices, transparency


@pytest.mark.parametrize("first", range(0, 1500, 300))
def test_random_problems_match_float64_to_second_order(first, device):
    for seed in range(first, first + 300):
        check_seed(seed, device)


@pytest.mark.parametrize("family", range(len(hard_matrices.FAMILIES)), ids=hard_matrices.FAMILIES)
def test_hard_matrices_are_as_accurate_as_in_torch(family, device):
    for round in range(5):
        hard_matrices.check_seed(family + round * len(hard_matrices.FAMILIES), device)


def test_a_direction_that_is_small_where_a_graded_matrix_enlarges_it_most(device):
    """A graded matrix has rows or columns of very different scales. This seed draws such a case."""
    hard_matrices.check_seed(887, device)


@pytest.mark.parametrize("first", range(0, 3000, 1000))
def test_programs_cannot_tell_that_they_are_rerouted(first, device_type):
    rerouted = [transparency.check_seed(seed, device_type) for seed in range(first, first + 1000)]
    assert sum(rerouted) > 750
