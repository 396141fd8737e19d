"""The package's build system alone. Importing the whole package would compile its operators."""

import importlib.util
import sys

_spec = importlib.util.find_spec("torch_paddle_ops")
assert _spec
sys.modules.setdefault(_spec.name, importlib.util.module_from_spec(_spec))

from torch_paddle_ops._build import cache, libraries, sources, toolchain  # noqa: E402

__all__ = ["cache", "libraries", "sources", "toolchain"]
