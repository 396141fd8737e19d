"""Reports the NEON inner loops' instructions, spills and cycles in llvm-mca's model of a core.

This is a model, not a measurement. It fails if the float32 GEMM loop spills, or falls below 90% of
the model's multiply-add peak. It needs Debian's `llvm`, and the compiler of `make test-arm`.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from functools import cache

from .arm import COMPILER
from .builder import libraries, sources

# Each loop's source file, and a part of its function's mangled name.
LOOPS = {
    "float32 GEMM": ("contraction/packed", "multiply_stripIfLi6E"),
    "float64 GEMM": ("contraction/packed", "multiply_stripIdLi6E"),
    "float32 matrix times vector": ("contraction/dots", "11reduce_rowsIf"),
    "float64 matrix times vector": ("contraction/dots", "11reduce_rowsId"),
    "float32 vector times matrix": ("contraction/combined_rows", "add_rowsILi8Ef"),
    "float64 vector times matrix": ("contraction/combined_rows", "add_rowsILi8Ed"),
    "float32 tiny product": ("contraction/tiny", "multiply_shortILi4ELb0EDv4_f"),
    "float32 slogdet update": ("linalg/lu/rows", "RowsKernelIfE6update"),
    "float32 broadcast product": ("map/kernels", "run_functorINS_11elementwise8MultiplyEf"),
}
_ARITHMETIC = re.compile(r"^\t(?:fmla|fmls|fmul)\tv", re.MULTILINE)


def output_of(*command: str, given: str | None = None) -> str:
    return subprocess.run(
        command, input=given, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


@cache
def assembly(stem: str) -> str:
    flags = (*libraries.cpu_flags("neon"), libraries.only_dtypes("float32", "float64"))
    source = sources.SOURCES / f"cpu/{stem}.cpp"
    return output_of(COMPILER, *flags, f"-I{sources.SOURCES}", "-S", str(source), "-o", "-")


def busiest_loop(stem: str, function: str) -> str:
    """Of the innermost loops, the one with the most vector arithmetic."""
    bodies = re.findall(rf"^_Z\S*{function}\S*:\n(.*?)\.cfi_endproc", assembly(stem), re.S | re.M)
    text = "".join(bodies)
    labels = {label[1]: label.start() for label in re.finditer(r"^(\.L\d+):", text, re.M)}
    jumps = re.finditer(r"^\t[bct]\S*\t.*?(\.L\d+)\n", text, re.M)
    spans = [(labels[jump[1]], jump.end()) for jump in jumps if labels[jump[1]] < jump.start()]
    innermost = [text[a:b] for a, b in spans if not any(a <= c and d < b for c, d in spans)]
    return max(innermost, key=lambda loop: len(_ARITHMETIC.findall(loop)))


def cycles(loop: str, core: str) -> float:
    report = output_of(
        "llvm-mca", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=1000", given=loop
    )
    return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.arm_loops", description=__doc__)
    parser.add_argument("--core", default="neoverse-n1", help="as llvm-mca's -mcpu names it")
    core, good = parser.parse_args().core, True
    for name, place in LOOPS.items():
        loop = busiest_loop(*place)
        lanes = "4s" if "32" in name else "2d"
        each = (
            cycles(
                "".join(f"fmla v{i}.{lanes}, v30.{lanes}, v31.{lanes}\n" for i in range(24)), core
            )
            / 24
        )
        taken, spills = cycles(loop, core), loop.count("[sp")
        share = len(_ARITHMETIC.findall(loop)) * each / taken
        instructions = len(re.findall(r"^\t[a-z]", loop, re.M))
        print(f"{name}: {instructions} instructions, {spills} spills, {taken:.1f} cycles, ", end="")
        print(f"{share:.0%} of the peak")
        good &= name != "float32 GEMM" or (spills == 0 and share >= 0.9)
    if not good:
        sys.exit("the float32 GEMM loop spills, or is below 90% of the modelled peak")


if __name__ == "__main__":
    main()
