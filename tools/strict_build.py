"""Compiles the libraries into the cache, with warnings as errors.

By default: the operators, every kernel for the instruction set in use, the float32 kernels for the
other instruction sets, the CUDA kernels for the oldest and the newest GPU that NVRTC knows, and
the example of a user's functor under nvcc.
"""

from __future__ import annotations

import argparse
import sys
import tempfile

from .builder import cache, libraries, toolchain
from .programs import WARNINGS, nvcc, run


def build_for_cpus(all_isas: bool) -> None:
    for isa in libraries.all_isas():
        if all_isas or isa == libraries.chosen_isa():
            batch = libraries.all_cpu_kernels(isa)
        else:
            batch = [libraries.cpu_kernels(isa, f, "float32") for f in libraries.cpu_families()]
        cache.rebuild(batch, WARNINGS)


def build_for_gpus(gpus: list[str]) -> None:
    cache.rebuild([libraries.cuda_launchers()], WARNINGS)
    run(sys.executable, "-m", "tools.cuda_instances", *gpus)


def build_users_functor() -> None:
    """With the options that torch's extension builder would give."""
    standard, *_ = libraries.operators().flags
    includes, _ = toolchain.torch_flags()
    options = (standard, "--expt-relaxed-constexpr", "-Werror=all-warnings", "-Icsrc", *includes)
    with tempfile.TemporaryDirectory() as folder:
        source = "examples/custom_functor/gaussian_cuda.cu"
        run(nvcc(), *options, "-c", source, "-o", f"{folder}/gaussian.o")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.strict_build", description=__doc__)
    parser.add_argument("--all-isas", action="store_true", help="every dtype, for each of them")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--cpu", action="store_true", help="no CUDA kernels, so no need for nvcc")
    only.add_argument("--cuda", nargs="+", metavar="sm_XY", help="only these GPUs, or all")
    args = parser.parse_args()
    try:
        if not args.cuda:
            cache.rebuild([libraries.operators()], WARNINGS)
            build_for_cpus(args.all_isas)
        if not args.cpu:
            build_for_gpus(args.cuda or [])
        if not args.cpu and not args.cuda:
            build_users_functor()
    except toolchain.BuildError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
