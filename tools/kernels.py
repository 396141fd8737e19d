"""One library of every family's CPU kernels, and the torch-free program that tests it."""

from __future__ import annotations

from pathlib import Path

from torch_paddle_ops._build.libraries import Library, cpu_families, cpu_flags

from .programs import ROOT, WARNINGS, run


def every_family(name: str, isa: str, *flags: str) -> Library:
    compiled = tuple(source for family in cpu_families().values() for source in family)
    return Library(f"{name}-{isa}", compiled, (*cpu_flags(isa), *flags))


def kernel_tests(compiler: str, kernels: Path, folder: Path, *flags: str) -> Path:
    """The program that tests the planner and a library from `every_family`."""
    sources = [*ROOT.glob("tests/kernels/*.cpp"), *ROOT.glob("csrc/plan/**/*.cpp")]
    program = folder / "kernel_tests"
    run(
        compiler, "-std=c++17", "-O1", *WARNINGS, *flags, "-Icsrc", *sources, kernels, "-o", program
    )
    return program
