// The small_weights kernel: the gradient of a small weight that many points, or many small
// matrices, share. Terms are added straight from memory.
#include "core/visit.h"
#include "cpu/contraction/kernels.h"
#include "cpu/simd/vec.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

constexpr int kSide = kLargestSmallWeight;
constexpr int64_t kBlockTerms = 64, kBlocks = 32;  // sums are taken in levels, for accuracy

template <class T>
using Row =
    typename VectorOf<T, std::min<int>(kSide, std::max(16, isa::kVectorBytes) / sizeof(T))>::type;

template <class T>
using Totals = Total<T>[kSide][kSide];

// In the first `whole` steps, a row may be read as a full vector: the tensor goes on past its end.
template <class T>
struct Steps {
  const T *x, *y;
  int64_t count, whole;
};

template <class T>
PADDLE_OPS_INLINE Row<T> load_first(const T* from, int count) {
  Row<T> row{};
  for (int j = 0; j < count; ++j) row[j] = from[j];
  return row;
}

// Each step is an outer product of two short vectors, of which y's is a row.
template <int M, class T>
PADDLE_OPS_KERNEL void add_outer_products(const Plan& plan, const Steps<T>& steps,
                                          Totals<T>& totals) {
  const Offsets step = plan.k[0].stride;
  const int64_t down = plan.m.innermost().stride[kX], n = plan.n[0].size;
  const T *x = steps.x, *y = steps.y;
  Row<T> blocks[M] = {};
  for (int64_t done = 0; done < steps.count;) {
    Row<T> sums[2][M] = {};  // two sets, to hide the latency of an addition
    const auto add = [&](int set, Row<T> row) {
      unroll<M>(
          [&](int i) { sums[set][i] = multiply_add(x[i * down] - Row<T>{}, row, sums[set][i]); });
      x += step[kX], y += step[kY], ++done;
    };
    const int64_t end = std::min(steps.count, done + kBlockTerms);
    for (const int64_t safe = std::min(end, steps.whole); done + 2 <= safe;)
      add(0, load_bytes<Row<T>>(y)), add(1, load_bytes<Row<T>>(y));
    while (done < end) done % 2 ? add(1, load_first(y, n)) : add(0, load_first(y, n));
    unroll<M>([&](int i) { blocks[i] += sums[0][i] + sums[1][i]; });
  }
  for (int i = 0; i < M; ++i)
    for (int j = 0; j < n; ++j) totals[i][j].add(blocks[i][j]);
}

// Each step is a product of two square matrices, whose rows both run along the sum. A lane keeps
// one place of those rows.
template <int Side, class T>
PADDLE_OPS_KERNEL void add_matrix_products(const Plan& plan, const Steps<T>& steps,
                                           Totals<T>& totals) {
  const Offsets step = plan.k[0].stride;
  const int64_t down = plan.m[0].stride[kX], across = plan.n[0].stride[kY], length = plan.k[1].size;
  const T *x = steps.x, *y = steps.y;
  Row<T> blocks[Side * Side] = {};
  for (int64_t done = 0; done < steps.count;) {
    Row<T> sums[Side * Side] = {};
    const auto add = [&](auto load_row) {
      unroll<Side * Side>([&](int e) {
        sums[e] =
            multiply_add(load_row(x + e / Side * down), load_row(y + e % Side * across), sums[e]);
      });
      x += step[kX], y += step[kY], ++done;
    };
    const int64_t end = std::min(steps.count, done + kBlockTerms);
    for (const int64_t safe = std::min(end, steps.whole); done < safe;)
      add([](const T* row) { return load_bytes<Row<T>>(row); });
    while (done < end) add([&](const T* row) { return load_first(row, length); });
    unroll<Side * Side>([&](int e) { blocks[e] += sums[e]; });
  }
  for (int e = 0; e < Side * Side; ++e)
    for (int k = 0; k < length; ++k) totals[e / Side][e % Side].add(blocks[e][k]);
}

template <class T>
void run(const Job& job, void* partials, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const Axis m = plan.m.innermost(), n = plan.n.innermost(), k = plan.k[0];
  const bool of_matrices = plan.k.rank() == 2;
  const int64_t terms_in_step = plan.k.count() / k.size;
  // The last offset from which a step may read an operand's rows whole.
  const auto last_whole = [&](const Axes& side, int operand) {
    return plan.reach(operand) + 1 - kLanesIn<Row<T>> - of_matrices * side.reach(operand);
  };
  const int64_t x_last = last_whole(plan.m, kX), y_last = last_whole(plan.n, kY);
  const auto add_part = [&](const Offsets& at, int64_t part, int64_t first_term,
                            int64_t last_term) {
    Totals<T> totals = {};
    const int64_t last = last_term / terms_in_step;
    for (int64_t first = first_term / terms_in_step; first < last; first += kBlocks * kBlockTerms) {
      const int64_t x_at = at[kX] + first * k.stride[kX], y_at = at[kY] + first * k.stride[kY];
      const auto whole = [](int64_t room, int64_t stride) {
        return room < 0 ? 0 : room / stride + 1;
      };
      Steps<T> steps{static_cast<const T*>(job.x) + x_at, static_cast<const T*>(job.y) + y_at,
                     std::min(last - first, kBlocks * kBlockTerms),
                     whole(y_last - y_at, k.stride[kY])};
      if (of_matrices) {
        steps.whole = std::min(steps.whole, whole(x_last - x_at, k.stride[kX]));
        with_constant<kSide - 1>(
            m.size - 1, [&](auto less) { add_matrix_products<less + 1>(plan, steps, totals); });
      } else {
        with_constant<kSide>(m.size,
                             [&](auto rows) { add_outer_products<rows>(plan, steps, totals); });
      }
    }
    with_destination<T>(job, partials, part, [&](T* out, T alpha) {
      for (int64_t i = 0; i < m.size; ++i)
        for (int64_t j = 0; j < n.size; ++j)
          out[at[kOut] + i * m.stride[kOut] + j * n.stride[kOut]] = totals[i][j].value() * alpha;
    });
  };
  share(runtime, plan.batch.count() * plan.parts, 4.0 * plan.part_length,
        [&](int64_t begin, int64_t end) { for_each_sum(plan, begin, end, add_part); });
}

}  // namespace

void contract_small_weights(const Job& given, void* partials, const Runtime& runtime) {
  const Job job = given.plan.n.innermost().stride[kY] == 1 ? given : swap_operands(given);
  visit_element(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    if constexpr (std::is_floating_point_v<T>) run<T>(job, partials, runtime);
  });
}

}  // namespace paddle_ops::cpu
