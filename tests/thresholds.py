"""Reading which thresholds there are, so that a new one cannot be left without a test."""

import re
from pathlib import Path

import torch_paddle_ops as P


def declared_thresholds(primitive):
    """For each of a primitive's thresholds, the back ends that read it."""
    header = Path(P.get_include(), "plan", primitive, "thresholds.h").read_text()
    return {
        name: {
            device
            for device, value in zip(("cpu", "cuda"), values, strict=True)
            if value != "kUnused"
        }
        for name, *values in re.findall(r"PADDLE_OPS_THRESHOLD\((\w+), (.+), (.+)\);", header)
    }
