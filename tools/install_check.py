"""Installs the package in each way that users do, and runs the demo outside the checkout.

Each way gets a new environment that holds only this one's torch, NumPy and their dependencies.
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
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from .builder import libraries
from .programs import NO_FALLBACK, ROOT

OUTSIDE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command: object, cwd: Path, **environment: str) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, env=OUTSIDE | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def link_distribution(name: str, site: Path) -> None:
    """Makes an installed distribution, and those that it needs, appear in another environment."""
    distribution = metadata.distribution(name)
    tops = {file.parts[0] for file in distribution.files or ()} - {"..", "__pycache__"}
    for top in tops:
        if not os.path.lexists(site / top):
            (site / top).symlink_to(str(distribution.locate_file(top)))
    for needed in map(Requirement, distribution.requires or ()):
        if needed.marker is None or needed.marker.evaluate({"extra": ""}):
            link_distribution(needed.name, site)


def check(label: str, source: object, work: Path, **environment: str) -> None:
    home = work / label
    venv.create(home, symlinks=True)
    python, (site,) = home / "bin/python", home.glob("lib/*/site-packages")
    for name in ("torch", "numpy"):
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


def build(kind: str, into: Path, *options: str, **environment: str) -> Path:
    """From a copy, so that nothing left in the checkout by earlier builds gets in."""
    copy = into.with_name(f"{into.name} sources")
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    run(sys.executable, "-m", "build", f"--{kind}", "-o", into, *options, cwd=copy, **environment)
    (built,) = into.iterdir()
    return built


def check_prebuilt(isas: list[str], work: Path) -> None:
    prebuild = {"TORCH_PADDLE_OPS_PREBUILD": "1", "TORCH_PADDLE_OPS_CPU": " ".join(isas)}
    wheel = build("wheel", work / "c", "--no-isolation", **prebuild)
    held = " ".join(zipfile.ZipFile(wheel).namelist())
    kernels = [library for isa in isas for library in libraries.all_cpu_kernels(isa)]
    if missing := [library.name for library in kernels if library.key not in held]:
        sys.exit(f"the prebuilt wheel lacks {', '.join(missing)}")
    nothing = str(work / "nothing")
    check("prebuilt wheel", wheel, work, PATH=nothing, CXX="", TORCH_PADDLE_OPS_CACHE=nothing)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.install_check", description=__doc__)
    parser.add_argument("--all-isas", action="store_true", help="prebuild each instruction set")
    isas = libraries.all_isas() if parser.parse_args().all_isas else [libraries.chosen_isa()]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        check("wheel", build("wheel", work / "a"), work)
        check("sdist", build("sdist", work / "b"), work)
        check("git", f"git+{ROOT.as_uri()}", work)
        check_prebuilt(isas, work)


if __name__ == "__main__":
    main()
