// How a GPU's block takes a BatchJob: the threads that share each problem, and where its slots lie.
#pragma once

#include "plan/linalg/slots.h"

namespace paddle_ops::linalg {

constexpr int kLargestTeam = 32, kMostBlockThreads = 256;

// Of a thread's 255 registers, this many may hold matrices.
constexpr int kMatrixRegisters = 160;
// A lone thread's loops are unrolled, so its problem must be small. So must a first matrix that it
// reads in place, since the compiler keeps the entries that it has read.
constexpr int kLoneThreadBytes = 1600, kLoneMatrixBytes = 1024;
// A lone thread exchanges rows by selecting among all of them. Beyond this many multiply-adds of
// float32, or their like, a team is faster.
constexpr int kLoneThreadWork = 2048;
// An algorithm that iterates has much code for its size. Beyond this much work, that overflows the
// instruction cache, or takes over five seconds to compile.
constexpr int kLoneIterationWork = 8192;
// A team grows until each member has about this much shared memory. More would leave too few
// threads to hide latency, and less would leave members idle.
constexpr int kMemberBytes = 400;
// Even members that cannot compute help to load, up to this many.
constexpr int kFewestLoaders = 4;
// A block grows up to this much, so that while some blocks compute, others are loading.
constexpr int kBlockSharedBytes = 16 << 10;

// How a block's threads walk a tensor. Neighbouring threads must touch neighbouring memory.
enum Walk {
  kNoTensor,
  kDenseRows,     // the block's row-major matrices are one run of memory
  kDenseColumns,  // its column-major ones are
  kRows,
  kColumns,
  kProblems,     // one entry of each problem, and then the next
  kRowsInPlace,  // a compact matrix that many problems share is not copied, but read where it lies
  kColumnsInPlace,
};

// One tensor's part of a Sharing, in one int.
struct Traffic {
  int bits;

  static constexpr Traffic of(Walk walk, Element element, bool conjugate) {
    return {walk | int(element) << 3 | conjugate << 5};
  }
  PADDLE_OPS_INLINE constexpr Walk walk() const { return Walk(bits & 7); }
  PADDLE_OPS_INLINE constexpr Element element() const { return Element(bits >> 3 & 3); }
  PADDLE_OPS_INLINE constexpr bool conjugate() const { return bits >> 5; }
  PADDLE_OPS_INLINE constexpr bool is_dense() const {
    return walk() == kDenseRows || walk() == kDenseColumns;
  }
  PADDLE_OPS_INLINE constexpr bool is_in_place() const { return walk() >= kRowsInPlace; }
  // Whether the block keeps a table of where each problem starts.
  PADDLE_OPS_INLINE constexpr bool needs_offsets() const { return walk() >= kRows; }
};

// What a team keeps in registers. A generic kernel cannot, since it knows no sizes.
enum Held { kNothingHeld, kSlotsHeld, kRowsHeld };

// All that a specialised kernel is compiled for. It holds nothing but ints.
struct Sharing {
  Form form;
  int team, threads, held;
  Traffic tensors[2 * kMostTensors];

  PADDLE_OPS_INLINE constexpr int problems() const { return threads / team; }
  PADDLE_OPS_INLINE constexpr bool is_in_place(int slot) const {
    return slot < kMostTensors && tensors[slot].is_in_place();
  }
};

// A block's shared memory: each problem's slots, and then the tables of offsets. Rows are an odd
// number apart, and problems an odd number of teams, so that a warp's threads meet in no bank.
template <class Algorithm>
struct SharedLayout {
  int starts[Algorithm::kSlots] = {}, row_steps[Algorithm::kSlots] = {};
  int problem_step = 0, tables[2 * kMostTensors] = {};
  int bytes = 0;  // a table's place counts int64s from the start, and the rest count numbers

