"""Times the builds that users wait for, on two cores, and fails if one is over its limit.

Run it on an idle machine, without a compiler cache.
"""

from __future__ import annotations

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

from .builder import cache, libraries
from .programs import NO_FALLBACK, ROOT, run

FIRST_PRODUCT = """
import torch, torch_paddle_ops as P
poses, points = (torch.randn(s, requires_grad=True) for s in [(64, 1, 3, 3), (64, 1000, 3, 1)])
P.matmul(poses, points).square().sum().backward()
"""
LIMITS = {"product": 90, "demo": 180, "kernels": 45}  # seconds
KINDS = [*LIMITS, "cuda"]


def processor_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def is_within(limit: int, label: str, job: Callable[[], object]) -> bool:
    """Runs a job with an empty cache, and reports how long it took."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TORCH_PADDLE_OPS_CACHE"] = folder
        start, start_of_work = time.monotonic(), processor_seconds()
        job()
        seconds, work = time.monotonic() - start, processor_seconds() - start_of_work
    verdict = "within" if seconds <= limit else "OVER"
    print(f"{label:<36}{seconds:4.0f} s, {verdict} {limit} s ({work:.0f} core-seconds)", flush=True)
    return seconds <= limit


def first_product() -> None:
    run(sys.executable, "-W", NO_FALLBACK, "-c", FIRST_PRODUCT)


def demo_from_a_clone() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run("git", "clone", "--quiet", ROOT, folder)
        run("make", "-C", folder, "demo", f"PYTHON={sys.executable}")


def first_cuda_launches() -> bool:
    """Two processes in turn, with the host's libraries built and no kernel compiled."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TORCH_PADDLE_OPS_CACHE"] = folder
        cache.build_all([libraries.operators(), libraries.cuda_launchers()])
        command = [sys.executable, "-W", NO_FALLBACK, "-m", "tools.first_launches"]
        runs = [subprocess.run([*command, state], cwd=ROOT) for state in ("empty", "filled")]
    return not any(each.returncode for each in runs)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.build_times", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument(
        "--isa", nargs="+", choices=libraries.all_isas(), help="of the kernels; default: each"
    )
    args = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    os.environ.pop("MAX_JOBS", None)
    isas = args.isa or libraries.all_isas()
    kernels = [library for isa in isas for library in libraries.all_cpu_kernels(isa)]
    jobs = {
        "product": {"import, float32 matmul and backward": first_product},
        "demo": {"make demo": demo_from_a_clone},
        "kernels": {
            library.name: partial(cache.rebuild, [library])
            for library in [*kernels, libraries.cuda_launchers()]
        },
    }
    timed = [kind for kind in args.only if kind in jobs]
    met = [is_within(LIMITS[kind], *job) for kind in timed for job in jobs[kind].items()]
    if "cuda" in args.only:
        met.append(first_cuda_launches())
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
