// How the boxes kernel shares the product in a box among workers. A worker is a thread, or a warp
// on tensor cores. Its task is a tile of one matrix of the result, and a slice of the sum.
#pragma once

#include "plan/box/box.h"

namespace paddle_ops::contraction {

struct Task {
  int matrix, tile[2], slice;
};

// Arrays are for x, y and the result. A line is a row of x, or a column of y.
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

  PADDLE_OPS_INLINE constexpr Task task(unsigned number) const {
    const unsigned matrices = box.count(batch_axes()), all = tiles(0) * tiles(1);
    const unsigned slice = slices() > 1 ? number / (matrices * all) : 0;
    number -= slice * matrices * all;
    const unsigned tile = batch_is_inner ? number / matrices : number % all;
    // A worker's tasks all have the same tile of a held operand.
    const unsigned inner = has(box.held, 0) ? tiles(0) : tiles(1);
    const int fast = tile % inner, slow = tile / inner;
    return {int(batch_is_inner ? number % matrices : number / all),
            {has(box.held, 0) ? fast : slow, has(box.held, 0) ? slow : fast},
            int(slice)};
  }

  // Own line i of a lane across a tile. Tiles are interleaved, so that neighbours use other banks.
  PADDLE_OPS_INLINE constexpr int line(int operand, int tile, int lane, int i) const {
    const int together = group[operand];
    return ((i / together * tiles(operand) + tile) * lanes_across() + lane) * together +
           i % together;
  }

  // Whether own line i lies past the end for some thread.
  PADDLE_OPS_INLINE constexpr bool may_be_missing(int operand, int i) const {
    return line(operand, tiles(operand) - 1, lanes_across() - 1, i) >= lines(operand);
  }

  // The extent of the innermost summed axis, or 1.
  PADDLE_OPS_INLINE constexpr int row_of_terms() const {
    int extent = 1;
    PADDLE_OPS_UNROLL
    for (int a = 0; a < kBoxRank; ++a)
      if (has(k_axes(), a) && box.extent[a] > 1) extent = box.extent[a];
    return extent;
  }

  // Within a chunk on tensor cores, term k of a lane's step.
  PADDLE_OPS_INLINE constexpr int term(int lane, int k) const {
    return spreads_terms ? k * lanes_along() + lane : lane * step + k;
  }

  // So many of a step's terms are sure to be evenly spaced.
  PADDLE_OPS_INLINE constexpr int even_terms() const {
    const int row = row_of_terms();
    return spreads_terms ? 1 : row == terms() || row % step == 0 ? step : row % 2 == 0 ? 2 : 1;
  }
};

}  // namespace paddle_ops::contraction
