"""The planner's thresholds on this machine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch

from ._build import libraries
from ._native import module


@contextmanager
def limits(device: str, **changes: int) -> Iterator[None]:
    """Changes the planner's thresholds for a while, for tests and tuning."""
    before = module.limits(device)
    if unknown := changes.keys() - before.keys():
        raise ValueError(f"unknown limits {sorted(unknown)}; there are {sorted(before)}")
    module.set_limits(device, changes)
    try:
        yield
    finally:
        module.set_limits(device, before)


def _limits_of_this_cpu(isa: str) -> dict[str, int]:
    """Where the planner's thresholds depend on the processor, or on how ATen fares on it."""
    if isa not in ("avx2", "avx512"):
        return {}
    words = ""
    with suppress(OSError), open("/proc/cpuinfo") as description:
        words = " ".join(description.read(200).split())
    is_amd = "AuthenticAMD" in words
    # On Zen 2 and Zen 4, the packed kernel ran at 0.95 to 1.6 times the speed of MKL.
    changes = {"vendor_is_slow": int(is_amd and torch.backends.mkl.is_available())}
    # On Skylake's servers, writing past the cache took 10% to 20% longer than writing through it.
    if "GenuineIntel cpu family : 6 model : 85 " in words:
        changes["uncached_bytes"] = 1 << 62
    if isa == "avx2":
        return changes | {"direct_depth": 14}  # it has 16 registers
    bfloat16 = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return changes | {"vendor_has_bfloat16": int(bfloat16)}


def adapt_to_gpu(architecture: str) -> None:
    if architecture == "sm_75":  # it lacks the instructions of the staged and held kernels
        module.set_limits("cuda", {"staged_side": 0, "shortest_held": 1 << 62})
    if architecture != "sm_90":  # elsewhere, float64 tensor cores are slow or not yet measured
        module.set_limits("cuda", {"widened_side": 1 << 62})


module.set_limits("cpu", _limits_of_this_cpu(libraries.chosen_isa()))
