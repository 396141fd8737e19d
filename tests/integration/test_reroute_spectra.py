"""Torch's eigh and svd under `P.accelerate`. `test_reroute_opinfo.py` has their values, strides and
gradients; these are their failures and their limits."""

import math

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P
from benchmarks.measure import peak_bytes
from torch_paddle_ops import _native

from ..helpers import complaint, declined, random, rerouted, using_threads
from ..linalg.spectra.samples import definite
from .test_reroute_systems import with_and_without

L = torch.linalg


def test_errors_are_torchs(device_type):
    x = definite((300, 3, 3), torch.float32).to(device_type)
    calls = [
        lambda: L.eigh(x[..., :2]),
        lambda: L.eigh(x, "lower"),
        lambda: L.eigvalsh(x.half()),
        lambda: L.svd(x[0, 0]),
        lambda: L.svd(x.long()),
        lambda: L.svdvals(x, driver="none"),
    ]
    actual, expected, report = with_and_without(lambda: list(map(complaint, calls)))
    assert actual == expected
    assert declined(report, "arguments") >= {"eigh", "svd", "svdvals"}


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("name", ["eigh", "eigvalsh", "svd", "svdvals", "pinv"])
def test_a_matrix_that_is_not_finite_does_what_it_does_in_torch(name, bad, device_type):
    is_netlibs = device_type == "cpu" and not torch.backends.mkl.is_available()
    if is_netlibs and bad == math.inf and not name.startswith("eig"):
        pytest.skip("without MKL, torch's own SVD of an infinity may never end")

    def outcome(x):
        try:
            results = getattr(L, name)(x)
        except L.LinAlgError as error:
            return str(error), []
        return None, [t.abs() for t in (results if isinstance(results, tuple) else [results])]

    for n in (2, 5):
        x = definite((4, 10, n, n), torch.float64).to(device_type)
        x[2, 3, 1, 0] = x[3, 1, 0, 0] = bad
        for given in (x, x[2, 3]):
            actual, expected, report = with_and_without(lambda given=given: outcome(given))
            assert rerouted(report) and actual[0] == expected[0]
            assert_close(actual[1], expected[1], equal_nan=True)


def test_what_torch_builds_on_them(device_type):
    x = random((50, 6, 2), device=device_type) @ random((50, 2, 4), device=device_type)
    square = definite((50, 4, 4), torch.float64).to(device_type)
    for call, name in [
        (lambda: L.pinv(x), "svd"),
        (lambda: L.pinv(square, hermitian=True), "eigh"),
        (lambda: torch.svd(x).S, "svd"),
        (lambda: L.cond(square), "svdvals"),
        (lambda: L.matrix_rank(x), "svdvals"),
        (lambda: L.matrix_rank(x.mT @ x, hermitian=True), "eigvalsh"),
        (lambda: L.matrix_norm(x, "nuc"), "svdvals"),
        (lambda: L.norm(x, 2, (1, 2)), "svdvals"),
    ]:
        actual, expected, report = with_and_without(call)
        assert name in rerouted(report)
        assert_close(actual, expected, check_stride=True)


def test_large_matrices_and_named_drivers_stay_with_torch(device_type):
    x = definite((20, 70, 70), torch.float32).to(device_type)
    with P.accelerate() as report:
        L.eigh(x), L.svdvals(x)
        if device_type == "cuda":
            L.svd(x[:, :3, :3], driver="gesvd")
    assert declined(report, "as fast") == {"eigh", "svdvals"} and not rerouted(report)


def test_one_thread_leaves_smaller_matrices_to_torch():
    largest = _native.module.limits("cpu")["rerouted_serial_svd"]
    for n, count, is_taken in [(largest, 1, True), (largest + 1, 1, False), (largest + 1, 2, True)]:
        with using_threads(count), P.accelerate() as report:
            L.svdvals(random((20, n, n)))
        assert bool(rerouted(report)) == is_taken


def test_a_gpu_leaves_a_few_middling_matrices_to_torch(cuda):
    fewest = _native.module.limits(cuda)["rerouted_middling_spectra"]
    for batch, n, is_taken in [
        (fewest - 1, 17, False),
        (fewest, 17, True),
        (20, 16, True),
        (20, 33, True),
    ]:
        with P.accelerate() as report:
            L.eigvalsh(random((batch, n, n), device=cuda))
        assert bool(rerouted(report)) == is_taken


def test_a_batch_for_which_torch_has_no_memory(cuda):
    """Torch asks for 250 kB of workspace for each matrix."""
    x = definite((1000, 3, 3), torch.float32).to(cuda).repeat(2000, 1, 1)
    with P.accelerate():
        assert peak_bytes(lambda: L.eigh(x), cuda) < 1.5 * x.nbytes
        values = L.eigh(x).eigenvalues
    assert_close(values[-1000:], L.eigvalsh(x[:1000]))
