"""Values, derivatives and operator contracts of the elementwise functions, for every sample."""

import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import torch_paddle_ops as P
from torch_paddle_ops import _native, _thresholds

from ..helpers import COMPLEXES, FLOATS, LAYOUTS, PRECISE, against_guard_page, name_of, ops
from .samples import DIFFERENTIABLE, NUMPY, OP_NAMES, SAMPLES, SMALL, Sample, takes

INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES = [torch.bool, *INTEGERS, *FLOATS, *COMPLEXES]
# With these, small tensors are cut as large ones are, in the CPU's way and in a GPU's.
FINE = {"map_largest_tile": 32, "map_smallest_tile": 8, "map_fewest_terms": 4, "map_most_terms": 8}
CUTS = {
    "usual": {},
    "runs": FINE | {"map_interleaves": 0, "uncached_bytes": 0},
    "interleaved": FINE | {"map_interleaves": 1, "map_cached_bytes": 0},
}


@pytest.mark.parametrize("function", NUMPY)
def test_every_dtype_matches_numpy(function, device):
    for dtype in DTYPES:
        for sample in [*SMALL[:8], Sample((70, 5, 3), (5,), 1)]:
            operands = sample.operands(function, dtype, device)
            if takes(function, dtype):
                sample.check_values(function, operands)
            else:
                with pytest.raises(TypeError, match=f"not defined for {name_of(dtype)}"):
                    sample.call(function, *operands)


@pytest.mark.parametrize("function", NUMPY)
def test_the_formulas_match_numpy_too(function, device_type):
    with _native.without_kernels():
        for dtype in filter(lambda dtype: takes(function, dtype), DTYPES):
            for sample in SMALL[:8]:
                sample.check_values(function, sample.operands(function, dtype, device_type))


@pytest.mark.parametrize("sample", SAMPLES, ids=str)
def test_every_sample(sample, device):
    for function, dtype in [
        ("multiply", torch.float32),
        ("multiply", torch.bfloat16),
        ("multiply", torch.complex128),
        ("subtract", torch.float16),
        ("where", torch.float64),
    ]:
        operands = sample.operands(function, dtype, device)
        sample.check_values(function, operands)
        sample.check_sums(function, operands)
    for function, dtype in [
        ("less_than", torch.float16),
        ("divmod", torch.int32),
        ("lerp", torch.float64),
    ]:
        sample.check_values(function, sample.operands(function, dtype, device))


sizes = st.integers(1, 5) | st.integers(1, 70) | st.sampled_from([16, 64, 257, 1100, 9000])
layouts = st.just("dense") | st.sampled_from([*LAYOUTS])


@pytest.mark.parametrize("cut", CUTS)
@given(
    axes=st.lists(st.tuples(sizes, st.sampled_from(["x", "y", "xy"])), min_size=1, max_size=5),
    trim=st.tuples(st.integers(0, 2), st.integers(0, 2)),
    swap=st.booleans(),
    layouts=st.tuples(layouts, layouts, layouts),
    function=st.sampled_from(["multiply", "subtract", "where"]),
    dtype=st.sampled_from(FLOATS + COMPLEXES),
)
def test_random_shapes_axes_and_strides(device, cut, axes, trim, swap, layouts, function, dtype):
    assume(torch.Size([size for size, _ in axes]).numel() < 100_000)
    whole, part = (tuple(size if name in owners else 1 for size, owners in axes) for name in "xy")
    axis = min(trim[0], len(axes) - 1)
    part = part[axis : len(part) - trim[1]]
    sample = Sample(*((part, whole) if swap else (whole, part)), axis, layouts[:2])
    operands = sample.operands(function, dtype, device)
    with _thresholds.limits(device, **CUTS[cut]):
        sample.check_values(function, operands)
        sample.check_sums(function, operands, layouts[2])


@pytest.mark.parametrize(
    ("limit", "value", "shapes"),
    [
        ("map_largest_tile", 64, [(1000, 64), (1000, 65)]),
        ("map_smallest_tile", 256, [(5, 256), (5, 257)]),
        ("map_place_bytes", 40, [(5, 1000), (6, 1000)]),
        ("map_fewest_terms", 5, [(5, 1000), (6, 1000)]),
        ("map_most_terms", 40, [(40, 1000), (41, 1000)]),
        ("map_tasks", 2, [(9, 1000), (10, 1000)]),
        ("map_interleaves", 1, [(7, 1001), (80, 1001)]),
        ("uncached_bytes", 40_000, [(99, 101), (100, 101)]),
        ("map_cached_bytes", 40_000, [(99, 101), (100, 101)]),
    ],
)
@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_both_sides_of_a_threshold(as_on_a_gpu, limit, value, shapes, device):
    moved = _native.module.limits("cuda") if as_on_a_gpu else {}
    moved |= {"map_tasks": 1, "map_largest_tile": 512, "map_smallest_tile": 512}
    moved |= {"map_cached_bytes": 0, limit: value}
    if limit == "map_fewest_terms":
        moved["map_tasks"] = 1000
    with _thresholds.limits(device, **moved):
        for rows, columns in shapes:
            for other in [(columns,), (rows, 1)]:
                sample = Sample((rows, columns), other)
                operands = sample.operands("multiply", torch.float32, device)
                sample.check_values("multiply", operands)
                sample.check_sums("multiply", operands)


