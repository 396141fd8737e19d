// The tiny kernel. Neighbouring threads compute neighbouring elements of the result,
// so stores coalesce, and the loads of a warp fall into a few lines that L1 shares out. Each thread
// repeats its elements in several matrices, which pays for its index arithmetic and keeps enough
// loads in flight. Any strides will do.
#pragma once

#include "cuda/contraction/tensors.cuh"
#include "cuda/indexer.cuh"

namespace paddle_ops::cuda::tiny {

using namespace contraction;

constexpr int kThreads = 256;
constexpr int kChunk = 4;     // terms loaded before any is used
constexpr int kPosition = 3;  // the indexer's fourth offset: the place on the lane axis

template <class T>
constexpr int repeats_for(int width, int length) {
  constexpr int least = sizeof(T) > 4 ? 1 : 2;
  return least * (width > 1 ? 4 / width : length == 0 || length == kChunk ? 2 : 4);
}

template <class T, class Index>
struct TinyJob {
  Tensors<T, Index> tensors;
  Indexer<Index, 4> threads;
  Indexer<Index, 2> k;
  Index thread_count, lane_size;
  Index step[4];      // from one of a thread's matrices to the next
  Index row_stride;   // of y, between a thread's elements
  bool packable[2];   // along k
  bool row_packable;  // y, along a thread's elements
};

#ifdef __CUDACC__

template <class T, class Index, int Repeats, int Terms, int Width>
__device__ __forceinline__ void load_terms(const TinyJob<T, Index>& job, int operand,
                                           const Index (&matrix)[Repeats], Index at,
                                           Acc<T> (&terms)[Repeats][Terms][Width]) {
  const Index k_stride = job.k.stride[0][operand];
  const auto load_matrices = [&](auto load) {
    load(terms[0], matrix[0] + at);
    if (job.step[operand]) {
#pragma unroll
      for (int r = 1; r < Repeats; ++r) load(terms[r], matrix[r] + at);
    } else {
#pragma unroll
      for (int r = 1; r < Repeats; ++r) {
#pragma unroll
        for (int e = 0; e < Terms * Width; ++e)
          terms[r][e / Width][e % Width] = terms[0][e / Width][e % Width];
      }
    }
  };
  if (Width > 1 && job.row_packable) {
    load_matrices([&](auto& to, Index from) {
#pragma unroll
      for (int i = 0; i < Terms; ++i)
        unpack(job.tensors.template read<Width>(operand, from + i * k_stride), to[i]);
    });
  } else if (Terms % kChunk == 0 && job.packable[operand]) {
    load_matrices([&](auto& to, Index from) {
#pragma unroll
      for (int e = 0; e < Terms / kChunk * Width; ++e) {
        const int first = e / Width * kChunk, j = e % Width;
        const auto pack =
            job.tensors.template read<kChunk>(operand, from + first + j * job.row_stride);
#pragma unroll
        for (int i = 0; i < kChunk; ++i) to[first + i][j] = pack.of[i];
      }
    });
  } else {
    load_matrices([&](auto& to, Index from) {
#pragma unroll
      for (int e = 0; e < Terms * Width; ++e)
        to[e / Width][e % Width] =
            job.tensors.read(operand, from + e / Width * k_stride + e % Width * job.row_stride)
                .of[0];
    });
  }
}

template <int Terms, class T, class Index, int Repeats, int Width>
__device__ __forceinline__ void add_terms(const TinyJob<T, Index>& job,
                                          const Index (&matrix)[2][Repeats], OffsetsOf<Index, 2> at,
                                          Pack<Acc<T>, Width> (&sums)[Repeats]) {
  Acc<T> x[Repeats][Terms][1] = {}, y[Repeats][Terms][Width] = {};
  load_terms(job, kX, matrix[kX], at[kX], x);
  load_terms(job, kY, matrix[kY], at[kY], y);
#pragma unroll
  for (int r = 0; r < Repeats; ++r) {
#pragma unroll
    for (int e = 0; e < Terms * Width; ++e) {
      Acc<T>& sum = sums[r].of[e % Width];
      sum = multiply_add(x[r][e / Width][0], y[r][e / Width][e % Width], sum);
    }
  }
}

// A thread computes Width neighbouring elements, along which x stays put, in each of a few
// matrices. If the terms lie along one axis, Length may be their number, up to kChunk.
// With a Length of 0, they are taken a chunk at a time.
template <class T, class Index, int Width, int Length>
__global__ void __launch_bounds__(kThreads)
    tiny_kernel(const __grid_constant__ TinyJob<T, Index> job) {
  constexpr int repeats = repeats_for<T>(Width, Length);
  const Index thread = Index(blockIdx.x) * kThreads + threadIdx.x;
  if (thread >= job.thread_count) return;
  const auto at = job.threads(thread);
  if (at[kPosition] >= job.lane_size) return;

  // Past the end of the lane axis, a thread repeats its first matrix and drops the result.
  bool wanted[repeats];
  Index matrix[2][repeats];
#pragma unroll
  for (int r = 0; r < repeats; ++r) {
    wanted[r] = r * job.step[kPosition] < job.lane_size - at[kPosition];
    matrix[kX][r] = wanted[r] ? at[kX] + r * job.step[kX] : at[kX];
    matrix[kY][r] = wanted[r] ? at[kY] + r * job.step[kY] : at[kY];
  }

  Pack<Acc<T>, Width> sums[repeats] = {};
  if constexpr (Length > 0) {
    add_terms<Length>(job, matrix, {}, sums);
  } else {
    Index k = Index(blockIdx.y) * job.tensors.part_length;
    for (const Index end = job.tensors.part_end(k); k < end;) {
      const auto& inner = job.k.size[0];
      const Index left_in_run = inner.value - (k - inner.divide(k) * inner.value);
      Index count = left_in_run < end - k ? left_in_run : end - k;
      auto k_at = job.k(k);
      for (k += count; count >= kChunk; count -= kChunk) {
        add_terms<kChunk>(job, matrix, k_at, sums);
        k_at.of[kX] += kChunk * job.k.stride[0][kX];
        k_at.of[kY] += kChunk * job.k.stride[0][kY];
      }
      if (count == 1) add_terms<1>(job, matrix, k_at, sums);
      if (count == 2) add_terms<2>(job, matrix, k_at, sums);
      if (count == 3) add_terms<3>(job, matrix, k_at, sums);
    }
  }
#pragma unroll
  for (int r = 0; r < repeats; ++r)
    if (wanted[r]) job.tensors.write(blockIdx.y, at[kOut] + r * job.step[kOut], sums[r]);
}

#endif

}  // namespace paddle_ops::cuda::tiny
