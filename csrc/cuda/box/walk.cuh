// Taking a block through its boxes: all that the boxes kernels do but their arithmetic.
// plan/box/box.h describes the scheme.
#pragma once

#include "cuda/box/step.cuh"

namespace paddle_ops::cuda {

template <int Tensors, class Step>
__device__ __forceinline__ void fetch_all(const Step& step) {
  for_each_member<Tensors>([&](auto t) { step.template fetch<t>(); });
}

template <int Tensors, class T, class Fixed, class Worker>
__device__ __forceinline__ void write_all(const BoxStep<T, Fixed>& step, const Worker& worker) {
  for_each_member<Tensors>([&](auto t) {
    if constexpr (has(Fixed::kBox.delivered, t)) step.template deliver<t>();
    if constexpr (has(Fixed::kBox.summed, t)) step.template add_up<t>(worker);
  });
}

// The worker has these functions:
// - hold(step) reads the held inputs into registers.
// - compute(step) works on a box, and puts the results that move along the loop in shared memory.
// - conclude(step) puts the other results there.
// - finish(sum) gives the value of a result that was added up.
template <class T, class Fixed, class Worker>
__device__ __forceinline__ void walk_boxes(const BoxJob& job, Worker& worker) {
  using Step = BoxStep<T, Fixed>;
  constexpr int stages = Fixed::kBox.stages, held = Fixed::kBox.held;
  constexpr int inputs = Fixed::kBox.fetched, moving_inputs = Fixed::kBox.moving(inputs);
  constexpr int results = Fixed::kBox.results(), moving_results = Fixed::kBox.moving(results);

  Step step(job), next = step;
  if constexpr (held != 0) {
    fetch_all<held>(step);
    finish_fetches();
    __syncthreads();
    worker.hold(step);
    __syncthreads();
  }
  fetch_all<inputs & ~held>(step);
#pragma unroll 1
  do {
    finish_fetches();
    __syncthreads();
    next.advance();
    if (next.exists()) fetch_all<(stages > 1) * moving_inputs>(next);
    worker.compute(step);
    if (stages == 1 || moving_results) __syncthreads();
    if (next.exists()) fetch_all<(stages == 1) * moving_inputs>(next);
    write_all<moving_results>(step, worker);
    step.advance();
  } while (step.exists());
  if constexpr (moving_results != results) {
    __syncthreads();
    worker.conclude(step);
    __syncthreads();
    write_all<results & ~moving_results>(step, worker);
  }
}

}  // namespace paddle_ops::cuda