@pytest.mark.parametrize("length", [7, 8, 9, 15, 16, 17, 127, 128, 2047, 2048, 2049, 3071, 50_001])
def test_rows_that_are_read_where_they_lie(length, device):
    for other in [(3, length), (length,), (3, 1), ()]:
        for sample in (Sample((3, length), other), Sample(other, (3, length))):
            with _thresholds.limits(device, map_shortest_row=0):
                for dtype in (torch.float64, torch.float16, torch.int32, torch.uint8, *COMPLEXES):
                    sample.check_values("subtract", sample.operands("subtract", dtype, device))
                sample.check_sums("multiply", sample.operands("multiply", torch.bfloat16, device))


def test_rows_along_which_no_operand_moves(device):
    x, y = torch.randn(2, 3, 1, device=device).expand(2, 3, 200)
    assert torch.equal(P.subtract(x, y), x - y)
    assert torch.equal(P.subtract(x, 2), x - 2)


@pytest.mark.parametrize("dtype", [torch.int32, *FLOATS, *COMPLEXES], ids=name_of)
def test_operands_in_opposite_memory_orders(dtype, device):
    for rows, columns in [(2, 16), (3, 17), (4, 8), (5, 15), (301, 33), (9, 700)]:
        sample = Sample((rows, columns), (rows, columns))
        x, y = sample.operands("subtract", dtype, device)
        y = y.T.contiguous()
        for at_end in (False, True):
            guarded = against_guard_page(y, at_end) if device == "cpu" else y
            sample.check_values("subtract", [x, guarded.T])


@pytest.mark.parametrize("cached", [0, 1 << 30])
@pytest.mark.parametrize("period", [3, 16, 49, 176, 1001])
def test_an_operand_that_repeats_within_a_tile(period, cached, device):
    sample = Sample((3, 20_000 // period, period), (3, 1, period))
    with _thresholds.limits(device, map_cached_bytes=cached, uncached_bytes=cached):
        for dtype in (torch.float32, torch.bfloat16):
            for function in ("multiply", "where"):
                operands = sample.operands(function, dtype, device)
                sample.check_values(function, operands)
                sample.check_sums(function, operands)


@pytest.mark.parametrize("at_end", [False, True])
def test_nothing_outside_the_operands_is_read(device, at_end):
    if device != "cpu":
        pytest.skip("guard pages are host memory")
    for sample in SAMPLES[1:18]:
        for dtype in (torch.float32, torch.bfloat16, torch.complex64):
            operands = sample.operands("where", dtype, device)
            if all(t.numel() for t in operands):
                sample.check_values("where", [against_guard_page(t, at_end) for t in operands])


@pytest.mark.parametrize("function", DIFFERENTIABLE)
def test_gradcheck_and_gradgradcheck(function, device):
    for dtype in filter(lambda dtype: takes(function, dtype), PRECISE):
        for sample in SMALL:

            def call(*operands, sample=sample):
                return sample.call(function, *operands)

            operands = sample.operands(function, dtype, device, requires_grad=True)
            options = {"check_batched_grad": True, "fast_mode": True}
            gradcheck(
                call, operands, check_forward_ad=True, check_batched_forward_grad=True, **options
            )
            gradgradcheck(call, operands, check_fwd_over_rev=True, **options)


@pytest.mark.parametrize("function", ["multiply", "divide", "pow", "lerp"])
@pytest.mark.parametrize("wanted", [0, 1])
def test_third_derivatives_with_one_operand_fixed_at_first(function, wanted):
    sample = Sample((2, 3), (3,))

    def slope(*operands):
        return torch.autograd.grad(
            sample.call(function, *operands).sin().sum(), operands[wanted], create_graph=True
        )

    gradgradcheck(slope, sample.operands(function, torch.float64, "cpu", requires_grad=True))


@pytest.mark.parametrize("function", NUMPY)
def test_opcheck(function, device_type):
    op = getattr(ops, OP_NAMES.get(function, f"_{function}")).default
    for index, sample in enumerate(SMALL[:9]):
        operands = sample.operands(function, torch.float64, device_type, requires_grad=True)
        # Tracing is slow, so each function takes its turn with a third of the samples.
        whole = (index + [*NUMPY].index(function)) % 3 == 0
        checks = {} if whole else {"test_utils": ("test_schema", "test_faketensor")}
        torch.library.opcheck(op, (*operands, sample.axis), **checks)


@pytest.mark.parametrize("function", NUMPY)
@pytest.mark.parametrize("dims", [(0, None), (None, -1), (0, 0)])
def test_vmap(function, dims):
    for sample in SMALL[:7]:
        batch = [sample.operands(function, torch.float64, "cpu") for _ in range(4)]
        in_dims = (*dims, dims[0])[: len(batch[0])]
        stacked = [
            column[0] if dim is None else torch.stack(column, dim)
            for column, dim in zip(zip(*batch, strict=True), in_dims, strict=True)
        ]

        def call(*operands, sample=sample):
            def last(*operands):
                out = sample.call(function, *operands)
                return out[-1] if function == "divmod" else out

            if function not in DIFFERENTIABLE:
                return [last(*operands)]
            return [
                last(*operands),
                *torch.func.grad(lambda x, y: last(*operands[:-2], x, y).sin().sum(), (0, 1))(
                    *operands[-2:]
                ),
            ]

        each = [
            call(
                *(
                    t if dim is None else t.select(dim, i)
                    for t, dim in zip(stacked, in_dims, strict=True)
                )
            )
            for i in range(4)
        ]
        assert_close(
            torch.vmap(call, in_dims)(*stacked), [torch.stack(c) for c in zip(*each, strict=True)]
        )


def test_vmap_promotes_by_the_samples():
    out = torch.vmap(P.add)(
        torch.ones(4, 3, dtype=torch.float16), torch.ones(4, dtype=torch.float64)
    )
    assert out.dtype == torch.float16
