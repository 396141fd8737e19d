"""PyTorch's own OpInfo samples and bad inputs, with and without rerouting at every size."""

import warnings

import pytest
import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

from ..helpers import PRECISE, name_of, rerouted, rerouting_at_any_size
from .test_opinfo import info_of, without_signs

REROUTED = [
    "matmul",
    "__rmatmul__",
    "bmm",
    "baddbmm",
    "mm",
    "mv",
    "einsum",
    "linalg.vecdot",
    "linalg.det",
    "linalg.slogdet",
    "logdet",
    "linalg.inv",
    "linalg.inv_ex",
    "linalg.solve",
    "linalg.solve_ex",
    "linalg.lu_solve",
    "linalg.solve_triangular",
    "linalg.cholesky",
    "linalg.cholesky_ex",
    "cholesky_solve",
    "cholesky_inverse",
    "linalg.qr",
    "linalg.eigh",
    "linalg.svd",
]
# Torch builds these from the rerouted operators.
BUILT_ON_THEM = [
    "linalg.matrix_power",
    "linalg.pinv",
    "nn.functional.bilinear",
    "nn.functional.linear",
    "cdist",
    "linalg.tensorsolve",
    "linalg.eigvalsh",
    "linalg.svdvals",
    "linalg.cond",
    "linalg.matrix_rank",
    "linalg.matrix_norm",
    "pinverse",
]
# It builds only their gradients from the rerouted operators.
GRADIENT_BUILT_ON_THEM = [
    "linalg.tensorinv",
]
# Its products are not rerouted, so it only shows that the hooks leave other calls alone.
UNAFFECTED = ["matrix_exp"]


def outcome(info, sample):
    """The results, their layouts and their gradients, or else the error."""
    torch.manual_seed(0)
    try:
        results = tree_leaves(info.op(sample.input, *sample.args, **sample.kwargs))
    except Exception as error:
        return [], f"{type(error).__name__}: {error}"
    facts = [(t.stride(), t.requires_grad) for t in results]
    if info.name in ("linalg.eigh", "linalg.svd"):
        results = without_signs(info.name, sample.input, results)
    given = tree_leaves((sample.input, sample.args))
    leaves = [t for t in given if isinstance(t, torch.Tensor) and t.requires_grad]
    outs = [t for t in results if t.requires_grad]
    cotangents = [torch.randn(t.shape, dtype=t.dtype).to(t.device) for t in outs]
    slopes = torch.autograd.grad(outs, leaves, cotangents, allow_unused=True) if outs else ()
    return [results, slopes], facts


@pytest.mark.parametrize("dtype", [*PRECISE, torch.float32, torch.int64], ids=name_of)
@pytest.mark.parametrize("name", REROUTED + BUILT_ON_THEM + GRADIENT_BUILT_ON_THEM + UNAFFECTED)
def test_samples_and_bad_inputs(name, dtype, device_type):
    info = info_of(name)
    if dtype not in info.supported_dtypes(device_type):
        pytest.skip("torch has no samples of this dtype")
    samples = list(info.sample_inputs(device_type, dtype, requires_grad=dtype in PRECISE))
    if info.error_inputs_func:
        samples += [bad.sample_input for bad in info.error_inputs(device_type)]
    taken = set()
    for sample in samples:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            expected, their_facts = outcome(info, sample)
            with rerouting_at_any_size() as report:
                actual, our_facts = outcome(info, sample)
        assert our_facts == their_facts, sample.summary()
        loose = {"rtol": 1e-3, "atol": 1e-2} if dtype == torch.float32 else {}
        assert_close(actual, expected, equal_nan=True, **loose)
        taken |= rerouted(report)
    if name in REROUTED + BUILT_ON_THEM or (name in GRADIENT_BUILT_ON_THEM and dtype in PRECISE):
        assert taken
