"""Small-matrix programs from vision, robotics and simulation, in plain torch.

Each is `program(device, scale, wrap) -> (leaves, forward)`. `forward()` gives real tensors that do
not depend on the sign or order of eigenvectors or singular vectors. The data is drawn on the CPU
from a fixed seed, and is well conditioned. Scale 1 suits one CPU thread, and scale 30 a GPU.

`wrap` is applied to the program's arithmetic, which is one time step where there is a loop. It may
be `torch.compile`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch import distributions as D

Tensors = tuple[Tensor, ...]
Wrap = Callable[[Callable[..., Any]], Callable[..., Any]]
Program = tuple[list[Tensor], Callable[[], Tensors]]

LOG_2PI = math.log(2 * math.pi)


def _normal(seed: int) -> Callable[..., Tensor]:
    generator = torch.Generator().manual_seed(seed)
    return lambda *shape, dtype=torch.float32: torch.randn(shape, generator=generator, dtype=dtype)


def _leaves(device: str, *tensors: Tensor) -> list[Tensor]:
    return [t.to(device).contiguous().requires_grad_() for t in tensors]


def _count(n: int, scale: float) -> int:
    return max(1, round(n * scale))


def _rotation(quaternion: Tensor) -> Tensor:
    w, x, y, z = F.normalize(quaternion, dim=-1).unbind(-1)
    entries = [
        1 - 2 * (y * y + z * z),
        2 * (x * y - w * z),
        2 * (x * z + w * y),
        2 * (x * y + w * z),
        1 - 2 * (x * x + z * z),
        2 * (y * z - w * x),
        2 * (x * z - w * y),
        2 * (y * z + w * x),
        1 - 2 * (x * x + y * y),
    ]
    return torch.stack(entries, -1).unflatten(-1, (3, 3))


def _eye(n: int, like: Tensor) -> Tensor:
    return torch.eye(n, dtype=like.dtype, device=like.device)


def _kalman_step(
    x: Tensor, cov: Tensor, z: Tensor, A: Tensor, H: Tensor, Q: Tensor, R: Tensor
) -> Tensors:
    x = A @ x
    cov = A @ cov @ A.mT + Q
    y = z - H @ x
    L = torch.linalg.cholesky(H @ cov @ H.mT + R)
    K = torch.cholesky_solve(H @ cov, L).mT
    white = torch.linalg.solve_triangular(L, y, upper=False)
    loglik = -0.5 * (white.square().sum((-2, -1)) + 3 * LOG_2PI) - L.diagonal(
        dim1=-2, dim2=-1
    ).log().sum(-1)
    keep = _eye(6, x) - K @ H
    return x + K @ y, keep @ cov @ keep.mT + K @ R @ K.mT, loglik


def kalman(device: str, scale: float, wrap: Wrap) -> Program:
    """Constant-velocity trackers with learned noise; Cholesky gain and Joseph update, 10 steps."""
    core = wrap(_kalman_step)
    normal, n, steps = _normal(1), _count(2048, scale), 10
    A = torch.eye(6) + 0.1 * torch.diag(torch.ones(3), 3)
    z = (
        0.1 * torch.arange(steps).view(-1, 1, 1, 1) * normal(n, 3, 1) + 0.3 * normal(steps, n, 3, 1)
    ).to(device)
    leaves = _leaves(
        device,
        A,
        torch.eye(3, 6) + 0.05 * normal(3, 6),
        -2 + 0.2 * normal(n, 6),
        -1 + 0.2 * normal(n, 3),
        0.1 * normal(n, 6, 1),
        0.1 * normal(n, 6),
    )

    def forward() -> Tensors:
        A, H, log_q, log_r, x, log_p = leaves
        Q, R, cov = (torch.diag_embed(t.exp()) for t in (log_q, log_r, log_p))
        total = 0
        for measurement in z:
            x, cov, loglik = core(x, cov, measurement, A, H, Q, R)
            total = total + loglik
        return total, x, cov

    return leaves, forward


class _Polar(torch.autograd.Function):
    """The rotation of F = R S, for det F > 0. Autograd through svd would give NaN at F = I."""

    @staticmethod
    def forward(ctx: Any, deformation: Tensor) -> Tensor:
        U, sigma, Vh = torch.linalg.svd(deformation)
        ctx.save_for_backward(U, sigma, Vh)
        return U @ Vh

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        U, sigma, Vh = ctx.saved_tensors
        M = U.mT @ grad @ Vh.mT
        return U @ ((M - M.mT) / (sigma[..., None] + sigma[..., None, :])) @ Vh


def _mpm_step(
    x: Tensor,
    v: Tensor,
    C: Tensor,
    Fe: Tensor,
    mu: Tensor,
    lam: Tensor,
    offsets: Tensor,
    cells: int,
    dt: float,
) -> Tensors:
    base = (x * cells - 0.5).floor()
    fx = x * cells - base
    w = torch.stack([0.5 * (1.5 - fx) ** 2, 0.75 - (fx - 1) ** 2, 0.5 * (fx - 0.5) ** 2], 1)
    weight = (w[:, :, None, None, 0] * w[:, None, :, None, 1] * w[:, None, None, :, 2]).reshape(
        -1, 27, 1
    )
    dpos = (offsets - fx[:, None]) / cells
    node = base.long()[:, None] + offsets
    index = ((node[..., 0] * cells + node[..., 1]) * cells + node[..., 2]).flatten()

    J = torch.linalg.det(Fe)[:, None, None]
    stress = 2 * mu * (Fe - _Polar.apply(Fe)) @ Fe.mT + lam * J * (J - 1) * _eye(3, x)
    affine = C - dt * 4 * cells**2 * stress
    momentum = weight * (v[:, None] + dpos @ affine.mT)
    grid = x.new_zeros(cells**3, 4).index_add(
        0, index, torch.cat([momentum, weight], -1).flatten(0, 1)
    )
    grid_v = grid[:, :3] / (grid[:, 3:] + 1e-3)

    near = weight * grid_v.index_select(0, index).view(-1, 27, 3)
    v = near.sum(1)
    C = 4 * cells**2 * near.mT @ dpos
    return x + dt * v, v, C, Fe + dt * C @ Fe


def mpm_corotated(device: str, scale: float, wrap: Wrap) -> Program:
    """Four MLS-MPM substeps of a fixed-corotated jelly, from F = I."""
    core = wrap(_mpm_step)
    normal, n = _normal(2), _count(4096, scale)
    cells = max(8, round(2 * (n / 8) ** (1 / 3)))
    x = 0.25 + 0.5 * torch.special.ndtr(normal(n, 3))
    offsets = torch.cartesian_prod(*[torch.arange(3)] * 3).to(device)
    leaves = _leaves(
        device,
        torch.sin(9 * x.roll(1, -1)) + torch.cos(7 * x),
        3 + 0.1 * normal(n, 1, 1),
        3 + 0.1 * normal(n, 1, 1),
    )
    start = x.to(device)

    def forward() -> Tensors:
        v, log_mu, log_lam = leaves
        x, C, Fe = start, v.new_zeros(n, 3, 3), _eye(3, v).repeat(n, 1, 1)
        for _ in range(4):
            x, v, C, Fe = core(
                x, v, C, Fe, log_mu.exp(), log_lam.exp(), offsets, cells, 0.03 / cells
            )
        return x, v, Fe

    return leaves, forward


def _patches(normal: Callable[..., Tensor], n: int, k: int, spread: list[float]) -> Tensor:
    """Centred patches whose covariance has exactly these standard deviations, in random frames."""
    points = normal(n, k, 3)
    points = torch.linalg.qr(points - points.mean(1, keepdim=True)).Q * k**0.5
    return points * torch.tensor(spread) @ _rotation(normal(n, 4))


def _normals(neighbours: Tensor) -> Tensors:
    centred = neighbours - neighbours.mean(1, keepdim=True)
    values, vectors = torch.linalg.eigh(centred.mT @ centred / neighbours.shape[1])
    normal = vectors[..., 0]
    return normal[:, :, None] * normal[:, None, :], values[:, 0] / values.sum(-1)


def normals(device: str, scale: float, wrap: Wrap) -> Program:
    """PCA normals (as n n^T) and surface variation, from 16 neighbours of each point."""
    core = wrap(_normals)
    normal, n = _normal(5), _count(32768, scale)
    leaves = _leaves(device, _patches(normal, n, 16, [1.0, 0.7, 0.1]) + normal(n, 1, 3))
    return leaves, lambda: core(*leaves)


def _projection_jacobian(p: Tensor, focal: float) -> Tensor:
    x, y, z = p.unbind(-1)
    o = torch.zeros_like(z)
    return torch.stack(
        [focal / z, o, -focal * x / z**2, o, focal / z, -focal * y / z**2], -1
    ).unflatten(-1, (2, 3))


def _splat_einsum(
    means: Tensor, quaternions: Tensor, log_scales: Tensor, W: Tensor, t: Tensor
) -> Tensors:
    M = _rotation(quaternions) * log_scales.exp()[:, None, :]
    p = torch.einsum("cij,nj->cni", W, means) + t[:, None]
    J = _projection_jacobian(p, 500.0)
    cov = torch.einsum("cij,njk,clk->cnil", W, torch.einsum("nij,nkj->nik", M, M), W)
    cov = torch.einsum("cnij,cnjk,cnlk->cnil", J, cov, J)
    blurred = cov + 0.3 * _eye(2, cov)
    compensation = (torch.linalg.det(cov) / torch.linalg.det(blurred)).sqrt()
    return p[..., :2] / p[..., 2:], torch.linalg.inv(blurred), compensation


def splat_einsum(device: str, scale: float, wrap: Wrap) -> Program:
    """EWA projection of Gaussians into two cameras: centres, conics and anti-aliasing factors."""
    core = wrap(_splat_einsum)
    normal, n = _normal(6), _count(32768, scale)
    leaves = _leaves(
        device,
        normal(n, 3).clamp(-2, 2),
        normal(n, 4),
        -4 + 0.3 * normal(n, 3),
        _rotation(normal(2, 4)),
        torch.tensor([0.0, 0, 8]) + 0.2 * normal(2, 3),
    )
    return leaves, lambda: core(*leaves)


def _turns(q: Tensor) -> Tensor:
    c, s, o = q.cos(), q.sin(), torch.zeros_like(q)
    turns = torch.stack([c, -s, o, o, s, c, o, o, o, o, o + 1, o, o, o, o, o + 1], -1)
    return turns.unflatten(-1, (4, 4))


def _ik_step(q: Tensor, target: Tensor, links: Tensor) -> Tensor:
    frames = []
    for local in (links @ _turns(q)).unbind(1):
        frames.append(frames[-1] @ local if frames else local)
    tip, frames = frames[-1], torch.stack(frames, 1)
    axes, origins = frames[..., :3, 2], frames[..., :3, 3]
    J = torch.cat([torch.linalg.cross(axes, tip[:, None, :3, 3] - origins), axes], -1).mT
    E = target[:, :3, :3] @ tip[:, :3, :3].mT
    turn = 0.5 * torch.stack(
        [E[:, 2, 1] - E[:, 1, 2], E[:, 0, 2] - E[:, 2, 0], E[:, 1, 0] - E[:, 0, 1]], -1
    )
    error = torch.cat([target[:, :3, 3] - tip[:, :3, 3], turn], -1)[..., None]
    return q + (J.mT @ torch.linalg.solve(J @ J.mT + 0.05 * _eye(6, J), error))[..., 0]


def inverse_kinematics(device: str, scale: float, wrap: Wrap) -> Program:
    """Three damped least-squares steps for a 7-joint arm, differentiated by target and links."""
    core = wrap(_ik_step)
    normal, n = _normal(8), _count(4096, scale)
    links = torch.eye(4).repeat(7, 1, 1)
    links[:, :3, :3], links[:, :3, 3] = _rotation(normal(7, 4)), 0.2 * normal(7, 3)
    goal, target = normal(n, 7), torch.eye(4)
    for local in (links @ _turns(goal)).unbind(1):
        target = target @ local
    leaves = _leaves(device, goal + 0.1 * normal(n, 7), target, links)

    def forward() -> Tensors:
        q, target, links = leaves
        for _ in range(3):
            q = core(q, target, links)
        return (q,)

    return leaves, forward


def _mvdr(spectrum: Tensor, speech_logits: Tensor, noise_logits: Tensor) -> Tensors:
    def psd(logits: Tensor) -> Tensor:
        mask = logits.sigmoid()
        mask = mask / mask.sum(-1, keepdim=True)
        return torch.einsum("bfct,bfet->bfce", spectrum * mask[:, :, None], spectrum.conj())

    def trace(m: Tensor) -> Tensor:
        return m.diagonal(dim1=-2, dim2=-1).sum(-1)[..., None, None]

    speech, noise = psd(speech_logits), psd(noise_logits)
    ratio = torch.linalg.solve(
        noise + 1e-3 * trace(noise).real * _eye(noise.shape[-1], noise), speech
    )
    weights = (ratio / trace(ratio))[..., 0]
    return (torch.view_as_real(torch.einsum("bfc,bfct->bft", weights.conj(), spectrum)),)


def mvdr(device: str, scale: float, wrap: Wrap) -> Program:
    """Souden's mask-based MVDR: 257 frequencies, 100 frames, complex64."""
    core = wrap(_mvdr)
    normal, n, c, microphones = _normal(10), _count(8, scale), torch.complex64, 8
    active = normal(n, 257, 100) > 0
    speech = (
        normal(n, 257, microphones, 1, dtype=c)
        * (active * normal(n, 257, 100, dtype=c))[:, :, None]
    )
    spectrum = (speech + 0.5 * normal(n, 257, microphones, 100, dtype=c)).to(device)
    logits = 4.0 * active - 2
    leaves = _leaves(device, logits + normal(n, 257, 100), -logits + normal(n, 257, 100))
    return leaves, lambda: core(spectrum, *leaves)


