"""Finding and calling NVRTC, the CUDA compiler that is installed with torch."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .toolchain import BuildError


class Compiled(NamedTuple):
    symbol: str
    image: bytes  # machine code, or PTX for the driver to finish
    log: str = ""  # the compiler's warnings


def _major_version() -> str:
    """As a pattern. The driver may be too old for any NVRTC but one of torch's own CUDA."""
    return torch.version.cuda.split(".")[0] if torch.version.cuda else "[0-9][0-9]"


def _installed() -> Iterator[Path]:
    major, root = _major_version(), Path(torch.__file__).parent
    name = f"libnvrtc.so.{major}"
    for packages in (root.parent, *map(Path, sys.path)):
        yield from packages.glob(f"nvidia/cu{major}/lib/{name}")  # pip, from CUDA 13
        yield from packages.glob(f"nvidia/cuda_nvrtc/lib/{name}")  # pip, before that
    yield from Path(sys.prefix).glob(f"lib/{name}")  # conda
    # A torch that was built from source uses the system's, and may have loaded it already.
    with suppress(OSError):
        ctypes.CDLL(name)
    with suppress(OSError):
        loaded = rf"/.*/libnvrtc(?:-[0-9a-f]+)?\.so\.{major}.*"
        yield from map(Path, re.findall(loaded, Path("/proc/self/maps").read_text()))
    yield from Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda").glob(f"lib64/{name}")


@cache
def find() -> Path:
    if not (found := next(_installed(), None)):
        package = "nvidia-cuda-nvrtc-cu12" if _major_version() == "12" else "nvidia-cuda-nvrtc"
        raise BuildError(
            f"torch_paddle_ops found no NVRTC to compile its CUDA kernels. Torch's CUDA builds "
            f"install it. Reinstall torch, or install {package} for torch's version of CUDA."
        )
    return found.resolve()


def _builtins() -> list[Path]:
    return sorted(find().parent.glob(f"libnvrtc-builtins.so.{_major_version()}.*"))


@cache
def identity() -> list[str]:
    """What tells one release from another. Loading NVRTC to ask would slow down a cached kernel."""
    return [f"{path.name} {path.stat().st_size}" for path in (find(), *_builtins())]


@cache
def _library() -> ctypes.CDLL:
    # NVRTC opens its builtins by name, which fails in a pip install unless they are loaded.
    for path in _builtins():
        ctypes.CDLL(str(path))
    library = ctypes.CDLL(str(find()))
    library.nvrtcGetErrorString.restype = ctypes.c_char_p
    return library


def _call(function: str, *arguments: Any) -> None:
    if status := getattr(_library(), function)(*arguments):
        raise BuildError(f"{function}: {_library().nvrtcGetErrorString(status).decode()}")


def _strings(texts: Sequence[bytes]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * len(texts))(*texts)


def _output(program: ctypes.c_void_p, kind: str) -> bytes:
    size = ctypes.c_size_t()
    _call(f"nvrtcGet{kind}Size", program, ctypes.byref(size))
    output = ctypes.create_string_buffer(size.value)
    _call(f"nvrtcGet{kind}", program, output)
    return output.raw


def _log(program: ctypes.c_void_p) -> str:
    return _output(program, "ProgramLog").decode(errors="replace").strip("\0\n ")


def capabilities() -> list[int]:
    """The compute capabilities that it compiles for, the oldest first. 90 stands for sm_90."""
    count = ctypes.c_int()
    _call("nvrtcGetNumSupportedArchs", ctypes.byref(count))
    known = (ctypes.c_int * count.value)()
    _call("nvrtcGetSupportedArchs", known)
    return sorted(known)


def _target(capability: int) -> tuple[str, str]:
    """The architecture to compile for, and the kind of output."""
    if not (usable := [known for known in capabilities() if known <= capability]):
        raise BuildError(f"{find()} cannot compile for a GPU as old as sm_{capability}")
    if usable[-1] == capability:
        return f"sm_{capability}", "CUBIN"
    return f"compute_{usable[-1]}", "PTX"


def compile_kernel(
    source: str, name: str, headers: Mapping[str, bytes], options: Sequence[str], capability: int
) -> Compiled:
    """The kernel that the C++ expression `name` stands for. Other threads run meanwhile."""
    architecture, kind = _target(capability)
    flags = [flag.encode() for flag in (*options, f"--gpu-architecture={architecture}")]
    texts, paths = _strings([*headers.values()]), _strings([*map(str.encode, headers)])
    program, symbol = ctypes.c_void_p(), ctypes.c_char_p()
    created = ctypes.byref(program)
    _call("nvrtcCreateProgram", created, source.encode(), b"kernel.cu", len(headers), texts, paths)
    try:
        _call("nvrtcAddNameExpression", program, name.encode())
        try:
            _call("nvrtcCompileProgram", program, len(flags), _strings(flags))
        except BuildError as error:
            raise BuildError(f"{error}\n{_log(program)}") from None
        _call("nvrtcGetLoweredName", program, name.encode(), ctypes.byref(symbol))
        assert symbol.value
        return Compiled(symbol.value.decode(), _output(program, kind), _log(program))
    finally:
        _call("nvrtcDestroyProgram", created)
