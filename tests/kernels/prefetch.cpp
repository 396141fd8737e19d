// A bad prefetch changes no value, but one of negative length takes seconds.
#include "cpu/contraction/packed_prefetch.h"
#include "harness.h"

namespace paddle_ops::tests {
namespace {

// One side of a block, with no two neighbouring elements.
struct TwoOffsets {
  int64_t at[2];

  const int64_t* offsets(int) const { return at; }
  int64_t count() const { return 2; }
  int64_t contiguous(int, int64_t) const { return 1; }
};

}  // namespace

// Offsets fall within a block if an operand has its axes in another order than the result.
void test_prefetching() {
  const float origin = 0;
  cpu::ScatteredLookahead lookahead;
  lookahead.clear();
  cpu::packed::list_block(lookahead, &origin, 0, 0, TwoOffsets{{5000, 0}}, TwoOffsets{{0, 7}});
  ++checks;
  if (lookahead.is_done()) return;
  std::printf("FAILED: a block that ends before it starts was listed for prefetching\n");
  ++failures;
}

}  // namespace paddle_ops::tests
