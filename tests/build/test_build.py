"""Building on first import: the cache, its lock, and what goes wrong on users' machines."""

import dataclasses
import multiprocessing
import os
import re
import shutil
import signal
import time
import zipfile

import pytest
import torch

from torch_paddle_ops import _native, _thresholds
from torch_paddle_ops._build import cache, compiler, libraries

from ..helpers import ROOT, run_python

forked = multiprocessing.get_context("fork")


@pytest.fixture
def library(tmp_path, monkeypatch):
    """One that builds in a moment, with awkward characters in every path."""
    sources = tmp_path / "my $ources: here"
    (sources / "plan").mkdir(parents=True)
    (sources / "plan/answer.cpp").write_text("int answer() { return 42; }\n")
    monkeypatch.setattr(libraries, "SOURCES", sources)
    monkeypatch.setattr(compiler, "SOURCES", sources)
    monkeypatch.setenv("TORCH_PADDLE_OPS_CACHE", str(tmp_path / "a cache"))
    return libraries.Library("probe", ("plan/*.cpp",), ("-fPIC",))


def wrap_compiler(folder, monkeypatch, first):
    script = folder / "cxx"
    script.write_text(f'#!/bin/sh\n{first}\nexec c++ "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("CXX", str(script))


def test_builds_once_and_says_so(library, capfd):
    path = cache.build(library)
    assert "compiling probe" in capfd.readouterr().err
    assert cache.build(library) == path and capfd.readouterr().err == ""
    assert sorted(p.suffix for p in path.parent.iterdir()) == [".lock", ".so"]


def test_eight_processes_build_once(library, tmp_path, monkeypatch):
    wrap_compiler(tmp_path, monkeypatch, f"echo >> {tmp_path}/calls; sleep 0.3")
    processes = [forked.Process(target=cache.build, args=(library,)) for _ in range(8)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(60)
    assert [process.exitcode for process in processes] == [0] * 8
    assert (tmp_path / "calls").read_text() == "\n\n"  # one compilation and one link


def test_a_killed_build_does_not_block_the_next(library, tmp_path, monkeypatch):
    started = tmp_path / "started"
    with monkeypatch.context() as slow:
        wrap_compiler(tmp_path, slow, f"touch {started}; sleep 2; exit 1")
        process = forked.Process(target=cache.build, args=(library,))
        process.start()
    while not started.exists() and process.is_alive():
        time.sleep(0.01)
    os.kill(process.pid, signal.SIGKILL)
    process.join()
    assert cache.find(library) is None
    assert not list(cache.build(library).parent.glob("*building*"))


def test_new_sources_flags_or_torch_get_a_new_library(library, monkeypatch):
    keys = [
        library.key,
        dataclasses.replace(library, flags=("-O1",)).key,
        libraries.operators().key,
    ]
    monkeypatch.setattr(torch.version, "git_version", "another")
    keys.append(libraries.operators().key)
    (libraries.SOURCES / "plan/answer.h").write_text("")
    keys.append(dataclasses.replace(library).key)
    assert len(set(keys)) == len(keys)


def test_a_compile_error_is_shown_and_leaves_nothing(library):
    (libraries.SOURCES / "plan/answer.cpp").write_text("#error no answer\n")
    with pytest.raises(ImportError, match="no answer"):
        cache.build(library)
    assert cache.find(library) is None


def test_no_compiler_names_the_remedy(library, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(ImportError, match=r"no C\+\+ compiler.*Install g\+\+"):
        cache.build(library)


def test_an_unwritable_home_uses_another_folder(library, tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # not even root can make a folder in a file
    monkeypatch.setenv("TORCH_PADDLE_OPS_CACHE", str(tmp_path / "file/cache"))
    with pytest.raises(ImportError, match="Set TORCH_PADDLE_OPS_CACHE"):
        cache.build(library)
    monkeypatch.delenv("TORCH_PADDLE_OPS_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert cache.build(library).parent.parent == tmp_path


def test_without_nvcc_a_gpu_warns_once_and_uses_aten(monkeypatch):
    monkeypatch.setattr(libraries, "gpu_architecture", lambda device: "sm_0")
    monkeypatch.setattr(compiler, "find_nvcc", lambda: None)
    with _thresholds.limits("cuda"), pytest.warns(RuntimeWarning, match="no nvcc") as caught:
        assert [_native.find_cuda_kernels(device) for device in (0, 1)] == [None, None]
    assert len(caught) == 1


def test_an_upgrade_of_torch_rebuilds_and_ignores_a_prebuilt_library(
    library, tmp_path, monkeypatch
):
    old = dataclasses.replace(library, environment=libraries.operators().environment)
    monkeypatch.setattr(cache, "PREBUILT", tmp_path)
    prebuilt = cache.build(old).rename(tmp_path / cache.file_name(old))
    assert cache.find(old) == prebuilt
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("3.0.0"))
    new = dataclasses.replace(library, environment=libraries.operators().environment)
    assert cache.find(new) is None and cache.build(new).parent != tmp_path


def test_an_upgrade_of_ours_does_not_replay_compiled_derivatives(tmp_path):
    """Two releases share torch.compile's disk cache. The second doubles a gradient formula."""
    shutil.copytree(libraries.PACKAGE, tmp_path / "torch_paddle_ops")
    shutil.copytree(libraries.SOURCES, tmp_path / "csrc")
    program = """
import torch, torch_paddle_ops as P
x = torch.ones(3, requires_grad=True)
torch.compile(lambda x: P.multiply(x, x.detach()).sum())(x).backward()
print(x.grad[0].item(), torch._dynamo.utils.counters["aot_autograd"]["autograd_cache_hit"])
"""
    shared = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "inductor"), "PYTHONPATH": str(tmp_path)}

    def gradient_and_cache_hits():
        run = run_python("-c", program, cwd=tmp_path, **shared)
        assert run.returncode == 0, run.stderr
        return run.stdout.split()

    assert [gradient_and_cache_hits() for _ in range(2)] == [["1.0", "0"], ["1.0", "1"]]
    with (tmp_path / "torch_paddle_ops/_decompositions.py").open("a") as rules:
        rules.write(
            "PRIMITIVES[_ops._map_gradient.default] = lambda g, *a: _map_gradient(2 * g, *a)\n"
        )
    assert gradient_and_cache_hits() == ["2.0", "0"]


def test_an_isolated_build_does_not_ask_for_torch():
    requirements = re.search(r"^requires = (.*)", (ROOT / "pyproject.toml").read_text(), re.M)
    assert "setuptools" in requirements[1] and "torch" not in requirements[1]


def test_info_and_the_choice_of_instruction_set():
    info = run_python("-m", "torch_paddle_ops", "info", TORCH_PADDLE_OPS_ISA="scalar")
    assert "instruction set   scalar" in info.stdout, info.stderr
    refused = run_python("-c", "import torch_paddle_ops", TORCH_PADDLE_OPS_ISA="mmx")
    assert "'mmx', but this processor runs only: scalar" in refused.stderr


def test_a_warm_import_loads_nothing_slow():
    slow = "{'torch._dynamo', 'torch.utils.cpp_extension', 'setuptools', 'sympy'}"
    report = f"print({slow} & sys.modules.keys(), torch.cuda.is_initialized())"
    program = f"import sys, torch, torch_paddle_ops; {report}"
    assert run_python("-c", program).stdout == "set() False\n"


def test_a_wheel_holds_the_sources_and_uses_prebuilt_libraries(tmp_path):
    project, site = tmp_path / "project", tmp_path / "site"
    shutil.copytree(ROOT, project, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    built = run_python(
        "-c", "from setuptools.build_meta import build_wheel; build_wheel('.')", cwd=project
    )
    assert built.returncode == 0, built.stderr
    zipfile.ZipFile(next(project.glob("*.whl"))).extractall(site)
    into = site / "torch_paddle_ops/_prebuilt"
    assert run_python("-m", "torch_paddle_ops", "build", "--into", into).returncode == 0
    program = "import torch, torch_paddle_ops as P; print(P.__file__, P.matmul(*torch.ones(2, 3)))"
    bare = {"CXX": "no-such-compiler", "TORCH_PADDLE_OPS_CACHE": str(tmp_path / "empty")}
    used = run_python("-c", program, cwd=site, **bare)
    assert used.stdout == f"{site}/torch_paddle_ops/__init__.py tensor(3.)\n", used.stderr


def test_a_torch_with_its_headers_at_the_top_of_the_environment(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "__file__", str(tmp_path / "lib/python3/site-packages/torch/a.py"))
    includes, link = compiler._torch_flags()
    assert str(tmp_path / "include") in includes and f"-L{tmp_path / 'lib'}" in link
