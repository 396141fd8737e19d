// LU of medium matrices, one at a time, with vectors along their rows. Columns never move: a
// pivot's column is masked out of later searches, and is divided by its pivot only when it is
// written out. The elimination is blocked: a panel of kPanel rows is reduced first, and every other
// row is then updated by the whole panel in one pass.
#include "core/visit.h"
#include "cpu/linalg/lu/kernels.h"
#include "cpu/simd/planes.h"
#include "cpu/workers.h"
#include "math/linalg/matrices.h"

namespace paddle_ops::cpu {
namespace {

using namespace linalg;

template <class A>
class RowsKernel {
  using R = Real<A>;
  using W = Wide<A>;
  using Mask = MaskOf<Vec<R>>;
  static constexpr int lanes = kLanes<A>;
  // A strip of the panel, kPanel by kStrip vectors, takes half of the registers.
  static constexpr int kPanel = 4, kStrip = isa::kRegisters / 2 / kPanel / kParts<A>;

 public:
  RowsKernel(const Job& job, const Runtime& runtime)
      : io_(job),
        n_(job.plan.n),
        vectors_(ceil_div(n_, lanes)),
        // Rows a multiple of 512 bytes apart would crowd a few cache sets.
        pitch_(vectors_ + (vectors_ * sizeof(W) % 512 == 0)),
        space_(runtime, (n_ + 2) * pitch_ + ceil_div(n_ * (kPanel + 1), lanes)),
        rows_(space_.data()),
        places_(reinterpret_cast<Mask*>(row(n_))),
        unused_(reinterpret_cast<Mask*>(row(n_ + 1))),
        inverses_(reinterpret_cast<A*>(row(n_ + 2))),
        factors_(inverses_ + n_) {
    for (int j = 0; j < vectors_ * lanes; ++j) places_[j / lanes][j % lanes] = j;
  }

  // False if the matrix needs the fallback in careful_lu.h. `next` is the stride to the next
  // matrix.
  bool run(int64_t matrix, int64_t offset, int64_t next) {
    io_.with_stored(
        [&](auto stored) { load_rows(static_cast<const decltype(stored)*>(io_.x) + offset); });
    product_ = {}, range_ = {};
    const int64_t size = n_ * n_, panels = ceil_div(n_, kPanel);
    Lookahead input, output;
    if (next == size)
      io_.with_stored([&](auto stored) {
        input = {static_cast<const decltype(stored)*>(io_.x), offset + size, size, panels};
      });
    if (io_.gradients) output = {io_.gradients, matrix * size, size, panels};
    for (int first = 0, taken; first < n_; first += taken) {
      const int rows = std::min(kPanel, n_ - first);
      input.step(), output.step();
      if (!(taken = reduce_panel(first, rows))) return false;
      if (io_.gradients) update(0, first, first, taken);
      update(first + rows, n_, first, taken);
      if (io_.gradients)
        for (int k = first; k < first + taken; ++k) add_one(k, column_of_step_[k]);
    }
    if (io_.gradient_kind == Gradient::cofactors && !product_.is_normal()) return false;
    if (range_.may_be_noise() && io_.may_repeat_a_row(offset)) return false;
    product_.negate_if(is_odd_permutation());
    io_.write_value(matrix, product_);
    if (!io_.gradients) return true;
    A* const out = io_.gradients + matrix * size;
    io_.transposes_gradient ? write_transposed_gradient(out) : write_gradient(out);
    return true;
  }

 private:
  static constexpr LaneOf<Mask> kPlace = kLargestMatrix - 1;

  W* row(int i) const { return rows_ + i * pitch_; }

  // Where column j lies among the real numbers of a row.
  static int place_of(int j) { return j + (kParts<A> - 1) * (j & -lanes); }
  static A entry(const W* from, int place) {
    const R* number = reinterpret_cast<const R*>(from) + place;
    if constexpr (kIsComplex<A>) {
      return {number[0], number[lanes]};
    } else {
      return *number;
    }
  }
  void add_one(int i, int j) { reinterpret_cast<R*>(row(i))[place_of(j)] += 1; }

  template <class T>
  PADDLE_OPS_KERNEL void load_rows(const T* x) {
    const int64_t row_stride = io_.row_stride, column_stride = io_.column_stride;
    for (int v = 0; v < vectors_; ++v) unused_[v] = places_[v] < n_;
    if (row_stride == 1 && column_stride != 1) return load_columns(x);
    for (int i = 0; i < n_; ++i, x += row_stride) {
      W* const to = row(i);
      if (column_stride == 1) {
        for_each_vector<T>(n_, [&](int64_t j, auto used) { to[j / lanes] = load(x + j, used); });
        continue;
      }
      to[vectors_ - 1] = W{};
      for (int j = 0; j < n_; ++j) set_lane(to[j / lanes], j % lanes, widen(x[j * column_stride]));
    }
  }

