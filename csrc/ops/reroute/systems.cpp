// Torch's solves, Cholesky and QR, on our kernels. All of them are below autograd, so torch's own
// derivatives apply, and the solves and products in those are rerouted in turn.
#include "ops/linalg/systems.h"

#include <ATen/ops/_linalg_check_errors.h>
#include <ATen/ops/_linalg_solve_ex_meta_dispatch.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cholesky_ex.h>
#include <ATen/ops/linalg_lu_factor_ex.h>
#include <ATen/ops/linalg_lu_solve.h>
#include <ATen/ops/linalg_qr_meta_dispatch.h>

#include <c10/util/strides.h>

#include "ops/linalg/factorizations.h"
#include "ops/linalg/lu.h"
#include "ops/reroute/matrices.h"
#include "ops/reroute/stand_ins.h"
#include "ops/reroute/torchs_lu.h"
#include "ops/thresholds.h"

namespace paddle_ops::reroute {
namespace systems {
namespace {

using at::Tensor;
using namespace linalg;

// ---- Which calls are taken

// The shape of a solution, or nothing if torch would raise. b is on the right if `left`.
std::optional<Shape<int64_t>> solution_shape(const Tensor& a, const Tensor& b, bool left) {
  if (!is_square(a) || !holds_matrices(b) || a.scalar_type() != b.scalar_type() ||
      a.device() != b.device() || b.size(left ? -2 : -1) != a.size(-1))
    return std::nullopt;
  Shape<int64_t> shape(std::max(a.dim(), b.dim()) - b.dim(), 1);
  shape.append(b.sizes().begin(), b.sizes().end());
  for (int64_t back = 3; back <= a.dim(); ++back) {
    const auto size = broadcast(shape.end()[-back], a.size(-back));
    if (!size) return std::nullopt;
    shape.end()[-back] = *size;
  }
  return shape;
}

bool is_small_triangle(const Tensor& a) {
  return a.size(-1) <= thresholds_for(a.device()).linalg.rerouted_triangle;
}

Reason decline_system(const Tensor& a, const Tensor& b, bool left) {
  const auto shape = solution_shape(a, b, left);
  if (!shape) return kArguments;
  if (!a.numel() || !b.numel()) return kTooLittle;
  const int64_t k = b.size(left ? -1 : -2), columns = c10::multiply_integers(*shape) / a.size(-1);
  const bool are_apart = k > thresholds_for(a.device()).linalg.sides_together;
  if (!are_enough(are_apart ? columns : columns / k, a)) return kTooLittle;
  return solver_takes(a) ? nullptr : kTooLarge;
}

// ---- Results, with torch's strides

Tensor new_column_major(at::IntArrayRef sizes, const Tensor& like) {
  const auto plain = c10::contiguous_strides(sizes);
  Shape<int64_t> strides(plain.begin(), plain.end());
  strides.end()[-2] = 1, strides.back() = sizes.end()[-2];
  return new_strided(sizes, strides, like.scalar_type(), like);
}

Tensor new_numbers(const Tensor& a, int64_t core_rank) {
  return new_result(a.sizes().slice(0, a.dim() - 2 + core_rank), at::kInt, a);
}

Tensor as_matrices(const Tensor& numbers) { return numbers.unsqueeze(-1).unsqueeze(-1); }

// ---- Failures. Whether a nearly singular matrix fails depends on rounding, and ours is not
// LAPACK's. So where the host may look, torch itself factorises each matrix that is in doubt.

Failure failure_for(const Tensor& a, bool checks_errors) {
  return a.is_cpu() || checks_errors || Waiting::now() ? kDoubt : kReport;
}

// Which matrices those are; undefined if none.
Tensor doubtful(const Tensor& info, Failure failure) {
  return failure == kDoubt && info.min().item<int32_t>() < 0 ? info.lt(0) : Tensor();
}

bool factorize(const char* op, const Tensor& a, bool checks_errors, Tensor factors, Tensor pivots,
               Tensor info) {
  const int n = a.size(-1);
  const Failure failure = failure_for(a, checks_errors);
  if (!kSolver.run(op, {n, n, 0, Solve::kGeneral, Solve::kNothing, failure}, a, a,
                   {factors, {}, {}, pivots.unsqueeze(-2), as_matrices(info)}))
    return false;
  if (const Tensor chosen = doubtful(info, failure); chosen.defined()) {
    const auto [theirs, their_pivots, their_info] = at::linalg_lu_factor_ex(picked(a, chosen));
    replace(factors, chosen, theirs), replace(pivots, chosen, their_pivots);
    replace(info, chosen, their_info);
  }
  return true;
}

// ---- Determinants, where torch's derivatives will want the factors

template <class Results>
std::optional<Results> with_factors(const char* op, const Tensor& a, Value value) {
  const auto decline = [&] { return is_counting_flops() ? kFlops : decline_system(a, a, true); };
  return if_taken(op, a, decline, [&]() -> std::optional<Results> {
    const Tensor matrices = is_factorized_transposed(a) ? a.mT() : a;
    const Tensor factors = new_column_major(a.sizes(), a), pivots = new_numbers(a, 1);
    if (!factorize(op, matrices, false, factors, pivots, new_numbers(a, 0))) return {};
    const Factors found = linalg::factorize(op, matrices, value, Gradient::none,
                                            {Pivoting::rows, /*takes_infinities=*/true});
    if constexpr (std::is_same_v<Results, ThreeTensors>) {
      return Results(found.value, factors, pivots);
    } else {
      return Results(found.value, found.logarithm, factors, pivots);
    }
  });
}

// ---- Solving

// Fills `out`, to whose batch the system's tensors broadcast.
bool solve_broadcast(const char* op, System system, const Tensor& out) {
  for (Tensor* input : {&system.a, &system.b, &system.pivots})
    if (input->defined()) *input = expanded_like(*input, out);
  return solve_into(op, system, out);
}

// Torch's lu_solve steps from one matrix to the next by the last stride of the batch, even if that
// axis has size 1. Nested vmaps leave any number there, and torch then reads the wrong memory.
bool misleads_torch(const Tensor& factors) {
  return factors.dim() > 3 && factors.numel() && factors.size(-3) == 1 &&
         factors.stride(-3) != factors.size(-1) * factors.size(-2);
}

// x a = b is a^H x^H = b^H.
bool solve_factored(const char* op, const Tensor& factors, const Tensor& pivots, const Tensor& b,
                    bool left, bool adjoint, const Tensor& out) {
  if (!left) return solve_factored(op, factors, pivots, b.mH(), true, !adjoint, out.mH());
  return solve_broadcast(op,
                         {adjoint ? Solve::kAdjointOfFactors : Solve::kFactors, kReport,
                          adjoint ? factors.mH() : factors, b, pivots.unsqueeze(-2)},
                         out);
}

}  // namespace
}  // namespace systems

using at::Tensor;

std::optional<ThreeTensors> det_and_factors(const Tensor& a) {
  return systems::with_factors<ThreeTensors>("det", a, linalg::Value::determinant);
}

std::optional<FourTensors> slogdet_and_factors(const Tensor& a) {
  return systems::with_factors<FourTensors>("slogdet", a, linalg::Value::sign_and_logarithm);
}

std::optional<FourTensors> solve_ex(const Tensor& a, const Tensor& given, bool left,
                                    bool check_errors) {
  using namespace systems;
  const auto as_columns = [&](const Tensor& t) {
    const bool is_vector = given.dim() == 1 || (given.dim() + 1 == a.dim() &&
                                                given.sizes() == a.sizes().slice(0, given.dim()));
    return is_vector && left ? t.unsqueeze(-1) : t;
  };
  const auto decline = [&] { return decline_system(a, as_columns(given), left); };
  return if_taken("solve", {a, given}, decline, [&]() -> std::optional<FourTensors> {
    const auto described = at::meta::_linalg_solve_ex(a, given, left, check_errors);
    const Tensor x = new_as(std::get<0>(described), a), factors = new_as(std::get<1>(described), a);
    const Tensor pivots = new_numbers(a, 1), info = new_numbers(a, 0);
    const bool turns = is_solved_transposed(a);
    if (!factorize("solve", turns ? a.mT() : a, check_errors, factors, pivots, info)) return {};
    if (check_errors) at::_linalg_check_errors(info, "torch.linalg.solve_ex", a.dim() == 2);
    return given_if(
        solve_factored("solve", factors, pivots, as_columns(given), left, turns, as_columns(x)),
        FourTensors(x, factors, pivots, info));
  });
}

std::optional<TwoTensors> inv_ex(const Tensor& a, bool check_errors) {
  using namespace systems;
  const auto decline = [&] { return decline_system(a, a, true); };
  return if_taken("inv_ex", a, decline, [&]() -> std::optional<TwoTensors> {
    const Tensor x = new_column_major(a.sizes(), a),
                 factors = new_result(a.sizes(), a.scalar_type(), a);
    const Tensor pivots = new_numbers(a, 1), info = new_numbers(a, 0);
    const bool turns = is_solved_transposed(a);
    if (!factorize("inv", turns ? a.mT() : a, check_errors, factors, pivots, info)) return {};
    if (check_errors) at::_linalg_check_errors(info, "linalg.inv_ex", a.dim() == 2);
    return given_if(
        solve_factored("inv", factors, pivots, at::eye(a.size(-1), a.options()), true, turns, x),
        TwoTensors(x, info));
  });
}

std::optional<Tensor> lu_solve(const Tensor& factors, const Tensor& pivots, const Tensor& b,
                               bool left, bool adjoint) {
  using namespace systems;
  bool is_on = false;
  const auto decline = [&]() -> Reason {
    is_on = true;
    if (const Reason reason = decline_system(factors, b, left)) return reason;
    if (pivots.scalar_type() != at::kInt || pivots.device() != b.device() ||
        pivots.sizes() != factors.sizes().slice(0, factors.dim() - 1))
      return kArguments;
    if (!pivots.is_cpu()) return Reason();  // torch checks their values only on the CPU
    const bool are_rows =
        pivots.min().item<int32_t>() >= 1 && pivots.max().item<int32_t>() <= factors.size(-1);
    return are_rows ? nullptr : kArguments;
  };
  auto solution = if_taken("lu_solve", {factors, pivots, b}, decline, [&] {
    const Shape<int64_t> shape = *solution_shape(factors, b, left);
    const Tensor x = left ? new_column_major(shape, b) : new_result(shape, b.scalar_type(), b);
    return given_if(solve_factored("lu_solve", factors, pivots, b, left, adjoint, x), x);
  });
  if (!solution && is_on && misleads_torch(factors))
    return at::linalg_lu_solve(new_column_major(factors.sizes(), factors).copy_(factors),
                               pivots.clone(at::MemoryFormat::Contiguous), b, left, adjoint);
  return solution;
}

std::optional<Tensor> solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left,
                                       bool unit) {
  using namespace systems;
  const auto decline = [&]() -> Reason {
    if (const Reason reason = decline_system(a, b, left)) return reason;
    return is_small_triangle(a) ? nullptr : kTooLarge;
  };
  return if_taken("solve_triangular", {a, b}, decline, [&] {
    const Shape<int64_t> shape = *solution_shape(a, b, left);
    const Tensor whole = expanded_like(a, b.expand(shape));
    const bool is_row_major = whole.is_conj() && whole.mT().is_contiguous();
    const Tensor x =
        is_row_major ? new_result(shape, b.scalar_type(), b) : new_column_major(shape, b);
    const int kind = upper == left ? (unit ? Solve::kUnitUpper : Solve::kUpper)
                                   : (unit ? Solve::kUnitLower : Solve::kLower);
    const auto turned = [&](const Tensor& t) { return left ? t : t.mT(); };
    return given_if(
        solve_broadcast("solve_triangular", {kind, kReport, turned(a), turned(b)}, turned(x)), x);
  });
}

