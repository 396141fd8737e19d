"""Small programs, with and without `accelerate`. Only rounding may tell the two runs apart."""

import contextlib
import warnings
from functools import partial

import torch
from torch.autograd import forward_ad, grad
from torch.testing import assert_close

from ..helpers import rerouted, rerouting_at_any_size
from ..linalg.samples import well_conditioned
from ..linalg.spectra import samples as spectra
from ..linalg.systems.samples import definite
from .draw import Draw
from .equations import draw_equation

PRODUCTS = {
    "matmul": torch.matmul,
    "bmm": torch.bmm,
    "baddbmm": lambda x, y: torch.baddbmm(y[:, :1], x, y, beta=2, alpha=-0.5),
    "mm": torch.mm,
    "vecdot": lambda x, y: torch.linalg.vecdot(x.unsqueeze(-1), y.unsqueeze(-3), dim=-2),
    "einsum": torch.einsum,
}
FACTORIZATIONS = {
    "det": torch.linalg.det,
    "logarithm": lambda x: torch.linalg.slogdet(x).logabsdet,
    "sign": lambda x: torch.linalg.slogdet(x).sign,
    "logdet": torch.logdet,
    "inv": torch.linalg.inv,
    "Q": lambda a: torch.linalg.qr(a).Q,
    "R": lambda a: torch.linalg.qr(a[..., :2, :], "complete").R,
}
SYSTEMS = {
    "solve": torch.linalg.solve,
    "solve_ex": lambda a, b: torch.linalg.solve_ex(a, b.mT, left=False).result,
    "lu_solve": lambda a, b: torch.linalg.lu_solve(*torch.linalg.lu_factor(a), b, adjoint=True),
    "lower": lambda a, b: torch.linalg.solve_triangular(a, b, upper=False, unitriangular=True),
    "upper": lambda a, b: torch.linalg.solve_triangular(a, b.mT, upper=True, left=False),
    "cholesky_solve": lambda a, b: torch.cholesky_solve(b, a),
    "cholesky_solve upper": lambda a, b: torch.cholesky_solve(b, a, upper=True),
}
# These get Hermitian, positive definite matrices.
OF_DEFINITE = {
    "inv_ex": lambda a: torch.linalg.inv_ex(a).inverse,
    "cholesky": torch.linalg.cholesky,
    "cholesky_ex": lambda a: torch.linalg.cholesky_ex(a, upper=True).L,
    "cholesky_inverse": torch.cholesky_inverse,
}
# These get such matrices with well separated eigenvalues. A vector's sign may differ.
SPECTRA = {
    "eigvalsh": torch.linalg.eigvalsh,
    "eigh": lambda a: torch.linalg.eigh(a, "U").eigenvectors.abs().square(),
    "svdvals": torch.linalg.svdvals,
    "svd": lambda a: torch.linalg.svd(a[..., :2, :], False).Vh.abs().square(),
    "pinv": torch.linalg.pinv,
    "nuclear norm": lambda a: torch.linalg.matrix_norm(a, "nuc"),
}
CALLS = PRODUCTS | FACTORIZATIONS | SYSTEMS | OF_DEFINITE | SPECTRA
MODES = {
    "grad": torch.enable_grad,
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "saved on the side": lambda: torch.autograd.graph.saved_tensors_hooks(torch.clone, torch.clone),
    "dual": forward_ad.dual_level,
}
EDITS = {
    "add_": lambda t: t.add_(1),
    "detach_": lambda t: t.detach_(),
    "through a view": lambda t: t[None].mul_(2),
    "behind autograd's back": lambda t: t.detach().neg_(),
    "view(-1)": lambda t: t.view(-1),
}


def product_shapes(draw, name):
    m, k, n = (draw.choice([1, 2, 3, 3, 5]) for _ in range(3))
    k_of_y = k + (draw.random() < 0.03)
    if name == "mm":
        return [m, k], [k_of_y, n]
    if name in ("bmm", "baddbmm"):
        batch = draw.choice([1, 4])
        return [batch, m, k], [batch, k_of_y, n]
    batch = [draw.choice([1, 2, 3]) for _ in range(draw.choice([0, 1, 1, 2, 2]))]
    shapes = [*draw.broadcast(batch), m, k], [*draw.broadcast(batch), k_of_y, n]
    return [[k] if name == "matmul" and draw.random() < 0.15 else shape for shape in shapes]


def draw_operand(draw, shape, dtype, matrices):
    """`matrices` makes its values, unless any will do."""
    is_square = bool(matrices)

    def fill(view):
        distinct = view[:1] if view.dim() > 2 and not view.stride(0) else view
        if is_square:
            distinct.copy_(matrices(distinct.shape, dtype))
        return view

    repeating = ["constant", "overlapping", *(["expanded"] if len(shape) < 3 else [])]
    role = draw.note(draw.choice(["plain", "inference", "leaf", "leaf", "result", "result"]))
    with torch.inference_mode(role == "inference"):
        view = fill(draw.view(shape, lambda size: draw.values(size, dtype), repeating * is_square))
    if role in ("plain", "inference"):
        return view, None
    leaf = view.detach().requires_grad_()
    return leaf if role == "leaf" else leaf.clone(), leaf


def layout(tensor):
    """The stride of an axis of 1 means nothing."""
    dense = tensor.layout == torch.strided
    return dense and [s for s, n in zip(tensor.stride(), tensor.shape, strict=True) if n > 1]


class Stopped(Exception):
    pass


