"""What there is to build: the operators for this torch, and torch-free kernels for each target."""

from __future__ import annotations

import os
import platform
import sys
import sysconfig
from dataclasses import dataclass
from functools import cached_property

import torch

from . import sources

# A short loop that straddles two cache lines took a quarter longer on Zen 3.
_AVX2 = ("-mavx2", "-mfma", "-mf16c", "-falign-loops=64")
_ISA_FLAGS = {
    "scalar": ("-DPADDLE_OPS_SCALAR",),
    # GCC's early scheduling spills the GEMM tile. Clang ignores this flag.
    "neon": ("-fno-schedule-insns",),
    "avx2": _AVX2,
    "avx512": (*_AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"),
}
_COMMON = ("-fPIC", "-fvisibility=hidden")

# A CPU library holds one of these groups. Together they are in the order of csrc/core/dtype.h.
DTYPE_GROUPS = {
    "integer": ("int32", "int64"),
    "half": ("float16", "bfloat16"),
    "float32": ("float32",),
    "float64": ("float64",),
    "complex": ("complex64", "complex128"),
}
DTYPES = [dtype for group in DTYPE_GROUPS.values() for dtype in group]


@dataclass(frozen=True)
class Library:
    """One shared library."""

    name: str
    compiled: tuple[str, ...]  # source files, by their paths under csrc
    flags: tuple[str, ...]
    environment: tuple[str, ...] = ()  # whatever else it is only valid for
    joinable: tuple[str, ...] = ()  # those of `compiled` that may share a unit, in any grouping
    uses_torch: bool = False
    snapshot: sources.Snapshot = sources.AT_IMPORT

    @cached_property
    def files(self) -> dict[str, bytes]:
        return self.snapshot.with_includes(self.compiled)

    @cached_property
    def key(self) -> str:
        """Changes with all that the binary depends on except the compiler, and with no path."""
        facts = (sys.platform, platform.machine(), *self.flags, *self.environment)
        return f"{self.name}-{sources.digest(self.files, facts)}"


def operators() -> Library:
    standard = "-std=c++20" if torch.__version__ >= "2.12" else "-std=c++17"
    abi = f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"
    environment = (
        str(torch.__version__),
        str(torch.version.git_version),
        str(torch.version.cuda),
        sysconfig.get_config_var("SOABI"),
    )
    # Declaring every ATen operator in each file would be a third of the work.
    flags = (standard, "-O2", *_COMMON, abi, "-DAT_PER_OPERATOR_HEADERS")
    ops, plan, jit = (sources.AT_IMPORT.under(name, ".cpp") for name in ("ops", "plan", "cuda/jit"))
    return Library("operators", ops + plan + jit, flags, environment, joinable=ops, uses_torch=True)


def cpu_families() -> dict[str, tuple[str, ...]]:
    """Each family's sources. Each file or folder in csrc/cpu/linalg is a family of its own."""
    families = {
        name: sources.AT_IMPORT.under(f"cpu/{name}", ".cpp") for name in ("contraction", "map")
    }
    for source in sources.AT_IMPORT.under("cpu/linalg", ".cpp"):
        name = source.split("/")[2].removesuffix(".cpp")
        families[name] = (*families.get(name, ()), source)
    return families


def cpu_flags(isa: str) -> tuple[str, ...]:
    # Kernels fuse a multiply and an add only where they say so, and view vectors as numbers.
    arithmetic = ("-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing")
    # For the broadcast functors, whose loops choose between results.
    vectorise = ("-ftree-vectorize", "-fno-trapping-math")
    return ("-std=c++17", "-O2", *_COMMON, *arithmetic, *vectorise, *_ISA_FLAGS[isa])


def only_dtypes(*dtypes: str) -> str:
    """The flag that leaves out the CPU kernels of every other dtype."""
    return f"-DPADDLE_OPS_DTYPES={sum(1 << DTYPES.index(dtype) for dtype in dtypes)}"


def cpu_kernels(isa: str, family: str, dtype: str) -> Library:
    """The library that holds a family's kernels for a dtype, and for the rest of its group."""
    (group,) = (name for name, members in DTYPE_GROUPS.items() if dtype in members)
    flags = (*cpu_flags(isa), only_dtypes(*DTYPE_GROUPS[group]))
    return Library(f"{family}-{group}-{isa}", cpu_families()[family], flags)


def all_cpu_kernels(isa: str) -> list[Library]:
    dtypes = [members[0] for members in DTYPE_GROUPS.values()]
    return [cpu_kernels(isa, family, dtype) for family in cpu_families() for dtype in dtypes]


def cuda_launchers() -> Library:
    """The host's side of every CUDA kernel, for any GPU. NVRTC compiles the kernels themselves."""
    everything = sources.AT_IMPORT.under("cuda", ".cpp")
    compiled = tuple(name for name in everything if not name.startswith("cuda/jit/"))
    return Library("cuda", compiled, ("-std=c++17", "-O2", *_COMMON))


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