std::optional<Tensor> cholesky_solve(const Tensor& b, const Tensor& factor, bool upper) {
  using namespace systems;
  const auto decline = [&] { return decline_system(factor, b, true); };
  return if_taken("cholesky_solve", {b, factor}, decline, [&] {
    const Tensor x = new_column_major(*solution_shape(factor, b, true), b);
    const System system{Solve::kCholesky, kReport, upper ? factor.mH() : factor, b};
    return given_if(solve_broadcast("cholesky_solve", system, x), x);
  });
}

std::optional<Tensor> cholesky_inverse(const Tensor& factor, bool upper) {
  using namespace systems;
  const auto decline = [&]() -> Reason {
    if (const Reason reason = decline_system(factor, factor, true)) return reason;
    const int n = factor.size(-1);
    if (!kSolver.takes({n, n, n, Solve::kCholesky}, factor)) return kTooLarge;
    check_storage("cholesky_inverse", factor);
    // Torch raises for a zero there, and waits for the device to know.
    return factor.diagonal(0, -2, -1).all().item<bool>() ? nullptr : kSingular;
  };
  return if_taken("cholesky_inverse", factor, decline, [&] {
    const Tensor x = new_column_major(factor.sizes(), factor);
    const System system{Solve::kCholesky,
                        kReport,
                        upper ? factor.mH() : factor,
                        at::eye(factor.size(-1), factor.options()),
                        {},
                        Solve::kHermitian};
    return given_if(solve_broadcast("cholesky_inverse", system, x), x);
  });
}

