// The combined_rows and scaled_rows kernels. Each row of the result is a weighted sum of contiguous
// rows: a vector times a matrix, or an outer product. Nothing needs rearranging, so rows stream
// through whole.
#include "core/visit.h"
#include "cpu/contraction/kernels.h"
#include "cpu/simd/cache.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

constexpr int kRowsAtOnce = 8;
constexpr int64_t kSumBytes = 16 << 10;  // the running sums stay in L1
constexpr int64_t kShortestPiece = 512;

// finish(i, lanes used, (first ? 0 : sums[i / kLanes]) + sum over r of weights[r] * rows[r][i...]).
template <int Rows, class T, class Finish>
PADDLE_OPS_KERNEL void add_rows(const Plan& plan, const T* weights, const T* rows, int64_t length,
                                const Wide<T>* sums, bool first, Finish finish) {
  const Offsets step = plan.k.innermost().stride;
  const bool conjugate = plan.conjugate[kY];
  Wide<T> weight[Rows];
  unroll<Rows>([&](auto r) {
    weight[r] = splat(conjugate_if(plan.conjugate[kX], widen(weights[r * step[kX]])));
  });
  for_each_vector<T>(length, [&](int64_t i, auto used) {
    Wide<T> sum = first ? Wide<T>{} : sums[i / kLanes<T>];
    unroll<Rows>([&](auto r) {
      sum = multiply_add(weight[r], conjugate_if(conjugate, load(rows + r * step[kY] + i, used)),
                         sum);
    });
    finish(i, used, sum);
  });
}

template <class T>
void combine_rows(const Job& job, void* partials, const Runtime& runtime) {
  const Plan& plan = job.plan;
  const Axis row = plan.batch.innermost();
  // A row is cut until its sums fit, and further if there are then too few tasks.
  const int64_t tasks_each = plan.parts * plan.batch.count() / row.size;
  int64_t count = ceil_div(row.size, kSumBytes / sizeof(Acc<T>));
  while (!keeps_threads_busy(count * tasks_each, runtime.threads()) &&
         row.size > count * kShortestPiece)
    ++count;
  const int64_t piece = round_up(ceil_div(row.size, count), kLanes<T>);
  Axes pieces = plan.batch;
  pieces[plan.lane] = row.in_steps_of(piece);
  const int64_t per_part = pieces.count(), terms = plan.k.count();

  share(runtime, plan.parts * per_part, plan.part_length * (10.0 + 2.0 * piece / kLanes<T>),
        [&](int64_t begin, int64_t end) {
          Workspace<Wide<T>> space(runtime, piece / kLanes<T>);
          Wide<T>* const sums = space.data();
          Cursor cursor(pieces, begin);
          for (int64_t task = begin; task < end; ++task, cursor.advance()) {
            const int64_t length = std::min(piece, row.size - cursor.index(plan.lane) * piece);
            const int64_t part = plan.parts == 1 ? 0 : task / per_part,
                          first = part * plan.part_length;
            const int64_t last = std::min(terms, first + plan.part_length);
            int64_t done = first;
            for_each_run(plan.k, first, last, kRowsAtOnce, [&](const Offsets& at, int64_t count) {
              const T* weights = static_cast<const T*>(job.x) + cursor.offset(kX) + at[kX];
              const T* rows = static_cast<const T*>(job.y) + cursor.offset(kY) + at[kY];
              const auto add = [&](auto finish) {
                with_constant<kRowsAtOnce>(count, [&](auto n) {
                  add_rows<n>(plan, weights, rows, length, sums, done == first, finish);
                });
              };
              if (done + count < last) {
                add([sums](int64_t i, auto, Wide<T> sum) { sums[i / kLanes<T>] = sum; });
              } else {
                with_destination<T>(job, partials, part, [&](auto* out, auto alpha) {
                  out += cursor.offset(kOut);
                  add([out, alpha](int64_t i, auto used, Wide<T> sum) {
                    store(out + i, scaled(sum, alpha), used);
                  });
                });
              }
              done += count;
            });
          }
        });
}

// With one term, each row is only scaled, and setting up a task for it would take as long again.
template <class T>
PADDLE_OPS_KERNEL void scale_rows(const Plan& plan, const T* weights, const T* rows, T* out,
                                  Offsets step, int64_t count) {
  constexpr int64_t line = kLine / sizeof(T), run = std::max<int64_t>(line, kLanes<T>);
  const int64_t length = plan.batch.innermost().size;
  const auto alpha = factor_for<T>(plan.alpha);
  const bool conjugate = plan.conjugate[kY];
  const bool uncached = plan.bypasses_cache && length % run == 0 && starts_line(out);
  for (; count; --count, weights += step[kX], rows += step[kY], out += step[kOut]) {
    const Wide<T> weight = splat(conjugate_if(plan.conjugate[kX], widen(*weights)));
    const auto product = [&](int64_t i, auto used) {
      return scaled(multiply_add(weight, conjugate_if(conjugate, load(rows + i, used)), Wide<T>{}),
                    alpha);
    };
    if (!uncached) {
      for_each_vector<T>(length,
                         [&](int64_t i, auto used) { store(out + i, product(i, used), used); });
      continue;
    }
    for (int64_t i = 0; i < length; i += run) {
      Acc<T> results[run];
      if (step[kY]) prefetch(rows + i, kStreamAhead<T> / 2, run);
      for (int64_t j = 0; j < run; j += kLanes<T>) store(results + j, product(i + j, AllLanes{}));
      for (int64_t j = 0; j < run; j += line) store_line_past_cache(out + i + j, results + j);
    }
  }
}

template <class T>
void scale_all_rows(const Job& job, const Runtime& runtime) {
  Axes rows = job.plan.batch;
  const int64_t length = rows.remove(job.plan.lane).size;
  share(runtime, rows.count(), 4 + 2.0 * length / kLanes<T>, [&](int64_t begin, int64_t end) {
    for_each_run(rows, begin, end, end, [&](const Offsets& at, int64_t count) {
      scale_rows(job.plan, static_cast<const T*>(job.x) + at[kX],
                 static_cast<const T*>(job.y) + at[kY], static_cast<T*>(job.out) + at[kOut],
                 rows.innermost().stride, count);
    });
    finish_stores_past_cache();
  });
}

Job with_rows_in_y(const Job& job) {
  return job.plan.batch[job.plan.lane].stride[kX] ? swap_operands(job) : job;
}

}  // namespace

void contract_scaled_rows(const Job& job, const Runtime& runtime) {
  visit_element(job.plan.dtype, [&](auto element) {
    scale_all_rows<decltype(element)>(with_rows_in_y(job), runtime);
  });
}

void contract_combined_rows(const Job& job, void* partials, const Runtime& runtime) {
  visit_element(job.plan.dtype, [&](auto element) {
    combine_rows<decltype(element)>(with_rows_in_y(job), partials, runtime);
  });
}

}  // namespace paddle_ops::cpu
