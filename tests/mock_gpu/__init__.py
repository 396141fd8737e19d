"""All the host's side of the CUDA back end, on a machine without a GPU.

CPU tensors are planned as a GPU's would be, and their kernels go to a driver that runs nothing.
"""

import ctypes
from contextlib import contextmanager
from pathlib import Path

from torch_paddle_ops import _native
from torch_paddle_ops._build import cache, libraries, sources
from torch_paddle_ops._build.instances import Instance

_SOURCES = sources.Snapshot(Path(__file__).parent)
_DRIVER = libraries.Library(
    "mock-driver", ("driver.cpp",), ("-std=c++17", "-fPIC"), snapshot=_SOURCES
)


class MockGpu:
    def __init__(self):
        self.path = str(cache.build(_DRIVER))
        self.asked = []  # every instance, if compiling is skipped
        for name in ("loads", "launches", "refuses_to_load"):
            self.variable(name).value = 0

    def variable(self, name):
        return ctypes.c_int.in_dll(ctypes.CDLL(self.path), f"mock_{name}")

    def skip_compiling(self):
        def note(*asked):
            self.asked.append(Instance(*asked))
            return "paddle_ops", b"\x7fELF"

        _native.module.set_kernel_compiler(self.path, note, _native._warn_of_fallback)


@contextmanager
def mock_gpu(capability=90, shared_kilobytes=227):
    gpu, launchers = MockGpu(), str(cache.build(libraries.cuda_launchers()))
    gpu.variable("shared_bytes").value = shared_kilobytes << 10
    _native.module.imitate_gpu(True)
    try:
        _native.module.imagine_gpu("cpu", capability, shared_kilobytes << 10)
        _native.module.set_kernel_finder(lambda family, device, dtype: launchers)
        _native.use_driver(gpu.path)
        yield gpu
    finally:
        _native.module.imitate_gpu(False)
        _native.use_driver()
        _native.use_isa(libraries.chosen_isa())
