"""Wrong arguments and impossible sizes raise an ordinary error, in every operator."""

import itertools

import pytest
import torch
from torch.testing import assert_close

import torch_paddle_ops as P

from ..helpers import ops, random, run_python


def every_op():
    names = (n for n in torch._C._dispatch_get_all_op_names() if n.startswith("paddle_ops::"))
    return sorted(name.removeprefix("paddle_ops::") for name in names)


@pytest.mark.parametrize("name", every_op())
def test_wrong_arguments_straight_to_an_operator(name, device_type):
    """Each call must return, or raise an error that is not an internal one."""
    import random as choosing

    shapes = [(), (0,), (3,), (1, 3), (3, 3), (2, 3, 3), (2, 3), (2, 0, 3), (2,)]
    dtypes = [torch.float32] * 4 + [torch.float16, torch.complex64, torch.int32, torch.bool]
    tensors = [random(*pair, device_type) for pair in itertools.product(shapes, dtypes)]
    if device_type == "cuda":  # where an integer division by zero ends all use of the GPU
        tensors = [t.masked_fill(t == 0, 1) for t in tensors]
    texts = [
        "",
        "k,k->",
        "mk,kn->mn",
        "a*,*->b",
        "ii,->",
        ",->",
        "elementwise_mul",
        "where",
        "lerp",
    ]
    kinds_and_modes = ["general", "cholesky", "unit upper", "r", "reduced", "complete"]
    kinds_and_modes += ["L", "U", "sqrt", "rsqrt", "log", "exp", "skew"]
    choices = {
        "Tensor": [*tensors, None, torch.ones(3, 3, device="meta"), torch.ones(3)],
        "int": [-1, -1, 0, 1, 2, -2, 2**62, -(2**63)],
        "bool": [False, True],
        "float": [1.0, 0.5, float("nan"), 1e300],
        "Optional[float]": [None, 0.5, -1.0, float("nan")],
        "str": [*texts, "equal", "elementwise_floordiv", "elementwise_pow", *kinds_and_modes],
        "List[Tensor]": [[], *([t] * n for t in tensors for n in (1, 2)), tensors[20:22]],
        "List[int]": [*map(list, shapes), [-1], [2**40, 2**40]],
        "List[bool]": [[True, True], [True, False, True], [True] * 3, [False, True], []],
    }
    rng, op, worked = choosing.Random(name), getattr(ops, name).default, 0
    kinds = [
        str(argument.type).replace("Optional[Tensor]", "Tensor")
        for argument in op._schema.arguments
    ]
    for _ in range(3000):
        usual = rng.choice(tensors)
        args = [
            usual if k == "Tensor" and rng.random() < 0.7 else rng.choice(choices[k]) for k in kinds
        ]
        try:
            op(*args)
            worked += 1
        except (TypeError, ValueError, RuntimeError, ZeroDivisionError) as error:
            assert "INTERNAL ASSERT" not in str(error), args
    assert worked


def test_any_rank_works_or_is_refused(device_type):
    for rank in (11, 12, 20, 64, 65, 200):
        left, right = ([*pair * 6, *[1] * rank][: rank - 2] for pair in ([2, 1], [1, 2]))
        x, y = (
            random((*batch, 2, 2), device=device_type, requires_grad=True)
            for batch in (left, right)
        )
        flat = [t.reshape(*t.shape[:12][: rank - 2], 2, 2) for t in (x, y)]
        for ours, theirs in [
            (P.matmul, torch.matmul),
            (P.multiply, torch.mul),
            (
                lambda x, y: P.linalg.det(x.mT) * y.sum().item(),
                lambda x, y: x.det() * y.sum().item(),
            ),
        ]:
            try:
                out = ours(x, y)
                (dx,) = torch.autograd.grad(out, x, out.detach())
            except RuntimeError as error:
                assert rank > 25 and "dims" in str(error)  # ATen's own limit
                continue
            expected = theirs(*flat)
            assert_close(out.flatten(), expected.flatten())
            assert_close(
                dx.flatten(), torch.autograd.grad(expected, flat[0], expected.detach())[0].flatten()
            )


IMPOSSIBLE = """
import resource, torch, torch_paddle_ops as P
device, ops = "{device}", torch.ops.paddle_ops
def huge(*shape, dtype=torch.float32):
    return torch.ones((), dtype=dtype, device=device).expand(shape)
if device == "cpu":
    resource.setrlimit(resource.RLIMIT_DATA, (2**33, 2**33))
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
for n in (2**19, 2**33, 2**61):
    for call in (
        lambda: P.matmul(huge(n, 1), huge(1, n)),
        lambda: P.matmul(huge(n, 1, 1, 1), huge(n, 1, 1)),
        lambda: P.vecdot(huge(n, 1, 1), huge(n, 1)),
        lambda: P.add(huge(n, 1), huge(n)),
        lambda: P.floor_divide(huge(n, 1, dtype=torch.int64), huge(n, dtype=torch.int8)),
        lambda: P.slogdet(huge(2**20 * min(n, 2**40), 1, 1)),
        lambda: P.slogdet(huge(min(n, 2**30), min(n, 2**30))),
        lambda: P.linalg.inv(huge(min(n, 2**40), 2**10, 2**10)),
        lambda: ops._contract(huge(2**40, 1), huge(2**40), ",->", []),
        lambda: ops._map_gradient(
            huge(2**40, 1), *[huge(2**40)] * 3, "elementwise_mul", [], [], [], [True] * 3
        ),
    ):
        try:
            call()
        except (RuntimeError, ValueError, MemoryError):
            assert P.matmul(huge(2, 3), huge(3)).tolist() == [3, 3]
        else:
            raise SystemExit("an impossible size was accepted")
"""


def test_impossible_sizes_are_refused_quickly_and_the_process_goes_on(device_type):
    run = run_python("-c", IMPOSSIBLE.format(device=device_type), OMP_NUM_THREADS="2")
    assert run.returncode == 0, (run.returncode, run.stderr)
