"""Compiling a CUDA kernel with NVRTC, and keeping it on disk. None of this needs a GPU."""

import os
import sys
from unittest import mock

import pytest
import torch

from torch_paddle_ops._build import instance_cache, instances, nvrtc, sources

from .helpers import exit_code, start_process

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="NVRTC is for Linux"),
    pytest.mark.usefixtures("empty_cache"),
]

PARTS = "paddle_ops::cuda::parts_detail::"
ADD_PARTS = instances.Instance(
    "cuda/parts.cuh", f"{PARTS}add_parts_kernel<float>", f"{PARTS}Parts<float>", 48, 8, 90
)


@pytest.fixture
def compilations():
    with mock.patch.object(nvrtc, "compile_kernel", wraps=nvrtc.compile_kernel) as spy:
        yield spy


def test_a_kernel_is_compiled_once(compilations):
    symbol, image = instances.build(ADD_PARTS)
    assert "paddle_ops" in symbol and symbol.encode() in image and image.startswith(b"\x7fELF")
    assert instances.build(ADD_PARTS) == (symbol, image) and compilations.call_count == 1


def test_the_key_covers_the_gpu_the_options_the_compiler_and_the_sources(compilations, monkeypatch):
    instances.build(ADD_PARTS)
    instances.build(ADD_PARTS._replace(capability=80))
    monkeypatch.setattr(instances, "OPTIONS", (*instances.OPTIONS, "-DANOTHER"))
    instances.build(ADD_PARTS)
    monkeypatch.setattr(nvrtc, "identity", lambda: ["another release"])
    instances.build(ADD_PARTS)
    headers = instances._headers(ADD_PARTS.header)
    monkeypatch.setitem(headers, "core/sums.h", headers["core/sums.h"] + b"\n")
    instances.build(ADD_PARTS)
    assert compilations.call_count == 5


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-100], lambda data: data[:-500] + bytes(500)],
    ids=["empty", "truncated", "zeroed"],
)
def test_a_damaged_kernel_is_compiled_again(damage, empty_cache, compilations):
    intact = instances.build(ADD_PARTS)
    (path,) = empty_cache.rglob("sm_*")
    path.write_bytes(damage(path.read_bytes()))
    # NVRTC derives private symbols' names from the clock, so a real second compilation may differ.
    compilations.return_value = nvrtc.Compiled(*intact)
    assert instances.build(ADD_PARTS) == instances.build(ADD_PARTS) == intact
    assert compilations.call_count == 2


def test_a_cache_that_cannot_be_written_stops_no_kernel(empty_cache):
    empty_cache.write_text("a file, where the folder should be")
    assert instances.build(ADD_PARTS)[1].startswith(b"\x7fELF")


def test_the_kernels_that_were_used_longest_ago_make_room(empty_cache, monkeypatch):
    monkeypatch.setattr(instance_cache, "MOST_BYTES", 3500)
    for age, key in enumerate(["sm_a", "sm_b", "sm_c"]):
        instance_cache.write(key, bytes(1000))
        os.utime(*empty_cache.rglob(key), (age, age))
    instance_cache.read("sm_a")
    instance_cache.write("sm_d", bytes(1000))
    assert {path.name for path in empty_cache.rglob("sm_*")} == {"sm_a", "sm_c", "sm_d"}


def test_processes_at_once_read_only_whole_kernels(monkeypatch):
    monkeypatch.setattr(instance_cache, "MOST_BYTES", 500_000)

    def churn():
        hits = 0
        for turn in range(300):
            key, entry = f"sm_{turn % 8}", bytes([turn % 8]) * 100_000
            instance_cache.write(key, entry)
            found = instance_cache.read(key)
            assert found in (None, entry)
            hits += found == entry
        assert hits

    assert list(map(exit_code, [start_process(churn) for _ in range(4)])) == [0] * 4


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"job_bytes": 40}, "lays out the job differently"),
        ({"job_alignment": 16}, "lays out the job differently"),
        ({"job": f"{PARTS}Parts<double>"}, "takes another job"),
    ],
    ids=["size", "alignment", "type"],
)
def test_a_job_that_the_kernel_would_misread_is_refused(change, complaint):
    with pytest.raises(ImportError, match=f"(?s)could not compile.*failed with .*{complaint}"):
        instances.build(ADD_PARTS._replace(**change))


def test_a_gpu_that_is_newer_than_nvrtc_gets_ptx():
    _, image = instances.build(ADD_PARTS._replace(capability=990))
    assert f".target sm_{nvrtc.capabilities()[-1]}".encode() in image


def test_a_gpu_that_is_too_old_is_named():
    with pytest.raises(ImportError, match="as old as sm_20"):
        instances.build(ADD_PARTS._replace(capability=20))


@pytest.mark.parametrize(
    ("cuda", "path"),
    [
        ("77.0", "site/nvidia/cu77/lib/libnvrtc.so.77"),
        ("76.8", "site/nvidia/cuda_nvrtc/lib/libnvrtc.so.76"),
        ("76.8", "conda/lib/libnvrtc.so.76"),
        ("76.8", "toolkit/lib64/libnvrtc.so.76"),
    ],
)
def test_the_nvrtc_of_torchs_own_cuda_is_found(cuda, path, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "conda"))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "toolkit"))
    with pytest.raises(ImportError, match="found no NVRTC"):
        nvrtc.find.__wrapped__()
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).touch()
    assert nvrtc.find.__wrapped__() == tmp_path / path


def test_our_standard_library_agrees_with_the_hosts():
    single, double = torch.finfo(torch.float32), torch.finfo(torch.float64)
    facts = [
        f"std::numeric_limits<{name}>::{ours}() == {value.hex()}"
        for name, info in [("float", single), ("double", double)]
        for ours, value in [("min", info.tiny), ("max", info.max), ("epsilon", info.eps)]
    ]
    facts += [
        "std::is_same_v<std::make_integer_sequence<int, 3>, std::integer_sequence<int, 0, 1, 2>>",
        "sizeof(int64_t) == 8 && sizeof(uintptr_t) == sizeof(void*)",
        *(f"sizeof std::{f}(1.f) == 4" for f in ("fabs", "floor", "log", "rint", "sqrt", "trunc")),
        *(f"sizeof std::{f}(1.f, 1.f) == 4" for f in ("atan2", "copysign", "fmod", "hypot", "pow")),
    ]
    checks = "".join(f"static_assert({fact});\n" for fact in facts)
    source = f'#include "std.cuh"\n{checks}__global__ void kernel() {{}}'
    headers = {"std.cuh": sources.AT_IMPORT.files["cuda/jit/std.cuh"]}
    assert not nvrtc.compile_kernel(source, "kernel", headers, instances.OPTIONS, 90).log
