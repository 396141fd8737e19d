// Attributes for code that both a C++ compiler and a CUDA compiler, NVRTC or nvcc, compile.
#pragma once

#ifdef __CUDACC__
#define PADDLE_OPS_INLINE __host__ __device__ __forceinline__
#define PADDLE_OPS_DEVICE_ALIGN(bytes) alignas(bytes)
#define PADDLE_OPS_UNROLL _Pragma("unroll")
#else
#define PADDLE_OPS_INLINE inline __attribute__((always_inline))
#define PADDLE_OPS_DEVICE_ALIGN(bytes)
#define PADDLE_OPS_UNROLL
#endif

// For a function that calls large lambdas, inside a kernel that is flattened. GCC does not flatten
// through a function that is itself always inlined, and Clang flattens only one level.
#if defined(__CUDACC__) || defined(__clang__)
#define PADDLE_OPS_FLAT PADDLE_OPS_INLINE
#else
#define PADDLE_OPS_FLAT inline
#endif