std::optional<TwoTensors> cholesky_ex(const Tensor& a, bool upper, bool check_errors) {
  using namespace systems;
  Form form;
  const auto decline = [&]() -> Reason {
    if (!is_square(a)) return kArguments;
    form.m = form.n = held_size(a.size(-1)), form.failure = failure_for(a, check_errors);
    if (!has_enough_matrices(a)) return kTooLittle;
    return is_small_triangle(a) && kCholeskyFinder.takes(form, a) ? nullptr : kTooLarge;
  };
  return if_taken("cholesky", a, decline, [&]() -> std::optional<TwoTensors> {
    Tensor factor = new_column_major(a.sizes(), a), info = new_numbers(a, 0);
    if (!kCholeskyFinder.run("cholesky", form, a, upper ? a.mT() : a,
                             {upper ? factor.mT() : factor, as_matrices(info)}))
      return {};
    if (const Tensor chosen = doubtful(info, Failure(form.failure)); chosen.defined()) {
      // The form with out= has no hook.
      Tensor theirs = factor.new_empty(0), their_info = info.new_empty(0);
      at::linalg_cholesky_ex_out(theirs, their_info, picked(a, chosen), upper);
      replace(factor, chosen, theirs), replace(info, chosen, their_info);
    }
    if (check_errors) at::_linalg_check_errors(info, "linalg.cholesky_ex", a.dim() == 2);
    return TwoTensors(factor, info);
  });
}

std::optional<TwoTensors> qr(const Tensor& a, std::string_view mode) {
  using namespace systems;
  Form form;
  const auto decline = [&]() -> Reason {
    if (!holds_matrices(a) || (mode != "reduced" && mode != "complete" && mode != "r"))
      return kArguments;
    const int m = held_size(a.size(-2)), n = held_size(a.size(-1));
    form = {m, n, mode == "r" ? 0 : mode == "complete" ? m : std::min(m, n), 0, 0, kReport};
    if (!has_enough_matrices(a)) return kTooLittle;
    return kQrFinder.takes(form, a) ? nullptr : kTooLarge;
  };
  return if_taken("qr", a, decline, [&] {
    const auto described = at::meta::linalg_qr(a, mode);
    const Tensor q = new_as(std::get<0>(described), a), r = new_as(std::get<1>(described), a);
    return given_if(kQrFinder.run("qr", form, a, a, {r, q}), TwoTensors(q, r));
  });
}

}  // namespace paddle_ops::reroute
