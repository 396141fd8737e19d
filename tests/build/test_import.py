"""What importing the package does, and does not do."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import torch

from torch_paddle_ops._build import sources

from ..helpers import run_python

DOUBLE_THE_GRADIENTS = """
def lower(declared, first, *others, _lower=lower):
    return _lower(declared, 2 * first if declared.form == "map_gradient" else first, *others)
"""


def test_a_warm_import_loads_nothing_slow():
    slow = "{'torch._dynamo', 'torch.utils.cpp_extension', 'setuptools', 'sympy'}"
    report = f"print({slow} & sys.modules.keys(), torch.cuda.is_initialized())"
    program = f"import sys, torch, torch_paddle_ops; {report}"
    assert run_python("-c", program).stdout == "set() False\n"


def test_an_instruction_set_that_the_processor_lacks_is_refused():
    refused = run_python("-c", "import torch_paddle_ops", TORCH_PADDLE_OPS_ISA="mmx")
    assert "'mmx', but this processor runs only: scalar" in refused.stderr


def test_every_thread_has_our_tag_in_the_key_of_compiled_programs():
    with ThreadPoolExecutor(1) as pool:
        tag = pool.submit(lambda: torch.compiler.config.cache_key_tag).result()
    assert "paddle_ops" in tag and tag == torch.compiler.config.cache_key_tag


def test_an_upgrade_of_ours_does_not_replay_compiled_derivatives(tmp_path):
    """Two releases share torch.compile's disk cache. The second doubles a gradient formula."""
    shutil.copytree(sources.PACKAGE, tmp_path / "torch_paddle_ops")
    shutil.copytree(sources.SOURCES, tmp_path / "csrc")
    program = """
import threading, torch, torch_paddle_ops as P
x = torch.ones(3, requires_grad=True)
step = torch.compile(lambda x: P.multiply(x, x.detach()).sum())
thread = threading.Thread(target=lambda: step(x).backward())
thread.start(), thread.join()
print(x.grad[0].item(), torch._dynamo.utils.counters["aot_autograd"]["autograd_cache_hit"])
"""
    shared = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "inductor"), "PYTHONPATH": str(tmp_path)}

    def gradient_and_cache_hits():
        run = run_python("-c", program, cwd=tmp_path, **shared)
        assert run.returncode == 0, run.stderr
        return run.stdout.split()

    assert [gradient_and_cache_hits() for _ in range(2)] == [["1.0", "0"], ["1.0", "1"]]
    with (tmp_path / "torch_paddle_ops/_rules/inductor.py").open("a") as rules:
        rules.write(DOUBLE_THE_GRADIENTS)
    assert gradient_and_cache_hits() == ["2.0", "0"]
