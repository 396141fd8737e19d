// solve, triangular_solve and cholesky_solve, and the two operators behind them.
//
// _solve(a, b, kind, keeps_zeros) is inverse(a) b, and _solve_backward is its whole first-order
// gradient in one kernel. Higher orders are made of _solve and products. spoil.h says how a matrix
// that failed is kept out of derivatives that do not depend on it.
#include "ops/linalg/solve.h"

#include <ATen/ops/_linalg_solve_ex_ops.h>
#include <ATen/ops/cholesky_inverse_ops.h>
#include <ATen/ops/cholesky_solve_ops.h>
#include <ATen/ops/linalg_inv_ex_ops.h>
#include <ATen/ops/linalg_lu_solve_ops.h>
#include <ATen/ops/linalg_solve_ex_native.h>
#include <ATen/ops/linalg_solve_native.h>
#include <ATen/ops/linalg_solve_triangular_ops.h>

#include "ops/explain.h"
#include "ops/linalg/spoil.h"
#include "ops/linalg/systems.h"
#include "ops/reroute/hooks.h"
#include "ops/reroute/stand_ins.h"

namespace paddle_ops::linalg {
namespace solving {
namespace {

using at::Tensor;
using namespace derivative;

// ---- The kinds of matrix

struct Kind {
  std::string_view name;  // in the operators' calls, and so in saved programs
  int code;
  const char* function;
  std::string_view of_adjoint;
};

constexpr Kind kKinds[] = {
    {"general", Solve::kGeneral, "solve", "general"},
    {"cholesky", Solve::kCholesky, "cholesky_solve", "cholesky"},
    {"lower", Solve::kLower, "triangular_solve", "upper"},
    {"upper", Solve::kUpper, "triangular_solve", "lower"},
    {"unit lower", Solve::kUnitLower, "triangular_solve", "unit upper"},
    {"unit upper", Solve::kUnitUpper, "triangular_solve", "unit lower"},
};

const Kind& kind_named(std::string_view name) {
  for (const Kind& kind : kKinds)
    if (kind.name == name) return kind;
  TORCH_CHECK_VALUE(false, "solve: there is no kind of matrix named '", name, "'");
}
const Kind& kind_in(Attributes attributes) { return kind_named(attributes[0].toStringView()); }

// The tensor that stands for the adjoint of a's matrix. A Cholesky factor's matrix is Hermitian.
Tensor adjoint_of(const Tensor& a, const Kind& kind) {
  return kind.code == Solve::kCholesky ? a : a.mH();
}

// Zeros in place of the entries that this kind never reads.
Tensor part_read(const Tensor& a, const Kind& kind) {
  const int unit = kind.code == Solve::kUnitLower || kind.code == Solve::kUnitUpper;
  if (kind.code == Solve::kGeneral) return a;
  return kind.code >= Solve::kUpper ? a.triu(unit) : a.tril(-unit);
}

// ---- Derivatives

// x without the NaNs of those columns in which `by` is zero. A shared matrix's gradient sums over
// the batch, so `times` cannot keep them out of it.
Tensor muted(const Tensor& x, const Tensor& by) {
  return at::where(by.ne(0).any(-2, true).logical_or(x.eq(x)), x, 0);
}

// The gradient of a, which is summed to `shape`, from that of b and the muted solution.
Tensor gradient_of_matrix(const Tensor& a, const Tensor& of_b, const Tensor& x, const Kind& kind,
                          c10::SymIntArrayRef shape) {
  const Tensor outer = contract(of_b, x, {"ik", "jk", "ij", false, true}, shape, -1);
  if (kind.code != Solve::kCholesky) return part_read(outer, kind);
  return times(plus_adjoint(outer), a.tril()).tril();
}

// The results of _solve_backward. `is_whole` asks for a's gradient, and otherwise it stops at the
// muted solution.
Tensors backward_in_steps(const Tensor& a, const Tensor& x, const Tensor& grad, const Kind& kind,
                          bool is_whole) {
  const Tensor of_b = solve_keeping_zeros(adjoint_of(a, kind), grad, kind.of_adjoint);
  const Tensor quiet = muted(x, grad);
  Shape<c10::SymInt> shape(quiet.sym_sizes().begin(), quiet.sym_sizes().end());
  shape.back() = a.sym_size(-1);
  return {of_b, (is_whole ? gradient_of_matrix(a, of_b, quiet, kind, shape) : quiet).contiguous()};
}

Tensors backward_kernel(const Problem& problem) {
  const Kind& kind = kind_in(problem.attributes);
  const Tensor &a = problem.inputs[0], &x = problem.inputs[1], &grad = problem.inputs[2];
  if (x.numel() == 0 || !solver_takes(a)) return {};
  const int extra = problem.attributes[1].toBool() ? Solve::kGradient : Solve::kMute;
  const System system{
      kind_named(kind.of_adjoint).code, kKeepZeros, adjoint_of(a, kind), grad, {}, extra, x};
  const Tensors results = problem.new_results();
  return solve_into(kind.function, system, results[0], results[1]) ? results : Tensors();
}

Tensors backward_reference(const Problem& problem) {
  const Inputs& in = problem.inputs;
  return backward_in_steps(in[0], in[1], in[2], kind_in(problem.attributes),
                           problem.attributes[1].toBool());
}

const Operator kBackward{{
    .schema = "_solve_backward(Tensor a, Tensor x, Tensor grad, str kind, bool is_whole) -> "
              "(Tensor, Tensor)",
    .name = "solve",
    .signature = "(n,n),(n,k),(n,k)->(n,k),(n,j)",
    .dtypes = Dtypes::from_32_bits,
    .complete =
        [](Signature::Sizes& sizes, Attributes attributes) {
          kind_in(attributes);
          const c10::SymInt columns = *sizes.find(attributes[1].toBool() ? 'n' : 'k');
          sizes.core.emplace_back('j', columns);
        },
    .reference = backward_reference,
    .kernel = backward_kernel,
    .reads_lazy_views = true,
    .detour =
        [](const c10::OperatorHandle&, Arguments given) {
          return backward_in_steps(given[0].toTensor(), given[1].toTensor(), given[2].toTensor(),
                                   kind_in(given.slice(3)), given[4].toBool());
        },
}};

// A shared matrix's gradient is a sum over the batch, and one with many right-hand sides a large
// product. Both are left to a contraction.
bool has_gradient_of_its_own(const Tensor& a, const Tensor& x) {
  constexpr int64_t kMostColumns = 64;
  const auto batch = [](const Tensor& t) { return t.sym_sizes().slice(0, t.dim() - 2); };
  return a.dim() == x.dim() && is_same_shape(batch(a), batch(x)) &&
         x.sym_size(-1).maybe_as_int().value_or(0) <= kMostColumns;
}

Tensors vjp(const Call& call, const Tensors& grads, Mask wanted) {
  const Kind& kind = kind_in(call.attributes);
  const Tensor &a = call.inputs[0], &x = call.outputs[0];
  if (!wanted[0]) return {{}, solve_keeping_zeros(adjoint_of(a, kind), grads[0], kind.of_adjoint)};
  const bool keeps_zeros = call.attributes[1].toBool();
  const bool is_whole = !keeps_zeros && has_gradient_of_its_own(a, x);
  const Tensors found = kBackward(a, x, grads[0], std::string(kind.name), is_whole);
  const Tensor of_b = wanted[1] ? found[0] : Tensor();
  if (is_whole) return {found[1], of_b};
  // Zeros that were kept do not depend on the matrix.
  const Tensor used = keeps_zeros ? muted(found[0], x) : found[0];
  return {gradient_of_matrix(a, used, found[1], kind, a.sym_sizes()), of_b};
}

Tensors jvp(const Call& call, const Tensors& tangents) {
  const Kind& kind = kind_in(call.attributes);
  const Tensor& a = call.inputs[0];
  Tensor change = tangents[1];
  if (tangents[0].defined()) {
    Tensor da = part_read(tangents[0], kind);
    if (kind.code == Solve::kCholesky) da = plus_adjoint(times(da, a.tril().mH()));
    change = plus(change, times(da, call.outputs[0]).neg());
  }
  return {solve_keeping_zeros(a, change, kind.name)};
}

// ---- _solve

System system_of(const Problem& problem) {
  return {kind_in(problem.attributes).code, problem.attributes[1].toBool() ? kKeepZeros : kSpoil,
          problem.inputs[0], problem.inputs[1]};
}

Tensors solve_kernel(const Problem& problem) {
  const System system = system_of(problem);
  const char* op = kind_in(problem.attributes).function;
  if (system.b.numel() == 0) return problem.new_results();
  if (solver_takes(system.a))
    if (const Tensors results = problem.new_results(); solve_into(op, system, results[0]))
      return results;
  PlanLog::instance().note(op, "aten", [] { return "reference"; });
  return {solve_with_aten(system)};
}

const Operator kSolve{{
    .schema = "_solve(Tensor a, Tensor b, str kind, bool keeps_zeros) -> Tensor",
    .name = "solve",
    .signature = "(n,n),(n,k)->(n,k)",
    .dtypes = Dtypes::with_16_bits,
    .complete = [](Signature::Sizes&, Attributes attributes) { kind_in(attributes); },
    .reference =
        [](const Problem& problem) { return Tensors{solve_for_tracing(system_of(problem))}; },
    .kernel = solve_kernel,
    .for_onnx = [](const Problem& problem) -> Tensors {
      TORCH_CHECK_VALUE(false, kind_in(problem.attributes).function, ": ONNX has no such operator");
    },
    .reads_lazy_views = true,
    .rule = {[](Mask wanted) { return Saved{0b1, wanted & Mask(0b1)}; }, vjp, jvp},
    .detour = in_float32,
    .stands_in_for =
        {reroute::above_autograd<nullptr, at::native::linalg_solve, reroute::Errors::checked>(
             "aten::linalg_solve"),
         reroute::below_autograd<reroute::solve_ex, at::_ops::_linalg_solve_ex>(),
         reroute::below_autograd<reroute::inv_ex, at::_ops::linalg_inv_ex>(),
         reroute::below_autograd<reroute::lu_solve, at::_ops::linalg_lu_solve>(),
         reroute::below_autograd<reroute::solve_triangular, at::_ops::linalg_solve_triangular>(),
         reroute::below_autograd<reroute::cholesky_solve, at::_ops::cholesky_solve>(),
         reroute::below_autograd<reroute::cholesky_inverse, at::_ops::cholesky_inverse>(
             StandIn::Twin::waiting),
         reroute::above_autograd<reroute::solve_with_tangents, at::native::linalg_solve_ex>(
             "aten::linalg_solve_ex"),
         reroute::above_transforms<reroute::cholesky_inverse_with_tangents>(
             "aten::cholesky_inverse")},
}};

// ---- The public operators

const Signature kMatrixAndSides{"(n,n),(n,k)->(n,k)", Dtypes::with_16_bits, {"x", "y"}};
const Signature kMatrixAndVector{"(n,n),(n)->(n)", Dtypes::with_16_bits, {"x", "y"}};
const Signature kFromTheRight{"(n,n),(k,n)->(k,n)", Dtypes::with_16_bits, {"x", "y"}};
const Signature kSidesAndFactor{"(n,k),(n,n)->(n,k)", Dtypes::with_16_bits, {"x", "y"}};

Tensor solve_as(const char* kind, const Tensor& a, const Tensor& b) {
  return kSolve(a, b, kind, false)[0];
}

Tensor solve(const Tensor& x, const Tensor& y, bool left) {
  check_dense("solve", "x", x), check_dense("solve", "y", y);
  if (!left) {
    kFromTheRight.check("solve", {x, y});
    return solve_as("general", x.mT(), y.mT()).mT();
  }
  if (y.dim() == 1 ||
      (x.dim() == y.dim() + 1 && is_same_shape(y.sym_sizes(), x.sym_sizes().slice(0, y.dim())))) {
    kMatrixAndVector.check("solve", {x, y});
    return solve_as("general", x, y.unsqueeze(-1)).squeeze(-1);
  }
  kMatrixAndSides.check("solve", {x, y});
  return solve_as("general", x, y);
}

Tensor triangular_solve(const Tensor& x, const Tensor& y, bool upper, bool transpose, bool unit) {
  kMatrixAndSides.check("triangular_solve", {x, y});
  const char* kind =
      upper != transpose ? (unit ? "unit upper" : "upper") : (unit ? "unit lower" : "lower");
  return solve_as(kind, transpose ? x.mT() : x, y);
}

Tensor cholesky_solve(const Tensor& x, const Tensor& y, bool upper) {
  kSidesAndFactor.check("cholesky_solve", {x, y});
  return solve_as("cholesky", upper ? y.mH() : y, x);
}

const Composite kPublic[] = {
    {"solve(Tensor x, Tensor y, bool left=True) -> Tensor", calls<solve>, Autocast::float32},
    {"triangular_solve(Tensor x, Tensor y, bool upper=True, bool transpose=False, "
     "bool unitriangular=False) -> Tensor",
     calls<triangular_solve>, Autocast::float32},
    {"cholesky_solve(Tensor x, Tensor y, bool upper=False) -> Tensor", calls<cholesky_solve>,
     Autocast::float32},
};

}  // namespace
}  // namespace solving

at::Tensor solve(const at::Tensor& x, const at::Tensor& y, bool left) {
  return solving::solve(x, y, left);
}

at::Tensor cholesky_solve(const at::Tensor& x, const at::Tensor& y, bool upper) {
  return solving::cholesky_solve(x, y, upper);
}

at::Tensor solve_keeping_zeros(const at::Tensor& a, const at::Tensor& b, std::string_view kind) {
  return b.defined() ? solving::kSolve(a, b, std::string(kind), true)[0] : b;
}

}  // namespace paddle_ops::linalg
