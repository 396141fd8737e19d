// What the torch-free kernel tests share. Every tensor, and all scratch memory, touches an
// inaccessible page with one of its ends, so a vector that runs over it crashes the test.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <complex>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "core/axes.h"
#include "core/backend.h"
#include "core/rounding.h"
#include "plan/thresholds.h"

PADDLE_OPS_FAMILY(contraction::Kernels, contraction);
PADDLE_OPS_FAMILY(linalg::LuKernels, lu);
PADDLE_OPS_FAMILY(linalg::Kernels, solve);
PADDLE_OPS_FAMILY(linalg::Kernels, cholesky);
PADDLE_OPS_FAMILY(linalg::Kernels, cholesky_gradient);
PADDLE_OPS_FAMILY(linalg::Kernels, qr);
PADDLE_OPS_FAMILY(linalg::Kernels, qr_gradient);
PADDLE_OPS_FAMILY(linalg::Kernels, eigh);
PADDLE_OPS_FAMILY(linalg::Kernels, eigenbasis);
PADDLE_OPS_FAMILY(linalg::Kernels, svd);
PADDLE_OPS_FAMILY(linalg::Kernels, svd_gradient);
PADDLE_OPS_FAMILY(map::Kernels, map);

namespace paddle_ops::tests {

using Exact = std::complex<double>;

inline bool guard_at_end = false;
inline int checks = 0, failures = 0;
inline std::mt19937 generator;

inline int vector_bytes() { return vector_bytes_of(paddle_ops_contraction.backend); }

class GuardedRuntime final : public Runtime {
 public:
  void* allocate_aligned(size_t bytes, size_t alignment) const {
    const size_t page = sysconf(_SC_PAGESIZE), inner = round_up(bytes, page);
    char* const start = static_cast<char*>(
        mmap(nullptr, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (start == MAP_FAILED || mprotect(start + page, inner, PROT_READ | PROT_WRITE)) std::abort();
    std::memset(start + page, 0xff, inner);  // NaN, in every float type
    char* const memory = start + page + (guard_at_end ? inner - round_up(bytes, alignment) : 0);
    mappings_[memory] = {start, inner + 2 * page};
    return memory;
  }
  void* allocate(size_t bytes) const override { return allocate_aligned(bytes, 64); }
  void release(void* memory) const override {
    const auto [start, bytes] = mappings_.extract(memory).mapped();
    munmap(start, bytes);
  }

  // As two threads would, one after the other.
  void parallel_for(int64_t tasks, int64_t, TaskRange run) const override {
    run(tasks / 2, tasks);
    if (tasks > 1) run(0, tasks / 2);
  }
  int threads() const override { return 2; }
  int device() const override { return -1; }
  void* stream() const override { return nullptr; }

 private:
  mutable std::map<void*, std::pair<void*, size_t>> mappings_;
};
inline const GuardedRuntime runtime;

template <class T>
class Guarded {
 public:
  explicit Guarded(int64_t count)
      : count_(count),
        data_(static_cast<T*>(runtime.allocate_aligned(count * sizeof(T), sizeof(T)))) {}
  Guarded(const Guarded&) = delete;
  ~Guarded() { runtime.release(data_); }

  T* data() const { return data_; }

  // With small integers, whose products and sums are exact.
  const Guarded& randomize() const {
    const auto next = [] {
      return static_cast<Real<Acc<T>>>(static_cast<int>(generator() % 7) - 3);
    };
    for (int64_t i = 0; i < count_; ++i) {
      if constexpr (kIsComplex<T>) {
        data_[i] = {next(), next()};
      } else {
        data_[i] = narrow<T>(next());
      }
    }
    return *this;
  }

  Exact operator[](int64_t i) const {
    if constexpr (kIsComplex<T>) {
      return {data_[i].re, data_[i].im};
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<std::make_signed_t<T>>(data_[i]);
    } else {
      return widen(data_[i]);
    }
  }

 private:
  int64_t count_;
  T* data_;
};

// Each element must be within `tolerance`, beyond the rounding of a 16-bit result.
template <class T>
void expect(const std::string& what, const Guarded<T>& actual, const std::vector<Exact>& expected,
            double tolerance = 0) {
  ++checks;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double rounding = sizeof(T) == 2 ? std::abs(expected[i]) / 128 : 0;
    if (std::abs(actual[i] - expected[i]) <= tolerance + rounding) continue;
    std::printf("FAILED %s: element %zu is %g, not %g\n", what.c_str(), i, actual[i].real(),
                expected[i].real());
    ++failures;
    return;
  }
}

void test_contractions(DType dtype);
void test_factorizations(DType dtype);
void test_systems(DType dtype);
void test_spectra(DType dtype);
void test_maps(DType dtype);

}  // namespace paddle_ops::tests
