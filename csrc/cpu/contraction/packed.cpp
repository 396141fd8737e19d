// The packed class: a cache-blocked matrix product over any axes and strides. A task is one block
// of the result. A few rows of x stay in L1 while the panels of y stream past them from L2.
#include <tuple>

#include "core/visit.h"
#include "cpu/contraction/dot_tiles.h"
#include "cpu/contraction/kernels.h"
#include "cpu/contraction/micro_kernel.h"
#include "cpu/contraction/panels.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

// The sizes of a tile and a block, in float32:
//
//             tile     y, at most   rows in a block
//   scalar    6 x 2    256 x 192    768
//   AVX2      6 x 16   256 x 192    768
//   AVX-512   6 x 64   512 x 192    768
//   NEON      6 x 16   256 x 192    768

// A block of y, 256 by kBlockColumns, takes 192 kB: well inside any recent L2. Processors with
// AVX-512 have room for twice that, and then pass over the running sums half as often.
constexpr int kDepth = isa::kVectorBytes == 64 ? 512 : 256;
template <class T>
constexpr int kBlockColumns = 768 / sizeof(Acc<T>);
constexpr int kBlockRows = 768;         // y is packed again for each block of rows
constexpr int kInterleavedRows = 48;    // where the batch lies inside the rows of x and the result
constexpr int64_t kCyclesAhead = 1024;  // how early the rows of x and the result are asked for
constexpr int kCyclesPerBlock = 200, kCyclesPerRow = 16;  // of setting up, whatever the arithmetic

// Whether the next block of y is asked for during this one. That costs more than it saves beside
// many rows of x, and where one strip of tiles reads each panel straight through.
template <class T>
bool asks_early_for_y(const Plan& plan) {
  const bool whole_panels = holds_panels(plan) && kTileVectors<T> * sizeof(Wide<T>) == kPanelBytes;
  return plan.m.count() <= 240 && !(whole_panels && plan.m.count() <= kTileRows);
}

// Two blocks then share the cache. This depends on the plan alone, since it orders the sums.
template <class T>
int64_t block_depth(const Plan& plan) {
  return !asks_early_for_y<T>(plan) ? kDepth : holds_panels(plan) ? 128 : 256;
}

// Where the rows of a tall result lie in separate runs, a block takes one run. Its tiles then write
// straight to the result, which in turn is written in order.
template <class T>
int64_t block_columns(const Plan& plan) {
  const Axis run = plan.n.innermost();
  const int64_t n = plan.n.count(), blocks = ceil_div(n, kBlockColumns<T>);
  const bool writes_runs = std::is_same_v<T, Acc<T>> && !holds_panels(plan) &&
                           plan.part_length <= kDepth && run.stride[kOut] == 1;
  const bool fills_tiles =
      run.size % kLanes<T> == 0 && run.size >= 2 * kLanes<T> && run.size <= kBlockColumns<T>;
  if (blocks > 1 && plan.m.count() >= kBlockRows && writes_runs && fills_tiles) return run.size;
  return round_up(ceil_div(n, blocks), kTileVectors<T> * kLanes<T>);
}

// One thread's tables and buffers.
template <class T>
class PackedWorker {
  using A = Acc<T>;
  using W = Wide<T>;
  using R = Real<A>;
  static constexpr int64_t lanes = kLanes<T>;

