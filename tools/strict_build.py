"""Compiles the libraries into the cache, with warnings as errors.

By default: the operators, every kernel for the instruction set in use, the float32 kernels for the
other instruction sets, and the CUDA kernels for sm_90.
"""

from __future__ import annotations

import argparse
import subprocess
import sys

from .builder import cache, libraries, toolchain
from .programs import WARNINGS

NVCC_WARNINGS = ("-Werror=all-warnings", f"-Xcompiler={','.join(WARNINGS)}")
OLDEST_GPU = 75


def every_gpu() -> list[str]:
    known = subprocess.check_output([*toolchain.nvcc(), "--list-gpu-code"], text=True)
    return [name for name in known.split() if int(name.removeprefix("sm_")) >= OLDEST_GPU]


def build_for_cpus(all_isas: bool) -> None:
    cache.rebuild([libraries.operators()], WARNINGS)
    for isa in libraries.all_isas():
        if all_isas or isa == libraries.chosen_isa():
            batch = libraries.all_cpu_kernels(isa)
        else:
            batch = [libraries.cpu_kernels(isa, f, "float32") for f in libraries.cpu_families()]
        cache.rebuild(batch, WARNINGS)


def build_for_gpus(gpus: list[str]) -> None:
    for gpu in every_gpu() if gpus == ["all"] else gpus:
        cache.rebuild([libraries.cuda_kernels(gpu)], NVCC_WARNINGS)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.strict_build", description=__doc__)
    parser.add_argument("--all-isas", action="store_true", help="every dtype, for each of them")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--cpu", action="store_true", help="no CUDA kernels, so no need for nvcc")
    only.add_argument("--cuda", nargs="+", metavar="sm_XY", help="only these GPUs, or all")
    args = parser.parse_args()
    try:
        if not args.cpu:
            build_for_gpus(args.cuda or ["sm_90"])
        if not args.cuda:
            build_for_cpus(args.all_isas)
    except toolchain.BuildError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
