// Cutting the result into blocks, each of which is one task, and walking through those tasks.
#pragma once

#include "cpu/contraction/packed_sizes.h"

namespace paddle_ops::cpu::packed {

// In an interleaved batch, a block is many short runs of memory. So a group of `count` neighbouring
// matrices take turns: each prefetches some whole rows of the next group, which are long runs.
struct Turns {
  static constexpr int64_t kMost = 16;
  int64_t count = 0;        // 0 if the matrices do not take turns
  int64_t mine = 0;         // this matrix's place in its group
  Offsets to_next_group{};  // from this block to the first block of that group
};

// One block of the result, over one part of the sum.
struct Task {
  Offsets matrix;  // where its matrix starts in x, y and the result
  int64_t part, first_row, rows, first_column, columns;
  Offsets to_next;  // from this block to the next task's
  Turns turns;
};

// All the tasks of a job, in the order in which a thread takes them.
template <class T>
class Tasks {
 public:
  Tasks(const Plan& plan, int64_t threads) : plan_(plan), columns_(block_columns<T>(plan)) {
    const int64_t column_blocks = ceil_div(plan.n.count(), columns_);
    const Axis neighbours = plan.batch.innermost(), row = plan.m.innermost();
    const bool whole_rows = plan.parts == 1 && column_blocks == 1;
    const bool interleaved = whole_rows && plan.batch.rank() &&
                             neighbours.stride[kOut] < row.stride[kOut] &&
                             neighbours.stride[kX] < row.stride[kX];
    rows_ = balanced_rows(interleaved ? interleaved_rows() : kBlockRows,
                          plan.batch.count() * plan.parts * column_blocks, threads);
    const int64_t row_blocks = ceil_div(plan.m.count(), rows_);
    per_matrix_ = plan.parts * row_blocks * column_blocks;

    const AxisOf<6> down{row_blocks, {0, 0, 0, 0, rows_, 0}};
    loops_.append({plan.parts, {0, 0, 0, 1, 0, 0}});
    if (interleaved) loops_.append(down);
    for (const Axis& axis : plan.batch)
      loops_.append({axis.size, {axis.stride[kX], axis.stride[kY], axis.stride[kOut], 0, 0, 0}});
    if (!interleaved) loops_.append(down);
    // Innermost, so that the narrow last blocks do not all go to one thread.
    loops_.append({column_blocks, {0, 0, 0, 0, 0, columns_}});

    const int64_t nearest = *std::min_element(neighbours.stride.begin(), neighbours.stride.end());
    const bool take_turns = whole_rows && (interleaved || row_blocks == 1) &&
                            neighbours.size >= 4 && nearest * sizeof(T) <= kShortRun &&
                            takes_one_pass<T>(plan);
    group_ = take_turns ? std::min(Turns::kMost, neighbours.size) : 0;
  }

  int64_t count() const { return loops_.count(); }
  int64_t per_matrix() const { return per_matrix_; }
  // The size of a whole block. Those at the edges are smaller.
  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }

  // Calls worker.run(task) for the tasks from `begin` to `end`.
  template <class Worker>
  void run(Worker& worker, int64_t begin, int64_t end) const {
    const int64_t m = plan_.m.count(), n = plan_.n.count();
    Turns turns{group_};
    Offsets next_group{};
    Cursor cursor(loops_, begin);
    for (int64_t i = begin; i < end; ++i) {
      const Position at = cursor.offsets();
      const auto way_to = [here = start_of(at)](const Offsets& there) {
        return Offsets{there[kX] - here[kX], there[kY] - here[kY], there[kOut] - here[kOut]};
      };
      cursor.advance();
      if (group_) {
        turns.mine = i % group_;
        if (i == begin || turns.mine == 0)
          next_group = start_of(Cursor(loops_, (i - turns.mine + group_) % count()).offsets());
        turns.to_next_group = way_to(next_group);
      }
      worker.run({{at[kX], at[kY], at[kOut]},
                  at[kPart],
                  at[kRow],
                  std::min(rows_, m - at[kRow]),
                  at[kColumn],
                  std::min(columns_, n - at[kColumn]),
                  way_to(start_of(cursor.offsets())),
                  turns});
    }
  }

 private:
  // The loops step six numbers: the offsets in the three tensors, and then these.
  enum { kPart = 3, kRow, kColumn };
  using Loops = AxesOf<6, Axes::kCapacity + 3>;
  using Position = Loops::Offsets;

  // If packing must transpose y, a block takes more rows to pay for that.
  int64_t interleaved_rows() const {
    if (plan_.n.innermost().stride[kY] == 1) return kInterleavedRows / 2;
    return plan_.k.count() * sizeof(T) <= kShortRun ? kInterleavedRows : 4 * kInterleavedRows;
  }

  // The rows of a block, up to `most`. Each block of rows makes `tasks_each` tasks. If that gives
  // only a few for each thread, the rows are cut further until every thread gets the same number.
  int64_t balanced_rows(int64_t most, int64_t tasks_each, int64_t threads) const {
    const int64_t m = plan_.m.count();
    int64_t blocks = ceil_div(m, most);
    while (tasks_each * blocks < 8 * threads && tasks_each * blocks % threads &&
           m >= 2 * kTileRows * (blocks + 1))
      ++blocks;
    return round_up(ceil_div(m, blocks), kTileRows);
  }

  // Where a block starts in each tensor. This only guides prefetching, so it may leave out a side
  // that has several axes.
  Offsets start_of(const Position& at) const {
    Offsets start;
    for (int tensor : {kX, kY, kOut}) {
      const auto along = [tensor](const Axes& side) {
        return side.rank() == 1 ? side[0].stride[tensor] : 0;
      };
      start[tensor] = at[tensor] + at[kRow] * along(plan_.m) + at[kColumn] * along(plan_.n);
    }
    return start;
  }

  const Plan& plan_;
  int64_t rows_, columns_, per_matrix_;
  int64_t group_;  // Turns::count
  Loops loops_;
};

}  // namespace paddle_ops::cpu::packed
