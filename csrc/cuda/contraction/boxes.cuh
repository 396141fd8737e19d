// The boxes kernel of the contraction, compiled for the sizes, layouts and alignment of a problem.
// Each thread keeps a tile of sums in registers, and reads its lines of both operands from where
// they lie in shared memory.
#pragma once

#include "cuda/box/walk.cuh"
#include "cuda/contraction/tensor_cores.cuh"
#include "plan/contraction/tiling.h"

namespace paddle_ops::cuda {

template <int... Values>
struct FixedTiling {
  static constexpr contraction::Tiling kTiling{Values...};
  static constexpr Box kBox = kTiling.box;
  static constexpr bool kInWarps = kTiling.on_tensor_cores;
  static constexpr int kStep = kTiling.step, kChunk = kTiling.chunk;
  static constexpr int kChunks = (kTiling.terms() + kChunk - 1) / kChunk;

  static __device__ __forceinline__ contraction::Task task(unsigned number) {
    constexpr contraction::TaskOrder order = kTiling.task_order();
    return order(number);
  }
  // This lane's place in its worker.
  static __device__ __forceinline__ int across() { return kInWarps ? threadIdx.x % kWarp / 4 : 0; }
  static __device__ __forceinline__ int along() { return kInWarps ? threadIdx.x % 4 : 0; }
};

// A thread's lines of one operand, in shared memory.
template <class T, class Fixed, int Operand>
class OwnLines {
  static constexpr int kLines = Fixed::kTiling.own[Operand], kStep = Fixed::kStep;
  static constexpr int kWidth = Fixed::kTiling.width[Operand];
  static constexpr bool kAlongK = Fixed::kTiling.along_k[Operand];
  static constexpr bool kInPairs = Fixed::kInWarps && sizeof(T) == 2;

 public:
  // A step of terms of each line. The tensor cores take 16-bit ones in pairs.
  struct Terms {
    std::conditional_t<kInPairs, uint32_t, T> of[kLines][kInPairs ? kStep / 2 : kStep];
  };

  // A line past the end repeats an earlier one, and its sums are dropped.
  __device__ __forceinline__ OwnLines(const BoxStep<T, Fixed>& step, const contraction::Task& task)
      : loop_length_(step.template length<Fixed::kBox.loop>()) {
    constexpr contraction::LineOrder line_of = Fixed::kTiling.line_order(Operand);
    constexpr Placing matrix_at = Fixed::kBox.placing(Operand, Fixed::kTiling.batch_axes());
    constexpr Placing line_at = Fixed::kBox.placing(Operand, Fixed::kTiling.side_axes(Operand));
    constexpr int together = kAlongK ? 1 : kWidth, last = line_of.count - together;
    const T* const matrix = step.template shared<Operand>() + matrix_at(task.matrix);
#pragma unroll
    for (int i = 0; i < kLines; i += together) {
      const int line = line_of(task.tile[Operand], Fixed::across(), i);
      lines_[i] = matrix + line_at(line_of.may_be_missing(i) ? min(line, last) : line);
    }
  }

  // Step s of a chunk. If it `may_end`, the terms past the last are zero.
  __device__ __forceinline__ Terms load(int chunk, int s, bool may_end) const {
    constexpr contraction::TermOrder term_of = Fixed::kTiling.term_order();
    constexpr Placing term_at = Fixed::kBox.placing(Operand, Fixed::kTiling.k_axes());
    constexpr int even = Fixed::kTiling.even_terms(), count = Fixed::kTiling.terms();
    constexpr int stride = term_at(1);
    const auto term = [&](int k) { return chunk * Fixed::kChunk + term_of(Fixed::along(), k); };
    T values[kLines][kStep];
#pragma unroll
    for (int k = 0; k < kStep; k += kAlongK ? kWidth : 1) {
      const int place = term_at(term(k / even * even)) + (s * kStep + k % even) * stride;
      const bool exists = (count % Fixed::kChunk == 0 || !may_end || term(k) < count) &&
                          is_inside_loop(term(k) + s * kStep);
#pragma unroll
      for (int i = 0; i < kLines; i += kAlongK ? 1 : kWidth) {
        Words<T, kWidth> pack = {};
        if (exists) pack = load_words<kWidth>(lines_[i] + place);
#pragma unroll
        for (int e = 0; e < kWidth; ++e) values[kAlongK ? i : i + e][kAlongK ? k + e : k] = pack[e];
      }
    }
    Terms terms;
#pragma unroll
    for (int e = 0; e < kLines * kStep; e += kInPairs ? 2 : 1) {
      const T* const from = &values[e / kStep][e % kStep];
      if constexpr (kInPairs) {
        terms.of[e / kStep][e % kStep / 2] = from[0].bits | uint32_t{from[1].bits} << 16;
      } else {
        terms.of[e / kStep][e % kStep] = *from;
      }
    }
    return terms;
  }

