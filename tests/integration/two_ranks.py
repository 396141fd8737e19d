"""What each rank of `test_distributed.py` runs."""

import copy
import importlib
import itertools
import os

import pytest
import torch
import torch.distributed as dist
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import ops, random
from ..linalg.samples import well_conditioned
from ..map.samples import NUMPY, Sample
from ..operators import ROWS


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(well_conditioned((3, 3)).contiguous())
        self.bias = torch.nn.Parameter(0.1 * random(3))

    def forward(self, x):
        return P.add(P.matmul(x, self.weight, transpose_y=True), self.bias, axis=1)


def train(wrap, share):
    torch.manual_seed(1)
    model, data = torch.nn.Sequential(Block(), Block()), well_conditioned((8, 3, 3))
    wrapped = wrap(copy.deepcopy(model))
    optimizer = torch.optim.SGD(wrapped.parameters(), lr=0.05, momentum=0.5)
    for _ in range(3):
        y = wrapped(share(data))
        optimizer.zero_grad()
        (P.dot(y[:, 0], y[:, 1]) - P.slogdet(y)[1]).mean().backward()
        optimizer.step()
    return [whole(parameter) for parameter in wrapped.parameters()]


def whole(tensor):
    return tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor


def check_training(wrap):
    alone = train(lambda model: model, lambda data: data)
    assert_close(train(wrap, lambda data: data.chunk(2)[dist.get_rank()]), alone)


def ddp(mesh):
    check_training(torch.nn.parallel.DistributedDataParallel)


def fsdp2(mesh):
    from torch.distributed.fsdp import fully_shard

    def wrap(model):
        for module in (*model, model):
            fully_shard(module, mesh=mesh)
        return model

    check_training(wrap)


def check_sharded(mesh, function, operands, dims, expected=None):
    """Values and gradients, with each operand sharded along its dim, or whole for None. With
    `expected`, the first result's placement, the forward pass must not communicate."""
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor
    from torch.distributed.tensor.debug import CommDebugMode

    def run(tensors):
        tensors = [t.detach().requires_grad_(t.is_floating_point()) for t in tensors]
        with CommDebugMode() as traffic:
            results = function(*tensors)
        results = [results] if isinstance(results, torch.Tensor) else list(results)
        placement = getattr(results[0], "placements", None)
        results = list(map(whole, results))
        if results[-1].requires_grad:
            leaves = [t for t in tensors if t.requires_grad]
            results += map(
                whole, torch.autograd.grad(results[-1].sin().sum(), leaves, materialize_grads=True)
            )
        return results, placement, traffic.get_total_counts()

    placements = ([Replicate() if dim is None else Shard(dim)] for dim in dims)
    actual, placement, messages = run(map(distribute_tensor, operands, [mesh] * 9, placements))
    assert_close(actual, run(operands)[0])
    assert expected is None or (placement, messages) == ((expected,), 0), (placement, messages)


def sharded_matmul(mesh):
    from torch.distributed.tensor import Partial, Shard, distribute_tensor

    x, y = random((5, 3, 4)), random((4, 7))
    check_sharded(mesh, P.matmul, [x, y], [0, None], Shard(0))
    check_sharded(mesh, P.matmul, [x, y], [1, None], Shard(1))
    check_sharded(mesh, P.matmul, [x, y], [None, 1], Shard(2))
    check_sharded(mesh, P.matmul, [x, y], [2, 0], Partial())
    flagged = lambda x, y: P.matmul(x, y, True, True, alpha=0.5)  # noqa: E731
    check_sharded(mesh, flagged, [x.mT, y.T], [1, 1], Partial())
    # Every other choice is redistributed. An axis of 1 leaves one rank with nothing.
    for shapes in [((3, 1, 2, 3), (2, 3, 4)), ((3,), (2, 3, 1)), ((3,), (3,))]:
        for dims in itertools.product(*([None, *range(len(shape))] for shape in shapes)):
            check_sharded(mesh, P.matmul, list(map(random, shapes)), dims)
    chain = lambda x, y: P.matmul(P.matmul(x, y).tanh(), P.matmul(x[0], y), False, True)  # noqa: E731
    check_sharded(mesh, chain, [x, y], [2, 0])
    with pytest.raises(ValueError, match="must be a DTensor"):
        P.matmul(distribute_tensor(x, mesh), y)
    with pytest.raises(ValueError, match=r"x \[5, 3, 4\] by y \[5, 3, 4\]"):
        P.matmul(*[distribute_tensor(x, mesh, [Shard(0)])] * 2)


def gradient_of(function):
    def gradient(x):
        out = function(x)
        return torch.autograd.grad(out, x, out.cos(), create_graph=True)[0]

    return gradient


def sharded_batches(mesh):
    from torch.distributed.tensor import Shard

    x, rows = well_conditioned((5, 3, 3)), random((5, 4))
    for function in (P.compat.slogdet, P.linalg.det, P.linalg.inv):
        check_sharded(mesh, function, [x], [0], Shard(0))
        check_sharded(mesh, function, [x], [2])
    for n, function in itertools.product((1, 2, 3, 5), (P.linalg.det, P.linalg.inv)):
        slope = gradient_of(function)
        for derivative in (slope, gradient_of(slope)):
            check_sharded(mesh, derivative, [well_conditioned((5, n, n)).contiguous()], [0])
    check_sharded(mesh, P.slogdet, [x], [0], Shard(1))
    check_sharded(mesh, P.dot, [rows, rows.cos()], [0, 0], Shard(0))
    check_sharded(mesh, P.vecdot, [x, x[0]], [0, None], Shard(0))
    check_sharded(mesh, P.legacy.matmul, [x, x.cos()], [0, 0], Shard(0))
    check_sharded(mesh, lambda x: ops.matmul_v2_grad(x, x, x), [x], [0], Shard(0))
    check_sharded(mesh, lambda x: ops.dot_grad(x, x, x[:, 0]), [rows], [0], Shard(0))
    check_sharded(mesh, lambda x: ops.slogdet_grad(x, *[P.slogdet(x)] * 2), [x], [0], Shard(0))
    check_sharded(mesh, lambda x: P.multiply(2.5, x), [x], [0], Shard(0))
    for name, (sample, y_dim) in itertools.product(
        NUMPY, [(Sample((5, 3, 2), (5,), 0), 0), (Sample((5, 3, 2), (3,), 1), None)]
    ):
        operands = sample.operands(name, torch.float64, "cpu")
        dims = [0 if operand.dim() == 3 else y_dim for operand in operands]
        check_sharded(mesh, lambda *a: sample.call(name, *a), operands, dims, Shard(0))  # noqa: B023


def every_row(mesh):
    for name, row in ROWS.items():
        operands = row.inputs(batch=5)
        try:
            check_sharded(mesh, row.ours, operands, row.batch_dims())
        except Exception as error:
            raise AssertionError(f"the row of {name} failed") from error


CHECKS = [ddp, fsdp2, sharded_matmul, sharded_batches, every_row]

if __name__ == "__main__":
    importlib.import_module("torch_paddle_ops.distributed")
    dist.init_process_group("gloo")
    for check in CHECKS:
        torch.manual_seed(0)
        check(dist.init_device_mesh("cpu", (2,)))
        if dist.get_rank() == 0:
            print(check.__name__, flush=True)
    dist.barrier()
    dist.destroy_process_group()
    # Gloo's threads outlive the group. One that frees a tensor while Python shuts down aborts the
    # process, in plain torch too, so skip the shutdown.
    os._exit(0)
