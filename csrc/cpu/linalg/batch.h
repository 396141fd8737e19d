// What the CPU kernels of a BatchJob share.
#pragma once

#include "core/backend.h"
#include "core/visit.h"
#include "cpu/simd/vec.h"
#include "cpu/workers.h"
#include "math/linalg/batch_item.h"

namespace paddle_ops::cpu {

// Calls visit(item) for the job's problems from `begin` to `end`.
template <class Visit>
PADDLE_OPS_KERNEL void for_each_item(const linalg::BatchJob& job, int64_t begin, int64_t end,
                                     Visit visit) {
  for (Cursor cursor(job.batch, begin); begin < end; ++begin, cursor.advance())
    visit(linalg::BatchItem(job, begin, cursor.offsets()));
}

}  // namespace paddle_ops::cpu
