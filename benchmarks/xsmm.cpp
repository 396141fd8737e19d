// A batch of row-major products through LIBXSMM, as a peer for the benchmark.
#include <libxsmm.h>
#include <omp.h>

#include <algorithm>
#include <cstdint>
#include <vector>

struct Axis {
  int64_t size, x_stride, y_stride;
};

// LIBXSMM is column-major, so it gets y first. It can transpose only its second operand.
template <class T>
static void multiply(const T* x, const T* y, T* out, const Axis* axes, int rank, int m, int n,
                     int k, bool flip_x, bool flip_y, int threads) {
  const libxsmm_mmfunction<T> kernel(flip_x ? LIBXSMM_GEMM_FLAG_TRANS_B : 0, n, m, k, n,
                                     flip_x ? m : k, n, T(1), T(0), LIBXSMM_GEMM_PREFETCH_NONE);
  int64_t count = 1;
  for (int i = 0; i < rank; ++i) count *= axes[i].size;
#pragma omp parallel num_threads(threads)
  {
    const int64_t share = (count + threads - 1) / threads, first = share * omp_get_thread_num();
    std::vector<T> turned(flip_y ? k * n : 0);
    std::vector<int64_t> index(rank);
    const T *a = x, *b = y, *held = nullptr;
    for (int64_t i = rank - 1, rest = first; i >= 0; rest /= axes[i--].size) {
      index[i] = rest % axes[i].size;
      a += index[i] * axes[i].x_stride, b += index[i] * axes[i].y_stride;
    }
    for (int64_t matrix = first; matrix < std::min(count, first + share); ++matrix) {
      if (flip_y && b != held)
        for (int i = 0; i < k; ++i)
          for (int j = 0; j < n; ++j) turned[i * n + j] = b[j * k + i];
      held = b;
      kernel(flip_y ? turned.data() : b, a, out + matrix * m * n);
      for (int i = rank - 1; i >= 0; index[i--] = 0) {
        a += axes[i].x_stride, b += axes[i].y_stride;
        if (++index[i] < axes[i].size) break;
        a -= axes[i].size * axes[i].x_stride, b -= axes[i].size * axes[i].y_stride;
      }
    }
  }
}

extern "C" void multiply_float(const float* x, const float* y, float* out, const Axis* axes,
                               int rank, int m, int n, int k, int flip_x, int flip_y, int threads) {
  multiply(x, y, out, axes, rank, m, n, k, flip_x, flip_y, threads);
}

extern "C" void multiply_double(const double* x, const double* y, double* out, const Axis* axes,
                                int rank, int m, int n, int k, int flip_x, int flip_y,
                                int threads) {
  multiply(x, y, out, axes, rank, m, n, k, flip_x, flip_y, threads);
}
