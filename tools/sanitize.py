"""Runs the planner and the CPU kernels under AddressSanitizer and UBSan, or with `--cuda` the GPU
kernels under compute-sanitizer's memcheck, racecheck and initcheck."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from torch_paddle_ops import _native, _thresholds
from torch_paddle_ops._build import cache, libraries

from .kernels import every_family, kernel_tests
from .programs import NO_FALLBACK, run

SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
SPECIALISE_EVERY = 23  # more often than in the soak, which has many more problems


def problems(seeds: range, device: str, first: str = "") -> list[str]:
    """The command that checks some of the differential tests' problems."""
    script = f"from tests.differential import check_seed\n{first}\nfor seed in {seeds}:"
    check = f"check_seed(seed, {device!r}, specialise_every={SPECIALISE_EVERY})"
    return [sys.executable, "-W", NO_FALLBACK, "-c", f"{script} {check}"]


def sanitized(isa: str) -> libraries.Library:
    # Without optimisation this builds several times faster, and no access is optimised away.
    return every_family("sanitized", isa, "-O0", *SANITIZERS)


def use_sanitized(isa: str) -> None:
    _native.use_isa(isa, sanitized(isa))


def on_cpu(isa: str, seeds: range) -> None:
    kernels = cache.build(sanitized(isa))
    with tempfile.TemporaryDirectory() as folder:
        run(kernel_tests("c++", kernels, Path(folder), *SANITIZERS), isa)
    ask = ["c++", "-print-file-name=libasan.so"]
    runtime = subprocess.run(ask, capture_output=True, text=True, check=True).stdout.strip()
    load = f"from tools.sanitize import use_sanitized; use_sanitized({isa!r})"
    preload = f"{runtime} libstdc++.so.6"  # or else ASan cannot intercept exceptions
    run(*problems(seeds, "cpu", load), LD_PRELOAD=preload, ASAN_OPTIONS="detect_leaks=0")
    print(f"{isa}: {len(seeds)} random problems are clean")


def avoid_blas() -> None:
    """Gives every product to our kernels. Some of cuBLAS's for 16-bit floats on sm_90 crash under
    racecheck, and initcheck does not see their writes, also when plain torch calls them."""
    _native.module.set_limits("cuda", {"blas_smallest_side": _thresholds.NEVER})


def on_cuda(tool: str, seeds: range) -> None:
    # initcheck must see ATen's writes too. Without torch's cache, each tensor has its own bounds.
    only_ours = [] if tool == "initcheck" else ["--kernel-name", "kns=paddle_ops"]
    sanitizer = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1", *only_ours]
    first = "from tools.sanitize import avoid_blas; avoid_blas()"
    run(*sanitizer, *problems(seeds, "cuda", first), PYTORCH_NO_CUDA_MEMORY_CACHING="1")
    print(f"{tool}: {len(seeds)} random problems are clean")


def main() -> None:
    tools = ["memcheck", "racecheck", "initcheck"]
    parser = argparse.ArgumentParser(prog="python -m tools.sanitize", description=__doc__)
    parser.add_argument("--cuda", nargs="*", choices=tools, help="default: all three")
    parser.add_argument(
        "--all-isas", action="store_true", help="all that run here, not only the one in use"
    )
    parser.add_argument("--problems", type=int, default=1500)
    parser.add_argument("--first", type=int, default=0, help="the first problem's seed")
    args = parser.parse_args()
    seeds = range(args.first, args.first + args.problems)
    if args.cuda is None:
        for isa in libraries.supported_isas() if args.all_isas else [libraries.chosen_isa()]:
            on_cpu(isa, seeds)
    else:
        for tool in args.cuda or tools:
            on_cuda(tool, seeds)


if __name__ == "__main__":
    main()