 public:
  PackedWorker(const Job& job, void* partials, int64_t rows, int64_t columns,
               const Runtime& runtime)
      : job_(job),
        partials_(partials),
        depth_(block_depth<T>(job.plan)),
        // An odd pitch keeps the panels in different cache sets.
        pitch_(std::min(depth_, job.plan.part_length) | 1),
        one_pass_(job.plan.part_length <= depth_),
        by_dots_(one_pass_ && suits_dot_tiles<T>(job.plan)),
        x_in_place_(!by_dots_ && reads_x_in_place(job.plan)),
        x_in_lines_(x_in_place_ && has_terms_in_lines(job.plan)),
        x_in_rows_(widens_x_by_rows(job.plan)),
        y_in_panels_(holds_panels(job.plan)),
        asks_ahead_(!job.plan.fits_cache),
        y_early_(asks_early_for_y<T>(job.plan)),
        y_end_(reads_y_in_place(job.plan, rows)
                   ? static_cast<const T*>(job.y) + job.plan.reach(kY) + 1
                   : nullptr),
        vectors_(ceil_div(columns, lanes)),
        rows_ahead_(round_up(ceil_div(kCyclesAhead, cycles_per_row()), kTileRows)),
        x_size_(x_in_place_ || by_dots_ ? 0 : ceil_div(rows, lanes) * pitch_),
        space_(runtime, x_size_ + vectors_ * (pitch_ + (one_pass_ ? 0 : rows) + kTileRows)),
        x_panels_(space_.data()),
        y_panels_(x_panels_ + x_size_),
        sums_(reinterpret_cast<A*>(y_panels_ + vectors_ * pitch_)) {}

  // `next` leads from this block to the one that will follow it.
  void run(const Offsets& at, const Offsets& next, const Turns& turns, int64_t part,
           int64_t first_row, int64_t rows, int64_t first_column, int64_t columns) {
    const Plan& plan = job_.plan;
    const Offsets m_at = m_.fill(plan.m, first_row, rows),
                  n_at = n_.fill(plan.n, first_column, columns);
    const int64_t begin = part * plan.part_length;
    const int64_t end = std::min(plan.k.count(), begin + plan.part_length);
    const int64_t depth =
        one_pass_ ? end - begin : ceil_div(end - begin, ceil_div(end - begin, depth_));
    for (int64_t k = begin; k < end; k += depth) {
      const Offsets k_at = k_.fill(plan.k, k, std::min(depth, end - k));
      const T* x = static_cast<const T*>(job_.x) + at[kX] + m_at[kX] + k_at[kX];
      const T* y = static_cast<const T*>(job_.y) + at[kY] + n_at[kY] + k_at[kY];
      const bool is_last = k + depth >= end;
      Offsets onward = next;
      for (int operand : {kX, kY}) {
        const int64_t term = plan.k.rank() == 1 ? plan.k[0].stride[operand] : 0;
        onward[operand] = is_last ? next[operand] - (k - begin) * term : depth * term;
      }
      const int64_t out_at = at[kOut] + m_at[kOut] + n_at[kOut];
      if constexpr (kHasDotTiles<T>) {
        if (by_dots_) {
          look_ahead(x, y, out_at, onward, turns);
          return multiply_dot_tiles(x, y, static_cast<T*>(job_.out) + out_at,
                                    factor_for<T>(plan.alpha), m_, n_, k_, lookahead_);
        }
      }
      find_columns(y, first_column, k);
      if (const Packed wanted{x, first_row, k}; !x_in_place_ && x_held_ != wanted) {
        if (sizeof(T) == 2 && x_in_rows_) {
          widen_rows(reinterpret_cast<A*>(x_panels_), pitch_, x + k_.offsets(kX)[0], kX, m_,
                     k_.count());
        } else {
          pack_panels(x_panels_, pitch_, x, kX, m_, k_, plan.conjugate[kX]);
        }
        x_held_ = wanted;
      }
      look_ahead(x, y, out_at, onward, turns);
      with_destination<T>(job_, partials_, part, [&](auto* out, auto alpha) {
        out = is_last ? out + out_at : nullptr;
        for (int64_t row = 0; row < rows; row += kTileRows)
          run_strip(x, row, k > begin, out, alpha, onward);
      });
    }
  }

 private:
  using Packed = std::tuple<const T*, int64_t, int64_t>;