 private:
  // The terms that a short box lacks arrive as zeros, unless this operand does not vary along them.
  __device__ __forceinline__ bool is_inside_loop(unsigned term) const {
    constexpr int loop = Fixed::kBox.loop, extent = Fixed::kBox.extent[loop];
    constexpr int inside = Fixed::kBox.count(Fixed::kTiling.k_axes() & axes_after(loop));
    constexpr bool repeats = !Fixed::kBox.moves(2) && !Fixed::kBox.moves(Operand);
    return !repeats || int(term / inside % extent) < loop_length_;
  }

  const T* lines_[kLines];
  int loop_length_;
};

// A thread's sums.
template <class T, class Fixed>
class OwnTile {
  static constexpr int kRows = Fixed::kTiling.own[0], kColumns = Fixed::kTiling.own[1];
  // On tensor cores, a lane ends with the sums of two lanes' columns.
  static constexpr int kPair = Fixed::kInWarps ? 2 : 1;
  using Sum = std::conditional_t<Fixed::kInWarps && (sizeof(T) > 2), double, Acc<T>>;

 public:
  template <class X, class Y>
  __device__ __forceinline__ void add(const X& x, const Y& y) {
    constexpr bool conjugates_x = Fixed::kTiling.conjugate[0];
    constexpr bool conjugates_y = Fixed::kTiling.conjugate[1];
    constexpr bool takes_whole_step = Fixed::kInWarps && sizeof(T) == 2;
#pragma unroll
    for (int k = 0; k < (takes_whole_step ? 1 : Fixed::kStep); ++k) {
#pragma unroll
      for (int e = 0; e < kRows / kPair * kColumns; ++e) {
        const int i = e / kColumns * kPair, j = e % kColumns;
        auto& sums = sums_[i / kPair][j];
        if constexpr (takes_whole_step) {
          multiply_tiles<T>(sums, {x.of[i][0], x.of[i + 1][0], x.of[i][1], x.of[i + 1][1]},
                            y.of[j][0], y.of[j][1]);
        } else if constexpr (Fixed::kInWarps) {
          multiply_tiles(sums, {x.of[i][k], x.of[i + 1][k]}, y.of[j][k]);
        } else {
          sums[0] = multiply_add(conjugate_if(conjugates_x, widen(x.of[i][k])),
                                 conjugate_if(conjugates_y, widen(y.of[j][k])), sums[0]);
        }
      }
    }
  }

  // Puts the sums in shared memory: scaled and rounded, unless they are yet to be added up.
  __device__ __forceinline__ void deposit(const BoxStep<T, Fixed>& step,
                                          const contraction::Task& task, Real<Acc<T>> alpha) const {
    constexpr contraction::LineOrder row_of = Fixed::kTiling.line_order(0);
    constexpr contraction::LineOrder column_of = Fixed::kTiling.line_order(1);
    constexpr Placing matrix_at = Fixed::kBox.placing(2, Fixed::kTiling.batch_axes());
    constexpr Placing row_at = Fixed::kBox.placing(2, Fixed::kTiling.side_axes(0));
    constexpr Placing column_at = Fixed::kBox.placing(2, Fixed::kTiling.side_axes(1));
    constexpr int width = Fixed::kTiling.width[2], size = Fixed::kBox.of[2].size;
    constexpr int group = column_of.group;
    constexpr bool is_summed = has(Fixed::kBox.summed, 2);
    // A row's results, in order, are a group of the pair's first lane and then one of its second.
    const auto own_column = [](int e) { return e / (kPair * group) * group + e % group; };
    const auto of_pair = [](int e) { return e / group % kPair; };
    auto* const matrix = step.template shared<2>() + task.slice * size + matrix_at(task.matrix);
    int rows[kRows];  // their places, or -1
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const int row = row_of(task.tile[0], Fixed::across(), i);
      rows[i] = row_of.may_be_missing(i) && row >= row_of.count ? -1 : row_at(row);
    }
#pragma unroll
    for (int first = 0; first < kPair * kColumns; first += width) {
      const int lane = 2 * Fixed::along() + of_pair(first);
      const int column = column_of(task.tile[1], lane, own_column(first));
      if (column_of.may_be_missing(own_column(first)) && column >= column_of.count) continue;
      auto* const top = matrix + column_at(column);
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        if (row_of.may_be_missing(i) && rows[i] < 0) continue;
        Pack<Acc<T>, width> sums;
#pragma unroll
        for (int e = 0; e < width; ++e) {
          const Acc<T> sum(
              sums_[i / kPair][own_column(first + e)][i % kPair * kPair + of_pair(first + e)]);
          sums.of[e] = is_summed ? sum : scaled(sum, alpha);
        }
        if constexpr (width > 1) {
          store_narrowed(top + rows[i], sums);
        } else {
          top[rows[i]] = narrow<std::conditional_t<is_summed, Acc<T>, T>>(sums.of[0]);
        }
      }
    }
  }

 private:
  Sum sums_[kRows / kPair][kColumns][kPair * kPair] = {};
};

