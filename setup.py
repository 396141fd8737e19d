"""Ships the C++ and CUDA sources inside the package, which compiles them at first use.

With TORCH_PADDLE_OPS_PREBUILD=1 and `--no-build-isolation`, as in `make wheel`, they are also
compiled now, against the installed torch, for machines that have no compiler.
TORCH_PADDLE_OPS_CPU="avx2" names the instruction sets, in place of all. The CUDA kernels are always
compiled where they run, by NVRTC.
"""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from setuptools import Distribution, find_packages, setup
from setuptools.command.build_py import build_py

PREBUILD = os.environ.get("TORCH_PADDLE_OPS_PREBUILD", "0") not in ("", "0")


def version_and_needs() -> tuple[str, list[str]]:
    """A prebuilt wheel serves one build of torch. Its version says which: 0.2.0+torch2.13.0.cpu."""
    text = Path("torch_paddle_ops/__init__.py").read_text()
    (version,) = re.findall(r'__version__ = "(.*)"', text)
    if not PREBUILD:
        return version, ["torch>=2.10", "ninja"]
    if not find_spec("torch"):
        sys.exit("TORCH_PADDLE_OPS_PREBUILD needs your torch: pass --no-build-isolation to pip")
    import torch

    release = torch.__version__.partition("+")[0]
    build = f"cu{torch.version.cuda.replace('.', '')}" if torch.version.cuda else "cpu"
    return f"{version}+torch{release}.{build}", [f"torch=={release}"]


class BuildWithSources(build_py):
    def run(self) -> None:
        if self.editable_mode:  # a checkout finds csrc beside the package
            return super().run()
        package = Path(self.build_lib, "torch_paddle_ops").absolute()
        shutil.rmtree(package, ignore_errors=True)  # what an earlier build left
        super().run()
        shutil.copytree("csrc", package / "csrc")
        if PREBUILD:
            isas = os.environ.get("TORCH_PADDLE_OPS_CPU", "").split() or ["all"]
            build = ["build", "--into", package / "_prebuilt", "--isa", *isas]
            subprocess.run([sys.executable, "-m", "torch_paddle_ops", *build], check=True)


class TaggedIfPrebuilt(Distribution):
    def has_ext_modules(self) -> bool:
        return PREBUILD


version, needs = version_and_needs()
setup(
    version=version,
    install_requires=needs,
    packages=find_packages(include=["torch_paddle_ops*"]),
    package_data={"torch_paddle_ops": ["py.typed"]},
    cmdclass={"build_py": BuildWithSources},
    distclass=TaggedIfPrebuilt,
)