  void find_columns(const T* y, int64_t first_column, int64_t k) {
    const A* const first = reinterpret_cast<const A*>(y + k_.offsets(kY)[0]);
    const int64_t step = job_.plan.k.innermost().stride[kY];
    // The last vector of a row runs on into the next.
    if (y_in_panels_ ||
        (y_end_ && k_.offsets(kY)[k_.count() - 1] + round_up(n_.count(), lanes) <= y_end_ - y)) {
      y_ = {first, n_.offsets(kY), lanes, step};
      return;
    }
    y_ = {reinterpret_cast<const A*>(y_panels_), nullptr, pitch_ * lanes, lanes};
    if (const Packed wanted{y, first_column, k}; y_held_ != wanted) {
      pack_panels(y_panels_, pitch_, y, kY, n_, k_, job_.plan.conjugate[kY]);
      y_held_ = wanted;
    }
  }

  int64_t cycles_per_row() const { return vectors_ * kParts<T> * (kParts<T> * pitch_ / 2 + 4); }

  // From a strip's first row to the row that is asked for with it, in this block or the next.
  int64_t to_later_row(int tensor, int64_t row, const Offsets& next) const {
    const int64_t *at = m_.offsets(tensor), beyond = row + rows_ahead_ - m_.count();
    return (beyond < 0 ? at[row + rows_ahead_] : next[tensor] + at[std::min(row, beyond)]) -
           at[row];
  }

  // The tiles themselves ask for the rows that they read by lines. All else is listed.
  void look_ahead(const T* x, const T* y, int64_t out_at, const Offsets& next, const Turns& turns) {
    if (!asks_ahead_) return;
    lookahead_.clear();
    const Offsets step = job_.plan.batch.innermost().stride;
    const bool x_listed = list_turn(lookahead_, x, kX, step[kX], turns, m_, k_);
    const bool y_listed = list_turn(lookahead_, y, kY, step[kY], turns, n_, k_);
    list_turn(lookahead_, static_cast<const T*>(job_.out) + out_at, kOut, step[kOut], turns, n_,
              m_);
    if (next[kY] && y_early_ && !y_listed) list_block(lookahead_, y, next[kY], kY, n_, k_);
    if (next[kX] && !x_in_lines_ && !x_listed) list_block(lookahead_, x, next[kX], kX, m_, k_);
    if (lookahead_.is_done()) return;
    const auto steps = [&](int64_t rows, int64_t columns, int64_t terms) {
      return ceil_div(m_.count(), rows) * ceil_div(n_.count(), columns) *
             ceil_div(k_.count(), terms);
    };
    lookahead_.spread_over(by_dots_ ? steps(kDotRows, kDotColumns, kDotTermsAtOnce<T>)
                                    : steps(kTileRows, kTileVectors<A> * lanes, kTermsAtOnce<T>));
  }

  static bool has_terms_in_lines(const Plan& plan) {
    return plan.k.innermost().stride[kX] * sizeof(T) <= kLine / 2;
  }

  // A small transposed matrix stays in the cache as it is, and neighbouring rows share its lines.
  static bool reads_x_in_place(const Plan& plan) {
    const Axis term = plan.k.innermost();
    const bool small_transposed = plan.m.innermost().stride[kX] == 1 &&
                                  term.stride[kX] * sizeof(T) < 1024 && term.size <= 128;
    return std::is_same_v<T, A> && !plan.conjugate[kX] && plan.k.rank() <= 1 &&
           (has_terms_in_lines(plan) || small_transposed);
  }

  static bool widens_x_by_rows(const Plan& plan) {
    return sizeof(T) == 2 && plan.k.rank() == 1 && plan.k[0].stride[kX] == 1 &&
           plan.k[0].size >= lanes;
  }

  // Few rows do not pay for packing, as long as y is compact enough to stay in the cache as it is.
  static bool reads_y_in_place(const Plan& plan, int64_t rows) {
    return std::is_same_v<T, A> && !kIsComplex<T> && rows <= kInterleavedRows &&
           plan.n.rank() == 1 && plan.n[0].stride[kY] == 1 && plan.k.rank() == 1 &&
           plan.k[0].stride[kY] * sizeof(T) < 1024;
  }