  PADDLE_OPS_INLINE constexpr SharedLayout(const Sharing& sharing, int number_bytes) {
    for (int i = 0; i < Algorithm::kSlots; ++i) {
      const Slot slot = Algorithm::slot(sharing.form, i);
      starts[i] = problem_step;
      row_steps[i] = sharing.team > 1 ? slot.columns | 1 : slot.columns;
      if (slot.columns && !sharing.is_in_place(i)) problem_step += slot.rows * row_steps[i];
    }
    problem_step = (ceil_div(problem_step, sharing.team) | 1) * sharing.team;
    bytes = round_up(sharing.problems() * problem_step * number_bytes, 8);
    for (int t = 0; t < 2 * kMostTensors; ++t) {
      tables[t] = bytes / 8;
      if (sharing.tensors[t].needs_offsets()) bytes += 8 * sharing.problems();
    }
  }
};

// Whether a lone thread keeps a slot in registers. The first slots are the busiest.
template <class Algorithm>
PADDLE_OPS_INLINE constexpr bool is_held(const Sharing& sharing, int which, int number_bytes) {
  int words = 0;
  for (int i = 0; i <= which; ++i) {
    const Slot slot = Algorithm::slot(sharing.form, i);
    const int own = sharing.is_in_place(i) ? 0 : slot.rows * slot.columns * number_bytes / 4;
    const bool fits = own && words + own <= kMatrixRegisters;
    if (i == which) return fits && sharing.held == kSlotsHeld;
    if (fits) words += own;
  }
  return false;
}

#ifndef __CUDACC_RTC__

// The threads that hold the rows of an elimination in their registers, or 0 if those cannot. Fewer
// threads need fewer shuffles.
constexpr int team_for_rows(int n, int number_bytes) {
  const auto words = [&](int team) { return ceil_div(n, team) * n * number_bytes / 4; };
  for (int team = 2; team < kLargestTeam; team *= 2)
    if (ceil_div(n, team) <= (n <= 16 ? 4 : 3) && words(team) <= 96) return team;
  return words(kLargestTeam) <= kMatrixRegisters ? kLargestTeam : 0;
}

template <class Pointer>
Traffic traffic_for(const BatchJob& job, const MatrixBatch<Pointer>& x, int tensor,
                    bool is_read_only, bool is_real) {
  if (!x.data) return {kNoTensor};
  const auto [length, strides] = job.batch.innermost();
  const int64_t stride = strides[tensor], size = x.rows * x.columns;
  const bool by_rows = x.is_row_major() || x.columns == 1, conjugate = x.conjugate && !is_real;
  const Element element = is_real && x.element == Element::real ? Element::stored : x.element;
  bool is_dense = x.is_compact();
  int64_t inner = size;
  for (int d = job.batch.rank() - 1; d >= 0; inner *= job.batch[d--].size)
    is_dense &= job.batch[d].stride[tensor] == inner;
  const bool needs_no_change =
      !conjugate && element == (is_16_bit_float(job.dtype) ? Element::computed : Element::stored);
  const int64_t nearest = x.is_row_major() ? x.column_stride : x.row_stride;
  Walk walk = by_rows ? kRows : kColumns;
  if (is_dense) {
    walk = by_rows ? kDenseRows : kDenseColumns;
  } else if (is_read_only && stride == 0 && length >= 8 && x.is_compact() && needs_no_change) {
    walk = by_rows ? kRowsInPlace : kColumnsInPlace;
  } else if (stride < nearest) {
    walk = kProblems;
  }
  return Traffic::of(walk, element, conjugate);
}

template <class Algorithm>
Sharing plan_sharing(const BatchJob& job, int largest_shared_bytes) {
  const int number_bytes = wide_bytes(job.dtype);
  const bool is_real = !is_complex(job.dtype);
  Sharing sharing{job.form, 1, kLargestTeam, kNothingHeld, {}};
  for (int i = 0; i < std::min<int>(Algorithm::kSlots, kMostTensors); ++i) {
    const bool is_read_only = Algorithm::slot(job.form, i).is_read_only;
    sharing.tensors[i] = traffic_for(job, job.inputs[i], i, is_read_only, is_real);
    sharing.tensors[kMostTensors + i] =
        traffic_for(job, job.results[i], kMostTensors + i, false, is_real);
  }
  const auto block_bytes = [&] { return SharedLayout<Algorithm>(sharing, number_bytes).bytes; };
  const int side = std::max(job.form.m, job.form.n);
  if (job.is_specialised) {
    sharing.held = kSlotsHeld;
    const int rows_team = Algorithm::pivots(job.form) ? team_for_rows(side, number_bytes) : 0;
    const int work = Algorithm::cost(job.form) * number_bytes / (is_real ? 4 : 2);
    const bool is_lone = (!rows_team || work <= kLoneThreadWork) &&
                         (!Algorithm::iterates(job.form) || work <= kLoneIterationWork) &&
                         job.form.m * job.form.n * number_bytes <= kLoneMatrixBytes &&
                         block_bytes() <= kLargestTeam * kLoneThreadBytes &&
                         is_held<Algorithm>(sharing, sharing.is_in_place(0), number_bytes);
    if (!is_lone) sharing.held = rows_team ? kRowsHeld : kNothingHeld;
    if (!is_lone && rows_team) sharing.team = rows_team;
  }
  // A small job has too few problems to fill the GPU, so it spreads each as far as it can.
  const auto wants_larger_team = [&] {
    if (block_bytes() > largest_shared_bytes) return true;
    if (!job.is_specialised) return sharing.team < std::max(side, job.form.k);
    if (sharing.team >= Algorithm::busy_members(job.form) && sharing.team >= kFewestLoaders)
      return false;
    // A larger team gains less if it holds rows, or if the problem is little but a shared matrix.
    const int patience = sharing.held == kRowsHeld || sharing.is_in_place(0) ? 2 : 1;
    return sharing.held != kSlotsHeld && block_bytes() > patience * kLargestTeam * kMemberBytes;
  };
  while (sharing.team < kLargestTeam && wants_larger_team()) sharing.team *= 2;
  if (sharing.team > 1 && sharing.held == kSlotsHeld) sharing.held = kNothingHeld;
  while (sharing.threads < kMostBlockThreads && 2 * block_bytes() <= kBlockSharedBytes)
    sharing.threads *= 2;
  return sharing;
}

#endif

}  // namespace paddle_ops::linalg
