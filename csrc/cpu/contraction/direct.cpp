// The direct kernel: short sums of floats, straight from memory and in the result's order. The
// K rows of y stay in vectors just wide enough for them, and x scales them for each row of the
// result. Such products wait for memory, so narrow vectors cost nothing, but packing would.
#include "core/visit.h"
#include "cpu/contraction/kernels.h"
#include "cpu/contraction/outlet.h"
#include "cpu/simd/cache.h"
#include "cpu/simd/expand.h"
#include "cpu/simd/planes.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

// A block is this many bytes of the result, or this many rows if that is more. On Zen 3, 2048 bytes
// were 4% faster than 1024, and 4096 were slower again.
constexpr int64_t kBlockBytes = isa::kVectorBytes == 32 ? 2048 : 1024, kFewestRows = 16;
// 16-bit operands take several blocks at once, to spread the cost of starting their conversion.
template <class T>
constexpr int kBlocksAtOnce = sizeof(T) == 2 ? 4 : 1;
// Short blocks interleave reads with writes. A product that fits the cache can take longer ones.
constexpr int64_t kCachedBlockBytes = 8192;
static_assert(kCachedBlockBytes <= kFewestRows * kWidestDirect * sizeof(float),
              "the outlet's size");

template <class T>
int64_t block_rows(const Plan& plan) {
  const int64_t block = sizeof(T) > 2 && plan.fits_cache ? kCachedBlockBytes : kBlockBytes;
  return std::max<int64_t>(kFewestRows, block / sizeof(Acc<T>) / plan.n[0].size) * kBlocksAtOnce<T>;
}

// `count` matrices of `rows` rows each, for some of the result's columns.
template <class T>
struct Block {
  const T *x, *y;
  T* out;
  int64_t count, rows, columns;
  Offsets matrix, row, column, term;  // the steps along each
  const T* y_end;
  bool y_streams;    // from memory, rather than from a cache
  Lookahead* ahead;  // of x and of y, with a step for each matrix; or null
};

// A vector reads past the columns that are wanted, unless that would pass the end of y.
template <class V, int K, class T>
PADDLE_OPS_INLINE void load_rows(V (&rows)[K], const T* y, const Block<T>& block) {
  constexpr int lanes = kLanesIn<V>, square = kSquare<T>;
  const int64_t across = block.column[kY], down = block.term[kY], left = block.y_end - y;
  if (across == 1 && (K - 1) * down + lanes <= left) {
    unroll<K>([&](int k) { rows[k] = load_bytes<V>(y + k * down); });
  } else if (down == 1 && (lanes - 1) * across + round_up(K, square) <= left) {
    // Columns are taken out of order, which the hardware's prefetcher does not follow.
    if (block.y_streams) prefetch(y, kStreamAhead<T>, lanes * K);
    unroll<ceil_div(K, square)>([&](auto s) {
      load_square<std::min(square, K - s * square)>(rows + s * square, y + s * square,
                                                    [&](int lane) { return lane * across; });
    });
  } else {
    T apart[K][lanes] = {};
    for (int k = 0; k < K; ++k)
      for (int j = 0; j < block.columns; ++j) apart[k][j] = y[k * down + j * across];
    unroll<K>([&](int k) { rows[k] = load_bytes<V>(apart[k]); });
  }
}

// A store may overrun into the next row of the result, which is written afterwards.
template <class V, int K, class T>
PADDLE_OPS_KERNEL void multiply_block(const Block<T>& given) {
  const Block<T> block = given;
  T* out = block.out;
  V rows[K] = {};
  for (int64_t matrix = 0; matrix < block.count; ++matrix) {
    const T* x = block.x + matrix * block.matrix[kX];
    if (block.ahead) block.ahead[kX].step(), block.ahead[kY].step();
    if (matrix == 0 || block.matrix[kY])
      load_rows(rows, block.y + matrix * block.matrix[kY], block);
    const auto add_rows = [&](auto count) {
      V sums[count] = {};
      const T* term = x;
      unroll<K>([&](int k) {
        unroll<count>([&](int i) {
          sums[i] = multiply_add(term[i * block.row[kX]] - V{}, rows[k], sums[i]);
        });
        term += block.term[kX];
        // Or else the compiler keeps an offset for each number, and runs out of registers.
        if constexpr (count > 1) asm("" : "+r"(term));
      });
      unroll<count>([&](int i) { std::memcpy(out + i * block.row[kOut], &sums[i], sizeof(V)); });
      x += count * block.row[kX], out += count * block.row[kOut];
    };
    int64_t left = block.rows;
    if constexpr (K > 4)  // a long chain of additions needs others beside it
      for (; left >= 3; left -= 3) add_rows(std::integral_constant<int, 3>());
    for (; left > 0; --left) add_rows(std::integral_constant<int, 1>());
  }
}

