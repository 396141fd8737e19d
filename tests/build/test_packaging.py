"""Wheels. `make test-install` also installs each kind, in an environment of its own."""

import re
import shutil
import zipfile

from torch_paddle_ops._build import cache, libraries

from ..helpers import ROOT, run_python


def test_an_isolated_build_does_not_ask_for_torch():
    requirements = re.search(r"^requires = (.*)", (ROOT / "pyproject.toml").read_text(), re.M)
    assert "setuptools" in requirements[1] and "torch" not in requirements[1]


def test_a_wheel_holds_the_sources_and_uses_prebuilt_libraries(tmp_path):
    project, site = tmp_path / "project", tmp_path / "site"
    shutil.copytree(
        ROOT, project, ignore=shutil.ignore_patterns(".*", "build", "dist", "*.egg-info")
    )
    built = run_python(
        "-c", "from setuptools.build_meta import build_wheel; build_wheel('.')", cwd=project
    )
    assert built.returncode == 0, built.stderr
    zipfile.ZipFile(next(project.glob("*.whl"))).extractall(site)
    into = site / "torch_paddle_ops/_prebuilt"
    into.mkdir()
    kernels = [
        libraries.cpu_kernels(libraries.chosen_isa(), f, "float32") for f in ("contraction", "map")
    ]
    for path in cache.build_all([libraries.operators(), *kernels]):
        shutil.copy(path, into)
    program = "import torch, torch_paddle_ops as P; print(P.__file__, P.matmul(*torch.ones(2, 3)))"
    bare = {"CXX": "no-such-compiler", "TORCH_PADDLE_OPS_CACHE": str(tmp_path / "empty")}
    used = run_python("-c", program, cwd=site, **bare)
    assert (used.stdout, used.stderr) == (f"{site}/torch_paddle_ops/__init__.py tensor(3.)\n", "")