def _mixture_parameters(features: Tensor, weight: Tensor, bias: Tensor) -> Tensors:
    logits, mean, raw = (
        F.linear(features, weight, bias).unflatten(-1, (-1, 13)).split([1, 3, 9], -1)
    )
    raw = raw.unflatten(-1, (3, 3))
    return (
        logits[..., 0],
        mean,
        raw.tril(-1) + torch.diag_embed(F.softplus(raw.diagonal(dim1=-2, dim2=-1)) + 0.3),
    )


def _mdn_covariance(features: Tensor, weight: Tensor, bias: Tensor, target: Tensor) -> Tensors:
    logits, mean, tril = _mixture_parameters(features, weight, bias)
    normal = D.MultivariateNormal(mean, covariance_matrix=tril @ tril.mT + 0.01 * _eye(3, tril))
    return (D.MixtureSameFamily(D.Categorical(logits=logits), normal).log_prob(target),)


def mdn_covariance(device: str, scale: float, wrap: Wrap) -> Program:
    """A mixture of eight full-covariance 3-D normals for each sample, with validation on."""
    core = wrap(_mdn_covariance)
    normal, n = _normal(11), _count(8192, scale)
    leaves = _leaves(device, normal(n, 64), 0.03 * normal(104, 64), 0.1 * normal(104))
    target = normal(n, 3).to(device)
    return leaves, lambda: core(*leaves, target)


def make_step(leaves: list[Tensor], forward: Callable[[], Tensors]) -> Callable[[], Tensors]:
    """Runs forward and backward, with seeded cotangents, and gives the outputs and gradients."""
    cotangents = []

    def step() -> Tensors:
        outputs = forward()
        if not cotangents:
            normal = _normal(0)
            cotangents.extend(normal(*o.shape).to(o) for o in outputs)
        live = [(o, c) for o, c in zip(outputs, cotangents, strict=True) if o.requires_grad]
        gradients = torch.autograd.grad([o for o, _ in live], leaves, [c for _, c in live])
        return *(o.detach() for o in outputs), *gradients

    return step


PROGRAMS = {
    f.__name__: f
    for f in [
        kalman,
        mpm_corotated,
        normals,
        splat_einsum,
        inverse_kinematics,
        mvdr,
        mdn_covariance,
    ]
}
