// Where a block's box lies, and copying its tensors between global and shared memory.
#pragma once

#include "core/sums.h"
#include "core/unroll.h"
#include "cuda/box/job.h"
#include "cuda/copies.cuh"

namespace paddle_ops::cuda {

// Calls visit(std::integral_constant<int, i>) for each member of a set of axes or tensors, in
// rising order. Nothing is compiled for the others, which saves NVRTC time.
template <int Set, int First = 0, class Visit>
__device__ __forceinline__ void for_each_member(Visit&& visit) {
  if constexpr (has(Set, First)) visit(std::integral_constant<int, First>{});
  if constexpr (Set >> (First + 1)) for_each_member<Set, First + 1>(visit);
}

// The box of one step. Fixed::kBox is a constant.
template <class T, class Fixed>
class BoxStep {
  static constexpr Box kBox = Fixed::kBox;
  static constexpr int kLoop = kBox.loop, kStages = kBox.stages;
  static constexpr int kTensors = kBox.fetched | kBox.results();

 public:
  __device__ __forceinline__ explicit BoxStep(const BoxJob& job) : job_(job) {
    int rest = blockIdx.x;
    unroll<kBoxRank>([&](auto from_inside) {
      constexpr int a = kBoxRank - 1 - from_inside, extent = kBox.extent[a];
      left_[a] = extent;
      if constexpr (has(kBox.cut, a)) {
        const int outer = job.blocks[a].divide(rest), block = rest - outer * job.blocks[a].value;
        rest = outer;
        left_[a] = job.size[a] - int64_t{block} * extent;
        for_each_member<kTensors>([&](int t) { offset_[t] += block * job.block_stride[t][a]; });
      }
    });
    constexpr int extent = kBox.extent[kLoop];
    stride_along_loop_ = int64_t{job.blocks[kLoop].value} * extent;
  }

  __device__ __forceinline__ bool exists() const { return left_[kLoop] > 0; }

  __device__ __forceinline__ void advance() {
    left_[kLoop] -= stride_along_loop_;
    stage_ = stage_ + 1 < kStages ? stage_ + 1 : 0;
    for_each_member<kBox.moving(kTensors)>([&](int t) { offset_[t] += job_.step_stride[t]; });
  }

  // How much of the box lies inside the problem, along an axis.
  template <int Axis>
  __device__ __forceinline__ int length() const {
    constexpr int extent = kBox.extent[Axis];
    return extent > 1 && left_[Axis] < extent ? int(left_[Axis]) : extent;
  }

  // The box's first element in shared memory.
  template <int Tensor>
  __device__ __forceinline__ auto* shared() const {
    constexpr int start = kBox.of[Tensor].start, size = kBox.of[Tensor].size;
    if constexpr (has(kBox.summed, Tensor)) {
      return reinterpret_cast<Acc<T>*>(dynamic_shared<char>() + start);
    } else {
      constexpr bool is_staged = has(kBox.fetched, Tensor) && kBox.moves(Tensor);
      return reinterpret_cast<T*>(dynamic_shared<char>() + start) +
             ((is_staged ? stage_ * size : 0) + shift<Tensor>());
    }
  }

  // Starts copying an input. What lies outside the problem becomes zero.
  template <int Tensor>
  __device__ __forceinline__ void fetch() const {
    const T* const data = static_cast<const T*>(job_.data[Tensor]);
    for_each_piece<Tensor>([&](T* to, const T* from, int begin, int end) {
      const bool is_full = begin <= 0 && end >= kWidest<T>;
      const bool is_inside = from >= data && from + kWidest<T> <= data + job_.span[Tensor];
      if (is_full || is_inside || end <= 0)
        return start_fetch_pack(to, from, max(0, min(end, kWidest<T>)));
      // The tensor's first or last piece, of which nothing else may be read.
#pragma unroll 1
      for (int e = 0; e < kWidest<T>; ++e) to[e] = e >= begin && e < end ? from[e] : T{};
    });
  }

