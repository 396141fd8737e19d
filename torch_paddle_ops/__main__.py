"""`python -m torch_paddle_ops info`, `build` and `run`."""

from __future__ import annotations

import argparse
import re
import runpy
import shutil
import sys
from pathlib import Path

import torch

from . import __version__, enable
from ._build import cache, compiler, libraries


def _gpu_architectures() -> list[str]:
    count = 0 if torch.version.hip else torch.cuda.device_count()
    return sorted({libraries.gpu_architecture(device) for device in range(count)})


def _info() -> None:
    isa = libraries.chosen_isa()
    rows: dict[str, object] = {
        "torch_paddle_ops": __version__,
        "torch": torch.__version__,
        "python": sys.version.split()[0],
        "threads": torch.get_num_threads(),
        "instruction set": f"{isa} (this processor runs {', '.join(libraries.supported_isas())})",
        "operators": cache.find(libraries.operators()),
        "CPU kernels": cache.find(libraries.cpu_kernels(isa)),
        "nvcc": compiler.find_nvcc() or "not found",
        "GPUs": ", ".join(_gpu_architectures()) or "none",
    }
    for architecture in _gpu_architectures():
        missing = "compiled on first use" if compiler.find_nvcc() else "none: ATen's are used"
        rows[f"{architecture} kernels"] = (
            cache.find(libraries.cuda_kernels(architecture)) or missing
        )
    for name, value in rows.items():
        print(f"{name:<18}{value}")


def _build(isas: list[str] | None, architectures: list[str] | None, into: Path | None) -> None:
    if architectures is None:
        architectures = _gpu_architectures() if compiler.find_nvcc() else []
    elif not compiler.find_nvcc():
        raise compiler.BuildError("--cuda needs nvcc: put it on the path, or set CUDA_HOME")
    for library in (
        libraries.operators(),
        *map(libraries.cpu_kernels, isas or [libraries.chosen_isa()]),
        *map(libraries.cuda_kernels, architectures),
    ):
        path = cache.build(library)
        if into:
            into.mkdir(parents=True, exist_ok=True)
            path = Path(shutil.copy(path, into))
        print(path)


def _run(script: Path, arguments: list[str], wants_report: bool) -> None:
    """As `python script` would, with its folder first on the path."""
    sys.argv, sys.path[0] = [str(script), *arguments], str(script.resolve().parent)
    report = enable()
    try:
        runpy.run_path(str(script), run_name="__main__")
    finally:
        if wants_report:
            print(report, file=sys.stderr)


def _script(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"there is no file {text!r}")
    return Path(text)


def _architecture(text: str) -> str:
    if not re.fullmatch(r"sm_\d+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a GPU architecture such as sm_90")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m torch_paddle_ops")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="show the versions, instruction set and libraries in use")
    build = commands.add_parser("build", help="compile now, for this machine or for others")
    build.add_argument("--isa", nargs="+", choices=[*libraries.all_isas(), "all"])
    build.add_argument("--cuda", nargs="+", type=_architecture, metavar="sm_XY")
    build.add_argument("--into", type=Path, metavar="FOLDER", help="also copy the libraries there")
    run = commands.add_parser("run", help="run a script with torch's calls rerouted to us")
    run.add_argument("--report", action="store_true", help="list the calls at the end")
    run.add_argument("script", type=_script)
    run.add_argument("arguments", nargs=argparse.REMAINDER, help="for the script")
    args = parser.parse_args()
    if args.command == "run":
        return _run(args.script, args.arguments, args.report)
    if args.command == "info":
        return _info()
    try:
        isas = libraries.all_isas() if "all" in (args.isa or ()) else args.isa
        _build(isas, args.cuda, args.into)
    except (compiler.BuildError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
