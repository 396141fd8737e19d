"""PaddlePaddle's operators for PyTorch, with kernels for small and broadcast shapes.

Importing this package registers `torch.ops.paddle_ops`; the first import compiles it.
"""

from ._build import command_line as _command_line

# Python imports a package before it runs its __main__.py, whose commands must not wait for a build.
if not _command_line.is_starting():
    from . import _native  # noqa: F401  (first: the rest needs the operators)

    # isort: split
    from . import _checkpoints, _compile, _rules, _thresholds, autograd, compat, legacy, linalg  # noqa: F401
    from ._build.sources import get_include
    from ._einsum import einsum
    from ._elementwise import (
        add,
        divide,
        divmod,
        equal,
        floor_divide,
        floor_mod,
        fmax,
        fmin,
        greater_equal,
        greater_than,
        heaviside,
        lerp,
        less_equal,
        less_than,
        maximum,
        minimum,
        mod,
        multiply,
        not_equal,
        pow,
        remainder,
        subtract,
        where,
    )
    from ._explain import explain
    from ._prepack import Prepacked, prepack
    from ._products import dot, matmul, vecdot
    from ._reroute import accelerate, disable, enable
    from ._rules.decompositions import decompositions
    from .linalg import slogdet

__version__ = "0.2.0"
__all__ = [
    "Prepacked",
    "accelerate",
    "add",
    "autograd",
    "compat",
    "decompositions",
    "disable",
    "divide",
    "divmod",
    "dot",
    "einsum",
    "enable",
    "equal",
    "explain",
    "floor_divide",
    "floor_mod",
    "fmax",
    "fmin",
    "get_include",
    "greater_equal",
    "greater_than",
    "heaviside",
    "legacy",
    "lerp",
    "less_equal",
    "less_than",
    "linalg",
    "matmul",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "not_equal",
    "pow",
    "prepack",
    "remainder",
    "slogdet",
    "subtract",
    "vecdot",
    "where",
]
