// The two ways to compute a block. Each thread makes one worker, which runs all of its tasks.
#pragma once

#include "cpu/contraction/dot_tiles.h"
#include "cpu/contraction/kernels.h"
#include "cpu/contraction/packed_operands.h"
#include "cpu/contraction/packed_prefetch.h"
#include "cpu/contraction/packed_results.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu::packed {

// The general way: a strip of a few rows of x stays in L1, while the panels of y stream past it
// from L2. A long sum takes several passes, each of which adds some terms to the running sums.
template <class T>
class PanelWorker {
  using A = Acc<T>;
  static constexpr int64_t lanes = kLanes<T>;

 public:
  PanelWorker(const Job& job, void* partials, const Tasks<T>& tasks, const Runtime& runtime)
      : PanelWorker(job, partials, Layout(job.plan, tasks), runtime) {}

  PADDLE_OPS_INLINE void run(const Task& task) {
    const Plan& plan = job_.plan;
    block_.move_to(task);
    const int64_t begin = task.part * plan.part_length;
    const int64_t end = std::min(plan.k.count(), begin + plan.part_length), terms = end - begin;
    const int64_t depth = terms <= depth_ ? terms : ceil_div(terms, ceil_div(terms, depth_));
    for (int64_t k = begin; k < end; k += depth) {
      const bool is_last = k + depth >= end;
      // To the next terms of this block, or after the last ones to the first of the next block.
      Offsets next = task.to_next;
      for (int operand : {kX, kY}) {
        const int64_t term = plan.k.rank() == 1 ? plan.k[0].stride[operand] : 0;
        next[operand] = is_last ? next[operand] - (k - begin) * term : depth * term;
      }
      block_.take_terms(k, std::min(depth, end - k));
      const TileColumns<A> y = y_.load(block_, task.first_column, k);
      x_.load(block_, task.first_row, k);
      prefetcher_.start(block_, next, task.turns,
                        {kTileRows, kTileVectors<A> * lanes, kTermsAtOnce<T>});
      with_destination<T>(job_, partials_, task.part, [&](auto* out, auto alpha) {
        out = is_last ? out + block_.out_at : nullptr;
        for (int64_t row = 0; row < task.rows; row += kTileRows)
          run_strip(row, y, k > begin, out, alpha, next);
      });
    }
  }

 private:
  // The scratch memory holds the copy of x, then that of y, and then the sums. Sizes are in
  // vectors.
  struct Layout {
    FormOfX x_form;
    FormOfY y_form;
    int64_t depth, pitch, vectors, x_size, y_size;
    int64_t running_rows;  // whose sums must last from one pass to the next

    Layout(const Plan& plan, const Tasks<T>& tasks)
        : x_form(form_of_x<T>(plan)),
          y_form(form_of_y<T>(plan, tasks.rows())),
          depth(block_depth<T>(plan)),
          // An odd pitch keeps the panels in different cache sets.
          pitch(std::min(depth, plan.part_length) | 1),
          vectors(ceil_div(tasks.columns(), lanes)),
          x_size(RowsOfX<T>::buffer_size(x_form, tasks.rows(), pitch)),
          y_size(ColumnsOfY<T>::buffer_size(tasks.columns(), pitch)),
          running_rows(plan.part_length <= depth ? 0 : tasks.rows()) {}

    int64_t size() const { return x_size + y_size + (running_rows + kTileRows) * vectors; }
  };

  PanelWorker(const Job& job, void* partials, const Layout& layout, const Runtime& runtime)
      : job_(job),
        partials_(partials),
        depth_(layout.depth),
        space_(runtime, layout.size()),
        x_(job.plan, layout.x_form, space_.data(), layout.pitch),
        y_(job, layout.y_form, space_.data() + layout.x_size, layout.pitch),
        sums_(reinterpret_cast<A*>(space_.data() + layout.x_size + layout.y_size)),
        sums_width_(layout.vectors * lanes),
        sums_step_(layout.running_rows ? sums_width_ : 0),
        later_out_{kOut, rows_ahead<T>(job.plan, layout.vectors, layout.pitch)},
        later_x_{kX, layout.x_form == FormOfX::long_rows ? later_out_.distance : 0},
        block_(job),
        prefetcher_(job.plan, layout.x_form != FormOfX::long_rows) {}

  // `out` is null until the last pass. The tiles write straight to it if the sums need no scaling,
  // rounding or scattering, and otherwise to sums_.
  template <class Stored>
  PADDLE_OPS_INLINE void run_strip(int64_t first_row, const TileColumns<A>& y, bool accumulate,
                                   Stored* out, Real<A> alpha, const Offsets& next) {
    const int64_t rows = std::min<int64_t>(kTileRows, block_.m.count() - first_row);
    const int64_t columns = block_.n.count();
    const bool straight_out = std::is_same_v<Stored, A> && out && !accumulate && alpha == 1 &&
                              block_.n.contiguous(kOut, 0) == columns;
    const auto x =
        x_.strip(block_, first_row, first_row + rows - 1, later_x_.offset(block_, first_row, next));

    StripSums<A> sums;
    sums.columns = straight_out ? columns : round_up(columns, lanes);
    sums.accumulate = accumulate;
    A* const own = sums_ + first_row * sums_step_;
    const int64_t *row_at = block_.m.offsets(kOut) + first_row,
                  column_at = block_.n.offsets(kOut)[0];
    const int64_t width = sums_width_, straight_rows = straight_out ? rows : 0;
    unroll<kTileRows>([&](int i) {
      sums.rows[i] =
          i < straight_rows ? reinterpret_cast<A*>(out + row_at[i] + column_at) : own + i * width;
    });
    const int64_t out_ahead = later_out_.offset(block_, first_row, next);
    sums.ahead = straight_out ? out_ahead : kTileRows * sums_step_;

    with_constant<kTileRows / 2>(ceil_div(rows, 2), [&](auto pairs) {
      multiply_strip<A, 2 * pairs>(x, y, block_.k.count(), sums, prefetcher_.lookahead);
    });
    if (out && !straight_out)
      write_strip(out, job_.plan, block_, first_row, rows, sums, alpha, out_ahead);
  }

  const Job& job_;
  void* partials_;
  int64_t depth_;
  Workspace<Wide<T>> space_;
  RowsOfX<T> x_;
  ColumnsOfY<T> y_;
  A* sums_;
  int64_t sums_width_;
  int64_t sums_step_;  // for each row before a strip; 0 if every strip reuses the same sums
  LaterRows later_out_, later_x_;
  Block<T> block_;
  BlockPrefetcher<T> prefetcher_;
};

// For operands that suit dot tiles, and a sum that fits one block. Nothing is copied.
template <class T>
class DotWorker {
 public:
  explicit DotWorker(const Job& job)
      : plan_(job.plan), block_(job), prefetcher_(job.plan, /*lists_x=*/true) {}

  void run(const Task& task) {
    block_.move_to(task);
    block_.take_terms(0, plan_.k.count());
    prefetcher_.start(block_, task.to_next, task.turns,
                      {kDotRows, kDotColumns, kDotTermsAtOnce<T>});
    multiply_dot_tiles(block_.x, block_.y, block_.out(), factor_for<T>(plan_.alpha), block_.m,
                       block_.n, block_.k, prefetcher_.lookahead);
  }

 private:
  const Plan& plan_;
  Block<T> block_;
  BlockPrefetcher<T> prefetcher_;
};

}  // namespace paddle_ops::cpu::packed
