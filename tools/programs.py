"""Starting programs from the checkout's root."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WARNINGS = ("-Wall", "-Wextra", "-Werror")
# For python -W. Without it, a check whose kernels failed to build would pass on ATen's.
NO_FALLBACK = "error:torch_paddle_ops falls back"


def nvcc() -> str:
    """For checks of users' own CUDA code. The package itself needs none."""
    home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return shutil.which(f"{home}/bin/nvcc") or "nvcc"


def run(*command: object, **environment: str) -> None:
    words = [str(word) for word in command]
    if status := subprocess.run(words, cwd=ROOT, env=os.environ | environment).returncode:
        sys.exit(f"{words[0]} ended with status {status}")
