"""Two local processes, under torchrun, against one. `two_ranks.py` holds the checks."""

import pytest
import torch

from ..helpers import run_python
from . import two_ranks


@pytest.mark.skipif(not torch.distributed.is_available(), reason="torch was built without it")
def test_ddp_fsdp2_and_dtensor_agree_with_one_process():
    launch = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
    run = run_python(
        *launch, "--nproc-per-node=2", "-m", "tests.integration.two_ranks", CUDA_VISIBLE_DEVICES=""
    )
    assert run.returncode == 0, run.stderr
    names = [check.__name__ for check in two_ranks.CHECKS]
    assert run.stdout.split()[-len(names) :] == names  # gloo may print a greeting first
