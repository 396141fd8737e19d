"""What there is to build: the operators for this torch, and torch-free kernels for each target."""

from __future__ import annotations

import hashlib
import os
import platform
import sys
import sysconfig
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

PACKAGE = Path(__file__).resolve().parent.parent
# An installed package holds its sources; a checkout has them beside it.
SOURCES = PACKAGE / "csrc" if (PACKAGE / "csrc").is_dir() else PACKAGE.parent / "csrc"

_AVX2 = ("-mavx2", "-mfma", "-mf16c")
_ISA_FLAGS = {
    "scalar": ("-DPADDLE_OPS_SCALAR",),
    # GCC's early scheduling spills the GEMM tile. Clang ignores this flag.
    "neon": ("-fno-schedule-insns",),
    "avx2": _AVX2,
    "avx512": (*_AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"),
}
_COMMON = ("-fPIC", "-fvisibility=hidden")


def get_include() -> str:
    """The folder to add to the include path for `<paddle_ops/broadcast.h>`."""
    return str(SOURCES)


@dataclass(frozen=True)
class Library:
    """One shared library, made of the sources in some folders of `csrc`."""

    name: str
    compiled: tuple[str, ...]  # glob patterns
    flags: tuple[str, ...]
    environment: tuple[str, ...] = ()  # whatever else it is only valid for
    included: tuple[str, ...] = ()  # folders of headers, besides plan
    uses_torch: bool = False
    uses_nvcc: bool = False

    @property
    def sources(self) -> list[Path]:
        return sorted(path for pattern in self.compiled for path in SOURCES.glob(pattern))

    @cached_property
    def key(self) -> str:
        """Changes with anything that the binary depends on, and with no path."""
        folders = {"core", "plan", *self.included, *(pattern.split("/")[0] for pattern in self.compiled)}
        files = sorted(path for folder in folders for path in (SOURCES / folder).rglob("*.*"))
        facts = (sys.platform, platform.machine(), *self.flags, *self.environment)
        return f"{self.name}-{digest(files, facts)}"


def digest(files: list[Path], facts: tuple[str, ...]) -> str:
    state = hashlib.sha256(repr(facts).encode())
    for path in files:
        state.update(path.name.encode() + b"\0" + path.read_bytes())
    return state.hexdigest()[:16]


def operators() -> Library:
    standard = "-std=c++20" if torch.__version__ >= "2.12" else "-std=c++17"
    abi = f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"
    # Without OpenMP, at::parallel_for silently runs on one thread.
    threads = ("-fopenmp",) if torch.backends.openmp.is_available() else ()
    environment = (
        str(torch.__version__),
        str(torch.version.git_version),
        str(torch.version.cuda),
        sysconfig.get_config_var("SOABI"),
    )
    # Declaring every ATen operator in each file would be a third of the work.
    flags = (standard, "-O2", *_COMMON, abi, *threads, "-DAT_PER_OPERATOR_HEADERS")
    return Library("ops", ("ops/**/*.cpp", "plan/**/*.cpp"), flags, environment, ("math",), uses_torch=True)


def cpu_kernels(isa: str) -> Library:
    # Kernels fuse a multiply and an add only where they say so, and view vectors as numbers.
    arithmetic = ("-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing")
    # For the broadcast functors, whose loops choose between results.
    vectorise = ("-ftree-vectorize", "-fno-trapping-math")
    flags = ("-std=c++17", "-O2", *_COMMON, *arithmetic, *vectorise, *_ISA_FLAGS[isa])
    return Library(isa, ("cpu/**/*.cpp",), flags, included=("math", "arm"))


def cuda_kernels(architecture: str) -> Library:
    """`architecture` is a compute capability as nvcc spells it, such as "sm_90"."""
    flags = ("-std=c++17", "-O2", f"-arch={architecture}", "--expt-relaxed-constexpr")
    host = (f"-Xcompiler={','.join(_COMMON)}",)
    return Library(architecture, ("cuda/**/*.cu",), (*flags, *host), included=("math",), uses_nvcc=True)


def gpu_architecture(device: int) -> str:
    return "sm_{}{}".format(*torch.cuda.get_device_capability(device))


def all_isas() -> list[str]:
    """Every instruction set of this kind of processor, the best last."""
    wider = {"x86_64": ["avx2", "avx512"], "aarch64": ["neon"], "arm64": ["neon"]}
    return ["scalar", *wider.get(platform.machine(), [])]


def supported_isas() -> list[str]:
    """The instruction sets that this processor runs, the best last."""
    names, best = all_isas(), torch.backends.cpu.get_cpu_capability().lower()
    if "neon" in names:  # every 64-bit Arm processor has it
        return names
    return names[: names.index(best) + 1] if best in names else names[:1]


def chosen_isa() -> str:
    supported = supported_isas()
    isa = os.environ.get("TORCH_PADDLE_OPS_ISA", "").strip().lower() or supported[-1]
    if isa not in supported:
        raise ImportError(
            f"TORCH_PADDLE_OPS_ISA is {isa!r}, but this processor runs only: {', '.join(supported)}"
        )
    return isa
