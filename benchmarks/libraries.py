"""Training steps of unmodified libraries, which `steps.py` times.

Each needs its library, from the `libraries` extra. The data is synthetic, at real sizes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from .programs import Wrap

Step = Callable[[], tuple[Tensor, ...]]


def _with_gradients(wrap: Wrap, forward: Callable[..., Tensor], *leaves: Tensor) -> Step:
    forward = wrap(forward)
    for leaf in leaves:
        leaf.requires_grad_()

    def step() -> tuple[Tensor, ...]:
        out = forward(*leaves)
        return out, *torch.autograd.grad(out.square().mean(), leaves)

    return step


def smplx(device: str, wrap: Wrap) -> Step:
    """Skinning 32 bodies of SMPL's size."""
    from smplx.lbs import lbs

    random, vertices, joints = partial(torch.randn, device=device), 6890, 24
    parents = [-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21]
    body = (
        random(vertices, 3),
        0.01 * random(vertices, 3, 10),
        0.01 * random(9 * (joints - 1), 3 * vertices),
        random(joints, vertices).softmax(1),
        torch.tensor(parents, device=device),
        random(vertices, joints).softmax(1),
    )
    return _with_gradients(
        wrap,
        lambda shape, pose: lbs(shape, pose, *body)[0],
        random(32, 10),
        0.3 * random(32, 3 * joints),
    )


def pytorch_kinematics(device: str, wrap: Wrap) -> Step:
    """The end of an arm with seven joints, in 4,096 configurations."""
    from pytorch_kinematics import build_serial_chain_from_urdf

    parts = "".join(
        f'<link name="l{i + 1}"/><joint name="j{i}" type="revolute"><parent link="l{i}"/>'
        f'<child link="l{i + 1}"/><origin xyz="0 0.05 0.2" rpy="{1.57 * (-1) ** i} 0 0"/>'
        f'<axis xyz="0 0 1"/><limit lower="-3" upper="3" effort="1" velocity="1"/></joint>'
        for i in range(7)
    )
    urdf = f'<robot name="arm"><link name="l0"/>{parts}</robot>'
    arm = build_serial_chain_from_urdf(urdf, "l7").to(device=device)
    return _with_gradients(
        wrap,
        lambda angles: arm.forward_kinematics(angles).get_matrix()[:, :3, 3],
        torch.randn(4096, 7, device=device),
    )


def pypose(device: str, wrap: Wrap) -> Step:
    """The residuals of a pose graph with 16,384 poses."""
    import pypose as pp

    measured = pp.randn_SE3(16384, sigma=0.3, device=device)
    return _with_gradients(
        wrap,
        lambda twists: (measured.Inv() @ pp.se3(twists).Exp()).Log().tensor(),
        0.3 * torch.randn(16384, 6, device=device),
    )


def geoopt(device: str, wrap: Wrap) -> Step:
    """Stein distances between 65,536 pairs of positive definite 3x3 matrices."""
    from geoopt import SymmetricPositiveDefinite

    roots = torch.randn(2, 65536, 3, 3, device=device)
    x, y = roots @ roots.mT + torch.eye(3, device=device)
    return _with_gradients(wrap, SymmetricPositiveDefinite("SM").dist, x.clone(), y.clone())


def transformers(device: str, wrap: Wrap) -> Step:
    """distilgpt2's architecture with eager attention, on 128 tokens. Its products are dense."""
    from transformers import AutoModelForCausalLM, GPT2Config

    model = AutoModelForCausalLM.from_config(GPT2Config(n_layer=6), attn_implementation="eager")
    model.to(device).eval()
    tokens = torch.randint(model.config.vocab_size, (1, 128), device=device)
    return _with_gradients(wrap, lambda *_: model(tokens).logits, *model.parameters())


LIBRARIES = {f.__name__: f for f in (smplx, pytorch_kinematics, pypose, geoopt, transformers)}
