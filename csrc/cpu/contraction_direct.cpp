// The direct class: short sums of real floats, straight from memory and in the result's order. The
// K rows of y stay in vectors just wide enough for them, and x scales them for each row of the
// result. Such products wait for memory, so narrow vectors cost nothing, and staging would.
#include "cpu/contraction.h"
#include "cpu/outlet.h"
#include "cpu/planes.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

// A block is this many bytes of the result, or this many rows if that is more.
constexpr int64_t kBlockBytes = 1024, kFewestRows = 16;

// `count` matrices of `rows` rows each, for some of the result's columns.
template <class T>
struct Block {
  const T *x, *y;
  T* out;
  int64_t count, rows, columns;
  Offsets matrix, row, column, term;  // the steps along each
  const T* y_end;
};

// A vector reads past the columns that are wanted, unless that would pass the end of y.
template <class V, int K, class T>
PADDLE_OPS_INLINE void load_rows(V (&rows)[K], const T* y, const Block<T>& block) {
  constexpr int lanes = kLanesIn<V>, square = kSquare<T>;
  const int64_t across = block.column[kY], down = block.term[kY], left = block.y_end - y;
  if (across == 1 && (K - 1) * down + lanes <= left) {
    unroll<K>([&](int k) { rows[k] = load_bytes<V>(y + k * down); });
  } else if (down == 1 && (lanes - 1) * across + round_up(K, square) <= left) {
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

// Each store runs on into the next row, which is written after it.
template <class V, int K, class T>
PADDLE_OPS_KERNEL void multiply_block(const Block<T>& given) {
  const Block<T> block = given;
  T* out = block.out;
  V rows[K];
  for (int64_t matrix = 0; matrix < block.count; ++matrix) {
    const T* x = block.x + matrix * block.matrix[kX];
    if (matrix == 0 || block.matrix[kY])
      load_rows(rows, block.y + matrix * block.matrix[kY], block);
    for (int64_t i = 0; i < block.rows; ++i, x += block.row[kX], out += block.row[kOut]) {
      V sum{};
      unroll<K>([&](int k) { sum = multiply_add(x[k * block.term[kX]] - V{}, rows[k], sum); });
      std::memcpy(out, &sum, sizeof sum);
    }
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

template <class T>
void run_direct(const Job& job, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const Axis column = plan.n[0], term = plan.k.innermost();
  const int64_t most_rows = std::max<int64_t>(kFewestRows, kBlockBytes / sizeof(T) / column.size);
  // A block takes whole matrices, or else some rows of a tall one.
  Axes steps = plan.batch;
  Axis row = plan.m.rank() ? plan.m[0] : Axis{1, {0, 0, column.size}};
  const bool tall = 2 * row.size > most_rows;
  if (tall) steps.push(row), row.size = 1;
  const BlockKernel<T> kernel(column.size, term.size);
  const int64_t each = row.size * column.size;
  const double cycles = 4 + row.size * (1.0 + term.size) * ceil_div(column.size, kernel.lanes);

  share(runtime, steps.count(), cycles, [&](int64_t begin, int64_t end) {
    Outlet<T, kFewestRows * kWidestDirect> outlet(static_cast<T*>(job.out) + begin * each,
                                                  plan.alpha, plan.bypasses_cache);
    const T *x = static_cast<const T*>(job.x), *y = static_cast<const T*>(job.y);
    Block<T> block{};
    block.matrix = steps.innermost().stride, block.row = row.stride;
    block.column = column.stride, block.term = term.stride, block.y_end = y + plan.reach(kY) + 1;
    const int64_t last = (column.size - 1) / kernel.lanes * kernel.lanes;
    for_each_run(steps, begin, end, most_rows / row.size, [&](const Offsets& at, int64_t count) {
      block.x = x + at[kX], block.count = tall ? 1 : count, block.rows = tall ? count : row.size;
      // The last columns come first, since only their stores run on.
      for (int64_t j = last; j >= 0; j -= kernel.lanes) {
        block.y = y + at[kY] + j * column.stride[kY], block.out = outlet.place() + j;
        block.columns = std::min(kernel.lanes, column.size - j);
        kernel.run(block);
      }
      outlet.advance(count * each);
    });
  });
}

}  // namespace

void contract_direct(const Job& given, const Runtime& runtime) {
  const Job job = with_n_innermost(given);
  job.plan.dtype == DType::float32 ? run_direct<float>(job, runtime)
                                   : run_direct<double>(job, runtime);
}

}  // namespace paddle_ops::cpu