// Takes a thread through its tasks, for walk_boxes.
template <class T, class Fixed>
class ProductWorker {
  using Step = BoxStep<T, Fixed>;
  using Tile = OwnTile<T, Fixed>;
  static constexpr int kTasks = Fixed::kTiling.tasks(), kLanes = Fixed::kTiling.lanes();
  static constexpr int kWorkers = Fixed::kBox.threads / kLanes;
  static constexpr int kHeld = Fixed::kBox.held - 1;  // an operand, or -1

 public:
  __device__ __forceinline__ explicit ProductWorker(double alpha) : alpha_(alpha) {}

  __device__ __forceinline__ void hold(const Step& step) {
    const OwnLines<T, Fixed, kHeld> lines(step, Fixed::task(worker()));
#pragma unroll
    for (int chunk = 0; chunk < Fixed::kChunks; ++chunk)
      held_[chunk] = lines.load(chunk, 0, chunk + 1 == Fixed::kChunks);
  }

  __device__ __forceinline__ void compute(const Step& step) {
#pragma unroll 1
    for (int first = 0; first < kTasks; first += kWorkers) {
      if (kTasks % kWorkers && first + worker() >= kTasks) return;
      const contraction::Task task = Fixed::task(first + worker());
      if constexpr (Fixed::kBox.moves(2)) {
        Tile tile;
        multiply(step, task, tile);
        tile.deposit(step, task, alpha_);
      } else {
        multiply(step, task, total_);
      }
    }
  }

  __device__ __forceinline__ void conclude(const Step& step) const {
    if (worker() < kTasks) total_.deposit(step, Fixed::task(worker()), alpha_);
  }

  __device__ __forceinline__ Acc<T> finish(Acc<T> sum) const { return scaled(sum, alpha_); }

 private:
  static __device__ __forceinline__ unsigned worker() { return threadIdx.x / kLanes; }

  template <int Operand>
  __device__ __forceinline__ auto terms(const OwnLines<T, Fixed, Operand>& lines, int chunk, int s,
                                        bool may_end) const {
    if constexpr (Operand == kHeld) {
      return held_[chunk];
    } else {
      return lines.load(chunk, s, may_end);
    }
  }

  __device__ __forceinline__ void multiply(const Step& step, const contraction::Task& task,
                                           Tile& tile) const {
    constexpr int rows = Fixed::kTiling.own[0], columns = Fixed::kTiling.own[1];
    constexpr int slices = Fixed::kTiling.slices(), turns = (Fixed::kChunks + slices - 1) / slices;
    constexpr int steps = Fixed::kInWarps ? 1 : Fixed::kChunk / Fixed::kStep;  // in a chunk
    // Longer code would gain little, and take longer to compile. Held terms need constant indices.
    constexpr int in_term = Fixed::kInWarps ? 3 * (rows + columns) : (rows + 1) * (columns + 1);
    constexpr int most = 1 + 384 / (Fixed::kStep * in_term);
    constexpr int unrolled_turns = kHeld >= 0 ? turns : most > steps ? most / steps : 1;
    constexpr bool ends_early = Fixed::kTiling.terms() % (slices * Fixed::kChunk);
    const OwnLines<T, Fixed, 0> x(step, task);
    const OwnLines<T, Fixed, 1> y(step, task);
    const auto add = [&](int turn, bool may_end) {
      const int chunk = turn * slices + task.slice;
      if (may_end && chunk >= Fixed::kChunks) return;
#pragma unroll most
      for (int s = 0; s < steps; ++s)
        tile.add(terms(x, chunk, s, may_end), terms(y, chunk, s, may_end));
    };
#pragma unroll unrolled_turns
    for (int turn = 0; turn != turns - ends_early; ++turn) add(turn, false);
    if (ends_early) add(turns - 1, true);
  }

  Real<Acc<T>> alpha_;
  Tile total_;  // of a sum along the loop, in which a worker has one task
  typename OwnLines<T, Fixed, kHeld == 1>::Terms held_[kHeld < 0 ? 1 : Fixed::kChunks];
};

template <class T, int... Values>
__global__ void __launch_bounds__(FixedTiling<Values...>::kBox.threads,
                                  FixedTiling<Values...>::kBox.blocks)
    product_boxes_kernel(const __grid_constant__ BoxJob job) {
  ProductWorker<T, FixedTiling<Values...>> worker(job.alpha);
  walk_boxes<T, FixedTiling<Values...>>(job, worker);
}

}  // namespace paddle_ops::cuda
