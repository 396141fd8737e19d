"""Finding and running the compilers, and what the user is told when that fails."""

import errno
import os
import shutil

import pytest
import torch

from torch_paddle_ops._build import cache, toolchain


def test_a_compile_error_is_shown_and_leaves_nothing(read_probe, probe_sources):
    (probe_sources / "probe/value.h").write_text("#error no answer\n")
    with pytest.raises(ImportError, match=r"csrc/probe/value.h:1.*no answer"):
        cache.build(read_probe())
    assert cache.find(read_probe()) is None


def test_no_compiler_names_the_remedy(probe, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(ImportError, match=r"no C\+\+ compiler.*Install g\+\+"):
        cache.build(probe)


@pytest.mark.parametrize("jobs", ["auto", "0", "-1", "1.5"])
def test_a_bad_number_of_jobs_names_the_remedy(probe, monkeypatch, jobs):
    monkeypatch.setenv("MAX_JOBS", jobs)
    with pytest.raises(ImportError, match=f"MAX_JOBS is '{jobs}'.*unset it"):
        cache.build(probe)


@pytest.mark.parametrize(
    ("complaint", "remedy"),
    [
        ("error writing to x.s: No space left on device", "torch_paddle_ops clean"),
        ("Killed signal terminated program cc1plus", "MAX_JOBS=1"),
    ],
    ids=["disk", "memory"],
)
def test_a_compiler_that_runs_out_of_room(probe, use_compiler, complaint, remedy):
    use_compiler(then=f"echo {complaint}; exit 1")
    with pytest.raises(ImportError, match=remedy):
        cache.build(probe)


def test_a_full_cache_names_the_remedy_and_keeps_no_part(probe, empty_cache, monkeypatch):
    def copy_a_part(source, target):
        target.write_bytes(b"a part")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(shutil, "copy", copy_a_part)
    with pytest.raises(ImportError, match="torch_paddle_ops clean"):
        cache.build(probe)
    assert [path.suffix for path in empty_cache.iterdir()] == [".lock"]


def test_a_torch_with_its_headers_at_the_top_of_the_environment(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "__file__", str(tmp_path / "lib/python3/site-packages/torch/a.py"))
    includes, link = toolchain.torch_flags()
    assert str(tmp_path / "include") in includes and f"-L{tmp_path / 'lib'}" in link