  template <int Tensor>
  __device__ __forceinline__ void deliver() const {
    for_each_piece<Tensor>([](const T* from, T* to, int begin, int end) {
      if (begin <= 0 && end >= kWidest<T>) deliver_pack(to, from);
    });
    if (kWidest<T> > 1 && !has_whole_pieces<Tensor>()) deliver_ends<Tensor>();
  }

  // Adds up a result's copies in order, and writes the finished sum, or else this block's part.
  template <int Tensor, class Worker>
  __device__ __forceinline__ void add_up(const Worker& worker) const {
    constexpr int axes = kBox.of[Tensor].axes, count = kBox.count(axes), threads = kBox.threads;
    constexpr int copies = kBox.of[Tensor].copies, size = kBox.of[Tensor].size;
    constexpr bool is_long = !kBox.moves(Tensor) && copies > 1;
    const Acc<T>* const sums = shared<Tensor>();
#pragma unroll 2
    for (int e = threadIdx.x; e < count; e += threads) {
      const Acc<T> sum = sum_of<copies, size, is_long>(sums + e);
      const Point point = locate<Tensor, axes>(e);
      if (!point.exists) continue;
      if (has(job_.has_parts, Tensor)) {
        static_cast<Acc<T>*>(job_.data[Tensor])[offset_[Tensor] + point.offset] = sum;
      } else {
        global<Tensor>()[point.offset] = narrow<T>(worker.finish(sum));
      }
    }
  }

 private:
  struct Point {
    int place;
    int64_t offset;
    bool exists;
  };

  // A long sum is finished only once in a block, and so can afford double precision.
  template <int Count, int Stride, bool IsLong>
  static __device__ __forceinline__ Acc<T> sum_of(const Acc<T>* terms) {
    Total<Acc<T>> total{};
    Acc<T> sum = terms[0];
    total.add(sum);
#pragma unroll 8
    for (int i = 1; i < Count; ++i) total.add(terms[i * Stride]), sum = sum + terms[i * Stride];
    return IsLong ? total.value() : sum;
  }

  template <int Tensor>
  __device__ __forceinline__ T* global() const {
    return static_cast<T*>(job_.data[Tensor]) + offset_[Tensor];
  }

  // Elements from the start of a piece to the start of the box.
  template <int Tensor>
  __device__ __forceinline__ int shift() const {
    constexpr int alignment = kBox.of[Tensor].alignment;
    return reinterpret_cast<uintptr_t>(global<Tensor>()) / sizeof(T) & (kWidest<T> - alignment);
  }

  // Whether the runs fill all their pieces.
  template <int Tensor>
  __device__ __forceinline__ bool has_whole_pieces() const {
    constexpr bool when_whole = kBox.has_whole_pieces(Tensor, kWidest<T>);
    bool whole = when_whole;
    for_each_member<kBox.of[Tensor].axes & kBox.cut>([&](auto a) {
      constexpr int extent = kBox.extent[a];
      whole &= length<a>() == extent;
    });
    return whole;
  }

  template <int Tensor>
  __device__ __forceinline__ int run_length() const {
    constexpr int axes = kBox.of[Tensor].run_axes, uncut = kBox.count(axes & ~kBox.cut);
    int run = uncut;
    for_each_member<axes & kBox.cut>([&](auto a) { run *= length<a>(); });
    return run;
  }

  // Elements from the start of a piece to that of a run.
  template <int Tensor>
  __device__ __forceinline__ int head_of(const Point& run) const {
    constexpr int alignment = kBox.of[Tensor].alignment;
    return (shift<Tensor>() + run.place) & (kWidest<T> - alignment);
  }