  // A strip at the edge repeats its last row.
  PADDLE_OPS_INLINE void find_rows(const R* (&rows)[kTileRows], const T* x, int64_t first,
                                   int64_t last) const {
    const auto fill = [&](auto place) {
      unroll<kTileRows>([&](int i) { rows[i] = place(std::min(first + i, last)); });
    };
    const R* const panels = reinterpret_cast<const R*>(x_panels_);
    const int64_t pitch = pitch_, *at = m_.offsets(kX);
    if (x_in_place_) {
      x += k_.offsets(kX)[0];
      fill([&](int64_t row) { return reinterpret_cast<const R*>(x + at[row]); });
    } else if (x_in_rows_) {
      fill([&](int64_t row) { return panels + row * pitch; });
    } else {
      fill([&](size_t row) {
        return panels + row / lanes * pitch * lanes * kParts<T> + row % lanes;
      });
    }
  }

  // `out` is null until the sum is complete.
  template <class Stored>
  void run_strip(const T* x, int64_t first_row, bool accumulate, Stored* out, R alpha,
                 const Offsets& next) {
    const int64_t rows = std::min<int64_t>(kTileRows, m_.count() - first_row);
    const int64_t columns = n_.count();
    const int64_t* row_at = m_.offsets(kOut) + first_row;
    const bool straight_out = std::is_same_v<Stored, A> && out && !accumulate && alpha == 1 &&
                              n_.contiguous(kOut, 0) == columns;
    TileRows<R> from;
    StripSums<A> to;
    to.columns = straight_out ? columns : round_up(columns, lanes);
    to.accumulate = accumulate;
    find_rows(from.rows, x, first_row, first_row + rows - 1);
    A* const own = sums_ + (one_pass_ ? 0 : first_row) * vectors_ * lanes;
    const int64_t width = vectors_ * lanes, straight = straight_out ? rows : 0,
                  column_at = n_.offsets(kOut)[0];
    unroll<kTileRows>([&](int i) {
      to.rows[i] =
          i < straight ? reinterpret_cast<A*>(out + row_at[i] + column_at) : own + i * width;
    });
    from.step =
        (x_in_place_ || x_in_rows_ ? job_.plan.k.innermost().stride[kX] : lanes) * kParts<T>;
    from.imaginary = x_in_place_ ? 1 : lanes;
    from.ahead = asks_ahead_ && x_in_lines_ ? to_later_row(kX, first_row, next) * kParts<T> : 0;
    const int64_t out_ahead = asks_ahead_ ? to_later_row(kOut, first_row, next) : 0;
    to.ahead = straight_out ? out_ahead : one_pass_ ? 0 : kTileRows * vectors_ * lanes;
    with_constant<kTileRows / 2>(ceil_div(rows, 2), [&](auto pairs) {
      multiply_strip<A, 2 * pairs>(from, y_, k_.count(), to, lookahead_);
    });
    if (!out || straight_out) return;
    if (job_.plan.n.rank() == 1 && job_.plan.n[0].stride[kOut] != 1 &&
        m_.contiguous(kOut, first_row) >= rows)
      return write_columns(out + row_at[0], to, rows, alpha);
    for (int64_t i = 0; i < rows; ++i) write_row(out + row_at[i], to.rows[i], alpha, out_ahead);
  }

  // Where the result is contiguous down its columns.
  template <class Stored>
  PADDLE_OPS_KERNEL void write_columns(Stored* out, const StripSums<A>& sums, int64_t rows,
                                       R alpha) const {
    const int64_t columns = n_.count(), stride = job_.plan.n[0].stride[kOut];
    for (int64_t j = 0; j < columns; j += lanes) {
      W planes[kTileRows];
      for (int i = 0; i < rows; ++i) planes[i] = scaled(load(sums.rows[i] + j), alpha);
      scatter(out + j * stride, stride, std::min(lanes, columns - j), rows, planes, 0);
    }
  }

