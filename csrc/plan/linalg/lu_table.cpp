#include "plan/linalg/lu_table.h"

#include "plan/linalg/slots.h"

namespace paddle_ops::linalg {
namespace {

// A kernel, and the largest n that it takes.
struct LuRow {
  Kernel kernel;
  int64_t largest;
};

int64_t by_element_size(DType dtype, int64_t up_to_4_bytes, int64_t of_8, int64_t of_16) {
  const int bytes = info(dtype).bytes;
  return bytes <= 4 ? up_to_4_bytes : bytes == 8 ? of_8 : of_16;
}

}  // namespace

Kernel choose_lu_kernel(DType dtype, int64_t n, int64_t largest_matrix, const Thresholds& t) {
  const int64_t medium = std::min(t.medium_matrix, largest_matrix);
  const int64_t small =
      by_element_size(dtype, t.small_matrix, t.small_matrix_8_bytes, t.small_matrix_16_bytes);
  const LuRow table[] = {{Kernel::small, std::min({small, int64_t{kMostPivots}, medium})},
                         {Kernel::medium, medium}};
  for (const LuRow& row : table)
    if (n <= row.largest) return row.kernel;
  return Kernel::aten;
}

}  // namespace paddle_ops::linalg