template <class T>
struct BlockKernel {
  void (*run)(const Block<T>&);
  int64_t lanes;

  BlockKernel(int64_t columns, int64_t depth) {
    constexpr int widths = 1 + (isa::kVectorBytes >= 32) + (isa::kVectorBytes >= 64);
    const int64_t bytes = columns * sizeof(T);
    with_constant<widths>(1 + (bytes > 16) + (bytes > 32), [&](auto width) {
      using V = typename VectorOf<T, (8 << width) / sizeof(T)>::type;
      lanes = kLanesIn<V>;
      with_constant<kDeepestDirect>(depth, [&](auto k) { run = multiply_block<V, k, T>; });
    });
  }
};

// Copies `count` steps of a 16-bit operand's matrices into dense floats, and gives them their new
// strides. The lines of a matrix stay lines, so that a dense operand is widened in one run.
template <class T>
void widen_block(float* to, const T* from, int operand, Offsets& step, int64_t count, Axis& side,
                 Axis& term) {
  const bool along_terms = term.stride[operand] <= side.stride[operand];
  Axis &line = along_terms ? term : side, &lines = along_terms ? side : term;
  AxesOf<1, 3> layout;
  layout.append({step[operand] ? count : 1, {step[operand]}});
  for (const Axis* axis : {&lines, &line}) layout.append({axis->size, {axis->stride[operand]}});
  if (!layout.rank()) layout.push({1, {1}});
  if (from) expand(to, from, layout.begin(), layout.end(), layout.count());
  line.stride[operand] = 1, lines.stride[operand] = line.size;
  if (step[operand]) step[operand] = line.size * lines.size;
}

template <class T>
void copy_by_rows(T* to, const T* y, const Axis& column, const Axis& term) {
  for (int64_t k = 0; k < term.size; ++k)
    expand_row(to + k * column.size, y + k * term.stride[kY], column.stride[kY], column.size);
}

Axis next_axis_out(const Axes& steps) {
  return steps.rank() > 1 ? steps[steps.rank() - 2] : steps.innermost();
}

// Calls visit(first, last) for ranges that cover the steps from `begin` to `end`. If an operand is
// read again at each step of the next axis out, they take it piece by piece, so it stays in L1.
template <class Visit>
void for_each_piece(const Axes& steps, int64_t bytes, int64_t begin, int64_t end, Visit visit) {
  constexpr int64_t kPieceBytes = 16 << 10;
  const Axis inner = steps.innermost(), outer = next_axis_out(steps);
  const int64_t reread =
      bytes * (!outer.stride[kX] * inner.stride[kX] + !outer.stride[kY] * inner.stride[kY]);
  if (reread * inner.size <= 2 * kPieceBytes) return visit(begin, end);
  const int64_t piece = round_up(ceil_div(kPieceBytes, reread), kFullLanes),
                span = outer.size * inner.size;
  for (int64_t group = begin / span * span; group < end; group += span)
    for (int64_t first = 0; first < inner.size; first += piece)
      for (int64_t line = group; line < group + span; line += inner.size) {
        const int64_t from = std::max(begin, line + first);
        const int64_t to = std::min(end, line + std::min(first + piece, inner.size));
        if (from < to) visit(from, to);
      }
}

