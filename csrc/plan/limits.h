// The planner's thresholds: one table per back end. Every kernel is right at any setting, so a
// threshold only ever costs time. `python -m benchmarks --limit NAME=VALUE` measures another value.
#pragma once

#include <cstdint>
#include <utility>

namespace paddle_ops {

struct Limits {
  int64_t direct_depth;                     // K at most this, in real floats: direct
  int64_t staged_side;                      // M, N and K all at most this, in 16 bits: staged
  int64_t shortest_batched, shortest_tall;  // matrices, or rows, from which those classes are used
  int64_t shortest_held;                    // rows from which that one is
  int64_t widened_side;    // widened: M and N at least this in float32, or else one over half of it
  int64_t widened_blocks;  // that a GPU runs at once; the class needs a quarter as many
  int64_t streamed_depth;  // K at most this: tiny or skinny, whatever M and N are
  int64_t tiny_side;       // M, N and K all at most this: tiny
  int64_t tiny_bytes;      // but only if a matrix of the result is no larger
  int64_t small_side;      // a side at most this is held whole by the skinny and reduce kernels
  int64_t thin_side;       // M or N at most this: the other operand is streamed, whatever K is
  int64_t few_rows;  // at most this many rows times compact matrices: packed, matrix by matrix
  int64_t long_sum;  // from this K, lanes share a sum instead of taking a matrix each
  int64_t long_strided_sum;  // from this, if it is strided or has several results
  int64_t shortest_dot;      // or from this K, in a batch of contiguous dot products
  int64_t vendor_side;       // M, N and K all at least this: vendor
  int64_t vendor_side_16_bit, vendor_side_complex, vendor_side_16_bytes;
  int64_t vendor_has_bfloat16;  // 1 on a CPU with bfloat16 instructions, which only ATen uses
  int64_t vendor_is_slow;       // 1 where the packed kernel beats it at any real float product
  int64_t shortest_panel;       // from this K, a prepacked operand goes to the packed kernel
  int64_t vendor_vector_size;   // elements from which a lone matrix times a vector is the vendor's
  int64_t vendor_call_work;     // multiply-adds that each call in a loop of vendor calls must have
  int64_t repack_side;          // uses of each element that pay for a copy which suits the vendor
  int64_t repack_side_16_bit;
  int64_t any_batch_stride;  // 1 if the vendor's batched product never copies a strided batch

  int64_t scaled_rows_size;  // outputs from which scaled rows go to the broadcast map

  int64_t cached_bytes;  // operands and result this small wait for arithmetic, not for memory

  int64_t largest_short_index;  // for 32-bit index arithmetic

  // Multiply-adds from which torch's own call is rerouted to us: for a batch, and for one matrix.
  int64_t rerouted_batch, rerouted_matrix;

  // K is split until there are this many tasks, into parts no shorter than that.
  int64_t stream_tasks, stream_part;
  int64_t reduce_tasks, reduce_part;
  int64_t packed_tasks, packed_part;
  int64_t packed_tile;   // the side of one packed task
  int64_t packed_row;    // with a short sum, a row of the result this long is not joined to others
  int64_t busy_threads;  // that fill a GPU: with fewer, a smaller tile costs nothing

  // The largest n for the small factorisation kernel, by the size of an element, and the medium.
  int64_t small_matrix, small_matrix_8_bytes, small_matrix_16_bytes;
  int64_t medium_matrix;

