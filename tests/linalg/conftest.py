"""A fixture that runs a test on each LU kernel."""

import pytest

from torch_paddle_ops import _thresholds

from .samples import KERNELS


@pytest.fixture(params=KERNELS)
def kernel(request, device):
    with _thresholds.limits(device, **KERNELS[request.param]):
        yield request.param