  // Loads a column-major matrix, by transposing tiles of `lanes` columns and kRows rows.
  template <class T>
  PADDLE_OPS_KERNEL void load_columns(const T* x) {
    constexpr int kRows = 32;
    const int64_t stride = io_.column_stride, pitch = pitch_;
    for (int v = 0; v < vectors_; ++v) {
      for (int first = 0; first < n_; first += kRows) {
        const int count = std::min(kRows, n_ - first);
        W strip[kRows], *const to = row(first) + v;
        gather_group(
            strip, x + v * lanes * stride + first, [&](int lane) { return lane * stride; },
            std::min(lanes, n_ - v * lanes), count);
        for (int i = 0; i < count; ++i) to[i * pitch] = strip[i];
      }
    }
  }

  // The largest magnitude among a row's unused columns. Its lowest bits are replaced by the
  // column's index, so that one search finds both.
  Vec<R> find_pivot(const W* from) const {
    Vec<R> best{};
    for (int v = 0; v < vectors_; ++v) {
      const Mask size = bit_cast<Mask>(magnitude(from[v]));
      const Vec<R> key = bit_cast<Vec<R>>(((size | kPlace) - places_[v]) & unused_[v]);
      best = key > best ? key : best;
    }
    return combine_lanes(best, [](Vec<R> a, Vec<R> b) { return a > b ? a : b; });
  }

  // Reduces the `size` rows from `first` on. Afterwards, any other row is eliminated by adding each
  // panel row to it, times its own entry in that row's pivot column. Returns the number of pivots
  // taken, or 0 if one was not safe.
  PADDLE_OPS_KERNEL int reduce_panel(int first, int size) {
    const int vectors = vectors_;
    R largest = 0;
    for (int k = first; k < first + size; ++k) {
      W* const pivot_row = row(k);
      const R key = find_pivot(pivot_row)[0];
      if (!is_safe_pivot(key)) return 0;
      // A far smaller pivot would put large terms in the panel's earlier rows. They would cancel in
      // the other rows, and leave large rounding errors. So such a pivot starts the next panel.
      if (key * 16 < largest) return k - first;
      largest = std::max(largest, key);
      const int column = kPlace - (bit_cast<BitsOf<R>>(key) & kPlace), place = place_of(column);
      const A pivot = entry(pivot_row, place), inverse = reciprocal(pivot);
      column_of_step_[k] = column, step_of_column_[column] = k, inverses_[k] = inverse;
      product_.multiply(pivot), range_.include(key);
      W* others[kPanel - 1];
      W factors[kPanel - 1];
      unroll<kPanel - 1>([&](int m) {
        others[m] = row(std::min(first + m + (first + m >= k), n_ - 1));
        factors[m] = splat(entry(others[m], place));
      });
      for (int v = 0; v < vectors; ++v) {
        const Mask elsewhere = places_[v] != column;
        unused_[v] &= elsewhere;
        const W reduced = select(elsewhere, divided(pivot_row[v], splat(-pivot)), W{});
        pivot_row[v] = reduced;
        unroll<kPanel - 1>([&](int m) {
          if (m + 1 < size) others[m][v] = multiply_add(factors[m], reduced, others[m][v]);
        });
      }
    }
    return size;
  }

  // Eliminates the rows from `begin` to `end` with the panel of `size` rows that starts at `first`.
  PADDLE_OPS_KERNEL void update(int begin, int end, int first, int size) {
    if (begin == end) return;
    const int64_t pitch = pitch_;
    A* const factors = factors_;
    int places[kPanel];
    unroll<kPanel>([&](int m) { places[m] = place_of(column_of_step_[first + (m < size) * m]); });
    // A row's factors are its entries in the pivot columns. The update overwrites them, so they are
    // saved during the first strip of columns.
    const auto update_strip = [&](int v, auto width, auto is_first) {
      W panel[kPanel][width];
      unroll<kPanel>([&](int m) {
        unroll<width>([&](int s) { panel[m][s] = m < size ? row(first + m)[v + s] : W{}; });
      });
      W* to = row(begin) + v;
      for (A *own = factors, *last = own + (end - begin) * kPanel; own < last;
           own += kPanel, to += pitch) {
        W factor[kPanel];
        unroll<kPanel>([&](int m) {
          factor[m] = splat(is_first ? entry(to, places[m]) : own[m]);
          if (is_first && width == kStrip) own[m] = get_lane(factor[m], 0);
        });
        unroll<width>([&](int s) {
          W sum = to[s];
          unroll<kPanel>([&](int m) { sum = multiply_add(factor[m], panel[m][s], sum); });
          to[s] = sum;
        });
      }
    };
    for (int v = 0; v < vectors_; v += kStrip)
      with_constant<kStrip>(vectors_ - v, [&](auto width) {
        v ? update_strip(v, width, std::false_type{}) : update_strip(0, width, std::true_type{});
      });
  }

