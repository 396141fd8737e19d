"""Tests the NEON kernels: natively on aarch64, and elsewhere cross-compiled, under emulation.

By default only the torch-free tests of the float32 kernels run. Missing tools are installed from
Debian's packages. Emulation proves values, never speed.
"""

from __future__ import annotations

import argparse
import os
import platform
import shutil
import sys
import sysconfig
from pathlib import Path

from .builder import cache, libraries
from .kernels import every_family, kernel_tests
from .programs import ROOT, WARNINGS, run

WORK = ROOT / "build/arm"
NATIVE = platform.machine() == "aarch64"
COMPILER = "c++" if NATIVE else "aarch64-linux-gnu-g++"
PYTHON_TESTS = [
    "tests/integration/test_paddle_cases.py",
    "tests/linalg/test_gradients.py",
    "tests/contraction/test_gradients.py",
]
PYTHON_TEST_NAMES = "neon and (agrees_with_paddle or closed_form or (gradcheck and not of_matmul))"


def install_tools() -> None:
    needed = {"llvm-mca": "llvm"}
    if not NATIVE:
        needed |= {COMPILER: "g++-aarch64-linux-gnu", "qemu-aarch64": "qemu-user"}
    if missing := [package for program, package in needed.items() if not shutil.which(program)]:
        root = [] if os.getuid() == 0 else ["sudo"]
        run(*root, "apt-get", "update", "-qq")
        run(*root, "apt-get", "install", "-qq", "--no-install-recommends", *missing)


def emulated(root: Path) -> list[object]:
    return [] if NATIVE else ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", root]


def test_kernels(dtypes: list[str]) -> None:
    os.environ["CXX"] = COMPILER
    only = libraries.only_dtypes(*dtypes)
    kernels = cache.build(every_family("kernels", "neon", only, *WARNINGS))
    program = kernel_tests(COMPILER, kernels, WORK, only)
    run(*emulated(Path("/usr/aarch64-linux-gnu")), program, "neon")


def make_arm_python() -> Path:
    """A root folder with Debian's arm64 Python, and torch and the test tools in its `site`."""
    root, apt = WORK / "root", WORK / "apt"
    if (root / "complete").exists():
        return root
    for folder in (apt / "lists/partial", apt / "archives/partial", root):
        folder.mkdir(parents=True, exist_ok=True)
    (apt / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::State::Lists": apt / "lists",
        "Dir::State::Status": apt / "status",
        "Dir::Cache": apt,
        "Debug::NoLocking": 1,
    }
    apt_get = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    run(*apt_get, "update")
    packages = ["python3", "libpython3-dev", "libstdc++6", "libgomp1"]
    run(*apt_get, "install", "--download-only", "--no-install-recommends", *packages)
    for package in apt.glob("archives/*.deb"):
        run("dpkg", "-x", package, root)
    version = (root / "usr/bin/python3").resolve().name.removeprefix("python")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--target",
        root / "site",
        "--only-binary=:all:",
    ]
    pip += [
        f"--python-version={version}",
        "--platform=manylinux_2_28_aarch64",
        "--platform=manylinux2014_aarch64",
    ]
    run(*pip, "--no-deps", "torch==2.10.0")
    needs = (
        "filelock fsspec jinja2 networkx sympy typing-extensions numpy pytest expecttest hypothesis"
    )
    run(*pip, *needs.split())
    (root / "complete").touch()
    return root


def test_python(arguments: list[str]) -> None:
    if NATIVE:
        return run(sys.executable, "-m", "pytest", *arguments)
    # The emulated Python builds the package as usual, with the cross compiler as its CXX.
    root = make_arm_python()
    run(
        *emulated(root),
        root / "usr/bin/python3",
        "-m",
        "pytest",
        *arguments,
        PYTHONPATH=os.pathsep.join(map(str, [ROOT, root / "site"])),
        PATH=os.environ["PATH"] + os.pathsep + sysconfig.get_path("scripts"),
        CXX=f"{COMPILER} -idirafter {root}/usr/include",
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.arm", description=__doc__)
    parser.add_argument("--all-dtypes", action="store_true", help="the kernels of every dtype")
    parser.add_argument("--python", action="store_true", help="some Python tests too")
    parser.epilog = "Other arguments go to pytest, and choose the Python tests."
    args, for_pytest = parser.parse_known_args()
    WORK.mkdir(parents=True, exist_ok=True)
    install_tools()
    test_kernels(libraries.DTYPES if args.all_dtypes else ["float32"])
    if args.python or for_pytest:
        test_python(for_pytest or [*PYTHON_TESTS, "-k", PYTHON_TEST_NAMES])


if __name__ == "__main__":
    main()
