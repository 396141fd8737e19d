// Running the driver's algorithms on guarded memory.
#pragma once

#include "core/visit.h"
#include "harness.h"
#include "plan/linalg/batch.h"

namespace paddle_ops::tests {

using namespace linalg;

// A dense batch of row-major or of column-major matrices.
template <class T>
struct Batch {
  int64_t count, rows, columns;
  bool by_columns = false;
  Guarded<T> numbers{count * rows * columns};

  int64_t place(int64_t p, int64_t i, int64_t j) const {
    return p * rows * columns + (by_columns ? j * rows + i : i * columns + j);
  }
  Exact operator()(int64_t p, int64_t i, int64_t j) const { return numbers[place(p, i, j)]; }
  void set(int64_t p, int64_t i, int64_t j, double value) const {
    T& entry = numbers.data()[place(p, i, j)] = T{};
    *reinterpret_cast<Real<T>*>(&entry) = narrow<Real<T>>(value);
  }
  template <class Pointer>
  MatrixBatch<Pointer> described() const {
    return {numbers.data(), rows, columns, by_columns ? 1 : columns, by_columns ? rows : 1};
  }
};

template <class T>
void run(const Kernels& kernels, DType dtype, Form form, std::vector<const Batch<T>*> inputs,
         std::vector<const Batch<T>*> results) {
  BatchJob job{dtype, {}, {}, {}, form};
  AxisOf<2 * kMostTensors> axis{inputs[0]->count, {}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    job.inputs[i] = inputs[i]->template described<const void*>();
    axis.stride[i] = inputs[i]->place(1, 0, 0);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) continue;
    job.results[i] = results[i]->template described<void*>();
    axis.stride[kMostTensors + i] = results[i]->place(1, 0, 0);
  }
  job.batch.append(axis);
  kernels.run(job, runtime);
}

// Checks that the sum over l of term(p, i, l, j) is each entry of `expected`.
template <class T, class Term>
void expect_product(const char* what, const Batch<T>& expected, int64_t terms, Term term) {
  std::vector<Exact> sums(expected.count * expected.rows * expected.columns);
  double size = 1;
  for (int64_t p = 0; p < expected.count; ++p)
    for (int64_t i = 0; i < expected.rows; ++i)
      for (int64_t j = 0; j < expected.columns; ++j)
        for (int64_t l = 0; l < terms; ++l) {
          sums[expected.place(p, i, j)] += term(p, i, l, j);
          size = std::max(size, std::abs(term(p, i, l, j)));
        }
  const double epsilon = sizeof(T) == 2 ? 0x1p-7 : sizeof(Real<T>) == 4 ? 0x1p-21 : 0x1p-50;
  expect(what + (" n=" + std::to_string(terms)), expected.numbers, sums,
         (terms + 2) * size * epsilon);
}

}  // namespace paddle_ops::tests