  template <class Stored>
  PADDLE_OPS_KERNEL void write_row(Stored* out, const A* sums, R alpha, int64_t ahead) const {
    const int64_t columns = n_.count();
    const int64_t* column_at = n_.offsets(kOut);
    if (job_.plan.n.innermost().stride[kOut] != 1) {
      for (int64_t j = 0; j < columns; ++j)
        out[column_at[j]] = narrow<Stored>(scaled(sums[j], alpha));
      return;
    }
    for (int64_t j = 0, run; j < columns; j += run) {
      run = n_.contiguous(kOut, j);
      Stored* to = out + column_at[j];
      prefetch(to, ahead, run);
      if (run < lanes) {
        store(to, scaled(load(sums + j, run), alpha), run);
        continue;
      }
      for (int64_t i = 0; i + lanes < run; i += lanes)
        store(to + i, scaled(load(sums + j + i), alpha));
      store(to + run - lanes, scaled(load(sums + j + run - lanes), alpha));
    }
  }

  const Job& job_;
  void* partials_;
  int64_t depth_, pitch_;
  bool one_pass_, by_dots_, x_in_place_, x_in_lines_, x_in_rows_, y_in_panels_, asks_ahead_,
      y_early_;
  const T* y_end_;  // null unless y is read in place where it can be
  int64_t vectors_, rows_ahead_, x_size_;
  Workspace<W> space_;
  W *x_panels_, *y_panels_;
  A* sums_;
  TileColumns<A> y_;
  Packed x_held_{}, y_held_{};
  OffsetTable<kBlockRows> m_;
  OffsetTable<kBlockColumns<T>> n_;
  OffsetTable<kDepth> k_;
  ScatteredLookahead lookahead_;
};

// Rough cycles for one matrix of the batch, with vectors along `side`, the axes of `operand`.
template <class T>
double estimate_cycles(const Plan& plan, const Axes& other, const Axes& side, int operand) {
  const double rows = other.count(), depth = plan.k.count();
  const double vectors = ceil_div(side.count(), kLanes<T>);
  const Axis inner = side.innermost();
  // A vector that spans several runs is read number by number, and written run by run.
  const double runs = side.rank() > 1 ? double{kLanes<T>} / inner.size : 0;
  const double copying = inner.size >= kLanes<T> ? 1 : runs > 1 ? kLanes<T> : 3;
  const double packing = inner.stride[operand] == 1 ? copying : 3;
  const double writing = inner.stride[kOut] == 1 ? std::max(1.0, 6 * runs) : 2 * kLanes<T>;
  return kParts<T> * vectors * (depth * (kParts<T> * rows / 2 + packing) + rows * writing);
}

