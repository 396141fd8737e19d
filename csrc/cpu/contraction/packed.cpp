// The packed kernel: a cache-blocked matrix product over any axes and strides.
//
// The product is cut into blocks, and a block is computed in tiles, each of which is summed in
// registers. Tiles find their elements through tables of offsets, so they use most tensors where
// they lie, and the rest through dense copies. All the while, the next block is prefetched.
#include "core/visit.h"
#include "cpu/contraction/kernels.h"
#include "cpu/contraction/packed_forms.h"
#include "cpu/contraction/packed_layout.h"
#include "cpu/contraction/packed_walk.h"
#include "cpu/workers.h"

namespace paddle_ops::cpu {
namespace {

using namespace packed;

// What all the threads of a job share.
template <class T>
struct Blocking {
  using A = Acc<T>;

  Blocking(const Plan& of, int threads) : plan(of), cuts(cut_into_blocks<T>(of, threads)) {}

  const Plan& plan;
  const Cuts cuts;
  const bool is_copied[3] = {copies_x<T>(plan), copies_y<T>(plan),
                             copies_sums<T>(plan) || cuts[kTerms].blocks() > plan.parts};
  const int64_t reach[2] = {plan.reach(kX), plan.reach(kY)};
  const Layout in_place[3] = {Layout::in_place(cuts, kX), Layout::in_place(cuts, kY),
                              Layout::in_place(cuts, kOut)};
  const Layout dense[3] = {Layout::dense(cuts, kX, kLanes<T>),
                           Layout::dense(cuts, kY, kLanes<T>, y_panel()),
                           Layout::dense(cuts, kOut, kLanes<T>)};
  const Footprint<T> footprints[3] = {{plan, cuts, kX}, {plan, cuts, kY}, {plan, cuts, kOut}};
  const int64_t y_blocks =
      cuts[kMatrices].blocks() * cuts[kColumns].blocks() * cuts[kTerms].blocks();
  const int64_t y_bytes = dense[kY].size() * sizeof(A);
  const bool y_stays_cached = y_blocks <= kCachedBytes / y_bytes;
  const Walk walk{cuts, plan.parts, /*rows_innermost=*/!y_stays_cached};

  // A copy of y that outgrows L1 gives each tile a panel of its own, which it reads in order.
  int64_t y_panel() const {
    const int64_t run = run_of(plan.n, kY),
                  bytes = cuts[kTerms].size * cuts[kColumns].size * sizeof(A);
    const bool fills_panels = run == 1 || run == plan.n.count() || run % kTileColumns<T> == 0;
    return bytes > kSmallBlockBytes && fills_panels ? kTileColumns<T> : kNever;
  }

  // How many copied blocks of y a thread keeps for later rows: all, or those of one task's passes.
  int64_t y_copies() const {
    constexpr int64_t kMostBytes = 1 << 20;
    if (!is_copied[kY] || cuts[kRows].blocks() == 1) return 1;
    const int64_t passes = ceil_div(cuts[kTerms].blocks(), plan.parts);
    return y_stays_cached ? y_blocks : passes <= kMostBytes / y_bytes ? passes : 1;
  }
};

// One thread's copies and running sums.
template <class T>
class Worker {
  using A = Acc<T>;

 public:
  Worker(const Job& job, void* partials, const Blocking<T>& blocking, const Runtime& runtime)
      : job_(job),
        partials_(partials),
        blocking_(blocking),
        y_copies_(blocking.y_copies()),
        x_size_(blocking.is_copied[kX] * blocking.dense[kX].size()),
        y_size_(y_copies_ * blocking.dense[kY].size()),
        space_(runtime, x_size_ + y_size_ + blocking.is_copied[kOut] * blocking.dense[kOut].size()),
        held_y_(runtime, y_copies_) {
    std::fill_n(held_y_.data(), y_copies_, -1);
  }

  __attribute__((noinline)) void run(const Block& block, const Block& next) {
    prefetch(block, next);
    StackProduct<A> product{
        x_of(block), y_of(block),
        blocking_.dense[kOut].stack(space_.data() + x_size_ + y_size_, block.counts),
        job_.plan.conjugate, /*accumulates=*/!block.is_first};
    with_destination<T>(job_, partials_, block.part, [&](auto* out, auto alpha) {
      const auto result = blocking_.in_place[kOut].stack(out + block.at[kOut], block.counts);
      if constexpr (std::is_same_v<T, A>) {
        if (!blocking_.is_copied[kOut]) product.sums = result;
      }
      multiply_stacks(product, lookahead_);
      if (!blocking_.is_copied[kOut] || !block.is_last) return;
      if (alpha != 1) scale_stack(product.sums, alpha);
      copy_stack(result, product.sums.read_only(), lookahead_);
    });
  }

