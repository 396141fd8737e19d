// How the boxes kernel shares the points of a box among threads. Along each axis a thread has some
// points of its own, evenly spaced, so their places differ by constants.
#pragma once

#include "plan/box/box.h"

namespace paddle_ops::map {

struct Sharing {
  static constexpr int kMostPoints = 32;

  // A number for each of a thread's points.
  struct Table {
    int of[kMostPoints];
  };

  int own[kBoxRank];  // each divides the box's extent
  Box box;

  constexpr int points(int axes = ~0) const {
    int product = 1;
    for (int a = 0; a < kBoxRank; ++a) product *= has(axes, a) ? own[a] : 1;
    return product;
  }
  constexpr int threads(int axes = ~0) const { return box.count(axes) / points(axes); }

  // From a thread's first point in a tensor to that of the next thread along an axis. Threads that
  // share a sum get a copy each.
  constexpr int thread_stride(int tensor, int axis) const {
    const BoxLayout& layout = box.of[tensor];
    if (has(layout.axes, axis) || !has(box.summed, tensor)) return layout.stride[axis];
    return layout.size * threads(~layout.axes & axes_after(axis));
  }

  // How far each point is from the first: along an axis, and in a tensor.
  constexpr Table coordinates(int axis) const {
    int steps[kBoxRank] = {};
    steps[axis] = threads(1 << axis);
    return in_steps_of(steps);
  }
  constexpr Table places(int tensor) const {
    int steps[kBoxRank] = {};
    for (int a = 0; a < kBoxRank; ++a) steps[a] = threads(1 << a) * box.of[tensor].stride[a];
    return in_steps_of(steps);
  }

  // For each point, the first that agrees with it along some axes.
  constexpr Table firsts(int axes) const {
    int steps[kBoxRank] = {};
    for (int a = 0; a < kBoxRank; ++a) steps[a] = has(axes, a) ? points(axes_after(a)) : 0;
    return in_steps_of(steps);
  }

 private:
  constexpr Table in_steps_of(const int (&steps)[kBoxRank]) const {
    Table table{};
    for (int a = kBoxRank - 1, known = 1; a >= 0; known *= own[a--])
      for (int point = known; point < known * own[a]; ++point)
        table.of[point] = table.of[point - known] + steps[a];
    return table;
  }
};

}  // namespace paddle_ops::map
