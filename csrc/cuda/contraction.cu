#include "cuda/contraction.cuh"

namespace paddle_ops::cuda {
namespace {

using namespace contraction;

constexpr int kThreads = 512;

void run_kernel(const Job& job, void* partials, const Runtime& runtime) {
  switch (job.plan.kernel) {
    case Kernel::reduce:
      return contract_reduce(job, partials, runtime);
    case Kernel::packed:
      return contract_packed(job, partials, runtime);
    default:
      return contract_tiny(job, partials, runtime);
  }
}

template <class T>
struct Parts {
  const Acc<T>* partials;
  T* out;
  Real<Acc<T>> alpha;
  int outputs, parts;
  int width;  // outputs in a block; its other threads share out the parts
};

template <class T>
__global__ void __launch_bounds__(kThreads) add_parts(const Parts<T> job) {
  __shared__ Acc<T> sums[kThreads];
  const int thread = threadIdx.x, output = blockIdx.x * job.width + thread % job.width;
  Total<Acc<T>> total{};
  if (output < job.outputs) {
#pragma unroll 8
    for (int part = thread / job.width; part < job.parts; part += kThreads / job.width)
      total.add(job.partials[part * job.outputs + output]);
  }
  sums[thread] = total.value();
  for (int half = kThreads / 2; half >= job.width; half /= 2) {
    __syncthreads();
    if (thread < half) sums[thread] = sums[thread] + sums[thread + half];
  }
  if (thread < job.width && output < job.outputs)
    job.out[output] = narrow<T>(scaled(sums[thread], job.alpha));
}

}  // namespace

void contract(const Job& job, const Runtime& runtime) {
  const Plan& plan = job.plan;
  if (plan.parts == 1) return run_kernel(job, nullptr, runtime);
  visit_element(plan.dtype, [&](auto element) {
    using T = decltype(element);
    const int outputs = plan.outputs(), parts = plan.parts;
    const Scratch<Acc<T>> partials(runtime, parts * outputs);
    run_kernel(job, partials.data(), runtime);
    const int width = std::max(std::min<int64_t>(8, next_power_of_two(outputs)),
                               kThreads / next_power_of_two(ceil_div(parts, 8)));
    launch(add_parts<T>, {ceil_div(outputs, width), kThreads}, runtime,
           Parts<T>{partials.data(), static_cast<T*>(job.out), factor_for<T>(plan.alpha), outputs,
                    parts, width});
  });
}

}  // namespace paddle_ops::cuda
