// The short_rows kernel, for one dense array of rows of two to four numbers: their dot products, or
// each row times a number. There is too little arithmetic to pay for staging, so rows are taken
// apart in registers as they stream by.
#include "core/visit.h"
#include "cpu/contraction/kernels.h"
#include "cpu/simd/cache.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

constexpr int64_t kTaskRows = 64;  // whole cache lines of any result

// Collects a column from consecutive vectors: this takes what vector Next holds of it.
template <int Length, int Column, int Next>
struct TakeColumn {
  static constexpr int source(int i, int lanes) {
    const int element = i * Length + Column, vector = element / lanes;
    return vector == Next ? lanes + element % lanes : Next == 1 && vector == 0 ? element : i;
  }
};

// Vector Which of the numbers, each repeated Length times.
template <int Length, int Which>
struct Repeat {
  static constexpr int source(int i, int lanes) { return (Which * lanes + i) / Length; }
};

template <int Length, int Column, class W>
PADDLE_OPS_INLINE W column_of(const W (&vectors)[Length]) {
  W column = vectors[0];
  unroll<Length - 1>(
      [&](auto v) { column = shuffle<TakeColumn<Length, Column, v + 1>>(column, vectors[v + 1]); });
  return column;
}

// Writes the results of kTaskRows rows. With Dot, x has rows as y has; otherwise, numbers.
template <bool Dot, int Length, class T>
PADDLE_OPS_INLINE void run_task(const T* x, const T* y, Acc<T>* results, Acc<T> alpha) {
  constexpr int lanes = kLanes<T>;
  for (int row = 0; row < kTaskRows; row += lanes) {
    Wide<T> a[Length], b[Length], sum{};
    unroll<Length>([&](auto v) {
      b[v] = load(y + row * Length + v * lanes);
      a[v] =
          Dot ? load(x + row * Length + v * lanes) : shuffle<Repeat<Length, v>>(load(x + row), sum);
    });
    unroll<Length>([&](auto v) {
      if (Dot) sum = multiply_add(column_of<Length, v>(a), column_of<Length, v>(b), sum);
      if (!Dot) store(results + row * Length + v * lanes, multiply_add(a[v], b[v], sum) * alpha);
    });
    if (Dot) store(results + row, sum * alpha);
  }
}

template <bool Dot, int Length, class T>
PADDLE_OPS_KERNEL void run_rows(const Job& job, int64_t first, int64_t last) {
  constexpr int64_t x_size = Dot ? Length : 1, out_size = Dot ? 1 : Length,
                    line = kLine / sizeof(T);
  const T *x = static_cast<const T*>(job.x), *y = static_cast<const T*>(job.y);
  const auto alpha = factor_for<T>(job.plan.alpha);
  const bool uncached = job.plan.bypasses_cache && starts_line(job.out);
  for (int64_t row = first; row < last; row += kTaskRows) {
    const int64_t rows = std::min(kTaskRows, last - row);
    const T *from_x = x + row * x_size, *from_y = y + row * Length;
    T padded[2][kTaskRows * Length];
    if (rows < kTaskRows) {
      std::memset(padded, 0, sizeof padded);
      from_x = std::copy_n(from_x, rows * x_size, padded[0]) - rows * x_size;
      from_y = std::copy_n(from_y, rows * Length, padded[1]) - rows * Length;
    }
    Acc<T> results[kTaskRows * out_size];
    run_task<Dot, Length>(from_x, from_y, results, alpha);
    T* const out = static_cast<T*>(job.out) + row * out_size;
    if (uncached && rows == kTaskRows) {
      for (int64_t i = 0; i < kTaskRows * out_size; i += line)
        store_line_past_cache(out + i, results + i);
    } else {
      for_each_vector<T>(rows * out_size,
                         [&](int64_t i, auto used) { store(out + i, load(results + i), used); });
    }
  }
  finish_stores_past_cache();
}

}  // namespace

void contract_short_rows(const Job& given, const Runtime& runtime) {
  const Job job = given.plan.m.rank() ? swap_operands(given) : given;
  const bool dot = job.plan.k.rank();
  const int64_t length = (dot ? job.plan.k : job.plan.n)[0].size, rows = job.plan.batch[0].size;
  visit_element(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    if constexpr (std::is_floating_point_v<Acc<T>> && kLanes<T> > 1) {
      with_constant<kLongestShortRow - 1>(length - 1, [&](auto shorter) {
        const auto run = dot ? run_rows<true, shorter + 1, T> : run_rows<false, shorter + 1, T>;
        share(runtime, ceil_div(rows, kTaskRows), kTaskRows * 2, [&](int64_t begin, int64_t end) {
          run(job, begin * kTaskRows, std::min(rows, end * kTaskRows));
        });
      });
    } else {
      throw std::logic_error("paddle_ops: the short_rows kernel needs vectors of floats");
    }
  });
}

}  // namespace paddle_ops::cpu