class Program:
    """Runs one call and what may follow it, and records all that it can observe."""

    def __init__(self, seed, device):
        torch.manual_seed(seed)
        self.draw, self.seen = Draw(seed, device), []
        self.is_view = self.is_past_first_order = False
        self.is_beyond_torch = False  # torch may raise from here on, for want of a feature
        with contextlib.suppress(Stopped), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.run(self.draw)

    def observe(self, what, step, fully=True):
        """A step that raises ends the program."""
        try:
            result = step()
        except Exception as error:
            self.seen.append((what, type(error).__name__))
            raise Stopped from error
        for t in result if isinstance(result, tuple) else [result]:
            facts = t is not None and (t.dtype, fully and (layout(t), t.requires_grad))
            self.seen.append((what, facts, t if t is None else t.detach().clone()))
        return result

    def run(self, draw):
        name = draw.note(
            draw.choice([*["matmul", "einsum"] * 10, *PRODUCTS, *FACTORIZATIONS, *CALLS])
        )
        dtype = draw.choice([torch.float64, torch.float64, torch.complex128])
        call = CALLS[name]
        if name == "einsum":
            equation, shapes = draw_equation(draw, draw.choice([2, 2, 3]))
            call = partial(call, draw.note(equation))
        elif name in PRODUCTS:
            shapes = product_shapes(draw, name)
        else:
            shapes = [[*draw.choice([[], [3], [2, 3]]), *[draw.choice([2, 3, 5])] * 2]]
        first = (
            None if name in PRODUCTS else well_conditioned if name in FACTORIZATIONS else definite
        )
        first = spectra.definite if name in SPECTRA else first
        if name in SYSTEMS:
            batch, n = draw.broadcast([2, 3]), shapes[0][-1]
            shapes.append([*batch, n + (draw.random() < 0.03), draw.choice([1, 2, n])])
            shapes[1] = draw.choice([shapes[1]] * 3 + [shapes[0][:-1]] * (name == "solve"))
        drawn = [
            draw_operand(draw, s, dtype, m)
            for s, m in zip(shapes, [first, None, None], strict=False)
        ]
        operands, leaves = [t for t, _ in drawn], [leaf for _, leaf in drawn if leaf is not None]
        mode = draw.note(draw.choice([*["grad"] * 6, *MODES]))
        with MODES[mode]():
            if mode == "dual":
                x = operands[0].clone()
                operands[0] = forward_ad.make_dual(x, draw.values(x.shape, dtype))
            out = self.observe("the result", lambda: call(*operands))
            self.seen.append(("what the result is", (out.stride(), out.is_inference())))
            self.is_view = out._is_view()
            if mode == "dual":  # torch wrongly gives a determinant's tangent no graph
                tangent = forward_ad.unpack_dual(out).tangent
                self.observe("the tangent", lambda: tangent, fully=name in PRODUCTS)
        for tensor in (out, *leaves[:1]):  # autograd promises no order between two leaves
            if draw.random() < 0.3 and tensor.requires_grad:
                tensor.register_hook(self.hook)
        if draw.random() < 0.5:
            target, edit = draw.choice([*operands, out]), draw.note(draw.choice(list(EDITS)))
            self.is_beyond_torch = edit == "detach_" and (target is out or name not in PRODUCTS)
            self.observe(edit, lambda: EDITS[edit](target))
        if leaves and out.requires_grad:
            self.has_torchs_layouts = name != "vecdot"  # ours are always contiguous
            self.differentiate(draw, out, leaves, may_be_sparse=name == "matmul")

    def is_exact(self):
        return self.has_torchs_layouts and not self.is_beyond_torch

    def hook(self, gradient):
        """A second pass takes other ways through the graph, but must not bring a None."""
        if self.is_past_first_order:
            assert gradient is not None or self.draw.notes[0] == "sign"
        else:
            self.observe("a hook", lambda: gradient, fully=self.is_exact())

    def differentiate(self, draw, out, leaves, may_be_sparse):
        cotangent, records = draw.tensor(out.shape, out.dtype), draw.note(draw.random() < 0.3)
        if may_be_sparse and out.dim() == 2 and draw.note(draw.random() < 0.3):
            cotangent = cotangent.resolve_conj().resolve_neg().to_sparse()
            self.is_beyond_torch = True

        def first():
            return grad(out, leaves, cotangent, create_graph=records, allow_unused=True)

        for _ in range(draw.choice([1, 1, 1, 2])):
            slopes = self.observe("a gradient", first, fully=self.is_exact())
        if recorded := [s for s in slopes if s is not None and s.requires_grad]:
            total = sum(slope.abs().square().sum() for slope in recorded)
            self.is_past_first_order = True
            self.observe(
                "a second derivative", lambda: grad(total, leaves, materialize_grads=True), False
            )


def check_seed(seed, device):
    """Returns whether the program's call was rerouted. Some are rightly declined."""
    theirs = Program(seed, device)
    with rerouting_at_any_size() as report:
        ours = Program(seed, device)
    where = f"seed {seed} on {device}: {theirs.draw.notes}"
    assert theirs.is_view or not ours.is_view, f"{where}: the result is a view"
    for a, b in zip(ours.seen, theirs.seen, strict=False):
        if theirs.is_beyond_torch and isinstance(b[1], str):
            break
        assert a[:2] == b[:2], f"{where}: {a[:2]}, but in torch {b[:2]}"
        assert_close(a[2:], b[2:], equal_nan=True, msg=lambda text, a=a: f"{where}: {a[0]}: {text}")
    else:
        assert len(ours.seen) == len(theirs.seen), where
    return bool(rerouted(report))
