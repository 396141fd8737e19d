"""Ships the C++ and CUDA sources inside the package, which compiles them at first use.

With TORCH_PADDLE_OPS_PREBUILD=1 and `--no-build-isolation`, they are also compiled now, against the
installed torch, for machines that have no compiler. TORCH_PADDLE_OPS_CPU="avx2" names the
instruction sets, in place of all. The CUDA kernels are always compiled where they run, by NVRTC.
"""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from setuptools import Distribution, find_packages, setup
from setuptools.command.build_py import build_py

PREBUILD = os.environ.get("TORCH_PADDLE_OPS_PREBUILD", "0") not in ("", "0")


class BuildWithSources(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:  # a checkout finds csrc beside the package
            return
        package = Path(self.build_lib, "torch_paddle_ops").absolute()
        for stale in ("csrc", "_prebuilt"):
            shutil.rmtree(package / stale, ignore_errors=True)
        shutil.copytree("csrc", package / "csrc")
        if not PREBUILD:
            return
        if not find_spec("torch"):
            sys.exit("TORCH_PADDLE_OPS_PREBUILD needs your torch: pass --no-build-isolation to pip")
        isas = os.environ.get("TORCH_PADDLE_OPS_CPU", "").split() or ["all"]
        options = ["--into", package / "_prebuilt", "--isa", *isas]
        subprocess.run([sys.executable, "-m", "torch_paddle_ops", "build", *options], check=True)


class TaggedIfPrebuilt(Distribution):
    def has_ext_modules(self) -> bool:
        return PREBUILD


setup(
    packages=find_packages(include=["torch_paddle_ops*"]),
    package_data={"torch_paddle_ops": ["py.typed"]},
    cmdclass={"build_py": BuildWithSources},
    distclass=TaggedIfPrebuilt,
)
