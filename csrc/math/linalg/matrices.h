// Reading a factorisation's input and writing its results, one element at a time. A is the type of
// the arithmetic, so that 16-bit matrices share the code of float32 ones.
#pragma once

#include "core/scaling.h"
#include "math/linalg/determinant.h"
#include "plan/linalg/lu.h"

namespace paddle_ops::linalg {

// Whether a later row is a multiple of row i. entry(i, j) gives doubles, whose products must be in
// range. Columns need no such test: dividing by the pivot makes those cancel exactly.
template <class Entry>
PADDLE_OPS_INLINE bool is_repeated(int i, int n, Entry entry) {
  int largest = -1;
  for (int later = i + 1; later < n; ++later) {
    // A quick test on the first and last entries rules out most pairs.
    if (!(entry(i, 0) * entry(later, n - 1) == entry(later, 0) * entry(i, n - 1))) continue;
    if (largest < 0)
      for (int j = largest = 0; j < n; ++j)
        if (magnitude(entry(i, j)) > magnitude(entry(i, largest))) largest = j;
    const auto own = entry(i, largest), other = entry(later, largest);
    if (magnitude(other) == 0) continue;
    int j = 0;
    while (j < n && entry(i, j) * other == entry(later, j) * own) ++j;
    if (j == n) return true;
  }
  return false;
}

template <class A>
struct Matrices {
  DType dtype;
  Value kind;
  Gradient gradient_kind;
  bool conjugate, transposes_gradient, takes_infinities;
  int n;
  int64_t row_stride, column_stride, logarithm_stride;
  const void* x;
  void *values, *logarithms;
  A* gradients;

  explicit Matrices(const Job& job)
      : dtype(job.plan.dtype),
        kind(job.plan.value),
        gradient_kind(job.plan.gradient),
        conjugate(job.plan.conjugate),
        transposes_gradient(job.plan.transposes_gradient),
        takes_infinities(job.plan.takes_infinities),
        n(job.plan.n),
        row_stride(job.plan.row_stride),
        column_stride(job.plan.column_stride),
        logarithm_stride(job.logarithm_stride),
        x(job.x),
        values(job.value),
        logarithms(job.logarithm),
        gradients(static_cast<A*>(job.gradient)) {}

  // Calls visit(T{}) with the type that a number computed as Number is stored in.
  template <class Number = A, class Visit>
  PADDLE_OPS_INLINE auto with_stored(Visit visit) const {
    if constexpr (std::is_same_v<A, float>) {
      if (dtype == DType::float16) return visit(Half{});
      if (dtype == DType::bfloat16) return visit(BFloat16{});
    }
    return visit(Number{});
  }

  PADDLE_OPS_INLINE A read(const void* tensor, int64_t offset) const {
    return with_stored(
        [&](auto stored) { return widen(static_cast<const decltype(stored)*>(tensor)[offset]); });
  }

  // Entry (i, j) of the matrix at `offset` in x.
  PADDLE_OPS_INLINE Doubled<A> entry(int64_t offset, int i, int j) const {
    return convert<Doubled<A>>(read(x, offset + i * row_stride + j * column_stride));
  }
  // Whether a row is a multiple of another. Threads that share a matrix each check some of the
  // rows.
  PADDLE_OPS_INLINE bool may_repeat_a_row(int64_t offset, int thread = 0, int threads = 1) const {
    for (int i = thread; i + 1 < n; i += threads)
      if (is_repeated(i, n, [&](int row, int j) { return entry(offset, row, j); })) return true;
    return false;
  }

  // Where entry (i, j) lies in a matrix's gradient, if its rows are `pitch` apart.
  PADDLE_OPS_INLINE int gradient_place(int i, int j, int pitch) const {
    return transposes_gradient ? j * pitch + i : i * pitch + j;
  }

  template <class Number>
  PADDLE_OPS_INLINE void write(void* tensor, int64_t offset, Number number) const {
    with_stored<Number>([&](auto stored) {
      static_cast<decltype(stored)*>(tensor)[offset] = narrow<decltype(stored)>(number);
    });
  }

  // The kernels factorise the stored numbers, so these two conjugate the results if x is a
  // conjugate view.
  PADDLE_OPS_INLINE void write_value(int64_t matrix, A value, Real<A> logarithm) const {
    write(values, matrix, conjugate_if(conjugate, value));
    if (kind == Value::sign_and_logarithm) write(logarithms, matrix * logarithm_stride, logarithm);
  }
  template <class Number>
  PADDLE_OPS_INLINE Number as_gradient(Number inverse) const {
    return conjugate_if(!conjugate, inverse);
  }

  PADDLE_OPS_INLINE void write_zero_or_nan(int64_t matrix, A value) const {
    write_value(matrix, value, real_part(value) - std::numeric_limits<Real<A>>::infinity());
  }
  PADDLE_OPS_INLINE A singular_gradient() const {
    return gradient_kind == Gradient::inverse_or_nan ? not_a_number<A>() : A{};
  }

  template <class Number>
  PADDLE_OPS_INLINE void write_value(int64_t matrix, const Determinant<Number>& product) const {
    if (kind == Value::determinant) return write_value(matrix, convert<A>(product.value()), 0);
    write_value(matrix, convert<A>(product.sign()), product.logarithm());
  }
};

}  // namespace paddle_ops::linalg
