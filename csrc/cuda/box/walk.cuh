// Taking a block through its boxes: all that the boxes kernels do but their arithmetic.
// plan/box/box.h describes the scheme.
#pragma once

#include "cuda/box/step.cuh"

namespace paddle_ops::cuda {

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
  const auto fetch = [](const Step& step, int tensors) {
    unroll<kBoxTensors>([&](auto t) {
      if constexpr (has(inputs, t))
        if (has(tensors, t)) step.template fetch<t>();
    });
  };
  const auto write = [&](const Step& step, int tensors) {
    unroll<kBoxTensors>([&](auto t) {
      if (!has(tensors, t)) return;
      if constexpr (has(Fixed::kBox.delivered, t)) step.template deliver<t>();
      if constexpr (has(Fixed::kBox.summed, t)) step.template add_up<t>(worker);
    });
  };

  Step step(job), next(job);
  if constexpr (held != 0) {
    fetch(step, held);
    finish_fetches();
    __syncthreads();
    worker.hold(step);
    __syncthreads();
  }
  fetch(step, inputs & ~held);
#pragma unroll 1
  do {
    finish_fetches();
    __syncthreads();
    next.advance();
    if (stages > 1 && next.exists()) fetch(next, moving_inputs);
    worker.compute(step);
    if (stages == 1 || moving_results) __syncthreads();
    if (stages == 1 && next.exists()) fetch(next, moving_inputs);
    write(step, moving_results);
    step.advance();
  } while (step.exists());
  if constexpr (moving_results != results) {
    __syncthreads();
    worker.conclude(step);
    __syncthreads();
    write(step, results & ~moving_results);
  }
}

}  // namespace paddle_ops::cuda
