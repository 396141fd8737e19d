"""Compiling a benchmark's kernels side by side, into the disk caches, before it is timed."""

from __future__ import annotations

import multiprocessing
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import torch
from tqdm import tqdm

from torch_paddle_ops import _thresholds

from .cases import Case, Workload
from .compilers import COMPILERS
from .measure import unless_out_of_memory
from .peers import OPERATORS

Job = tuple[Case, str, list[str]]  # with its mode, and the compilers among its peers


def _run_once(threads: int, limits: Mapping[str, int], job: Job) -> None:
    case, mode, compilers = job
    torch.set_num_threads(threads)
    ours = OPERATORS[case.op].contenders(case)["ours"]
    with _thresholds.limits(case.device, **limits), unless_out_of_memory(f"{case.name} {mode}"):
        work = Workload(case, mode, ours)
        work.run(ours)
        for name in compilers:
            if task := COMPILERS[name](case, work):
                task()
    torch.cuda.empty_cache()  # other processes share the GPU


def compile_ahead(jobs: Sequence[Job], processes: int, limits: Mapping[str, int]) -> None:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # or each process starts a pool of its own
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        done = pool.map(partial(_run_once, torch.get_num_threads(), limits), jobs)
        list(tqdm(done, total=len(jobs), leave=False, disable=None))
