"""Every spelling of our functions' arguments that the real Paddle accepts.

`python -m tests.integration.paddle_signatures` prints paddle_signatures.txt, and needs the `paddle`
extra. Each line has a function, its positional parameters in order, and then its keywords. An alias
is written as `alias=parameter`.
"""

import inspect
from operator import attrgetter

# Ours, where docs/porting.md gives another name than Paddle's.
RENAMED = {"mm": "matmul", "bmm": "matmul", "mv": "matmul", "inverse": "linalg.inv"}
SAME = """
    matmul dot vecdot linalg.matmul linalg.vecdot linalg.det linalg.slogdet linalg.inv
    linalg.solve linalg.cholesky linalg.cholesky_solve linalg.triangular_solve linalg.qr
    linalg.eigh linalg.eigvalsh linalg.svd linalg.svdvals linalg.pinv
    compat.slogdet add subtract multiply divide floor_divide remainder mod floor_mod pow maximum
    minimum fmax fmin heaviside where lerp equal not_equal less_than less_equal greater_than
    greater_equal
"""
FUNCTIONS = [*SAME.split(), *RENAMED]
# Decorators and C++ add these, which no signature shows.
ALIASES = ["input", "other", "tensor", "exponent", "mat2", "vec", "end", "A", "B", "dim"]


def example(function, parameter, matrix):
    """An argument, made from a framework's 2x2 matrix."""
    special = {"condition": matrix > 1, "vec": matrix[0], "axis": 0, "name": "a name"}
    special |= {"alpha": 2, "rounding_mode": "floor", "transpose_x": True, "transpose_y": False}
    special |= {"left": False, "upper": True, "transpose": True, "unitriangular": True, "mode": "r"}
    special |= {"UPLO": "U", "full_matrices": True, "rcond": 0.1, "hermitian": True}
    return special.get(parameter, matrix[None] if function == "bmm" else matrix)


def spellings(paddle, function):
    theirs, matrix = attrgetter(function)(paddle), paddle.eye(2) + 1
    described = paddle.matmul if function == "linalg.matmul" else theirs  # that one is built in
    parameters = inspect.signature(described).parameters
    positional = [name for name, p in parameters.items() if p.kind != p.KEYWORD_ONLY]
    given = {name: example(function, name, matrix) for name in positional if name != "out"}

    def accepts(alias, parameter):
        try:
            theirs(**{alias if name == parameter else name: v for name, v in given.items()})
        except (TypeError, ValueError):
            return False
        return True

    aliases = [f"{a}={p}" for a in ALIASES for p in given if a not in parameters and accepts(a, p)]
    return [*positional, "*", *(name for name in parameters if name not in positional), *aliases]


if __name__ == "__main__":
    import paddle

    for name in FUNCTIONS:
        print(name, *spellings(paddle, name))
