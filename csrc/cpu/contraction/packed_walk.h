// The order in which a thread goes through the blocks. A task is a block of the result over one
// part of the sum, and takes a pass for each block of that part's terms.
#pragma once

#include <tuple>

#include "cpu/contraction/packed_sizes.h"

namespace paddle_ops::cpu::packed {

struct Block {
  Offsets at;  // where it starts in x, y and the result
  Counts counts;
  std::array<int64_t, 2> number;  // among the distinct blocks of x, and of y
  int64_t part;
  bool is_first, is_last;  // of its task's passes
};

class Walk {
 public:
  // Tasks follow the order of the result's memory. With `rows_innermost`, all that use one block of
  // y come together instead.
  Walk(const Cuts& cuts, int64_t parts, bool rows_innermost) : cuts_(cuts), parts_(parts) {
    std::array<int64_t, 2> numbered{cuts[kTerms].blocks(), cuts[kTerms].blocks()};
    for (Role role : {kColumns, kRows, kMatrices}) {
      const Axes& axes = cuts[role].outside;
      for (int i = axes.rank() - 1; i >= 0; --i) {
        Loops::Axis loop{axes[i].size,
                         {axes[i].stride[kX], axes[i].stride[kY], axes[i].stride[kOut]}};
        for (int operand : {kX, kY}) {
          if (role == (operand == kX ? kColumns : kRows)) continue;
          loop.stride[kNumber + operand] = numbered[operand];
          numbered[operand] *= loop.size;
        }
        loop.stride[kIndex + role] = i == axes.rank() - 1;
        loops_.push(loop);
      }
    }
    Loops::Axis each_part{parts, {}};
    each_part.stride[kPart] = 1;
    loops_.push(each_part);
    const auto rank = [&](const Loops::Axis& loop) {
      return std::tuple(loop.stride[kPart], rows_innermost && loop.stride[kNumber + kY],
                        loop.stride[kOut]);
    };
    std::sort(loops_.begin(), loops_.end(),
              [&](const auto& a, const auto& b) { return rank(a) > rank(b); });
  }

  int64_t tasks() const { return loops_.count(); }

  // Calls visit(block, next) for every pass of the tasks from `begin` to `end`. The last block is
  // its own next.
  template <class Visit>
  void for_each_block(int64_t begin, int64_t end, Visit visit) const {
    const Cut& terms = cuts_[kTerms];
    const int64_t passes = terms.blocks();
    Block blocks[2];
    int64_t made = 0;
    for (Cursor task(loops_, begin); begin < end; ++begin, task.advance()) {
      const int64_t part = task.offset(kPart);
      const int64_t first = part ? part * passes / parts_ : 0;
      const int64_t last = part + 1 < parts_ ? (part + 1) * passes / parts_ : passes;
      Cursor pass(terms.outside, first);
      for (int64_t i = first; i < last; ++i, pass.advance()) {
        Block& next = blocks[made++ % 2];
        for (int tensor : {kX, kY, kOut})
          next.at[tensor] = task.offset(tensor) + pass.offset(tensor);
        for (int operand : {kX, kY}) next.number[operand] = task.offset(kNumber + operand) + i;
        for (Role role : {kMatrices, kRows, kColumns})
          next.counts[role] = cuts_[role].size_at(task.offset(kIndex + role));
        next.counts[kTerms] = terms.size_at(terms.outside.innermost().size - pass.run());
        next.part = part, next.is_first = i == first, next.is_last = i + 1 == last;
        if (made > 1) visit(blocks[made % 2], next);
      }
    }
    if (made) visit(blocks[(made - 1) % 2], blocks[(made - 1) % 2]);
  }

 private:
  // The loops step the offsets in the three tensors, and then Block::number, the index of the block
  // in each cut but that of the terms, and the part.
  static constexpr int kNumber = 3, kIndex = kNumber + 2, kPart = kIndex + 3;
  using Loops = AxesOf<kPart + 1, Axes::kCapacity + 1>;

  const Cuts& cuts_;
  int64_t parts_;
  Loops loops_;
};

}  // namespace paddle_ops::cpu::packed