  // A broadcast task takes as many steps as leave this many tasks, within these bounds.
  int64_t map_tasks;
  int64_t map_place_bytes;  // without a sum: what each place of the tile moves in all its steps
  int64_t map_fewest_terms, map_most_terms;  // with one: few need much scratch, many lose accuracy
  int64_t map_smallest_tile, map_largest_tile;
  int64_t map_cached_bytes;  // an output smaller than this is taken to be in the cache
  int64_t map_cached_tile;   // its tile is then at most this, which leaves the buffers in L1
  int64_t map_shortest_row;  // from this many bytes, rows may be read where they lie
  int64_t map_vendor_row;    // from this length, rows of 8- and 16-bit integers are the vendor's
  int64_t uncached_bytes;    // an output this large is written past the cache
  int64_t map_interleaves;   // 1 if neighbouring tasks take neighbouring steps, rather than runs
};

constexpr std::pair<const char*, int64_t Limits::*> kLimitNames[] = {
    {"direct_depth", &Limits::direct_depth},
    {"staged_side", &Limits::staged_side},
    {"largest_short_index", &Limits::largest_short_index},
    {"shortest_batched", &Limits::shortest_batched},
    {"shortest_held", &Limits::shortest_held},
    {"shortest_tall", &Limits::shortest_tall},
    {"widened_side", &Limits::widened_side},
    {"widened_blocks", &Limits::widened_blocks},
    {"streamed_depth", &Limits::streamed_depth},
    {"vendor_side_16_bytes", &Limits::vendor_side_16_bytes},
    {"vendor_side_complex", &Limits::vendor_side_complex},
    {"packed_row", &Limits::packed_row},
    {"busy_threads", &Limits::busy_threads},
    {"tiny_side", &Limits::tiny_side},
    {"tiny_bytes", &Limits::tiny_bytes},
    {"small_side", &Limits::small_side},
    {"thin_side", &Limits::thin_side},
    {"few_rows", &Limits::few_rows},
    {"long_sum", &Limits::long_sum},
    {"long_strided_sum", &Limits::long_strided_sum},
    {"shortest_dot", &Limits::shortest_dot},
    {"vendor_side", &Limits::vendor_side},
    {"vendor_side_16_bit", &Limits::vendor_side_16_bit},
    {"vendor_has_bfloat16", &Limits::vendor_has_bfloat16},
    {"shortest_panel", &Limits::shortest_panel},
    {"vendor_is_slow", &Limits::vendor_is_slow},
    {"vendor_vector_size", &Limits::vendor_vector_size},
    {"vendor_call_work", &Limits::vendor_call_work},
    {"repack_side", &Limits::repack_side},
    {"repack_side_16_bit", &Limits::repack_side_16_bit},
    {"any_batch_stride", &Limits::any_batch_stride},
    {"scaled_rows_size", &Limits::scaled_rows_size},
    {"cached_bytes", &Limits::cached_bytes},
    {"rerouted_batch", &Limits::rerouted_batch},
    {"rerouted_matrix", &Limits::rerouted_matrix},
    {"stream_tasks", &Limits::stream_tasks},
    {"stream_part", &Limits::stream_part},
    {"reduce_tasks", &Limits::reduce_tasks},
    {"reduce_part", &Limits::reduce_part},
    {"packed_tasks", &Limits::packed_tasks},
    {"packed_part", &Limits::packed_part},
    {"packed_tile", &Limits::packed_tile},
    {"small_matrix", &Limits::small_matrix},
    {"small_matrix_8_bytes", &Limits::small_matrix_8_bytes},
    {"small_matrix_16_bytes", &Limits::small_matrix_16_bytes},
    {"medium_matrix", &Limits::medium_matrix},
    {"map_tasks", &Limits::map_tasks},
    {"map_smallest_tile", &Limits::map_smallest_tile},
    {"uncached_bytes", &Limits::uncached_bytes},
    {"map_cached_bytes", &Limits::map_cached_bytes},
    {"map_cached_tile", &Limits::map_cached_tile},
    {"map_shortest_row", &Limits::map_shortest_row},
    {"map_vendor_row", &Limits::map_vendor_row},
    {"map_largest_tile", &Limits::map_largest_tile},
    {"map_place_bytes", &Limits::map_place_bytes},
    {"map_fewest_terms", &Limits::map_fewest_terms},
    {"map_most_terms", &Limits::map_most_terms},
    {"map_interleaves", &Limits::map_interleaves},
};

constexpr int64_t kLargestGpuTile = 512;  // what a block of the broadcast kernel can hold
constexpr int64_t kNever = int64_t{1} << 62;

// Measured on two threads of AMD Zen 3 (AVX2) and Zen 4 (AVX-512), against torch's MKL.
inline Limits cpu_limits() {
  Limits limits{};
  limits.direct_depth = 16;  // what stays in registers
  limits.shortest_batched = limits.shortest_tall = limits.shortest_held = kNever;
  limits.widened_side = kNever, limits.widened_blocks = 1;
  limits.tiny_side = 12, limits.tiny_bytes = kNever;
  limits.small_side = 8;  // a row of that many fits the registers
  limits.thin_side = 4;
  limits.few_rows = 16;  // 96 of 2 x 29 times 29 x 15: 12 us, against 58 as skinny
  limits.long_sum = 32, limits.long_strided_sum = 64;  // streaming won at 44, and lost at 66
  limits.shortest_dot = 9;  // rows of 12: 0.8 ms, against 1.3 as tiny matrices
  // Below this, the packed kernel was 1.2 to 1.8 times as fast as MKL on the dense cases. ATen's
  // float16 product was 25 to 40 times slower than it.
  limits.vendor_side = limits.vendor_side_complex = limits.vendor_side_16_bytes = 256;
  limits.vendor_side_16_bit = kNever;
  limits.shortest_panel = 64;
  limits.vendor_vector_size = kNever;
  limits.vendor_call_work = 1 << 26;
  limits.repack_side = 1024;
  limits.repack_side_16_bit = 1024;
  limits.any_batch_stride = 0;
  limits.scaled_rows_size = 4096;  // vecdot's backward with rows of 12: half the time
  limits.cached_bytes = 2 << 20;   // about two cores' L2
  limits.rerouted_batch = 1 << 10, limits.rerouted_matrix = 1 << 16;  // below: the call's own cost
  limits.stream_tasks = 32, limits.stream_part = 256;
  limits.reduce_tasks = 64, limits.reduce_part = 8192;
  limits.packed_tasks = 32, limits.packed_part = 1024;
  limits.packed_tile = 96, limits.packed_row = 24;
  // From about these, the medium kernel's gradient was as fast; its value alone, not before 24.
  limits.small_matrix = 20, limits.small_matrix_8_bytes = 16, limits.small_matrix_16_bytes = 12;
  limits.medium_matrix = 256;  // a lone float64 matrix ties MKL here
  limits.map_tasks = 64, limits.map_place_bytes = 512;
  limits.map_fewest_terms = 32, limits.map_most_terms = 128;
  limits.map_smallest_tile = limits.map_largest_tile = 8192;  // 5% faster than 2048
  limits.map_interleaves = 0;
  limits.map_cached_bytes = 8 << 20, limits.map_cached_tile = 2048, limits.map_shortest_row = 96;
  limits.map_vendor_row = 128;      // two of its vectors
  limits.uncached_bytes = 8 << 20;  // scaling an array: no gain at 4 MB, 1.4 times as fast at 16
  return limits;
}

// Measured on an H100.
inline Limits cuda_limits() {
  Limits limits{};
  limits.staged_side = 96;  // what fits shared memory on any GPU
  limits.shortest_batched = 2048, limits.shortest_tall = 1 << 16, limits.shortest_held = 512;
  limits.widened_side = 17, limits.widened_blocks = 4 * 132;  // below 17 it only ties with packed
  limits.streamed_depth = 3;
  limits.largest_short_index = INT32_MAX - (1 << 20);  // with room for a last block's padding
  limits.tiny_side = 12, limits.tiny_bytes = 1000;     // above it, widened was 1.5 times as fast
  limits.small_side = 8;
  limits.thin_side = 1;
  limits.long_sum = limits.long_strided_sum = 32;
  limits.shortest_dot = kNever;
  // cuBLAS was 1.3 times as fast with sides of 50, and 1.15 times at 27 x 27 x 128. The packed
  // kernel was faster with a K of 27 or a side of 12. In 16 bits, cuBLAS has tensor cores.
  limits.vendor_side = 33;
  limits.vendor_side_16_bit = 8, limits.vendor_side_complex = 17;
  limits.vendor_side_16_bytes = 9;  // complex128 has tensor cores too
  limits.shortest_panel = kNever;
  limits.vendor_vector_size = 1 << 16;
  limits.vendor_call_work = 1 << 28;
  limits.repack_side = 256;
  limits.repack_side_16_bit = 32;
  limits.any_batch_stride = 1;
  limits.scaled_rows_size = kNever;  // the tiny kernel is as fast
  limits.rerouted_batch = 1, limits.rerouted_matrix = 1 << 22;
  limits.stream_tasks = 1024, limits.stream_part = 32;
  limits.reduce_tasks = 8192, limits.reduce_part = 512;  // within 5% from 4096 to 16384
  limits.packed_tasks = 2048, limits.packed_part = 128;
  limits.packed_tile = 64, limits.packed_row = kNever, limits.busy_threads = 1 << 16;
  // What fits a warp's registers, and a block's shared memory.
  limits.small_matrix = 64, limits.small_matrix_8_bytes = 40, limits.small_matrix_16_bytes = 32;
  limits.medium_matrix = 160;
  // Halving or doubling either of these moved no case by more than 16%, and none gained overall.
  limits.map_tasks = 4096, limits.map_place_bytes = 96;
  limits.map_fewest_terms = 32, limits.map_most_terms = 128;
  limits.map_smallest_tile = 128;
  limits.map_largest_tile = limits.map_cached_tile = kLargestGpuTile;
  limits.map_interleaves = 1, limits.map_shortest_row = limits.map_vendor_row = kNever;
  limits.uncached_bytes = kNever;
  return limits;
}

}  // namespace paddle_ops