 private:
  const T* start(int operand, const Block& block) const {
    return static_cast<const T*>(operand == kX ? job_.x : job_.y) + block.at[operand];
  }

  int64_t slot_of(const Block& block) const {
    return y_copies_ == 1 ? 0 : block.number[kY] % y_copies_;
  }

  void prefetch(const Block& block, const Block& next) {
    lookahead_.clear();
    const auto& footprints = blocking_.footprints;
    if (next.at[kX] != block.at[kX]) footprints[kX].add_to(lookahead_, start(kX, next));
    if (next.at[kY] != block.at[kY] && held_y_.data()[slot_of(next)] != next.number[kY])
      footprints[kY].add_to(lookahead_, start(kY, next));
    if (next.is_last && !partials_)
      footprints[kOut].add_to(lookahead_, static_cast<const T*>(job_.out) + next.at[kOut]);
    lookahead_.start_round();
  }

  Stack<const T> in_place(int operand, const Block& block) const {
    Stack<const T> stack = blocking_.in_place[operand].stack(start(operand, block), block.counts);
    const int64_t last =
        block.at[operand] + stack.matrices.last() + stack.rows.last() + stack.columns.last();
    stack.has_slack = last + kLanes<T> - 1 <= blocking_.reach[operand];
    return stack;
  }

  Stack<const A> x_of(const Block& block) {
    const Stack<const T> x = in_place(kX, block);
    if constexpr (std::is_same_v<T, A>) {
      if (!blocking_.is_copied[kX]) return x;
    }
    const Stack<A> copy = blocking_.dense[kX].stack(space_.data(), block.counts);
    if (std::exchange(held_x_, block.number[kX]) != block.number[kX])
      copy_stack(copy, x, lookahead_);
    return copy.read_only();
  }

  Stack<const A> y_of(const Block& block) {
    const Stack<const T> y = in_place(kY, block);
    const bool is_ragged = y.columns.count % kLanes<T>;
    if constexpr (std::is_same_v<T, A>) {
      if (!blocking_.is_copied[kY] && (y.has_slack || !is_ragged)) return y;
    }
    const int64_t slot = slot_of(block), size = blocking_.dense[kY].size();
    const Stack<A> copy =
        blocking_.dense[kY].stack(space_.data() + x_size_ + slot * size, block.counts);
    const int64_t held = std::exchange(held_y_.data()[slot], block.number[kY]);
    if (held == block.number[kY]) return copy.read_only();
    // Tiles multiply the padding too, and a subnormal left there would make them crawl.
    if (held < 0 && is_ragged) std::fill_n(copy.start, size, A{});
    copy_stack(copy, y, lookahead_);
    return copy.read_only();
  }

  const Job& job_;
  void* const partials_;
  const Blocking<T>& blocking_;
  const int64_t y_copies_, x_size_, y_size_;
  Workspace<A> space_;  // the copy of x, those of y, and the sums
  // The numbers of the blocks that the copies hold.
  int64_t held_x_ = -1;
  Workspace<int64_t, 1024> held_y_;
  ScatteredLookahead lookahead_;
};

template <class T>
void run_packed(const Job& job, void* partials, const Runtime& runtime) {
  constexpr int kCyclesPerTask = 200;  // to set up, besides the arithmetic
  const double cycles = estimate_cycles<T>(job.plan);
  const int threads = std::clamp<double>(cycles / kThreadCycles, 1, runtime.threads());
  const Blocking<T> blocking(job.plan, threads);
  const int64_t tasks = blocking.walk.tasks();
  share(runtime, tasks, kCyclesPerTask + cycles / tasks, [&](int64_t begin, int64_t end) {
    Worker<T> worker(job, partials, blocking, runtime);
    blocking.walk.for_each_block(
        begin, end, [&](const Block& block, const Block& next) { worker.run(block, next); });
  });
}

}  // namespace

void contract_packed(const Job& job, void* partials, const Runtime& runtime) {
  visit_element(job.plan.dtype, [&](auto element) {
    using T = decltype(element);
    run_packed<T>(cheapest_form<T>(job), partials, runtime);
  });
}

}  // namespace paddle_ops::cpu
