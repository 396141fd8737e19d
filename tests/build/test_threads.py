"""Whatever the compiler, our code runs on torch's threads and starts none of its own."""

import re
import sys

import pytest

from torch_paddle_ops._build import cache, libraries, sources

from ..helpers import run_python

COUNT_NEW_THREADS = """
import os, torch, torch_paddle_ops as P
x, y = torch.ones(1000, 1, 3, 3), torch.ones(50, 3, 3)  # too small for ATen to use threads
for threads in (1, 3):
    torch.set_num_threads(threads)
    before = len(os.listdir("/proc/self/task"))
    P.matmul(x, y)
    print(len(os.listdir("/proc/self/task")) - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_kernels_follow_set_num_threads():
    run = run_python("-c", COUNT_NEW_THREADS)
    assert run.stdout.split() == ["0", "2"], run.stderr


def test_the_operators_need_no_openmp_runtime():
    """Clang's would be a second one beside torch's."""
    assert not re.search(rb"GOMP_|__kmpc_", cache.build(libraries.operators()).read_bytes())


def test_no_source_has_a_loop_that_needs_openmp():
    """It would silently run on one thread. ops/threads.h has what to use."""
    needs_openmp = re.compile(rb"at::parallel_(for|reduce)\(|#pragma omp")
    files = sources.AT_IMPORT.files
    assert [name for name in files if needs_openmp.search(files[name])] == []
