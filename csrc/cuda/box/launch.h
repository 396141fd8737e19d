// Starting a boxes kernel.
#pragma once

#include "cuda/box/job.h"
#include "cuda/launch.h"
#include "plan/box/grid.h"

namespace paddle_ops::cuda {

// The caller adds the data. A result in parts has them one after the other, each laid out like it.
inline BoxJob box_job(const Boxed& boxed) {
  const Box& box = *boxed.box;
  BoxJob job{};
  for (int a = 0; a < kBoxRank; ++a) {
    job.size[a] = a < boxed.axes.rank() ? boxed.axes[a].size : 1;
    if (has(box.cut, a)) job.blocks[a] = Divisor<int32_t>(boxed.grid.blocks[a]);
  }
  for (int t = 0; t < kBoxTensors; ++t) {
    if (!has(box.fetched | box.results(), t)) continue;
    const bool has_parts = has(box.summed, t) && boxed.grid.parts(box, t) > 1;
    job.has_parts |= has_parts << t;
    job.span[t] = boxed.axes.reach(t) + 1;
    int64_t next_part = has_parts ? job.span[t] : 0;
    for (int a = 0; a < boxed.axes.rank(); ++a) {
      const int64_t stride = job.stride[t][a] = boxed.axes[a].stride[t];
      job.block_stride[t][a] = stride ? stride * box.extent[a] : next_part;
      if (!stride) next_part *= boxed.grid.blocks[a];
    }
    job.step_stride[t] = job.block_stride[t][box.loop] * boxed.grid.blocks[box.loop];
  }
  return job;
}

// `fixed` is the struct of ints that holds the box, and that the kernel is compiled for.
template <class... Types, class Fixed>
void launch_boxes(KernelTemplate kernel, const Fixed& fixed, const Boxed& boxed, const BoxJob& job,
                  const Runtime& runtime) {
  const Box& box = fixed.box;
  launch<Types...>(kernel, Values::of(fixed),
                   {boxed.grid.count(), box.threads, 1, size_t(box.shared_bytes)}, runtime, job);
}

}  // namespace paddle_ops::cuda
