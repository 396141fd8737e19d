"""Special values through every elementwise function, by every route.

The reference is docs/operators.md, and then C's pow and Python's operators in float64, rounded
once.
"""

import ctypes
import ctypes.util
import functools
import math
import operator
import random
from dataclasses import dataclass

import numpy as np
import torch

import torch_paddle_ops as P

from ..helpers import FLOATS
from ..integration.programs import Model, through_onnx

INF, NAN = math.inf, math.nan
WHOLE = [torch.uint8, torch.int8, torch.int32, torch.int64]
_c_pow = ctypes.CDLL(ctypes.util.find_library("m")).pow
_c_pow.restype, _c_pow.argtypes = ctypes.c_double, [ctypes.c_double] * 2


def divide(x, y):
    return x / y if y else x * math.copysign(INF, y)


def power(x, y):
    if isinstance(x, float) or isinstance(y, float):
        return _c_pow(x, y)
    return pow(x, y, 2**64) if y >= 0 else x ** (y % 2) if abs(x) == 1 else 0


def linear(formula, x, y):
    """Float64 has no wider type, so its operands are halved if they overflow on the way."""
    plain = formula(x, y)
    return plain if isinstance(plain, int) or math.isfinite(plain) else 2 * formula(x / 2, y / 2)


def lerp(weight):
    def reference(x, y):
        ends = {0: x, 1: y}
        return ends.get(weight, linear(lambda x, y: x + weight * (y - x), x, y))

    return Function(lambda x, y: P.lerp(x, y, weight), reference, ulps=4, cancels=1 + abs(weight))


@dataclass(frozen=True)
class Function:
    ours: object
    reference: object
    ulps: float = 0
    cancels: float = 0  # the error is then relative to this many times the operands
    signs_zero: bool = True
    plain: object = None  # in plain torch, if a compiler or a runtime may get that wrong too


def extreme(choose):
    return lambda x, y: NAN if x != x or y != y else choose(x, y)


def chooses(condition):
    return lambda x, y: torch.where(condition(x, y), x, y)


FUNCTIONS = {
    "add": Function(P.add, operator.add, plain=operator.add),
    "subtract": Function(P.subtract, operator.sub, plain=operator.sub),
    "multiply": Function(P.multiply, operator.mul, plain=operator.mul),
    "divide": Function(P.divide, divide, plain=operator.truediv),
    "floor_divide": Function(
        P.floor_divide,
        lambda x, y: x // y if y else divide(x, y),
        plain=lambda x, y: (x / y).floor(),
    ),
    "remainder": Function(P.remainder, lambda x, y: x % y if y else NAN),
    "divmod": Function(lambda x, y: P.divmod(x, y)[1], lambda x, y: x % y if y else NAN),
    "pow": Function(P.pow, power, ulps=4, plain=operator.pow),
    "maximum": Function(P.maximum, extreme(max), signs_zero=False),
    "minimum": Function(P.minimum, extreme(min), signs_zero=False),
    "fmax": Function(
        P.fmax,
        lambda x, y: x if x >= y or y != y else y,
        plain=chooses(lambda x, y: (x >= y) | (y != y)),
    ),
    "fmin": Function(
        P.fmin,
        lambda x, y: x if x <= y or y != y else y,
        plain=chooses(lambda x, y: (x <= y) | (y != y)),
    ),
    "heaviside": Function(
        P.heaviside,
        lambda x, y: y if x == 0 else int(x > 0),
        plain=lambda x, y: torch.where(torch.as_tensor(x == 0), y, (x > 0) * 1.0),
    ),
    "equal": Function(P.equal, operator.eq),
    "not_equal": Function(P.not_equal, operator.ne),
    "less_than": Function(P.less_than, operator.lt),
    "less_equal": Function(P.less_equal, operator.le),
    "greater_than": Function(P.greater_than, operator.gt),
    "greater_equal": Function(P.greater_equal, operator.ge),
    "where": Function(
        lambda x, y: P.where(P.less_than(x, y), x, y),
        lambda x, y: x if x < y else y,
        plain=chooses(operator.lt),
    ),
    "alpha": Function(
        lambda x, y: P.subtract(x, y, alpha=2),
        lambda x, y: linear(lambda x, y: x - 2 * y, x, y),
        plain=lambda x, y: x - 2 * y,
    ),
}
OF_FLOATS = FUNCTIONS | {f"lerp at {weight}": lerp(weight) for weight in (0, 0.5, 0.75, 1, -1.5)}
OF_INTEGERS = FUNCTIONS | {
    "divide": Function(
        lambda x, y: P.divide(x, y, rounding_mode="trunc"),
        lambda x, y: abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1),
    )
}
EXPONENTS = [-4, -2.5, -1, -0.5, 0.5, 1.5, 3]  # which take a short cut as constants


