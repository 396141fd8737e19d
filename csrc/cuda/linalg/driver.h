// Launching the GPU's driver.
#pragma once

#include "core/backend.h"
#include "core/visit.h"
#include "cuda/launch.h"
#include "cuda/linalg/driver.cuh"

namespace paddle_ops::cuda {

// `header` is a string literal that names a file with the driver, the algorithm and the review.
template <class T, class Algorithm, class Review>
void drive_and_review(const char* header, const linalg::BatchJob& job, const Runtime& runtime,
                      const Review& review) {
  using namespace linalg;
  const Sharing sharing = plan_sharing<Algorithm>(job, largest_shared_bytes(runtime));
  const size_t bytes = SharedLayout<Algorithm>(sharing, sizeof(Acc<T>)).bytes;
  driver::DriverJob<Review> work{
      {}, {}, Indexer<int64_t, 2 * kMostTensors>(job.batch), job.batch.count(), sharing, review};
  std::copy_n(job.inputs, kMostTensors, work.inputs);
  std::copy_n(job.results, kMostTensors, work.results);
  launch<T, Algorithm, Review>(
      {header, "driver::drive_kernel"}, job.is_specialised ? Values::of(sharing) : Values(),
      {ceil_div(work.count, sharing.problems()), sharing.threads, 1, bytes}, runtime, work);
}

template <class Algorithm>
void drive(const linalg::BatchJob& job, const Runtime& runtime) {
  visit_inexact(job.dtype, [&](auto element) {
    drive_and_review<decltype(element), Algorithm>("cuda/linalg/algorithms.cuh", job, runtime,
                                                   driver::NoReview{});
  });
}

}  // namespace paddle_ops::cuda
