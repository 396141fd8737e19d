"""`python -m torch_paddle_ops`."""

import itertools
import re
import sys

import pytest
import torch

from torch_paddle_ops import __main__
from torch_paddle_ops._build import cache, instance_cache, libraries

from ..helpers import ROOT, run_python

# For `use_compiler`: every output is a few bytes.
PRETENDING = "for output; do :; done; echo $output > $output"


@pytest.fixture
def command(monkeypatch, capsys, empty_cache):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["torch_paddle_ops", *map(str, arguments)])
        monkeypatch.setattr(__main__, "_gpu_architectures", list)
        __main__.main()
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-m", "torch_paddle_ops", "--help"], "usage"),
        (["-B", "-m", "torch_paddle_ops", "info"], r"compiler +MISSING.*Install g\+\+"),
        (["-mtorch_paddle_ops", "clean"], "removed 0 files"),
    ],
    ids=["help", "info", "clean"],
)
def test_answers_with_no_compiler_and_nothing_built(empty_cache, arguments, expected):
    run = run_python(*arguments, CXX="no-such-compiler")
    assert run.returncode == 0 and re.search(expected, run.stdout), run.stderr


def test_another_package_that_is_run_with_m_gets_the_operators(tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/__init__.py").write_text("from torch_paddle_ops import matmul\n")
    (tmp_path / "theirs/__main__.py").touch()
    run = run_python("-m", "theirs", "torch_paddle_ops", cwd=tmp_path, PYTHONPATH=str(ROOT))
    assert run.returncode == 0, run.stderr


def test_info_shows_the_instruction_set_and_what_is_built(command, use_compiler, monkeypatch):
    monkeypatch.setenv("TORCH_PADDLE_OPS_ISA", "scalar")
    use_compiler(then=PRETENDING)
    cache.build(libraries.cpu_kernels("scalar", "map", "float16"))
    rows = dict(re.split(r"  +", line, maxsplit=1) for line in command("info").splitlines())
    assert rows["instruction set"].startswith("scalar") and rows["contraction"] == "not built"
    assert rows["map"] == "built for float16, bfloat16"


def test_build_holds_every_family_and_dtype(command, use_compiler, tmp_path, monkeypatch):
    use_compiler(then=PRETENDING)
    command("build", "--isa", "all", "--into", tmp_path / "wheel")
    command("clean", "--all")
    monkeypatch.setattr(cache, "PREBUILT", tmp_path / "wheel")
    assert cache.find(libraries.operators())
    families, isas = libraries.cpu_families(), libraries.all_isas()
    for isa, family, dtype in itertools.product(isas, families, libraries.DTYPES):
        assert cache.find(libraries.cpu_kernels(isa, family, dtype))


def test_a_cuda_torch_gets_the_launchers_and_needs_no_gpu(command, use_compiler, monkeypatch):
    use_compiler(then=PRETENDING)
    monkeypatch.setattr(torch.version, "cuda", None)
    command("build", "--isa", "scalar")
    assert not cache.find(libraries.cuda_launchers())
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    command("build", "--isa", "scalar")
    assert re.search(
        f"CUDA launchers +{re.escape(str(cache.find(libraries.cuda_launchers())))}", command("info")
    )
    assert cache.find(libraries.cuda_launchers())


def test_only_clean_all_removes_cuda_kernels(command):
    instance_cache.write("sm_90-0", b"code")
    assert "removed 0 files" in command("clean") and instance_cache.read("sm_90-0")
    assert "removed 1 files" in command("clean", "--all") and not instance_cache.read("sm_90-0")


def test_a_failed_build_ends_with_its_cause(command, monkeypatch):
    monkeypatch.setenv("MAX_JOBS", "auto")
    with pytest.raises(SystemExit, match="MAX_JOBS is 'auto'"):
        command("build")


def test_clean_keeps_what_is_in_use_and_what_is_not_ours(command, use_compiler, probe, empty_cache):
    kernels = [libraries.cpu_kernels("scalar", "map", "float32")]
    use_compiler(version="1", then=PRETENDING)
    cache.build_all([probe, *kernels])
    use_compiler(version="2", then=PRETENDING)
    (current,) = cache.build_all(kernels)
    (theirs := empty_cache / "libtheirs.so").touch()
    command("clean")
    assert set(empty_cache.iterdir()) == {current, theirs}
    assert "removed 1 files" in command("clean", "--all")
    assert set(empty_cache.iterdir()) == {theirs}
