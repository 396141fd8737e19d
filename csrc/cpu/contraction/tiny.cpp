// The tiny kernel: each lane computes a whole small product. A task takes a block of
// matrices along the plan's lane axis into L1, multiplies them there and writes them out.
#include "core/visit.h"
#include "cpu/contraction/kernels.h"
#include "cpu/simd/plane_product.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace contraction;

template <class T>
class TinyKernel {
  using W = Wide<T>;

 public:
  TinyKernel(const Job& job, void* partials)
      : job_(job),
        partials_(partials),
        m_(job.plan.m.innermost()),
        n_(job.plan.n.innermost()),
        k_(job.plan.k.innermost()),
        lane_(job.plan.batch[job.plan.lane]),
        blocks_(job.plan.batch) {
    // If each term of the sum lies in another row of memory, a block takes few terms: a few long
    // rows stream better than many short ones.
    const auto is_across = [&](int t) { return lane_.stride[t] < k_.stride[t]; };
    const bool across =
        (is_across(kX) && is_across(kY)) || lane_.stride[kX] == 1 || lane_.stride[kY] == 1;
    depth_ = std::min<int64_t>(k_.size, across ? 8 : 32);
    const int64_t moving = m_.size * n_.size + (lane_.stride[kX] ? m_.size * depth_ : 0) +
                           (lane_.stride[kY] ? n_.size * depth_ : 0);
    groups_ = 1;
    if (lane_.size > kLanes<T>) {
      const int64_t fitting = std::max<int64_t>(1, kBlockBytes / sizeof(W) / moving);
      const int64_t all = ceil_div(lane_.size, kLanes<T>);
      groups_ = ceil_div(all, ceil_div(all, fitting));
    }
    blocks_[job.plan.lane] = lane_.in_steps_of(block());
  }

  void run(const Runtime& runtime) const {
    const Plan& plan = job_.plan;
    const int64_t per_part = blocks_.count(), outputs = m_.size * n_.size;
    const double cycles =
        kParts<T> * groups_ *
        (plan.part_length * (kParts<T> * outputs + 2.0 * (m_.size + n_.size)) + 2.0 * outputs);
    share(runtime, plan.parts * per_part, cycles, [&](int64_t begin, int64_t end) {
      const int64_t x_planes = staged_groups(kX) * m_.size * depth_;
      const int64_t y_planes = staged_groups(kY) * n_.size * depth_;
      Workspace<W> space(runtime, x_planes + y_planes + groups_ * outputs);
      Stage x{space.data()}, y{space.data() + x_planes};
      Cursor cursor(blocks_, begin);
      for (int64_t task = begin; task < end; ++task, cursor.advance()) {
        const int64_t count = std::min(block(), lane_.size - cursor.index(plan.lane) * block());
        const int64_t part = plan.parts == 1 ? 0 : task / per_part;
        run_block(cursor.offsets(), count, part, x, y, y.planes + y_planes);
      }
    });
  }

 private:
  // An operand's place in the workspace, and what it holds.
  struct Stage {
    W* planes;
    Matrices<W> matrices{};
    const T* source = nullptr;
    int64_t count = 0, depth = 0;
  };

  int64_t block() const { return groups_ * kLanes<T>; }
  int64_t staged_groups(int operand) const { return lane_.stride[operand] ? groups_ : 1; }

  void fill(Stage& stage_for, int operand, const T* from, int64_t count, int64_t depth) const {
    const int64_t stride = lane_.stride[operand];
    if (stride == 0) count = kLanes<T>;
    if (stage_for.source == from && stage_for.count == count && stage_for.depth == depth) return;
    const Side sum{depth, k_.stride[operand]};
    const Runs runs =
        operand == kX ? Runs({m_.size, m_.stride[kX]}, sum) : Runs(sum, {n_.size, n_.stride[kY]});
    stage_for.matrices =
        stage(stage_for.planes, from, runs, stride, count, job_.plan.conjugate[operand]);
    if (stride == 0) stage_for.matrices.group_step = 0;
    stage_for.source = from, stage_for.count = count, stage_for.depth = depth;
  }

  void run_block(const Offsets& at, int64_t count, int64_t part, Stage& x, Stage& y,
                 W* sums) const {
    const Plan& plan = job_.plan;
    const Runs runs({m_.size, m_.stride[kOut]}, {n_.size, n_.stride[kOut]});
    const int64_t groups = ceil_div(count, kLanes<T>), pitch = runs.elements();
    const int64_t first = part * plan.part_length;
    const int64_t last = std::min(plan.k.count(), first + plan.part_length);
    bool accumulate = false;
    for_each_run(plan.k, first, last, depth_, [&](const Offsets& k_at, int64_t depth) {
      fill(x, kX, static_cast<const T*>(job_.x) + at[kX] + k_at[kX], count, depth);
      fill(y, kY, static_cast<const T*>(job_.y) + at[kY] + k_at[kY], count, depth);
      multiply<W>({sums, runs.row_step, runs.column_step, pitch}, x.matrices, y.matrices,
                  {groups, m_.size, n_.size, depth}, accumulate);
      accumulate = true;
    });
    with_destination<T>(job_, partials_, part, [&](auto* out, auto alpha) {
      if (alpha != 1)
        for (int64_t i = 0; i < groups * pitch; ++i) sums[i] = scaled(sums[i], alpha);
      runs.for_each([&](int64_t plane, int64_t offset, int64_t run) {
        scatter(out + at[kOut] + offset, lane_.stride[kOut], count, run, sums + plane, pitch);
      });
    });
  }

  const Job& job_;
  void* partials_;
  Axis m_, n_, k_, lane_;
  Axes blocks_;     // the batch, with the lane axis counted in blocks
  int64_t groups_;  // vectors of matrices in a block
  int64_t depth_;   // steps of k staged at a time
};

}  // namespace

void contract_tiny(const Job& job, void* partials, const Runtime& runtime) {
  visit_element(job.plan.dtype,
                [&](auto element) { TinyKernel<decltype(element)>(job, partials).run(runtime); });
}

}  // namespace paddle_ops::cpu
