"""Installs the package in each way that users do, and runs the demo outside the checkout.

Each way gets a new environment that holds only this one's torch, NumPy, pytest and their
dependencies. A prebuilt wheel must also run every operator on every device, with no compiler.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from .builder import libraries
from .programs import NO_FALLBACK, ROOT

OUTSIDE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
EVERY_OPERATOR = [
    "tests/integration/test_operators.py::test_values_and_gradients",
    *(f"tests/{primitive}/test_dtypes.py" for primitive in ("contraction", "linalg", "map")),
]


def run(*command: object, cwd: Path, **environment: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, env=OUTSIDE | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def link_distribution(name: str, site: Path, extras: Iterable[str] = ()) -> None:
    """Makes an installed distribution, and those that it needs, appear in another environment."""
    distribution = metadata.distribution(name)
    tops = {file.parts[0] for file in distribution.files or ()} - {"..", "__pycache__"}
    for top in tops:
        if not os.path.lexists(site / top):
            (site / top).symlink_to(str(distribution.locate_file(top)))
    for needed in map(Requirement, distribution.requires or ()):
        if not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in ("", *extras)):
            link_distribution(needed.name, site, needed.extras)


def check(label: str, source: object, work: Path, **environment: str) -> Path:
    """Returns the new environment's folder."""
    home = work / label
    venv.create(home, symlinks=True)
    python, (site,) = home / "bin/python", home.glob("lib/*/site-packages")
    for name in ("torch", "numpy", "pytest", "hypothesis"):
        link_distribution(name, site)
    log = run(sys.executable, "-m", "pip", "--python", python, "install", "-v", source, cwd=home)
    if "Collecting torch" in log.replace("Collecting torch_paddle", "").replace("torch-paddle", ""):
        sys.exit(f"{label}: pip fetched a second torch:\n{log}")
    demo = shutil.copy(ROOT / "examples/calibrate_cameras.py", home)
    run(python, "-W", NO_FALLBACK, demo, "--cameras=16", "--device=cpu", cwd=home, **environment)
    where = run(
        python, "-c", "import torch_paddle_ops as P; print(P.__file__)", cwd=home, **environment
    )
    if str(site) not in where or not (site / "torch_paddle_ops/py.typed").exists():
        sys.exit(f"{label}: the installed package is incomplete, or was not used: {where}")
    print(f"{label}: installed without another torch, and ran the demo", flush=True)
    return home


def build(kind: str, into: Path, *options: str, **environment: str) -> Path:
    """From a copy, so that nothing left in the checkout by earlier builds gets in."""
    copy = into.with_name(f"{into.name} sources")
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "dist", "*.egg-info"))
    run(sys.executable, "-m", "build", f"--{kind}", "-o", into, *options, cwd=copy, **environment)
    (built,) = into.iterdir()
    return built


def check_prebuilt(wheel: Path, isas: list[str], work: Path) -> None:
    held = " ".join(zipfile.ZipFile(wheel).namelist())
    needed = [library for isa in isas for library in libraries.all_cpu_kernels(isa)]
    if missing := [library.name for library in needed if library.key not in held]:
        sys.exit(f"the prebuilt wheel lacks {', '.join(missing)}")
    nothing = str(work / "nothing")
    bare = {"PATH": nothing, "CXX": "", "CUDA_HOME": nothing, "TORCH_PADDLE_OPS_CACHE": nothing}
    home = check("prebuilt wheel", wheel, work, **bare)
    shutil.copytree(ROOT / "tests", home / "tests")
    shutil.copy(ROOT / "pyproject.toml", home)  # which makes a missing kernel an error
    log = run(home / "bin/python", "-m", "pytest", "-q", *EVERY_OPERATOR, cwd=home, **bare)
    print(f"prebuilt wheel: with no compiler, {log.strip().splitlines()[-1]}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.install_check", description=__doc__)
    parser.add_argument("--all-isas", action="store_true", help="prebuild each instruction set")
    parser.add_argument("--wheel", type=Path, help="only check this one, from `make wheel`")
    args = parser.parse_args()
    isas = libraries.all_isas() if args.all_isas or args.wheel else [libraries.chosen_isa()]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        if args.wheel:
            return check_prebuilt(args.wheel.absolute(), isas, work)
        check("wheel", build("wheel", work / "a"), work)
        check("sdist", build("sdist", work / "b"), work)
        check("git", f"git+{ROOT.as_uri()}", work)
        prebuild = {"TORCH_PADDLE_OPS_PREBUILD": "1", "TORCH_PADDLE_OPS_CPU": " ".join(isas)}
        check_prebuilt(build("wheel", work / "c", "--no-isolation", **prebuild), isas, work)


if __name__ == "__main__":
    main()
