// The kernels behind the derivatives of inv and det. Each decides for itself which matrices need
// care, so the host never has to look.
#include "core/visit.h"
#include "cuda/linalg/lu/kernels.cuh"
#include "math/linalg/cofactor_change.h"

namespace paddle_ops::cuda {
namespace {

using namespace linalg;

constexpr int kThreads = 128;
constexpr int64_t kMostScratchBytes = 32 << 20;

template <class Job>
struct Arguments {
  Job job;
  Indexer<int64_t, 3> batch;
  int64_t count;
  char* scratch;

  explicit Arguments(const Job& job, char* scratch = nullptr)
      : job(job), batch(job.batch), count(job.batch.count()), scratch(scratch) {}

  template <class A>
  __device__ MatrixPair<A> pair(int64_t matrix) const {
    return {job, matrix, batch(matrix)};
  }
};

__device__ int64_t own_matrix() { return int64_t{blockIdx.x} * kThreads + threadIdx.x; }

template <class A>
__global__ void zero_kernel(const __grid_constant__ Arguments<ZeroProductsJob> given) {
  if (own_matrix() >= given.count) return;
  const MatrixPair<A> pair = given.pair<A>(own_matrix());
  if (!given.job.regular[pair.place]) zero_product(pair);
}

template <class A, int N>
__global__ void expanded_kernel(const __grid_constant__ Arguments<CofactorChangeJob> given) {
  if (own_matrix() < given.count) expand_cofactor_change<N>(given.pair<A>(own_matrix()));
}

struct BlockTeam {
  int rank, size;
  __device__ void sync() const { __syncthreads(); }
};

// A block works in shared memory, unless it is given scratch.
template <class A>
__global__ void __launch_bounds__(2 * kThreads)
    change_kernel(const __grid_constant__ Arguments<CofactorChangeJob> given) {
  using Change = CofactorChange<A, BlockTeam>;
  char* const memory = given.scratch ? given.scratch + blockIdx.x * Change::bytes(given.job.n)
                                     : dynamic_shared<char>();
  Change change(given.job.n, memory, {int(threadIdx.x), int(blockDim.x)});
  for (int64_t matrix = blockIdx.x; matrix < given.count; matrix += gridDim.x)
    change.run(given.job, given.pair<A>(matrix));
}

template <class A>
void launch_change(const CofactorChangeJob& job, const Runtime& runtime) {
  const int64_t count = job.batch.count(), bytes = CofactorChange<A, BlockTeam>::bytes(job.n);
  if (job.n <= kLargestExpanded)
    return with_constant<kLargestExpanded>(job.n, [&](auto n) {
      launch(expanded_kernel<A, decltype(n)::value>, {ceil_div(count, kThreads), kThreads}, runtime,
             Arguments(job));
    });
  const bool fits = bytes <= largest_shared_bytes(runtime);
  const int64_t blocks = std::min(count, fits ? 1 << 16 : ceil_div(kMostScratchBytes, bytes));
  const Scratch<char> scratch(runtime, fits ? 0 : blocks * bytes);
  const int threads = std::min<int64_t>(2 * kThreads, round_up(job.n, kWarp));
  launch(change_kernel<A>, {blocks, threads, 1, size_t(fits ? bytes : 0)}, runtime,
         Arguments(job, scratch.data()));
}

}  // namespace

void zero_products(const ZeroProductsJob& job, const Runtime& runtime) {
  visit_inexact(job.dtype, [&](auto element) {
    launch(zero_kernel<Acc<decltype(element)>>, {ceil_div(job.batch.count(), kThreads), kThreads},
           runtime, Arguments(job));
  });
}

void change_cofactors(const CofactorChangeJob& job, const Runtime& runtime) {
  visit_inexact(job.dtype,
                [&](auto element) { launch_change<Acc<decltype(element)>>(job, runtime); });
}

}  // namespace paddle_ops::cuda
