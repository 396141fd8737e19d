"""`python -m torch_paddle_ops info`, `build`, `clean` and `run`."""

from __future__ import annotations

import argparse
import importlib
import runpy
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import torch

from . import __version__
from ._build import cache, instance_cache, libraries, nvrtc, toolchain
from ._build.libraries import Library


def _gpu_architectures() -> list[str]:
    count = 0 if torch.version.hip else torch.cuda.device_count()
    return sorted({"sm_{}{}".format(*torch.cuda.get_device_capability(i)) for i in range(count)})


def _answer_or_remedy(ask: Callable[[], object]) -> object:
    try:
        return ask()
    except toolchain.BuildError as error:
        return f"MISSING: {error}"


def _compiler() -> str:
    command = toolchain.cxx()
    return " ".join([*command, *toolchain.version(command).splitlines()[:1]])


def _built_dtypes(isa: str, family: str) -> str:
    built = [d for d in libraries.DTYPES if cache.find(libraries.cpu_kernels(isa, family, d))]
    return f"built for {', '.join(built)}" if built else "not built"


def _info() -> None:
    isa, gpus = libraries.chosen_isa(), _gpu_architectures()
    rows: dict[str, object] = {
        "torch_paddle_ops": __version__,
        "torch": torch.__version__,
        "python": sys.version.split()[0],
        "threads": torch.get_num_threads(),
        "instruction set": f"{isa} (this processor runs {', '.join(libraries.supported_isas())})",
        "GPUs": ", ".join(gpus) or "none",
        "C++ compiler": _answer_or_remedy(_compiler),
        "Python's headers": _answer_or_remedy(toolchain.python_headers),
        "ninja": _answer_or_remedy(toolchain.ninja),
        "NVRTC": _answer_or_remedy(nvrtc.find) if torch.version.cuda else "not needed",
        "cache": _answer_or_remedy(cache.writable_folder),
        "operators": cache.find(libraries.operators()) or "not built",
        **{family: _built_dtypes(isa, family) for family in libraries.cpu_families()},
    }
    if torch.version.cuda:
        sizes = instance_cache.sizes()
        rows["CUDA launchers"] = cache.find(libraries.cuda_launchers()) or "not built"
        rows["CUDA kernels"] = f"{len(sizes)} compiled, {sum(sizes) / 1e6:.1f} MB"
    for name, value in rows.items():
        print(f"{name:<18} {value}")


def _batches(isas: list[str], with_cuda: bool) -> list[list[Library]]:
    """Every library, in batches that are compiled side by side."""
    cuda = [[libraries.cuda_launchers()]] if with_cuda else []
    return [[libraries.operators()], *map(libraries.all_cpu_kernels, isas), *cuda]


def _build(isas: list[str] | None, into: Path | None) -> None:
    isas = isas or [libraries.chosen_isa()]
    for batch in _batches(
        libraries.all_isas() if "all" in isas else isas, bool(torch.version.cuda)
    ):
        for path in cache.build_all(batch):
            if into:
                into.mkdir(parents=True, exist_ok=True)
            print(shutil.copy(path, into) if into and not into.samefile(path.parent) else path)


def _clean(everything: bool) -> None:
    batches = [] if everything else _batches(libraries.all_isas(), with_cuda=True)
    in_use = {path for batch in batches for library in batch if (path := cache.find(library))}
    sizes = cache.clean(keep=in_use) + (instance_cache.clean() if everything else [])
    print(f"removed {len(sizes)} files, {sum(sizes) / 1e6:.1f} MB")


def _run(script: Path, arguments: list[str], wants_report: bool) -> None:
    """As `python script` would, with its folder first on the path."""
    sys.argv, sys.path[0] = [str(script), *arguments], str(script.resolve().parent)
    # Until now the package has left its operators out: see __init__.py.
    report = importlib.reload(sys.modules["torch_paddle_ops"]).enable()
    from ._report import TimeInTorch

    time_in_torch = TimeInTorch() if wants_report else None
    try:
        runpy.run_path(str(script), run_name="__main__")
    finally:
        if wants_report:
            print(time_in_torch, report, sep="\n\n", file=sys.stderr)


def _script(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"there is no file {text!r}")
    return Path(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m torch_paddle_ops")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="show the versions, the tools and what is built")
    build = commands.add_parser("build", help="compile now, for this machine or for others")
    build.add_argument("--isa", nargs="+", choices=[*libraries.all_isas(), "all"])
    build.add_argument("--into", type=Path, metavar="FOLDER", help="also copy the libraries there")
    clean = commands.add_parser("clean", help="remove libraries that this installation cannot use")
    clean.add_argument("--all", action="store_true", help="remove everything, CUDA kernels too")
    run = commands.add_parser("run", help="run a script with torch's calls rerouted to us")
    run.add_argument(
        "--report", action="store_true", help="list the calls, and the slowest left in torch"
    )
    run.add_argument("script", type=_script)
    run.add_argument("arguments", nargs=argparse.REMAINDER, help="for the script")
    args = parser.parse_args()
    if args.command == "run":
        return _run(args.script, args.arguments, args.report)
    try:
        if args.command == "info":
            _info()
        elif args.command == "clean":
            _clean(args.all)
        else:
            _build(args.isa, args.into)
    except (ImportError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