template <class T>
void run_packed(const Job& job, void* partials, double cycles, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const int64_t m = plan.m.count(), n = plan.n.count(), matrices = plan.batch.count() * plan.parts;
  const int64_t columns = block_columns<T>(plan);
  const int64_t column_blocks = ceil_div(n, columns);
  // Few blocks are cut further, so that every thread gets the same number.
  const bool interleaved = plan.batch.rank() && plan.parts == 1 && column_blocks == 1 &&
                           plan.batch.innermost().stride[kOut] < plan.m.innermost().stride[kOut] &&
                           plan.batch.innermost().stride[kX] < plan.m.innermost().stride[kX];
  // Where y must be transposed, more rows pay for that.
  const int64_t interleaved_rows = plan.n.innermost().stride[kY] == 1        ? kInterleavedRows / 2
                                   : plan.k.count() * sizeof(T) <= kShortRun ? kInterleavedRows
                                                                             : 4 * kInterleavedRows;
  int64_t row_blocks = ceil_div(m, interleaved ? interleaved_rows : kBlockRows);
  const int64_t threads = runtime.threads(), others = matrices * column_blocks;
  while (others * row_blocks < 8 * threads && others * row_blocks % threads &&
         m >= 2 * kTileRows * (row_blocks + 1))
    ++row_blocks;
  const int64_t rows = round_up(ceil_div(m, row_blocks), kTileRows);
  row_blocks = ceil_div(m, rows);

  // A task has its offsets in the three tensors, and then its part, first row and first column.
  enum { kPart = 3, kRow, kColumn };
  AxesOf<6, Axes::kCapacity + 3> tasks;
  const AxisOf<6> down{row_blocks, {0, 0, 0, 0, rows, 0}};
  tasks.append({plan.parts, {0, 0, 0, 1, 0, 0}});
  if (interleaved) tasks.append(down);
  for (const Axis& axis : plan.batch)
    tasks.append({axis.size, {axis.stride[kX], axis.stride[kY], axis.stride[kOut], 0, 0, 0}});
  if (!interleaved) tasks.append(down);
  // Innermost, so that the narrow last blocks do not all go to one thread.
  tasks.append({column_blocks, {0, 0, 0, 0, 0, columns}});

  const auto start_of = [&](const auto& task) {
    Offsets start;
    for (int tensor : {kX, kY, kOut}) {
      const auto along = [tensor](const Axes& side) {
        return side.rank() == 1 ? side[0].stride[tensor] : 0;
      };
      start[tensor] = task[tensor] + task[kRow] * along(plan.m) + task[kColumn] * along(plan.n);
    }
    return start;
  };
  const Axis neighbours = plan.batch.innermost();
  const bool takes_turns =
      neighbours.size >= 4 && column_blocks == 1 && (interleaved || row_blocks == 1) &&
      plan.parts == 1 && plan.part_length <= block_depth<T>(plan) &&
      *std::min_element(neighbours.stride.begin(), neighbours.stride.end()) * sizeof(T) <=
          kShortRun;
  const double setting_up = kCyclesPerBlock + kCyclesPerRow * rows;
  share(runtime, tasks.count(), setting_up + cycles / (plan.parts * row_blocks * column_blocks),
        [&](int64_t begin, int64_t end) {
          PackedWorker<T> worker(job, partials, rows, columns, runtime);
          Turns turns{takes_turns ? std::min(Turns::kMost, neighbours.size) : 0};
          Offsets later{};
          Cursor task(tasks, begin);
          for (int64_t i = begin; i < end; ++i) {
            const auto at = task.offsets();
            const auto way_to = [here = start_of(at)](const Offsets& there) {
              return Offsets{there[kX] - here[kX], there[kY] - here[kY], there[kOut] - here[kOut]};
            };
            task.advance();
            if (turns.count) {
              turns.mine = i % turns.count;
              if (i == begin || turns.mine == 0)
                later = start_of(
                    Cursor(tasks, (i - turns.mine + turns.count) % tasks.count()).offsets());
              turns.onward = way_to(later);
            }
            worker.run({at[kX], at[kY], at[kOut]}, way_to(start_of(task.offsets())), turns,
                       at[kPart], at[kRow], std::min(rows, m - at[kRow]), at[kColumn],
                       std::min(columns, n - at[kColumn]));
          }
        });
}

}  // namespace

void contract_packed(const Job& job, void* partials, const Runtime& runtime) {
  visit_element(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    const Plan& plan = job.plan;
    const double straight = estimate_cycles<T>(plan, plan.m, plan.n, kY);
    const double swapped = estimate_cycles<T>(plan, plan.n, plan.m, kX);
    run_packed<T>(straight <= swapped || holds_panels(plan) ? job : swap_operands(job), partials,
                  std::min(straight, swapped), runtime);
  });
}

}  // namespace paddle_ops::cpu
