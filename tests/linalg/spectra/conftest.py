"""A fixture that sends a test's problems down each path."""

import pytest

from torch_paddle_ops import _thresholds

from .samples import PATHS


@pytest.fixture(params=PATHS)
def path(request, device):
    with _thresholds.limits(device, **PATHS[request.param]):
        yield request.param
