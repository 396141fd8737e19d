// Getting a large new CPU tensor its pages. Torch does not cache CPU memory, and glibc often hands
// it back to the system, so a result may start without any. Faulting 9 MB in, 4 kB at a time, took
// three times as long as this.
#pragma once

#include <ATen/core/Tensor.h>
#include <sys/mman.h>

#include "ops/threads.h"

namespace paddle_ops {

// Every call here is only advice, which the system may refuse.
inline void prepare_pages([[maybe_unused]] const at::Tensor& tensor) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kPiece = 64 << 10, kHugePage = 2 << 20;  // a piece is whole pages anywhere
  constexpr int kPopulateWrite = 23;                           // since Linux 5.14
  if (tensor.nbytes() < kHugePage) return;
  const auto begin = reinterpret_cast<uintptr_t>(tensor.const_data_ptr()),
             end = begin + tensor.nbytes();
  const auto advise = [](uintptr_t first, uintptr_t last, int advice) {
    if (first < last) madvise(reinterpret_cast<void*>(first), last - first, advice);
  };
  const uintptr_t first = begin / kPiece + 1, last = end / kPiece;
  unsigned char resident = 1;
  mincore(reinterpret_cast<void*>((first + 3 * last) / 4 * kPiece), 1, &resident);
  if (resident & 1) return;
  advise((begin / kHugePage + 1) * kHugePage, end / kHugePage * kHugePage, MADV_HUGEPAGE);
  on_torch_threads(first, last, 8,
                   [&](int64_t a, int64_t b) { advise(a * kPiece, b * kPiece, kPopulateWrite); });
#endif
}

}  // namespace paddle_ops
