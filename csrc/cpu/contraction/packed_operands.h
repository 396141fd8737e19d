// Where the micro-kernel reads a block of each operand: in place if it can, or else from a copy.
#pragma once

#include <tuple>

#include "cpu/contraction/packed_block.h"
#include "cpu/contraction/panels.h"

namespace paddle_ops::cpu::packed {

// What a buffer holds: the source's address, its first row or column, and its first term. Blocks
// that follow each other often share an operand, which is then copied only once.
template <class T>
using Contents = std::tuple<const T*, int64_t, int64_t>;

enum class FormOfX {
  long_rows,         // in place, with several terms of a row in each cache line
  small_transposed,  // in place: it stays in the cache, and neighbouring rows share their lines
  widened_rows,      // contiguous rows of 16-bit floats, copied as float32
  panels,            // anything else, copied by pack_panels
};

template <class T>
FormOfX form_of_x(const Plan& plan) {
  const Axis term = plan.k.innermost();
  if (plan.k.rank() > 1) return FormOfX::panels;
  if (sizeof(T) == 2)
    return term.stride[kX] == 1 && term.size >= kLanes<T> ? FormOfX::widened_rows : FormOfX::panels;
  if (plan.conjugate[kX]) return FormOfX::panels;
  if (term.stride[kX] * sizeof(T) <= kLine / 2) return FormOfX::long_rows;
  const bool is_small = term.stride[kX] * sizeof(T) < 1024 && term.size <= 128;
  return is_small && plan.m.innermost().stride[kX] == 1 ? FormOfX::small_transposed
                                                        : FormOfX::panels;
}

inline bool is_in_place(FormOfX form) {
  return form == FormOfX::long_rows || form == FormOfX::small_transposed;
}

template <class T>
class RowsOfX {
  using R = Real<Acc<T>>;
  static constexpr int64_t lanes = kLanes<T>;

 public:
  // In vectors. A panel starts `pitch` vectors after the one before it.
  static int64_t buffer_size(FormOfX form, int64_t rows, int64_t pitch) {
    return is_in_place(form) ? 0 : ceil_div(rows, lanes) * pitch;
  }

  RowsOfX(const Plan& plan, FormOfX form, Wide<T>* buffer, int64_t pitch)
      : form_(form),
        conjugate_(plan.conjugate[kX]),
        buffer_(buffer),
        pitch_(pitch),
        step_((form == FormOfX::panels ? lanes : plan.k.innermost().stride[kX]) * kParts<T>) {}

  void load(const Block<T>& block, int64_t first_row, int64_t first_term) {
    const Contents<T> wanted{block.x, first_row, first_term};
    if (is_in_place(form_) || contents_ == wanted) return;
    contents_ = wanted;
    if (sizeof(T) == 2 && form_ == FormOfX::widened_rows) {
      widen_rows(reinterpret_cast<Acc<T>*>(buffer_), pitch_, block.x + block.k.offsets(kX)[0], kX,
                 block.m, block.k.count());
    } else {
      pack_panels(buffer_, pitch_, block.x, kX, block.m, block.k, conjugate_);
    }
  }

  // The block's rows from `first` to `last`. A strip with too few repeats its last one. The tiles
  // will prefetch the rows that lie `ahead` elements further on.
  PADDLE_OPS_INLINE TileRows<R> strip(const Block<T>& block, int64_t first, int64_t last,
                                      int64_t ahead) const {
    TileRows<R> strip;
    const auto fill = [&](auto start_of) {
      unroll<kTileRows>([&](int i) { strip.rows[i] = start_of(std::min(first + i, last)); });
    };
    const R* const copy = reinterpret_cast<const R*>(buffer_);
    const int64_t pitch = pitch_, *row_at = block.m.offsets(kX);
    if (is_in_place(form_)) {
      const T* const x = block.x + block.k.offsets(kX)[0];
      fill([&](int64_t row) { return reinterpret_cast<const R*>(x + row_at[row]); });
    } else if (form_ == FormOfX::widened_rows) {
      fill([&](int64_t row) { return copy + row * pitch; });
    } else {
      fill(
          [&](size_t row) { return copy + row / lanes * pitch * lanes * kParts<T> + row % lanes; });
    }
    strip.step = step_;
    strip.imaginary = is_in_place(form_) ? 1 : lanes;
    strip.ahead = ahead * kParts<T>;
    return strip;
  }

 private:
  FormOfX form_;
  bool conjugate_;
  Wide<T>* buffer_;
  int64_t pitch_, step_;
  Contents<T> contents_{};
};

enum class FormOfY {
  prepacked,  // in place: it already lies in panels
  compact,    // in place, except for a block whose last vector would read past the end of y
  panels,     // anything else, copied by pack_panels
};

// A few rows of x do not pay for packing y, as long as y is compact enough to stay in the cache.
template <class T>
FormOfY form_of_y(const Plan& plan, int64_t block_rows) {
  if (holds_panels(plan)) return FormOfY::prepacked;
  const bool is_compact = plan.n.rank() == 1 && plan.n[0].stride[kY] == 1 && plan.k.rank() == 1 &&
                          plan.k[0].stride[kY] * sizeof(T) < 1024;
  const bool needs_no_conversion = std::is_same_v<T, Acc<T>> && !kIsComplex<T>;
  return needs_no_conversion && block_rows <= kInterleavedRows && is_compact ? FormOfY::compact
                                                                             : FormOfY::panels;
}

template <class T>
class ColumnsOfY {
  using A = Acc<T>;
  static constexpr int64_t lanes = kLanes<T>;

 public:
  static int64_t buffer_size(int64_t columns, int64_t pitch) {
    return ceil_div(columns, lanes) * pitch;
  }

  ColumnsOfY(const Job& job, FormOfY form, Wide<T>* buffer, int64_t pitch)
      : plan_(job.plan),
        form_(form),
        end_(static_cast<const T*>(job.y) + job.plan.reach(kY) + 1),
        buffer_(buffer),
        pitch_(pitch) {}

  TileColumns<A> load(const Block<T>& block, int64_t first_column, int64_t first_term) {
    const int64_t* const term_at = block.k.offsets(kY);
    const int64_t reach = term_at[block.k.count() - 1] + round_up(block.n.count(), lanes);
    if (form_ == FormOfY::prepacked || (form_ == FormOfY::compact && reach <= end_ - block.y))
      return {reinterpret_cast<const A*>(block.y + term_at[0]), block.n.offsets(kY), lanes,
              plan_.k.innermost().stride[kY]};
    if (const Contents<T> wanted{block.y, first_column, first_term}; contents_ != wanted) {
      pack_panels(buffer_, pitch_, block.y, kY, block.n, block.k, plan_.conjugate[kY]);
      contents_ = wanted;
    }
    return {reinterpret_cast<const A*>(buffer_), nullptr, pitch_ * lanes, lanes};
  }

 private:
  const Plan& plan_;
  FormOfY form_;
  const T* end_;
  Wide<T>* buffer_;
  int64_t pitch_;
  Contents<T> contents_{};
};

}  // namespace paddle_ops::cpu::packed
