// The reduce class where each term is an outer product of two short vectors, one of them
// contiguous: the gradient of a small weight that many points share. Terms are added straight from
// memory.
#include "cpu/contraction.h"
#include "cpu/vec.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

constexpr int kSide = 4;
constexpr int64_t kBlockTerms = 64, kBlocks = 32;  // added up before they join the next level

template <class T>
using Row =
    typename VectorOf<T, std::min<int>(kSide, std::max(16, isa::kVectorBytes) / sizeof(T))>::type;

// A row of y is read whole, and so past its end, for the first `whole` of the terms.
template <int M, class T>
PADDLE_OPS_KERNEL void add_terms(const Plan& plan, const T* x, const T* y, int64_t count,
                                 int64_t whole, Total<T> (&totals)[kSide][kSide]) {
  const Offsets step = plan.k[0].stride;
  const int64_t down = plan.m.innermost().stride[kX], n = plan.n[0].size;
  Row<T> blocks[M] = {};
  for (int64_t done = 0; done < count;) {
    Row<T> sums[2][M] = {};  // two sets, to hide the latency of an addition
    const auto add = [&](int set, Row<T> row) {
      unroll<M>(
          [&](int i) { sums[set][i] = multiply_add(x[i * down] - Row<T>{}, row, sums[set][i]); });
      x += step[kX], y += step[kY], ++done;
    };
    const int64_t end = std::min(count, done + kBlockTerms);
    for (const int64_t safe = std::min(end, whole); done + 2 <= safe;)
      add(0, load_bytes<Row<T>>(y)), add(1, load_bytes<Row<T>>(y));
    while (done < end) {
      Row<T> row{};
      for (int j = 0; j < n; ++j) row[j] = y[j];
      done % 2 ? add(1, row) : add(0, row);
    }
    unroll<M>([&](int i) { blocks[i] += sums[0][i] + sums[1][i]; });
  }
  for (int i = 0; i < M; ++i)
    for (int j = 0; j < n; ++j) totals[i][j].add(blocks[i][j]);
}

template <class T>
bool run_outer(const Job& job, void* partials, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const Axis m = plan.m.innermost(), n = plan.n.innermost(), k = plan.k[0];
  if (m.size > kSide || n.size > kLanesIn<Row<T>> || n.stride[kY] != 1 || !k.stride[kY])
    return false;
  const int64_t last_whole = plan.reach(kY) + 1 - kLanesIn<Row<T>>;
  share(runtime, plan.batch.count() * plan.parts, 4.0 * plan.part_length,
        [&](int64_t begin, int64_t end) {
          for_each_sum(
              plan, begin, end, [&](const Offsets& at, int64_t part, int64_t first, int64_t last) {
                Total<T> totals[kSide][kSide] = {};
                for (; first < last; first += kBlocks * kBlockTerms) {
                  const int64_t y_at = at[kY] + first * k.stride[kY];
                  const int64_t whole =
                      y_at > last_whole ? 0 : (last_whole - y_at) / k.stride[kY] + 1;
                  with_constant<kSide>(m.size, [&](auto rows) {
                    add_terms<rows>(plan,
                                    static_cast<const T*>(job.x) + at[kX] + first * k.stride[kX],
                                    static_cast<const T*>(job.y) + y_at,
                                    std::min(last - first, kBlocks * kBlockTerms), whole, totals);
                  });
                }
                with_destination<T>(job, partials, part, [&](T* out, T alpha) {
                  for (int64_t i = 0; i < m.size; ++i)
                    for (int64_t j = 0; j < n.size; ++j)
                      out[at[kOut] + i * m.stride[kOut] + j * n.stride[kOut]] =
                          totals[i][j].value() * alpha;
                });
              });
        });
  return true;
}

}  // namespace

bool contract_outer_products(const Job& given, void* partials, const Runtime& runtime) {
  if (!is_real_float(given.plan.dtype) || given.plan.k.rank() != 1) return false;
  const Job job = given.plan.n.innermost().stride[kY] == 1 ? given : swap_operands(given);
  return (job.plan.dtype == DType::float32 ? run_outer<float> : run_outer<double>)(job, partials,
                                                                                   runtime);
}

}  // namespace paddle_ops::cpu
