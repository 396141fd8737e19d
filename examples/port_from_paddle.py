"""One block, in PaddlePaddle and ported to torch, on the same weights.

It compares the outputs and every gradient. Paddle comes with the `paddle` extra.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

import torch_paddle_ops as P

BATCH, TOKENS, WIDTH = 4, 6, 8
SHAPES = {
    "x": (BATCH, TOKENS, WIDTH),
    "query": (WIDTH, WIDTH),
    "key": (WIDTH, WIDTH),
    "value": (WIDTH, WIDTH),
    "bias": (TOKENS,),
}
TOLERANCE = 1e-9


def paddle_block(paddle: Any, x: Any, query: Any, key: Any, value: Any, bias: Any) -> tuple:
    q, k = paddle.matmul(x, query), paddle.matmul(x, key, transpose_y=True)
    weights = paddle.nn.functional.softmax(paddle.matmul(q, k, transpose_y=True) / WIDTH, -1)
    mixed = paddle.matmul(weights, paddle.matmul(x, value))
    # Paddle 3 keeps `axis` only in this private function. In 1.x it was elementwise_add.
    out = paddle.tensor.math._add_with_axis(mixed, bias, axis=1)
    score = paddle.dot(out[:, 0], out[:, -1])
    penalty = paddle.linalg.slogdet(paddle.matmul(out, out, transpose_y=True))[1]
    return out, score.mean() - 0.1 * penalty.mean()


def torch_block(
    x: torch.Tensor, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    q, k = P.matmul(x, query), P.matmul(x, key, transpose_y=True)
    weights = torch.softmax(P.matmul(q, k, transpose_y=True) / WIDTH, -1)
    mixed = P.matmul(weights, P.matmul(x, value))
    out = P.add(mixed, bias, axis=1)
    score = P.dot(out[:, 0], out[:, -1])
    penalty = P.linalg.slogdet(P.matmul(out, out, transpose_y=True))[1]
    return out, score.mean() - 0.1 * penalty.mean()


def run_paddle(arrays: list[np.ndarray]) -> list[np.ndarray]:
    try:
        import paddle
    except ImportError:
        raise SystemExit("this example needs Paddle: pip install paddlepaddle==3.3.1") from None
    leaves = [paddle.to_tensor(array, stop_gradient=False) for array in arrays]
    out, loss = paddle_block(paddle, *leaves)
    return [t.numpy() for t in (out, loss, *paddle.grad(loss, leaves))]


def run_torch(arrays: list[np.ndarray]) -> list[np.ndarray]:
    leaves = [torch.tensor(array, requires_grad=True) for array in arrays]
    out, loss = torch_block(*leaves)
    return [t.detach().numpy() for t in (out, loss, *torch.autograd.grad(loss, leaves))]


def main() -> None:
    generator = np.random.default_rng(0)
    arrays = [generator.standard_normal(shape) / 1.2 for shape in SHAPES.values()]
    names = ["output", "loss", *(f"gradient of {name}" for name in SHAPES)]
    for name, theirs, ours in zip(names, run_paddle(arrays), run_torch(arrays), strict=True):
        error = np.abs(ours - theirs).max() / np.abs(theirs).max()
        print(f"{name:<20}{list(ours.shape)!s:<12}differs by {error:.0e}")
        if ours.shape != theirs.shape or not error < TOLERANCE:
            raise SystemExit(f"the {name} is not Paddle's")
    print("The port agrees with Paddle.")


if __name__ == "__main__":
    main()
