// The thresholds of the contraction's planner: each one's name, its value on the CPU, and on a GPU.
// M and N are the sides of the result, and K is the length of the sum.
#pragma once

#include "plan/thresholds.h"

namespace paddle_ops::contraction {

struct Thresholds : NamedThresholds {
  explicit Thresholds(const Hardware& of) : NamedThresholds(of.backend), hardware(of) {}

  const Hardware& hardware;

  // ---- Small matrices, each in one lane or thread

  // The tiny kernel takes products whose M, N and K are all at most this,
  PADDLE_OPS_THRESHOLD(tiny_side, 12, 12);
  // if a matrix of the result has at most this many bytes. Above, widened was 1.5 times as fast.
  PADDLE_OPS_THRESHOLD(tiny_bytes, kNever, 1000);
  // In larger products, the tiny and reduce kernels hold a side of up to this length in registers.
  // A longer side becomes part of their batch.
  PADDLE_OPS_THRESHOLD(register_side, 8, 8);
  // The tiny kernel takes any product whose K is at most this,
  PADDLE_OPS_THRESHOLD(streamed_depth, 0, 3);
  // or at most this, if one side or a row of the result fits the registers.
  PADDLE_OPS_THRESHOLD(streamed_narrow_depth, 8, 8);
  // If M or N is at most this, the other operand is used too few times to be worth packing.
  PADDLE_OPS_THRESHOLD(thin_side, 4, 1);
  // The tiny and boxes kernels never split a sum of up to this many terms. It must be at least 8,
  // so that a small product has the same bits in any batch.
  PADDLE_OPS_THRESHOLD(ordered_sum, 12, 12);

  // ---- Long sums, which the lanes or threads share

  // A sum is long from this K,
  PADDLE_OPS_THRESHOLD(long_sum, 32, 32);
  // or from this, if there are many, and each is strided or has several results. On the CPU, the
  // tiny kernel won at 44, and lost at 66.
  PADDLE_OPS_THRESHOLD(long_strided_sum, 64, 32);
  // A batch of contiguous dot products is shared from this K. Rows of 12 took 0.8 ms, against 1.3
  // as tiny matrices.
  PADDLE_OPS_THRESHOLD(shortest_dot, 9, kUnused);

  // ---- Other kernels of the CPU

  // The direct kernel takes a K of up to this, which is how many rows of y stay in registers.
  PADDLE_OPS_THRESHOLD(direct_depth, 8, kUnused);
  // It needs this many rows of the result in each loop. Any value from 16 to 32 did as well.
  PADDLE_OPS_THRESHOLD(direct_run, 24, kUnused);
  // Rows of this length stream through whole, in a vector times a matrix or in an outer product.
  PADDLE_OPS_THRESHOLD(streamed_row, 100, kUnused);
  // Long rows are transposed into tiles if there are this many products for each element of the
  // operands. Dot products were up to 4 times as fast at 1, and about as fast at 3.
  PADDLE_OPS_THRESHOLD(transposed_uses, 3, kUnused);
  // From this K, the packed kernel reads the panels of a prepacked operand in place.
  PADDLE_OPS_THRESHOLD(shortest_panel, 64, kUnused);
  // From this many products, scaled rows go to the broadcast map. That halved the time of vecdot's
  // backward with rows of 12. On a GPU, the tiny kernel is as fast.
  PADDLE_OPS_THRESHOLD(scaled_rows_size, 4096, kUnused);
  // Operands and a result of this many bytes in all are not prefetched. About two cores' L2.
  PADDLE_OPS_THRESHOLD(cached_bytes, 2 << 20, kUnused);

  // ---- Other kernels of a GPU

  // The boxes kernel takes a specialised product if M, N or K is below this. From here the time
  // goes on arithmetic, and the widened kernel was up to a quarter faster. A complex side counts
  // twice.
  PADDLE_OPS_THRESHOLD(boxes_side, kUnused, 64);
  // The same for 16-bit floats, for which cuBLAS is the alternative.
  PADDLE_OPS_THRESHOLD(boxes_side_16_bits, kUnused, 256);
  // cuBLAS already comes first from this side, if all three are multiples of 8. With others it was
  // 2 to 15 times slower than the boxes kernel.
  PADDLE_OPS_THRESHOLD(boxes_blas_side, kUnused, 64);
  // A dot product of single or double precision is left to the reduce kernel from this K. That is
  // as fast, and adds each thread's sums in double precision.
  PADDLE_OPS_THRESHOLD(boxes_dot, kUnused, 1024);
  // In float32, the widened kernel needs an M and an N of at least this. Below, it only tied with
  // the packed kernel.
  PADDLE_OPS_THRESHOLD(widened_side, kUnused, 17);
  // In float64 and complex numbers, it needs only an M or an N of this.
  PADDLE_OPS_THRESHOLD(widened_side_8_bytes, kUnused, 9);
  // How many of its blocks the GPU runs at once.
  PADDLE_OPS_THRESHOLD(widened_blocks, kUnused, 4 * 132);
  // In double precision, BLAS comes first from this K: it feeds the same tensor cores better.
  PADDLE_OPS_THRESHOLD(widened_blas_depth, kUnused, 96);
  // In single precision, it is as fast if M, N and K are all at least this.
  PADDLE_OPS_THRESHOLD(widened_blas_side, kUnused, 256);
  // The threads that fill the GPU. With fewer, a smaller tile costs the packed kernel nothing.
  PADDLE_OPS_THRESHOLD(busy_threads, kUnused, 1 << 16);

