// How the boxes kernel shares the product in a box among workers. A worker is a thread, or a warp
// on tensor cores. Its task is a tile of one matrix of the result, and a slice of the sum.
#pragma once

#include "plan/box/box.h"

namespace paddle_ops::contraction {

struct Task {
  int matrix, tile[2], slice;
};

// Takes a task's number to the task.
struct TaskOrder {
  unsigned matrices, tiles, inner_tiles;
  bool has_slices, batch_is_inner;
  bool x_is_inner;  // a worker's tasks must all have the same tile of a held operand

  PADDLE_OPS_INLINE constexpr Task operator()(unsigned number) const {
    const unsigned slice = has_slices ? number / (matrices * tiles) : 0;
    number -= slice * matrices * tiles;
    const unsigned tile = batch_is_inner ? number / matrices : number % tiles;
    const int fast = tile % inner_tiles, slow = tile / inner_tiles;
    return {int(batch_is_inner ? number % matrices : number / tiles),
            {x_is_inner ? fast : slow, x_is_inner ? slow : fast},
            int(slice)};
  }
};

// A line is a row of x, or a column of y. Tiles are interleaved, so that neighbours use other
// banks.
struct LineOrder {
  int count, tiles, lanes, group;

  // Own line i of a lane across a tile.
  PADDLE_OPS_INLINE constexpr int operator()(int tile, int lane, int i) const {
    return ((i / group * tiles + tile) * lanes + lane) * group + i % group;
  }

  // Whether own line i lies past the end for some thread.
  PADDLE_OPS_INLINE constexpr bool may_be_missing(int i) const {
    return (*this)(tiles - 1, lanes - 1, i) >= count;
  }
};

// Within a chunk on tensor cores, term k of a lane's step.
struct TermOrder {
  int lane_stride, stride;

  PADDLE_OPS_INLINE constexpr int operator()(int lane, int k) const {
    return lane * lane_stride + k * stride;
  }
};

// Arrays are for x, y and the result. As with a Box, a kernel calls these functions only in
// constant expressions.
struct Tiling {
  int on_tensor_cores;
  int own[2];          // lines of a thread
  int group[2];        // of those, so many are neighbours
  int width[3];        // elements in one access
  int along_k[2];      // 1 if those are terms, and 0 if they are lines
  int step;            // terms that a thread loads together
  int chunk;           // the slices take turns, with so many terms each
  int spreads_terms;   // 1 if neighbouring lanes take neighbouring terms, and not steps
  int batch_is_inner;  // 1 if neighbouring workers take neighbouring matrices, and not tiles
  int conjugate[2];
  Box box;

  PADDLE_OPS_INLINE constexpr int k_axes() const { return ~box.of[2].axes; }
  PADDLE_OPS_INLINE constexpr int side_axes(int operand) const {
    return box.of[2].axes & box.of[operand].axes & ~box.of[1 - operand].axes;
  }
  PADDLE_OPS_INLINE constexpr int batch_axes() const {
    return box.of[2].axes & ~side_axes(0) & ~side_axes(1);
  }
  PADDLE_OPS_INLINE constexpr int lines(int operand) const { return box.count(side_axes(operand)); }
  PADDLE_OPS_INLINE constexpr int terms() const { return box.count(k_axes()); }
  PADDLE_OPS_INLINE constexpr int slices() const { return box.of[2].copies; }

  // A warp on tensor cores has eight lanes across the lines, and four along the terms.
  PADDLE_OPS_INLINE constexpr int lanes_across() const { return on_tensor_cores ? 8 : 1; }
  PADDLE_OPS_INLINE constexpr int lanes_along() const { return on_tensor_cores ? 4 : 1; }
  PADDLE_OPS_INLINE constexpr int lanes() const { return lanes_across() * lanes_along(); }

  PADDLE_OPS_INLINE constexpr int tiles(int operand) const {
    return (lines(operand) - 1) / (own[operand] * lanes_across()) + 1;
  }
  PADDLE_OPS_INLINE constexpr int tasks() const {
    return box.count(batch_axes()) * tiles(0) * tiles(1) * slices();
  }

  PADDLE_OPS_INLINE constexpr TaskOrder task_order() const {
    const bool holds_x = has(box.held, 0);
    return {unsigned(box.count(batch_axes())),
            unsigned(tiles(0) * tiles(1)),
            unsigned(tiles(holds_x ? 0 : 1)),
            slices() > 1,
            batch_is_inner != 0,
            holds_x};
  }

  PADDLE_OPS_INLINE constexpr LineOrder line_order(int operand) const {
    return {lines(operand), tiles(operand), lanes_across(), group[operand]};
  }

  PADDLE_OPS_INLINE constexpr TermOrder term_order() const {
    return spreads_terms ? TermOrder{1, lanes_along()} : TermOrder{step, 1};
  }

  // The extent of the innermost summed axis, or 1.
  PADDLE_OPS_INLINE constexpr int row_of_terms() const {
    int extent = 1;
    for (int a = 0; a < kBoxRank; ++a)
      if (has(k_axes(), a) && box.extent[a] > 1) extent = box.extent[a];
    return extent;
  }

  // So many of a step's terms are sure to be evenly spaced.
  PADDLE_OPS_INLINE constexpr int even_terms() const {
    const int row = row_of_terms();
    return spreads_terms ? 1 : row == terms() || row % step == 0 ? step : row % 2 == 0 ? 2 : 1;
  }
};

}  // namespace paddle_ops::contraction