  // A permutation is odd if its length and its number of cycles differ in parity.
  bool is_odd_permutation() {
    bool odd = n_ % 2;
    std::copy_n(column_of_step_, n_, unvisited_);
    for (int start = 0; start < n_; ++start) {
      odd ^= unvisited_[start] >= 0;
      for (int j = start; unvisited_[j] >= 0;) j = std::exchange(unvisited_[j], -1);
    }
    return odd;
  }

  // Row i of the gradient is pivot i's column, in the order of the steps that took each column.
  PADDLE_OPS_KERNEL void write_gradient(A* out) {
    const int n = n_;
    const bool cofactors = io_.gradient_kind == Gradient::cofactors;
    const A determinant = cofactors ? product_.value() : constant<A>(1);
    for (int j = 0; j < n; j += lanes) {
      const int used = std::min(lanes, n - j);
      int64_t offsets[lanes];
      for (int lane = 0; lane < lanes; ++lane)
        offsets[lane] = step_of_column_[j + std::min(lane, used - 1)] * pitch_ * lanes * kParts<A>;
      for (int v = 0; v < vectors_; ++v) {
        Vec<R> columns[kParts<A> * lanes];
        gather_group(
            columns, reinterpret_cast<const R*>(rows_ + v), [&](int lane) { return offsets[lane]; },
            lanes, kParts<A> * lanes);
        for (int c = 0; c < std::min(lanes, n - v * lanes); ++c) {
          const int i = step_of_column_[v * lanes + c];
          W column;
          if constexpr (kIsComplex<A>) {
            column = {columns[c], columns[lanes + c]};
          } else {
            column = columns[c];
          }
          column = io_.as_gradient(column * splat(inverses_[i]) * splat(determinant));
          used == lanes ? store(out + i * n + j, column) : store(out + i * n + j, column, used);
        }
      }
    }
  }

  PADDLE_OPS_KERNEL void write_transposed_gradient(A* out) {
    const int n = n_;
    const bool cofactors = io_.gradient_kind == Gradient::cofactors;
    const W determinant = splat(cofactors ? product_.value() : constant<A>(1));
    for_each_vector<A>(n, [&](int first, auto used) {
      const W inverses = load(inverses_ + first, used);
      int places[lanes];
      for (int lane = 0; lane < lanes; ++lane)
        places[lane] = place_of(column_of_step_[std::min(first + lane, n - 1)]);
      for (int j = 0; j < n; ++j) {
        const W* const from = row(step_of_column_[j]);
        W picked = splat(entry(from, places[0]));
        unroll<lanes>([&](int lane) {
          if (lane > 0) set_lane(picked, lane, entry(from, places[lane]));
        });
        store(out + j * n + first, io_.as_gradient(picked * inverses * determinant), used);
      }
    });
  }

  const Matrices<A> io_;
  const int n_, vectors_;
  const int64_t pitch_;
  Workspace<W, kMatrixStackBytes> space_;
  W* const rows_;
  Mask *const places_, *const unused_;  // each lane's column, and whether it may yet be a pivot's
  A *const inverses_, *const factors_;
  int16_t column_of_step_[kLargestMatrix], step_of_column_[kLargestMatrix],
      unvisited_[kLargestMatrix];
  Determinant<A> product_;
  PivotRange<R> range_;
};

template <class A>
void run_rows(const Job& job, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const double cycles = plan.n * (80.0 + kParts<A> * plan.n * plan.n / kLanes<A>);
  share(runtime, plan.batch.count(), cycles, [&](int64_t begin, int64_t end) {
    RowsKernel<A> kernel(job, runtime);
    Cursor cursor(plan.batch, begin);
    for (int64_t matrix = begin; matrix < end; ++matrix, cursor.advance())
      if (!kernel.run(matrix, cursor.offset(0), plan.batch.innermost().stride[0]))
        factorize_carefully(job, matrix, cursor.offset(0), runtime);
  });
}

}  // namespace

void factorize_by_rows(const Job& job, const Runtime& runtime) {
  visit_inexact(job.plan.dtype,
                [&](auto element) { run_rows<Acc<decltype(element)>>(job, runtime); });
}

}  // namespace paddle_ops::cpu
