import pytest

from torch_paddle_ops import _native
from torch_paddle_ops._build import libraries


@pytest.fixture(params=libraries.supported_isas())
def cpu_isa(request):
    """Each instruction set that this machine runs, for tests of what only the CPU has."""
    _native.use_isa(request.param)
    yield request.param
    _native.use_isa(libraries.chosen_isa())