  // ---- BLAS, through ATen's mm and bmm

  // BLAS takes float32 and float64 products whose M, N and K are all at least this. Below 256, our
  // packed kernel was 1.2 to 1.8 times as fast as MKL on dense operands. cuBLAS was 1.3 times as
  // fast as ours with sides of 50 and 1.15 times at 27 x 27 x 128, but slower with a K of 27 or a
  // side of 12.
  PADDLE_OPS_THRESHOLD(blas_side, 256, 33);
  // The same for the other dtypes. ATen's float16 product was 25 to 40 times slower than ours on
  // the CPU. cuBLAS has tensor cores for 16 bits, and for complex128.
  PADDLE_OPS_THRESHOLD(blas_side_float16, kNever, 8);
  PADDLE_OPS_THRESHOLD(blas_side_bfloat16, kNever, 8);
  PADDLE_OPS_THRESHOLD(blas_side_complex64, 256, 17);
  PADDLE_OPS_THRESHOLD(blas_side_complex128, 256, 9);
  // In any dtype, K and one of M and N must be at least this.
  PADDLE_OPS_THRESHOLD(blas_smallest_side, 9, 9);
  // BLAS takes one matrix times a vector, from this many elements of the matrix.
  PADDLE_OPS_THRESHOLD(blas_vector_size, kNever, 1 << 16);
  // If several calls are needed, each must have this many multiply-adds.
  PADDLE_OPS_THRESHOLD(blas_call_work, 1 << 26, 1 << 28);
  // 1 if ATen's bmm takes a batch with any stride, and does not copy it.
  PADDLE_OPS_THRESHOLD(any_batch_stride, 0, 1);
  // An operand whose strides BLAS cannot take is copied, if each element is then used this often.
  PADDLE_OPS_THRESHOLD(repack_side, 1024, 256);
  PADDLE_OPS_THRESHOLD(repack_side_float16, 1024, 32);
  PADDLE_OPS_THRESHOLD(repack_side_bfloat16, 1024, 32);

  // ---- Split-K

  // Each kind of kernel splits a sum until it has `*_tasks` tasks, but into parts of at least
  // `*_part` terms. On the GPU, reduce_tasks from 4096 to 16384 were within 5% of each other.
  PADDLE_OPS_THRESHOLD(stream_tasks, 32, 1024);
  PADDLE_OPS_THRESHOLD(stream_part, 256, 32);
  PADDLE_OPS_THRESHOLD(reduce_tasks, 64, 8192);
  PADDLE_OPS_THRESHOLD(reduce_part, 8192, 512);
  PADDLE_OPS_THRESHOLD(packed_tasks, 128, 2048);
  PADDLE_OPS_THRESHOLD(packed_part, 512, 128);
  // A square of the result with this side counts as one task of the packed kernel.
  PADDLE_OPS_THRESHOLD(packed_tile, 96, 64);

  // ---- Rerouting

  // The multiply-adds from which torch's own product comes to us: for a batch, and for one matrix.
  // Below, the cost of the call decides.
  PADDLE_OPS_THRESHOLD(rerouted_batch, 1 << 10, 1);
  PADDLE_OPS_THRESHOLD(rerouted_matrix, 1 << 16, 1 << 19);
  // The same under torch.func, where the call also runs Python.
  PADDLE_OPS_THRESHOLD(rerouted_transformed, 1 << 16, 1 << 22);
  // Torch's mm and mv come only if two of their three sides are at most this. The others are dense
  // layers, on which BLAS is close to us or ahead.
  PADDLE_OPS_THRESHOLD(rerouted_thin_side, 12, 16);
  // From this length of row, an einsum's outer product comes only if it is trained. Torch's was
  // then a tenth faster forward, and a third as fast with its gradients.
  PADDLE_OPS_THRESHOLD(rerouted_outer_row, 16, kNever);
  // A loop of Inductor's takes a product with a vector, unless it is trained and its rows are
  // shorter than this. Between two elementwise operators, that loop was up to 2.5 times as fast as
  // our kernel. On the CPU's short rows, ours was 1.5 to 2.6 times as fast in training.
  PADDLE_OPS_THRESHOLD(fused_row, 16, 0);
  // 1 if Inductor writes that loop by itself. On a GPU it calls cuBLAS.
  PADDLE_OPS_THRESHOLD(fuses_vectors, 1, 0);
};

}  // namespace paddle_ops::contraction
