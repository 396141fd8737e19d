"""Compiles a covering set of the CUDA kernels' instances, and fails at any warning.

The instances are those that the real planners and launchers ask for, when the tests' problems run
on a mock GPU. So a new kernel is covered as soon as one of those problems reaches it.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch

from tests.contraction.test_tables import CUDA, unpack
from tests.differential import SPECIALISED, check_seed
from tests.differential.draw import derivatives
from tests.mock_gpu import mock_gpu
from torch_paddle_ops import _thresholds, linalg, matmul
from torch_paddle_ops._build import instances, nvrtc, toolchain
from torch_paddle_ops._build.instances import Instance

from .census import cuda_templates, template_of

SEEDS = range(2500)
HOPPER = 90  # it has kernels that no other GPU gets
ENOUGH = 8  # instances of one template, after which only new types earn another


def launched(capability: int) -> list[Instance]:
    with mock_gpu(capability) as gpu:
        gpu.skip_compiling()
        for seed in SEEDS:
            try:
                check_seed(seed, "cpu", specialise_every=2)
            except AssertionError as error:
                if not isinstance(error.__cause__, AssertionError):  # wrong values are expected
                    raise
        with _thresholds.limits("cpu", **SPECIALISED):
            for _, sample, dtype in (unpack(*row) for row in CUDA.values()):
                matmul(*sample.operands(dtype, "cpu"), *sample.flags)
        # A random problem of linalg ends at its first wrong value, before any derivative.
        for x in map(torch.eye, (3, 5)):
            derivatives(linalg.inv, [x], x, [x])
            derivatives(linalg.det, [x], x[0, 0], [x])
            only_r = partial(linalg.qr, mode="r")
            for factor in (linalg.cholesky, only_r, linalg.eigvalsh, linalg.svdvals):
                factor(x.clone().requires_grad_()).sum().backward()
        return gpu.asked


def _kind(type_name: str) -> str:
    """Element types of one kind take the same branches of a functor."""
    integers = re.sub(r"(unsigned )?\b(int|long)\b", "integer", type_name)
    return re.sub(r"float|double|paddle_ops::(Half|BFloat16)", "real", integers)


def _traits(instance: Instance) -> tuple[set[object], set[object]]:
    """What an instance tries out: of its types, and of its integers."""
    arguments = re.findall(r"(?:[^,<>]|<.*?>(?=,|::|$))+", instance.name.partition("<")[2][:-1])
    numbers = [int(word) for word in arguments if re.fullmatch(r"-?\d+", word)]
    types = arguments[: len(arguments) - len(numbers)]
    sizes = [number.bit_length() for number in numbers]
    return {*enumerate(types), tuple(map(_kind, types))}, {*enumerate(sizes)}


def _cover(of_one_template: list[Instance]) -> list[Instance]:
    chosen: list[Instance] = []
    untried = {instance: _traits(instance) for instance in of_one_template}
    while True:
        weight = len(chosen) < ENOUGH
        gains = {each: len(types) + weight * len(sizes) for each, (types, sizes) in untried.items()}
        best = max(gains, key=gains.__getitem__)
        if not gains[best]:
            return chosen
        chosen.append(best)
        tried = set.union(*untried[best])
        untried = {each: (types - tried, sizes - tried) for each, (types, sizes) in untried.items()}


def covering(asked: list[Instance]) -> list[Instance]:
    by_template = defaultdict(list)
    for instance in asked:
        by_template[template_of(instance)].append(instance)
    return [instance for group in by_template.values() for instance in _cover(group)]


def complaint(instance: Instance) -> str:
    try:
        log = instances.compile_instance(instance).log
    except toolchain.BuildError as error:
        log = str(error)
    return log and f"sm_{instance.capability}, {instance.name}:\n{log}"


def for_oldest_and_newest() -> list[Instance]:
    oldest, newest = min(c for c in nvrtc.capabilities() if c >= 70), nvrtc.capabilities()[-1]
    asked = [covering(launched(capability)) for capability in (oldest, newest, HOPPER)]
    elsewhere = set(map(template_of, asked[0] + asked[1]))
    chosen = asked[0] + asked[1] + [each for each in asked[2] if template_of(each) not in elsewhere]
    if missing := cuda_templates() - set(map(template_of, chosen)):
        sys.exit(f"No problem launches {sorted(missing)}. Add one to tools/cuda_instances.py.")
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.cuda_instances", description=__doc__)
    parser.add_argument("gpus", nargs="*", metavar="sm_XY", help="or all; default: oldest, newest")
    gpus = parser.parse_args().gpus
    torch.set_num_threads(1)
    if gpus == ["all"]:
        gpus = [f"sm_{capability}" for capability in nvrtc.capabilities() if capability >= 70]
    named = [each for gpu in gpus for each in covering(launched(int(gpu.removeprefix("sm_"))))]
    chosen = named or for_oldest_and_newest()
    with ThreadPoolExecutor(toolchain.jobs()) as pool:
        complaints = list(filter(None, pool.map(complaint, chosen)))
    names = ", ".join(f"sm_{c}" for c in sorted({instance.capability for instance in chosen}))
    print(*complaints, f"{names}: {len(chosen)} CUDA kernels, {len(complaints)} failed", sep="\n")
    sys.exit(bool(complaints))


if __name__ == "__main__":
    main()