def special_values(dtype, rng):
    """The ends of the range, values at which rounding changes, and a few drawn from all of it."""
    if dtype in WHOLE:
        info = torch.iinfo(dtype)
        sizes = [0, 1, 2, 3, 10, 39, 2**24 + 1, 123456789, 2**53 + 1, info.max, -info.min]
        sizes += [rng.getrandbits(rng.randrange(1, info.bits)) for _ in range(4)]
        return sorted({v for size in sizes for v in (size, -size) if info.min <= v <= info.max})
    info = torch.finfo(dtype)
    least, most = math.log2(info.tiny * info.eps), math.log2(info.max)
    sizes = [0, 2**least, info.tiny, 0.1, 0.5, 1, 1.5, 2, 3, 6, 2 / info.eps + 6, info.max, INF]
    sizes += [2 ** (round(most) // 4 + 1), *(2 ** rng.uniform(least, most) for _ in range(3))]
    values = [NAN, *sizes, *(-float(size) for size in sizes)]
    return torch.tensor(values, dtype=torch.float64).to(dtype).tolist()


def drawn_numbers(dtype, rng):
    """Python's and NumPy's. Beside 16-bit floats, they keep the precision of a float32."""
    if dtype in WHOLE:
        values = [v for v in special_values(dtype, rng) if v]
        return [rng.choice(values), np.int64(rng.choice(values))]
    wide = torch.promote_types(dtype, torch.float32)
    values = special_values(wide, rng)
    spellings = [np.float64, np.array, np.float32 if wide == torch.float32 else np.float64]
    fixed = [rng.choice([0.0, -0.0]), rng.choice([1.0, 257, 65536.0])]
    return [*fixed, rng.choice(values), rng.choice(spellings)(rng.choice(values))]


class Problem:
    """Every function on all pairs of special values, and with numbers on either side."""

    def __init__(self, seed, dtype, device):
        rng = random.Random(seed)
        self.dtype, self.values = dtype, special_values(dtype, rng)
        self.functions = OF_INTEGERS if dtype in WHOLE else OF_FLOATS
        self.calls = [(name, "x", "y") for name in self.functions]
        for name in self.functions:
            number = rng.choice(drawn_numbers(dtype, rng))
            self.calls.append((name, "x", number) if rng.random() < 0.7 else (name, number, "y"))
        for number in [0, 1] if dtype in WHOLE else [0.0, -0.0, 1.0]:  # which compilers fold away
            self.calls += [(name, "x", number) for name in ("add", "subtract", "multiply")]
        if dtype not in WHOLE:
            self.calls += [("pow", "x", exponent) for exponent in EXPONENTS]
        self.plain_calls = [[v if isinstance(v, str) else float(v) for v in c] for c in self.calls]
        pairs = [(x, y) for x in self.values for y in self.values if y or dtype not in WHOLE]
        self.columns = dict(zip("xy", zip(*pairs, strict=True), strict=True))
        self.operands = [torch.tensor(c, dtype=dtype, device=device) for c in self.columns.values()]

    def program(self, x, y):
        return [
            self.functions[name].ours(
                x if isinstance(a, str) else a, y if isinstance(b, str) else b
            )
            for name, a, b in self.calls
        ]

    def plain_program(self, x, y):
        """In float32 at least, as ours. It leaves out what has no plain spelling."""
        wide = torch.promote_types(self.dtype, torch.float32)
        tensors, results = {"x": x.to(wide), "y": y.to(wide)}, []
        for name, *operands in self.plain_calls:
            if plain := self.functions[name].plain:
                given = (tensors[v] if isinstance(v, str) else v for v in operands)
                results.append(plain(*given).to(self.dtype))
        return results

    def columns_of(self, call):
        number, count = int if self.dtype in WHOLE else float, len(self.operands[0])
        return [self.columns[v] if isinstance(v, str) else [number(v)] * count for v in call[1:]]

    def judge(self, call, result):
        """Where a result is wrong, and what it should be."""
        function, (x, y) = self.functions[call[0]], self.columns_of(call)
        expected = self._rounded(list(map(function.reference, x, y)))
        assert result.dtype == expected.dtype, f"{call} is {result.dtype}"
        return self._compare(function, result.cpu(), expected, x, y), expected

    def _rounded(self, exact):
        if isinstance(exact[0], bool):
            return torch.tensor(exact)
        if self.dtype in WHOLE:
            return torch.tensor([(v + 2**63) % 2**64 - 2**63 for v in exact]).to(self.dtype)
        computed = torch.promote_types(self.dtype, torch.float32)  # as the docs say of 16 bits
        return torch.tensor(exact, dtype=torch.float64).to(computed).to(self.dtype)

    def _compare(self, function, actual, expected, x, y):
        if not expected.is_floating_point():
            return actual != expected
        info, actual, expected = torch.finfo(self.dtype), actual.double(), expected.double()
        sizes = torch.tensor([x, y], dtype=torch.float64).abs().amax(0).nan_to_num(0, 0)
        scale = (
            torch.maximum(expected.abs(), sizes).clamp(max=info.max) if function.cancels else None
        )
        scale = expected.abs().nan_to_num(0, 0) if scale is None else scale.nan_to_num(0)
        allowed = function.ulps * max(1, function.cancels) * info.eps * (scale + info.tiny)
        same = (actual == expected) | (actual.isnan() & expected.isnan())
        flipped = (expected == 0) & (actual.signbit() != expected.signbit())
        is_close = same | ((actual - expected).abs() <= allowed)
        return ~is_close | (same & flipped & (function.signs_zero and not function.cancels))


def eager(program, operands):
    return program(*operands)


def inductor(program, operands):
    torch.compiler.reset()
    return torch.compile(program, fullgraph=True)(*operands)


def lowered(program, operands):
    exported = torch.export.export(Model(program), tuple(operands))
    return exported.run_decompositions(P.decompositions()).module()(*operands)


def onnxruntime(program, operands):
    operands = tuple(operand.cpu() for operand in operands)
    return through_onnx(program, operands, operands)


ROUTES = {route.__name__: route for route in (eager, inductor, lowered, onnxruntime)}
DTYPES = [*FLOATS, *WHOLE]


def with_the_other_zero(call):
    """The ONNX exporter keeps one constant for 0.0 and -0.0, whichever a program has first."""
    return [-float(v) if not isinstance(v, str) and v == 0 else v for v in call]


def faults(seed, route, dtype, device):
    """An example from each call that went wrong: first ours, and then those where the same program
    in plain torch goes wrong by the same route."""
    problem, run, ours, shared = Problem(seed, dtype, device), ROUTES[route], [], []

    @functools.cache
    def plain_results():
        calls = [i for i, call in enumerate(problem.calls) if problem.functions[call[0]].plain]
        return dict(zip(calls, run(problem.plain_program, problem.operands), strict=True))

    for i, result in enumerate(run(problem.program, problem.operands)):
        call = problem.calls[i]
        wrong, expected = problem.judge(call, result)
        in_torch = torch.zeros_like(wrong)
        if wrong.any() and route != "eager" and dtype in FLOATS and i in plain_results():
            in_torch = problem.judge(call, plain_results()[i])[0]
        if route == "onnxruntime" and dtype in FLOATS:
            in_torch |= ~problem.judge(with_the_other_zero(call), result)[0]
        for found, places in [(ours, wrong & ~in_torch), (shared, wrong & in_torch)]:
            for at in places.nonzero()[:1, 0].tolist():
                x, y = (column[at] for column in problem.columns_of(call))
                found.append(
                    f"{call} of {x}, {y} is {result[at].item()}, not {expected[at].item()}"
                )
    return ours, shared


def check_seed(seed, device):
    """Compiling and exporting take seconds, so most seeds are eager."""
    slow = [route for route in ROUTES if route != "eager"]
    route = slow[seed // 20 % len(slow)] if seed % 20 == 0 else "eager"
    device = "cpu" if route == "onnxruntime" else device
    takes = [dtype for dtype in DTYPES if dtype != torch.bfloat16 or route != "onnxruntime"]
    dtype = random.Random(seed).choice(takes)
    found, _ = faults(seed, route, dtype, device)
    assert not found, f"seed {seed} on {device}, {route}, {dtype}: {found}"
