"""The planner's thresholds on this machine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch

from ._build import libraries
from ._native import module
from ._torch_private import cpu_has_avx512_bfloat16

NEVER = 1 << 62


@contextmanager
def limits(device: str, **changes: int) -> Iterator[None]:
    """Changes one device's thresholds for a while, for tests and tuning."""
    if device == "cuda" and torch.cuda.is_initialized():
        device = f"cuda:{torch.cuda.current_device()}"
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
    words, changes = "", {}
    with suppress(OSError), open("/proc/cpuinfo") as description:
        words = " ".join(description.read(200).split())
    # On Zen 2 and Zen 4, the packed kernel ran at 0.95 to 1.6 times the speed of MKL.
    if "AuthenticAMD" in words and torch.backends.mkl.is_available():
        changes["blas_side"] = NEVER
    # On Skylake's servers, writing past the cache took 10% to 20% longer than writing through it.
    if "GenuineIntel cpu family : 6 model : 85 " in words:
        changes["uncached_bytes"] = NEVER
    if isa == "avx512" and torch.backends.mkldnn.is_available() and cpu_has_avx512_bfloat16():
        # Only ATen uses the bfloat16 instructions. It was 1.5 times as fast at 27 x 50 x 11.
        changes |= {"blas_side_bfloat16": 10, "repack_side_bfloat16": 40}
    return changes


module.set_limits("cpu", _limits_of_this_cpu(libraries.chosen_isa()))
