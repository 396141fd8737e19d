"""The rules of docs/architecture.md about which code may use what."""

import ast
import re

from ..helpers import ROOT

PACKAGE, SOURCES = ROOT / "torch_paddle_ops", ROOT / "csrc"
# The folders of csrc that each one may include, besides itself.
MAY_INCLUDE = {
    "core": set(),
    "plan": {"core"},
    "math": {"core", "plan"},
    "arm": {"core"},
    "cpu": {"core", "plan", "math", "arm"},
    "cuda": {"core", "plan", "math"},
    "ops": {"core", "plan", "math", "cuda", "ATen", "c10", "torch", "pybind11"},
}


def private_names_of_torch(source):
    nodes = list(ast.walk(ast.parse(source)))
    names = [ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)]
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names += [module + alias.name for alias in node.names]
    return {name for name in names if re.match(r"torch\.(?!ops\.)(\w+\.)*_[A-Za-z]", name)}


def test_one_module_uses_torchs_private_api():
    users = [path for path in PACKAGE.rglob("*.py") if private_names_of_torch(path.read_text())]
    assert users == [PACKAGE / "_torch_private.py"]


def test_each_layer_includes_only_those_below_it():
    for layer, allowed in MAY_INCLUDE.items():
        text = "".join(path.read_text() for path in (SOURCES / layer).rglob("*.*"))
        included = set(re.findall(r'#include ["<](\w+)/', text))
        assert included - {layer, "sys"} <= allowed, layer


def test_the_operators_include_no_cuda_kernel():
    text = "".join(path.read_text() for path in (SOURCES / "ops").rglob("*.*"))
    assert set(re.findall(r'#include ["<]cuda/(\w+)', text)) == {"jit"}
