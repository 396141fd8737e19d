"""PaddlePaddle's operators for PyTorch, with kernels for small and broadcast shapes.

Importing this package registers `torch.ops.paddle_ops`; the first import compiles it.
"""

from . import _native  # noqa: F401  (first: the rest needs the operators)

# isort: split
from . import _autocast, _vmap, autograd, compat, legacy, linalg  # noqa: F401
from ._explain import explain
from ._products import matmul
from .linalg import slogdet

__version__ = "0.1.0"
__all__ = ["autograd", "compat", "explain", "legacy", "linalg", "matmul", "slogdet"]
