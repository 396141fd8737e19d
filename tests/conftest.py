import os

import pytest
import torch
from hypothesis import HealthCheck, settings

from torch_paddle_ops import _native
from torch_paddle_ops._build import libraries

from .integration.programs import PROGRAMS

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("EXAMPLES", "150")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Once the number of threads has been set, torch's LU with MKL is wrong or hangs on a batch of
# matrices from about 150 rows. Some tests set it, so all do, and none depends on their order.
torch.set_num_threads(torch.get_num_threads())

_NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
_CUDA = pytest.param("cuda", marks=_NO_GPU)
# Without --all-isas, `device` gives the instruction sets not in use only to files of these names.
_ON_EVERY_ISA = {"test_values.py", "test_differential.py"}


def pytest_addoption(parser):
    parser.addoption("--all-isas", action="store_true", help="every test on every instruction set")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all-isas"):
        return
    others = [isa for isa in libraries.supported_isas() if isa != libraries.chosen_isa()]

    def is_left_out(item):
        kernels = item.callspec.params.get("device") if hasattr(item, "callspec") else None
        return kernels in others and item.path.name not in _ON_EVERY_ISA

    config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
    items[:] = [item for item in items if not is_left_out(item)]


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(params=[*libraries.supported_isas(), _CUDA])
def device(request):
    """Every set of kernels that this machine runs: each instruction set, and the GPU."""
    if request.param == "cuda":
        yield "cuda"
        return
    _native.use_isa(request.param)
    yield "cpu"
    _native.use_isa(libraries.chosen_isa())


@pytest.fixture
def cpu(device):
    """Each instruction set, for tests of what only the CPU has, such as guard pages."""
    if device != "cpu":
        pytest.skip("this is a test of the CPU's kernels")
    return device


@pytest.fixture(params=["cpu", _CUDA])
def device_type(request):
    """For tests of what lies above the kernels, where one instruction set is enough."""
    return request.param


@pytest.fixture(params=[_CUDA])
def cuda(request):
    return request.param


@pytest.fixture
def fresh_compiler():
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()
    return torch._dynamo.utils.counters


@pytest.fixture(params=PROGRAMS)
def program(request):
    return PROGRAMS[request.param]
