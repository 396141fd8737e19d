// Where a block's elements lie in one tensor, or in a dense copy of it.
#pragma once

#include "cpu/contraction/packed_sizes.h"

namespace paddle_ops::cpu::packed {

class Layout {
 public:
  static Layout in_place(const Cuts& cuts, int tensor) {
    return {tensor, cuts[kMatrices].inside, cuts[kRowsOf[tensor]].inside,
            cuts[kColumnsOf[tensor]].inside};
  }

  // In rows of whole vectors. Rows longer than `panel` are cut into panels that follow each other.
  static Layout dense(const Cuts& cuts, int tensor, int64_t lanes, int64_t panel = kNever) {
    const Cut& columns = cuts[kColumnsOf[tensor]];
    const int64_t rows = cuts[kRowsOf[tensor]].size, width = std::min(panel, columns.size);
    const int64_t panels = ceil_div(columns.size, width);
    // The copy of a row's last run may overrun it.
    const bool may_overrun = tensor != kOut && columns.inside.rank() > 1;
    int64_t pitch = round_up(width + may_overrun * (lanes - 1), lanes);
    // Rows or panels that lie a power of two apart would crowd into a few sets of the cache.
    pitch = panels > 1 ? panel : pitch % 64 ? pitch : pitch + 16;
    const int64_t in_panel = pitch * (panels > 1 ? rows | 1 : rows);
    const auto axes = [](std::initializer_list<AxisOf<1>> list) {
      Axes all;
      for (const auto& [size, stride] : list) all.push({size, {stride[0], stride[0], stride[0]}});
      return all;
    };
    return {tensor, axes({{cuts[kMatrices].size, {panels * in_panel}}}), axes({{rows, {pitch}}}),
            axes({{panels, {in_panel}}, {width, {1}}}), cuts[kMatrices].size * panels * in_panel};
  }

  template <class T>
  Stack<T> stack(T* start, const Counts& counts) const {
    return {start, matrices_.first(counts[kMatrices]), rows_.first(counts[kRowsOf[tensor_]]),
            columns_.first(counts[kColumnsOf[tensor_]]), /*has_slack=*/size_ > 0};
  }

  // The elements of a dense copy.
  int64_t size() const { return size_; }

 private:
  Layout(int tensor, const Axes& matrices, const Axes& rows, const Axes& columns, int64_t size = 0)
      : tensor_(tensor),
        size_(size),
        matrices_(matrices, tensor),
        rows_(rows, tensor),
        columns_(columns, tensor) {}

  int tensor_;
  int64_t size_;
  OffsetTable matrices_, rows_, columns_;
};

// The cache lines that a block covers in one tensor, for prefetching. A small product spends as
// long on memory as on arithmetic unless the two overlap. A tensor that stays in the cache has
// none.
template <class T>
class Footprint {
 public:
  Footprint(const Plan& plan, const Cuts& cuts, int tensor) {
    if (plan.fits_cache || plan.reach(tensor) * int64_t{sizeof(T)} < kCachedBytes) return;
    AxesOf<1, 2 * Axes::kCapacity> axes;
    for (const Cut& cut : cuts)
      for (const Axis& axis : cut.inside)
        if (axis.stride[tensor]) axes.push({axis.size, {axis.stride[tensor] * int64_t{sizeof(T)}}});
    axes.order_by(0);
    // The innermost axes make one piece of memory, unless they leave a gap of a whole line.
    constexpr int64_t line = kLine;
    int64_t piece = sizeof(T);
    while (axes.rank() && axes.innermost().stride[0] < piece + line) {
      const AxisOf<1> axis = axes.remove(axes.rank() - 1);
      piece += (axis.size - 1) * axis.stride[0];
    }
    Cursor cursor(axes, 0);
    for (int64_t left = axes.count(); left-- && lines_ < kMost; cursor.advance())
      for (int64_t byte = 0; byte < piece + line - 1 && lines_ < kMost; byte += line)
        at_[lines_++] = static_cast<uint32_t>(cursor.offset(0) + std::min(byte, piece - 1));
  }

  void add_to(ScatteredLookahead& lookahead, const T* start) const {
    if (lines_) lookahead.add(start, at_, lines_);
  }

 private:
  static constexpr int kMost = ScatteredLookahead::kCapacity;
  int lines_ = 0;
  uint32_t at_[kMost];  // one that wraps only prefetches the wrong line
};

}  // namespace paddle_ops::cpu::packed
