"""Libraries that build in a moment, and compilers that only pretend."""

import os

import pytest

from torch_paddle_ops import _native
from torch_paddle_ops._build import libraries, sources


@pytest.fixture
def forget_kernels_afterwards():
    yield
    _native.use_isa(libraries.chosen_isa())


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    folder = tmp_path / "a $cache: [here]"
    monkeypatch.setenv("TORCH_PADDLE_OPS_CACHE", str(folder))
    return folder


@pytest.fixture
def probe_sources(tmp_path):
    folder = tmp_path / "my $ources: here"
    (folder / "probe").mkdir(parents=True)
    (folder / "probe/answer.cpp").write_text(
        '#include "probe/answer.h"\nextern "C" int answer() { return kAnswer; }\n'
    )
    (folder / "probe/answer.h").write_text('#include "value.h"\n')
    (folder / "probe/value.h").write_text("constexpr int kAnswer = 42;\n")
    return folder


@pytest.fixture
def read_probe(probe_sources, empty_cache):
    """Gives a library of the probe's sources as they are now."""
    return lambda: libraries.Library(
        "probe", ("probe/answer.cpp",), ("-fPIC",), snapshot=sources.Snapshot(probe_sources)
    )


@pytest.fixture
def probe(read_probe):
    return read_probe()


@pytest.fixture
def use_compiler(tmp_path, monkeypatch):
    """Makes CXX a script of two shell commands, in which $HERE is this test's folder."""

    def use(body="", version="1", then='exec c++ "$@"'):
        script = tmp_path / f"cxx-{len(os.listdir(tmp_path))}"
        script.write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && exec echo stand-in {version}\n'
            f'HERE="{tmp_path}"\n{body}\n{then}\n'
        )
        script.chmod(0o755)
        monkeypatch.setenv("CXX", str(script))
        return script

    return use
