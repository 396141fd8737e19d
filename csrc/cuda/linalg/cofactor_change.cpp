// Launching the kernels of cofactor_change.
#include "cuda/linalg/cofactor_change.cuh"

#include "cuda/linalg/batch.h"

namespace paddle_ops::cuda {
namespace {

using namespace cofactors;

constexpr const char* kHeader = "cuda/linalg/cofactor_change.cuh";
constexpr int64_t kMostScratchBytes = 32 << 20;

template <class A>
void launch_change(const BatchJob& job, const Runtime& runtime) {
  const int64_t n = job.inputs[0].rows, count = job.batch.count();
  if (n <= kLargestExpanded)
    return launch_for_each_item<A>({kHeader, "cofactors::expanded_kernel"}, {int(n)}, job, runtime);
  const int64_t bytes = CofactorChange<A, BlockTeam>::bytes(n);
  const bool fits = bytes <= largest_shared_bytes(runtime);
  const int64_t blocks = std::min(count, fits ? 1 << 16 : ceil_div(kMostScratchBytes, bytes));
  const Scratch<char> scratch(runtime, fits ? 0 : blocks * bytes);
  const int threads = std::min<int64_t>(kMostThreads, round_up(n, kWarp));
  launch<A>({kHeader, "cofactors::change_kernel"}, {},
            {blocks, threads, 1, size_t(fits ? bytes : 0)}, runtime,
            ChangeJob{DeviceBatch(job), scratch.data()});
}

void change_cofactors(const BatchJob& job, const Runtime& runtime) {
  visit_inexact(job.dtype,
                [&](auto element) { launch_change<Acc<decltype(element)>>(job, runtime); });
}

}  // namespace

PADDLE_OPS_FAMILY(linalg::Kernels, cofactor_change){"cuda", change_cofactors};

}  // namespace paddle_ops::cuda