template <class T>
void run_direct(const Job& job, const Runtime& runtime) {
  using A = Acc<T>;
  constexpr bool widens = !std::is_same_v<T, A>;
  const Plan& plan = job.plan;
  const Axis column = plan.n[0], term = plan.k.innermost();
  const int64_t most_rows = block_rows<T>(plan);
  // A block takes whole matrices, or else some rows of a tall one.
  Axes steps = plan.batch;
  Axis row = plan.m.rank() ? plan.m[0] : Axis{1, {0, 0, column.size}};
  const bool tall = 2 * row.size > most_rows;
  if (tall) steps.push(row), row.size = 1;
  const BlockKernel<A> kernel(column.size, term.size);
  const int64_t each = row.size * column.size, most_steps = most_rows / row.size;
  const double cycles = 4 + row.size * (4.0 + term.size) * ceil_div(column.size, kernel.lanes);
  const Offsets step = steps.innermost().stride;
  const Axis outer = next_axis_out(steps);
  // A y that many blocks share is gathered and padded once, rather than by each of them.
  const bool copies_y = !step[kY] && steps.innermost().size >= 4 * most_steps;
  [[maybe_unused]] const int64_t y_reach = plan.reach(kY);
  const int64_t x_size = widens ? most_rows * term.size + kLanes<T> : 0,
                y_size = (step[kY] ? most_steps : 1) * term.size * column.size +
                         kLanes<T> * (term.size + kSquare<T>);

  share(runtime, steps.count(), cycles, [&](int64_t begin, int64_t end) {
    Outlet<T, kFewestRows * kWidestDirect * kBlocksAtOnce<T>> outlet(
        static_cast<T*>(job.out) + begin * each, plan.alpha, plan.bypasses_cache);
    Workspace<A> space(runtime, widens || copies_y ? x_size + y_size : 0);
    A* const own_y = space.data() + x_size;
    // Vectors read past the copy's end, and a subnormal left there would make them crawl.
    if (widens || copies_y) std::fill_n(own_y, y_size, A{});
    const T *x = static_cast<const T*>(job.x), *y = static_cast<const T*>(job.y), *held = nullptr;
    Block<A> block{};
    const bool rereads_y = !outer.stride[kY] && outer.size >= 4;  // see for_each_piece
    block.y_streams = !rereads_y && !widens && !plan.fits_cache;
    const int64_t last = (column.size - 1) / kernel.lanes * kernel.lanes;
    // Rows of several vectors read a block once for each, which the hardware's prefetcher does not
    // follow. So dense matrices, of `size` elements each, are prefetched here.
    const auto lookahead = [&](const T* from, int64_t stride, int64_t size, int64_t count) {
      if (!last || stride != size) return Lookahead();
      return Lookahead(from, std::max(count * size, kStreamAhead<T>), count * size,
                       block.count * (last / kernel.lanes + 1));
    };
    const auto run_block = [&](const Offsets& at, int64_t count) {
      Axis rows{tall ? count : row.size, row.stride}, columns = column, terms = term;
      block.count = tall ? 1 : count, block.matrix = step;
      const A* first_column;
      const bool is_held = std::exchange(held, y + at[kY]) == y + at[kY] && !step[kY];
      if constexpr (widens) {
        widen_block(space.data(), x + at[kX], kX, block.matrix, block.count, rows, terms);
        widen_block(own_y, is_held ? nullptr : held, kY, block.matrix, block.count, columns, terms);
        block.x = space.data(), first_column = own_y, block.y_end = own_y + y_size;
      } else if (copies_y) {
        if (!is_held) copy_by_rows(own_y, held, column, term);
        columns.stride[kY] = 1, terms.stride[kY] = column.size;
        block.x = x + at[kX], first_column = own_y, block.y_end = own_y + y_size;
      } else {
        block.x = x + at[kX], first_column = y + at[kY], block.y_end = y + y_reach + 1;
      }
      block.rows = rows.size, block.row = rows.stride;
      block.column = columns.stride, block.term = terms.stride;
      Lookahead ahead[] = {lookahead(x + at[kX], step[kX], row.size * term.size, count),
                           lookahead(y + at[kY], step[kY], term.size * column.size, count)};
      if (last && block.y_streams) block.ahead = ahead;
      // The last columns come first, since their stores overrun the first columns of the next row.
      for (int64_t j = last; j >= 0; j -= kernel.lanes) {
        block.y = first_column + j * columns.stride[kY], block.out = outlet.place() + j;
        block.columns = std::min(kernel.lanes, column.size - j);
        kernel.run(block);
      }
      outlet.advance(count * each);
    };
    for_each_piece(steps, sizeof(T), begin, end, [&](int64_t first, int64_t past) {
      outlet.move_to(static_cast<T*>(job.out) + first * each);
      for_each_run(steps, first, past, most_steps, run_block);
    });
  });
}

}  // namespace

void contract_direct(const Job& given, const Runtime& runtime) {
  const Job job = with_n_innermost(given);
  visit_element(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    if constexpr (std::is_floating_point_v<Acc<T>>) run_direct<T>(job, runtime);
  });
}

}  // namespace paddle_ops::cpu
