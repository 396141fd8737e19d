// The determinant of a small matrix, and its inverse or its cofactors.
#pragma once

#include "math/linalg/determinant.h"
#include "math/linalg/elimination.h"
#include "plan/linalg/lu.h"

namespace paddle_ops::linalg {

// form.kind is a Value and form.extra a Gradient. With a gradient, the matrix becomes its inverse,
// or its determinant times that.
//
// Nothing is scaled. A matrix with a pivot that is not safe gets a value of NaN, and must be redone
// by careful_lu.h. So must one that repeats a line, if rounding has hidden that. run() returns the
// mask of all that may be either.
struct SmallLu : Plain {
  enum { kMatrix, kValue, kLogarithm, kPivots, kSlots };
  static constexpr bool kFlags = true;

  static PADDLE_OPS_FLAT constexpr Slot slot(const Form& form, int which) {
    if (which == kMatrix) return {form.n, form.n};
    if (which == kPivots) return {form.extra == int(Gradient::none) ? 0 : 2, form.n};
    return {1, 1};
  }
  static constexpr bool pivots(const Form&) { return true; }
  static constexpr int cost(const Form& form) {
    return form.n * form.n * form.n * (form.extra == int(Gradient::none) ? 1 : 3);
  }

  template <class Team, class W>
  static PADDLE_OPS_FLAT auto run(Team& team, const Form& form, const Matrix<W>* slots) {
    const int n = form.n;
    const Matrix<W> a = slots[kMatrix], pivots = slots[kPivots];
    const bool inverts = form.extra != int(Gradient::none);
    const bool wants_cofactors = form.extra == int(Gradient::cofactors);
    Determinant<W> product;
    PivotRange<Real<W>> range;
    W determinant{};
    const auto note = [&](int k, W pivot, auto from) {
      range.include(magnitude(pivot));
      product.multiply(pivot);
      product.negate_if(from != k);
      if (wants_cofactors && k == n - 1) determinant = product.value();
    };
    const auto weigh = [&](W entry) { return wants_cofactors ? entry * determinant : entry; };
    // Two calls, so that each is compiled for its goal.
    if (inverts) {
      eliminate(team, a, pivots, n, Goal::inverse, note, weigh);
    } else {
      eliminate(team, a, pivots, n, Goal::pivots, note, weigh);
    }

    auto is_safe = range.is_safe() & (magnitude(product.mantissa) > 0);
    if (wants_cofactors) is_safe &= product.is_normal();
    const bool splits = form.kind == int(Value::sign_and_logarithm);
    W value = splits ? product.sign() : product.value();
    put(team, slots[kValue](0, 0), select(is_safe, value, not_a_number<W>()));
    if (splits) put(team, slots[kLogarithm](0, 0), from_real<W>(product.logarithm()));
    return (!is_safe) | range.may_be_noise();
  }
};

#ifndef __CUDACC_RTC__

// A Job's columns are exchanged, and SmallLu's rows, so it takes the transpose. The inverse of that
// is the conjugate of the gradient.
inline BatchJob for_small_lu(const Job& job) {
  const Plan& plan = job.plan;
  const int64_t n = plan.n;
  BatchJob batch{plan.dtype, {}, {}, {}};
  batch.form = {int(n), int(n), 0, int(plan.value), int(plan.gradient)};
  batch.is_specialised = plan.is_specialised;
  int64_t inner = plan.batch.count();
  for (const auto& [size, stride] : plan.batch) {
    AxisOf<2 * kMostTensors> axis{size, {stride[0]}};
    inner /= size;
    axis.stride[kMostTensors + SmallLu::kMatrix] = inner * n * n;
    axis.stride[kMostTensors + SmallLu::kValue] = inner;
    axis.stride[kMostTensors + SmallLu::kLogarithm] = inner * job.logarithm_stride;
    batch.batch.push(axis);
  }
  batch.inputs[SmallLu::kMatrix] = {job.x, n, n, plan.column_stride, plan.row_stride};
  const int64_t down = plan.transposes_gradient ? 1 : n, along = plan.transposes_gradient ? n : 1;
  MatrixBatch<void*>* const results = batch.results;
  results[SmallLu::kMatrix] = {job.gradient, n, n, down, along, Element::stored, !plan.conjugate};
  results[SmallLu::kValue] = {job.value, 1, 1, 0, 0, Element::stored, plan.conjugate};
  results[SmallLu::kLogarithm] = {job.logarithm, 1, 1, 0, 0, Element::real};
  return batch;
}

#endif

}  // namespace paddle_ops::linalg
