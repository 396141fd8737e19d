"""Compiles every library, for every instruction set and for CUDA, with warnings as errors."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .programs import WARNINGS

# The import below may compile two of the libraries, and then they need not be compiled again.
STARTED = time.time()
os.environ["CXX"] = " ".join([os.environ.get("CXX") or "c++", *WARNINGS])

from torch_paddle_ops._build import cache, compiler, libraries  # noqa: E402

NVCC_WARNINGS = ("-Werror=all-warnings", f"-Xcompiler={','.join(WARNINGS)}")
OLDEST_GPU = 75


def every_gpu(nvcc: str) -> list[str]:
    known = subprocess.run([nvcc, "--list-gpu-code"], capture_output=True, text=True, check=True)
    return [name for name in known.stdout.split() if int(name.removeprefix("sm_")) >= OLDEST_GPU]


def build(library: libraries.Library) -> None:
    """Warnings do not change the code, so the result goes into the cache for later imports."""
    folder, found = cache.writable_folder(), cache.find(library)
    if found and found.stat().st_mtime >= STARTED:
        return
    with tempfile.TemporaryDirectory(dir=folder) as work:
        built = Path(work, cache.file_name(library))
        compiler.compile_library(library, built, NVCC_WARNINGS if library.uses_nvcc else ())
        os.replace(built, folder / built.name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.strict_build", description=__doc__)
    parser.add_argument("--cuda", nargs="+", metavar="sm_XY", help="only these GPUs, or all")
    gpus = parser.parse_args().cuda
    if not (nvcc := compiler.find_nvcc()):
        sys.exit("found no nvcc, so the CUDA kernels cannot be checked: set CUDA_HOME")
    for gpu in every_gpu(nvcc) if gpus == ["all"] else gpus or ["sm_90"]:
        build(libraries.cuda_kernels(gpu))
    if not gpus:
        for library in (libraries.operators(), *map(libraries.cpu_kernels, libraries.all_isas())):
            build(library)


if __name__ == "__main__":
    main()