  // The point with this number, counting through some axes.
  template <int Tensor, int Axes>
  __device__ __forceinline__ Point locate(unsigned number) const {
    Point point{0, 0, true};
    unroll<kBoxRank>([&](auto from_inside) {
      constexpr int a = kBoxRank - 1 - from_inside, extent = kBox.extent[a];
      if constexpr (has(Axes, a) && extent > 1) {
        constexpr int stride = kBox.of[Tensor].stride[a];
        constexpr bool is_last = kBox.count(Axes & axes_before(a)) == 1, is_cut = has(kBox.cut, a);
        const unsigned along = is_last ? number : number % extent;
        number /= extent;
        point.place += along * stride, point.offset += along * job_.stride[Tensor][a];
        if (is_cut) point.exists &= int(along) < length<a>();
      }
    });
    return point;
  }

  // Calls move(in shared memory, in global memory, begin, end) for this thread's pieces. Of each,
  // the elements from `begin` to `end` are the tensor's; either may lie outside the piece.
  template <int Tensor, class Move>
  __device__ __forceinline__ void for_each_piece(Move move) const {
    constexpr int width = kWidest<T>, threads = kBox.threads;
    constexpr int others = kBox.of[Tensor].axes & ~kBox.of[Tensor].run_axes;
    constexpr int whole_run = kBox.count(kBox.of[Tensor].run_axes);
    constexpr int in_run = kBox.pieces_in_run(Tensor, width), pieces = kBox.runs(Tensor) * in_run;
    T *const in_shared = shared<Tensor>(), *const in_global = global<Tensor>();
    const auto move_in = [&](int round, bool is_whole) {
      const int piece = round * threads + int(threadIdx.x);
      const int number = pieces > in_run ? unsigned(piece) / in_run : 0;
      const Point run = locate<Tensor, others>(number);
      const int head = head_of<Tensor>(run), first = (piece - number * in_run) * width - head;
      if ((pieces % threads && piece >= pieces) || (!is_whole && first >= whole_run)) return;
      move(in_shared + run.place + first, in_global + run.offset + first, is_whole ? 0 : -first,
           is_whole     ? width
           : run.exists ? run_length<Tensor>() - first
                        : 0);
    };
    // The compiler drops every test from the first loop. Where that is usual, the second is rare.
    constexpr int rounds = (pieces + threads - 1) / threads;
    constexpr bool is_usually_whole = kBox.has_whole_pieces(Tensor, width);
    constexpr int unrolled = is_usually_whole ? 1 : 4;
    if constexpr (is_usually_whole) {
      if (has_whole_pieces<Tensor>()) {
#pragma unroll 8
        for (int round = 0; round < rounds; ++round) move_in(round, true);
        return;
      }
    }
#pragma unroll unrolled
    for (int round = 0; round < rounds; ++round) move_in(round, false);
  }

  // A thread takes each element of the first and last pieces of a run, if those are not full.
  template <int Tensor>
  __device__ __forceinline__ void deliver_ends() const {
    constexpr int width = kWidest<T>, threads = kBox.threads, ends = 2 * width * kBox.runs(Tensor);
    constexpr int others = kBox.of[Tensor].axes & ~kBox.of[Tensor].run_axes;
    const int length = run_length<Tensor>();
#pragma unroll 2
    for (unsigned i = threadIdx.x; i < ends; i += threads) {
      const Point run = locate<Tensor, others>(i / (2 * width));
      const int early = min(length, -head_of<Tensor>(run) & (width - 1));
      const bool is_late = i / width % 2;
      const int e = i % width + (is_late ? length - (length - early) % width : 0);
      if (run.exists && e < (is_late ? length : early))
        global<Tensor>()[run.offset + e] = shared<Tensor>()[run.place + e];
    }
  }

  const BoxJob& job_;
  int64_t offset_[kBoxTensors] = {};
  int64_t left_[kBoxRank];  // from the start of the box to the end of the problem
  int64_t stride_along_loop_;
  int stage_ = 0;
};

}  // namespace paddle_ops::cuda
