#include "ops/linalg/systems.h"

#include <ATen/ops/linalg_lu_factor_ex.h>
#include <ATen/ops/linalg_lu_solve.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/where.h>

#include "ops/linalg/aten_lu.h"
#include "ops/linalg/spoil.h"
#include "ops/thresholds.h"

namespace paddle_ops::linalg {
namespace systems {
namespace {

using at::Tensor;

Form form_of(const System& system) {
  const int n = held_size(system.a.size(-1));
  return {n, n, held_size(system.b.size(-1)), system.kind, system.extra, system.failure};
}

Tensor column_by_column(const Tensor& t) { return t.defined() ? t.mT().unsqueeze(-1) : t; }

// Makes each right-hand side a problem of its own, along a new batch axis.
void separate_columns(System& system) {
  system.b = column_by_column(system.b), system.x = column_by_column(system.x);
  for (Tensor* shared : {&system.a, &system.pivots})
    if (shared->defined()) *shared = expanded_like(shared->unsqueeze(-3), system.b);
}

bool factorize_once(const char* op, System& system, const Tensor& distinct) {
  const at::ScalarType type = c10::promoteTypes(distinct.scalar_type(), at::kFloat);
  Shape<int64_t> shape(distinct.sizes().begin(), distinct.sizes().end());
  const Tensor factors = new_result(shape, type, distinct);
  shape.end()[-2] = 1, ++shape.back();
  const Tensor pivots = new_result(shape, type, distinct);
  const int n = held_size(distinct.size(-1));
  if (!kSolver.run(op, {n, n, 0, Solve::kGeneral}, distinct, distinct, {factors, {}, {}, pivots}))
    return false;
  system.kind = Solve::kFactors;
  system.a = expanded_like(factors, system.b), system.pivots = expanded_like(pivots, system.b);
  return true;
}

std::pair<Tensor, Tensor> factors_of(const Tensor& a, bool is_traced) {
  if (is_traced) {
    const auto [factors, pivots, info] = at::linalg_lu_factor_ex(a);
    return {factors, pivots};
  }
  const Tensor factors = new_result(a.sizes(), a.scalar_type(), a).mT().copy_(a);
  const Tensor pivots = factorize_in_place(factors.view({-1, a.size(-1), a.size(-1)}));
  return {factors, pivots.view(a.sizes().slice(0, a.dim() - 1))};
}

Tensor by_aten(const System& system, bool is_traced) {
  const int kind = system.kind;
  const bool is_unit = kind == Solve::kUnitLower || kind == Solve::kUnitUpper;
  const Tensor b = at_least_single(system.b);
  Tensor a = at_least_single(system.a), x;
  if (kind == Solve::kGeneral) {
    Tensor pivots;
    std::tie(a, pivots) = factors_of(a, is_traced);
    x = at::linalg_lu_solve(a, pivots, b);
  } else {
    // ATen's results are column-major, so that of the transposed system needs no copy.
    x = at::linalg_solve_triangular(a.mT(), b.mT(), kind < Solve::kUpper, /*left=*/false, is_unit);
    if (kind == Solve::kCholesky)
      x = at::linalg_solve_triangular(a.conj(), x, /*upper=*/false, /*left=*/false);
    x = x.mT();
  }
  Tensor faults = x.mul(0).sum(-2, true);
  if (!is_unit) faults = faults.add(nan_for_bad_diagonal(a));
  x = spoil_with(x, faults);
  if (system.failure == kKeepZeros) x = at::where(b.ne(0).any(-2, true), x, 0);
  return x.to(system.b.scalar_type());
}

}  // namespace
}  // namespace systems

bool solver_takes(const at::Tensor& a) {
  const int n = held_size(a.size(-1));
  return kSolver.takes({n, n, 1, Solve::kGeneral}, a);
}

bool solve_into(const char* op, System system, const at::Tensor& out, const at::Tensor& second) {
  using namespace systems;
  const bool makes_gradient = system.extra == Solve::kGradient;
  const int64_t k = system.b.size(-1);
  if (k > 1 && !makes_gradient && system.extra != Solve::kHermitian &&
      (k > thresholds_for(out.device()).linalg.sides_together ||
       !kSolver.takes(form_of(system), system.b))) {
    separate_columns(system);
    return solve_into(op, system, column_by_column(out), column_by_column(second));
  }
  if (!kSolver.takes(form_of(system), system.b)) return false;
  const Tensor distinct = distinct_matrices(system.a);
  if (!makes_gradient && distinct.numel() < system.a.numel()) {
    if (system.kind == Solve::kGeneral) {
      if (!factorize_once(op, system, distinct)) return false;
    } else if (is_gpu(out.device())) {
      // A GPU reads a shared matrix where it lies, if that is compact and needs no conversion.
      const Tensor plain = at_least_single(distinct).resolve_conj().resolve_neg();
      system.a = expanded_like(plain.mT().is_contiguous() ? plain : plain.contiguous(), system.b);
    }
  }
  return kSolver.run(op, form_of(system), system.b, {system.a, system.b, system.x, system.pivots},
                     {makes_gradient ? second : Tensor(), out, makes_gradient ? Tensor() : second});
}

at::Tensor solve_for_tracing(const System& system) {
  return systems::by_aten(system, /*is_traced=*/true).contiguous();
}

// The axes along which the matrix is shared become more columns of the right-hand side.
at::Tensor solve_with_aten(System system) {
  const at::Tensor a = distinct_matrices(system.a);
  Shape<int64_t> shared, places;
  for (int64_t d = 0; d < a.dim() - 2; ++d)
    if (a.size(d) < system.a.size(d)) shared.push_back(d);
  for (int64_t back = shared.size(); back > 0; --back) places.push_back(a.dim() - 1 - back);
  const at::Tensor moved = system.b.movedim(shared, places);
  system.a = a.squeeze(shared), system.b = moved.flatten(-1 - int64_t(shared.size()));
  const at::Tensor x = systems::by_aten(system, /*is_traced=*/false);
  return x.reshape(moved.sizes()).movedim(places, shared).contiguous();
}

}  // namespace paddle_ops::linalg
