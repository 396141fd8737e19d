"""Adds an operator to a copy of the tree, just as docs/architecture.md says."""

import shutil

from ..helpers import ROOT, run_python
from ..manual import RECIPE, blocks

ON_THE_KERNELS = """
import torch, torch_paddle_ops as P
from tests.mock_gpu import mock_gpu
print(P.explain(P.linalg.trace, torch.ones(99, 3, 3)))
with mock_gpu():
    print(P.explain(P.linalg.trace, torch.ones(99, 3, 3)))
"""


def add(text, path):
    before = path.read_text() if path.exists() else ""
    start, closing, end = before.rpartition("}  // namespace")
    path.write_text(start + text + closing + end if closing else before + text)


def test_the_recipe_gives_an_operator_that_passes_every_transform(tmp_path):
    for folder in ("csrc", "torch_paddle_ops", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for block in blocks(RECIPE):
        assert block.label or block.language != "python"
        if block.label:
            add(block.text, tmp_path / block.label)
    add('__all__ += ["trace"]\n', tmp_path / "torch_paddle_ops/linalg.py")

    def run(*arguments):
        done = run_python(*arguments, cwd=tmp_path, PYTHONPATH=str(tmp_path))
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    on_cpu, on_gpu = run("-c", ON_THE_KERNELS).splitlines()
    assert "] small float32" in on_cpu and on_gpu.startswith("trace [cuda]")
    run("-m", "tests.integration.test_promises")
    files = (f"tests/integration/test_{name}.py" for name in ("operators", "promises"))
    run("-m", "pytest", *files, "-k", "trace or pinned or every_operator")
