"""Compiles every library, for every instruction set and for CUDA, with warnings as errors."""

import sys
import tempfile
from pathlib import Path

from torch_paddle_ops._build import compiler, libraries

WARNINGS = ("-Wall", "-Wextra", "-Werror")
NVCC_WARNINGS = ("-Werror=all-warnings", f"-Xcompiler={','.join(WARNINGS)}")


def main() -> None:
    if not compiler.find_nvcc():
        sys.exit("found no nvcc, so the CUDA kernels cannot be checked: set CUDA_HOME")
    for library in (
        libraries.operators(),
        *map(libraries.cpu_kernels, libraries.all_isas()),
        libraries.cuda_kernels("sm_90"),
    ):
        with tempfile.TemporaryDirectory() as folder:
            flags = NVCC_WARNINGS if library.uses_nvcc else WARNINGS
            compiler.compile_library(library, Path(folder, "library.so"), flags)


if __name__ == "__main__":
    main()
