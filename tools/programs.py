"""Starting programs from the checkout's root, and building the torch-free kernel tests."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WARNINGS = ("-Wall", "-Wextra", "-Werror")


def run(*command: object, **environment: str) -> None:
    words = [str(word) for word in command]
    if status := subprocess.run(words, cwd=ROOT, env=os.environ | environment).returncode:
        sys.exit(f"{words[0]} ended with status {status}")


def kernel_tests(compiler: str, kernels: Path, folder: Path, *flags: str) -> Path:
    """The program that tests the planner and one library of CPU kernels."""
    sources = [*ROOT.glob("tests/kernels/*.cpp"), *ROOT.glob("csrc/plan/**/*.cpp")]
    program = folder / "kernel_tests"
    run(
        compiler, "-std=c++17", "-O1", *WARNINGS, *flags, "-Icsrc", *sources, kernels, "-o", program
    )
    return program
