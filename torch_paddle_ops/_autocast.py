"""Autocast rules: our operators change precision as their counterparts in torch do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_KEYS = {"cpu": "AutocastCPU", "cuda": "AutocastCUDA", "xpu": "AutocastXPU", "mps": "AutocastMPS"}
_library = torch.library.Library("paddle_ops", "IMPL")


def _register(name: str, choose: Callable[[str], torch.dtype]) -> None:
    op = getattr(torch.ops.paddle_ops, name).default

    def rule_for(device: str, key: str) -> Callable[..., Any]:
        keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))

        def cast(value: Any) -> Any:
            eligible = (
                isinstance(value, Tensor)
                and value.is_floating_point()
                and value.dtype != torch.float64
                and value.device.type == device
            )
            return value.to(choose(device)) if eligible else value

        def rule(*args: Any) -> Any:
            with torch._C._ExcludeDispatchKeyGuard(keys):
                return op(*map(cast, args))

        return rule

    for device, key in _KEYS.items():
        _library.impl(name, rule_for(device, key), key)


for _name in ("matmul", "matmul_v2", "_scaled_matmul_v2", "_vecdot"):
    _register(_name, torch.get_autocast_dtype)
for _name in ("dot", "slogdet", "_slogdet_pair", "_det", "_inv"):
    _register(_name, lambda device: torch.float32)
