// Moving a slot's matrices between a tensor and planes, which hold one problem in each lane.
#pragma once

#include "cpu/simd/planes.h"
#include "math/linalg/team.h"

namespace paddle_ops::cpu {

// A slot's matrices for a block of groups, row by row. The steps count planes.
template <class W>
struct Planes {
  W* data;
  int row_step, group_step;
};

// Some problems of one tensor. The first is at `offset`.
struct Problems {
  int64_t offset, stride, count;
};

// A round length would crowd a column into a few cache sets, so it is padded.
constexpr int row_step_for(int columns) { return columns % 16 ? columns : columns + 1; }

// From this length on, it pays to move a triangle row by row, and skip the other half.
constexpr int kLongRow = 20;

// Enough planes for a slot's matrix, or for its transpose.
constexpr int planes_for(const linalg::Slot& slot) {
  return std::max(slot.rows * row_step_for(slot.columns), slot.columns * row_step_for(slot.rows));
}

namespace staging {

using namespace linalg;

// Calls visit(plane, offset, length) for each run of memory in a part of a row-major matrix.
template <class Pointer, class Visit>
void for_each_piece(const MatrixBatch<Pointer>& x, Part part, int row_step, Visit visit) {
  const bool skips = part != Part::whole && x.columns >= kLongRow;
  if (x.is_compact() && (x.rows == 1 || (row_step == x.columns && !skips)))
    return visit(0, 0, x.rows * x.columns);
  for (int64_t i = 0; i < x.rows; ++i) {
    // Whole squares are moved faster than the few entries at a triangle's tip.
    const int64_t first =
        part == Part::upper ? std::max<int64_t>(0, std::min(i, x.columns - 4)) : 0;
    const int64_t last =
        part == Part::lower ? std::min(x.columns, std::max<int64_t>(i + 1, 4)) : x.columns;
    const int64_t length = x.column_stride == 1 ? last - first : 1;
    for (int64_t j = first; j < last; j += length)
      visit(i * row_step + j, i * x.row_stride + j * x.column_stride, length);
  }
}

template <class Pointer>
MatrixBatch<Pointer> transposed(MatrixBatch<Pointer> x) {
  std::swap(x.rows, x.columns), std::swap(x.row_stride, x.column_stride);
  return x;
}

constexpr Part transposed(Part part) {
  return part == Part::whole ? part : part == Part::lower ? Part::upper : Part::lower;
}

// Copies a part of each matrix to its place in the transpose.
template <class W>
PADDLE_OPS_KERNEL void transpose(Planes<W> to, Planes<W> from, int rows, int columns, Part part,
                                 int64_t groups) {
  for (int i = 0; i < rows; ++i) {
    const int first = part == Part::upper ? i : 0;
    const int last = part == Part::lower ? std::min(i + 1, columns) : columns;
    for (int64_t g = 0; g < groups; ++g)
      for (int j = first; j < last; ++j)
        to.data[g * to.group_step + j * to.row_step + i] =
            from.data[g * from.group_step + i * from.row_step + j];
  }
}

template <class W>
void conjugate_all(W* planes, int64_t length, int group_step, int64_t groups) {
  if constexpr (kIsComplex<W>)
    for (int64_t g = 0; g < groups; ++g)
      for (int64_t e = 0; e < length; ++e) planes[g * group_step + e].im *= -1;
}

template <class T>
void read_piece(Wide<T>* to, int group_step, const void* data, Element element, int64_t offset,
                const Problems& problems, int64_t length) {
  const auto gather_as = [&](auto stored) {
    gather(to, group_step, static_cast<const decltype(stored)*>(data) + offset, problems.stride,
           problems.count, length);
  };
  const auto read_real_parts = [&](auto number) {
    const auto* const from = static_cast<const decltype(number)*>(data) + offset;
    for (int64_t first = 0; first < problems.count; first += kLanes<T>, to += group_step)
      for (int64_t e = 0; e < length; ++e) {
        Real<Wide<T>> numbers{};
        for (int lane = 0; lane < std::min<int64_t>(kLanes<T>, problems.count - first); ++lane)
          numbers[lane] = from[(first + lane) * problems.stride + e];
        to[e] = from_real<Wide<T>>(numbers);
      }
  };
  if (element == Element::index) return read_real_parts(int32_t{});
  if (element == Element::real && kIsComplex<T>) return read_real_parts(Real<Acc<T>>{});
  element == Element::computed ? gather_as(Acc<T>{}) : gather_as(T{});
}

template <class T>
void write_piece(void* data, Element element, int64_t offset, const Problems& problems,
                 int64_t length, const Wide<T>* from, int group_step) {
  const auto scatter_as = [&](auto stored) {
    scatter(static_cast<decltype(stored)*>(data) + offset, problems.stride, problems.count, length,
            from, group_step);
  };
  const auto write_real_parts = [&](auto number) {
    auto* const to = static_cast<decltype(number)*>(data) + offset;
    for (int64_t i = 0; i < problems.count; ++i)
      for (int64_t e = 0; e < length; ++e)
        to[i * problems.stride + e] =
            real_part(get_lane(from[i / kLanes<T> * group_step + e], i % kLanes<T>));
  };
  if (element == Element::index) return write_real_parts(int32_t{});
  if (element == Element::real && kIsComplex<T>) return write_real_parts(Real<Acc<T>>{});
  element == Element::computed ? scatter_as(Acc<T>{}) : scatter_as(T{});
}

}  // namespace staging

// Both of these take a column-major tensor through `spare`, which has room for the slot's planes.

template <class T>
void read_slot(Planes<Wide<T>> to, const linalg::MatrixBatch<const void*>& x, linalg::Part part,
               const Problems& problems, Wide<T>* spare) {
  using namespace staging;
  const int64_t groups = ceil_div(problems.count, kLanes<T>);
  if (!x.is_row_major()) {
    if (x.columns == 1) return read_slot<T>(to, transposed(x), Part::whole, problems, spare);
    const Planes<Wide<T>> turned{spare, row_step_for(x.rows), to.group_step};
    read_slot<T>(turned, transposed(x), transposed(part), problems, nullptr);
    return transpose(to, turned, x.columns, x.rows, transposed(part), groups);
  }
  for_each_piece(x, part, to.row_step, [&](int64_t plane, int64_t offset, int64_t length) {
    read_piece<T>(to.data + plane, to.group_step, x.data, x.element, problems.offset + offset,
                  problems, length);
    if (x.conjugate) conjugate_all(to.data + plane, length, to.group_step, groups);
  });
}

template <class T>
void write_slot(const linalg::MatrixBatch<void*>& x, const Problems& problems, Planes<Wide<T>> from,
                Wide<T>* spare) {
  using namespace staging;
  const int64_t groups = ceil_div(problems.count, kLanes<T>);
  if (!x.is_row_major()) {
    if (x.columns == 1) return write_slot<T>(transposed(x), problems, from, spare);
    const Planes<Wide<T>> turned{spare, row_step_for(x.rows), from.group_step};
    transpose(turned, from, x.rows, x.columns, Part::whole, groups);
    return write_slot<T>(transposed(x), problems, turned, nullptr);
  }
  for_each_piece(x, Part::whole, from.row_step, [&](int64_t plane, int64_t offset, int64_t length) {
    if (x.conjugate) conjugate_all(from.data + plane, length, from.group_step, groups);
    write_piece<T>(x.data, x.element, problems.offset + offset, problems, length, from.data + plane,
                   from.group_step);
  });
}

}  // namespace paddle_ops::cpu
