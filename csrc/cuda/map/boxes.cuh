// The boxes kernel of the broadcast map, compiled for the sizes, layouts and alignment of a
// problem. It writes every output in one pass, whichever axes each is summed along.
#pragma once

#include "cuda/box/walk.cuh"
#include "math/map/elementwise.h"
#include "plan/map/sharing.h"

namespace paddle_ops::cuda {

template <int... Values>
struct FixedSharing {
  static constexpr map::Sharing kSharing{Values...};
  static constexpr Box kBox = kSharing.box;
};

// One thread's points. The inputs are the first tensors, and the outputs start halfway.
template <class Functor, class T, class Fixed>
class OwnPoints {
  using S = Signature<Functor, T>;
  using Step = BoxStep<T, Fixed>;
  using Table = map::Sharing::Table;
  static constexpr int kOutput = kBoxTensors / 2, kPoints = Fixed::kSharing.points();
  // For each output, a value at every point that comes first along the axes that it lacks.
  using Values = Acc<T>[S::kOutputs][kPoints];

 public:
  __device__ __forceinline__ OwnPoints() {
    unroll<kBoxRank>([&](auto a) {
      constexpr int inside = Fixed::kSharing.threads(axes_after(a));
      constexpr int along = Fixed::kSharing.threads(1 << a);
      thread_[a] = threadIdx.x / inside % along;
    });
  }

  __device__ __forceinline__ void compute(const Step& step) {
    if (!works()) return;
    const T* inputs[S::kInputs];
    unroll<S::kInputs>([&](auto i) { inputs[i] = first_in<source_of(i)>(step); });
    Values values;
#pragma unroll
    for (int point = 0; point < kPoints; ++point) {
      const auto found = S::call(Functor{}, [&](auto i) {
        constexpr Table places = Fixed::kSharing.places(source_of(i));
        return widen(inputs[i][places.of[point]]);
      });
      for_each_output([&](auto o) {
        constexpr int axes = Fixed::kBox.of[kOutput + o].axes;
        constexpr Table firsts = Fixed::kSharing.firsts(axes);
        const Acc<T> term = select(exists<~axes>(step, point), found[o], Acc<T>{});
        Acc<T>& value = values[o][firsts.of[point]];
        value = firsts.of[point] == point ? term : value + term;
      });
    }
    for_each_output([&](auto o) {
      if constexpr (Fixed::kBox.moves(kOutput + o)) {
        deposit<o>(step, values);
      } else {
        for_each_first<o>(
            [&](int point) { totals_[o][point] = totals_[o][point] + values[o][point]; });
      }
    });
  }

  __device__ __forceinline__ void conclude(const Step& step) const {
    if (!works()) return;
    for_each_output([&](auto o) {
      if constexpr (!Fixed::kBox.moves(kOutput + o)) deposit<o>(step, totals_);
    });
  }

  static __device__ __forceinline__ Acc<T> finish(Acc<T> sum) { return sum; }

 private:
  static __device__ __forceinline__ bool works() {
    constexpr int threads = Fixed::kSharing.threads();
    return threads % kWarp == 0 || threadIdx.x < threads;
  }

  // An input that is not fetched is the first one again.
  static PADDLE_OPS_INLINE constexpr int source_of(int input) {
    constexpr int fetched = Fixed::kBox.fetched;
    return has(fetched, input) ? input : 0;
  }

  // Calls visit(o) for the outputs that are wanted.
  template <class Visit>
  static __device__ __forceinline__ void for_each_output(Visit visit) {
    unroll<S::kOutputs>([&](auto o) {
      if constexpr (has(Fixed::kBox.results(), kOutput + o)) visit(o);
    });
  }

  template <int Output, class Visit>
  static __device__ __forceinline__ void for_each_first(Visit visit) {
    constexpr Table firsts = Fixed::kSharing.firsts(Fixed::kBox.of[kOutput + Output].axes);
#pragma unroll
    for (int point = 0; point < kPoints; ++point)
      if (firsts.of[point] == point) visit(point);
  }

  // Where a tensor has this thread's first point.
  template <int Tensor>
  __device__ __forceinline__ auto* first_in(const Step& step) const {
    int place = 0;
    unroll<kBoxRank>([&](auto a) {
      constexpr int stride = Fixed::kSharing.thread_stride(Tensor, a);
      place += thread_[a] * stride;
    });
    return step.template shared<Tensor>() + place;
  }

  // Whether a point lies inside the problem, as far as some axes go.
  template <int Axes>
  __device__ __forceinline__ bool exists(const Step& step, int point) const {
    bool inside = true;
    unroll<kBoxRank>([&](auto a) {
      if constexpr (has(Axes & Fixed::kBox.cut, a) && Fixed::kBox.extent[a] > 1) {
        constexpr Table along = Fixed::kSharing.coordinates(a);
        inside &= along.of[point] < step.template length<a>() - thread_[a];
      }
    });
    return inside;
  }

  template <int Output>
  __device__ __forceinline__ void deposit(const Step& step, const Values& values) const {
    constexpr int tensor = kOutput + Output;
    using Stored = std::conditional_t<has(Fixed::kBox.summed, tensor), Acc<T>, T>;
    Stored* const first = first_in<tensor>(step);
    for_each_first<Output>([&](int point) {
      constexpr Table places = Fixed::kSharing.places(tensor);
      first[places.of[point]] = narrow<Stored>(values[Output][point]);
    });
  }

  int thread_[kBoxRank];  // the coordinates of its first point
  Values totals_ = {};    // of the outputs that are summed along the loop
};

template <class Functor, class T, int... Values>
__global__ void __launch_bounds__(FixedSharing<Values...>::kBox.threads,
                                  FixedSharing<Values...>::kBox.blocks)
    map_boxes_kernel(const __grid_constant__ BoxJob job) {
  using Fixed = FixedSharing<Values...>;
  OwnPoints<Functor, T, Fixed> points;
  walk_boxes<T, Fixed>(job, points);
}

}  // namespace paddle_ops::cuda
