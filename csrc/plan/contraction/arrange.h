// The ways in which a table's row can arrange a plan: its kernel, its axes and its split-K.
#pragma once

#include "plan/contraction/product.h"

namespace paddle_ops::contraction {

template <Kernel kernel>
bool as_posed(Plan& plan, const Product&) {
  plan.kernel = kernel;
  return true;
}

// Only the rows and columns of the result's innermost matrix stay in m and n.
void keep_result_matrix(Plan& plan, const ResultMatrix& matrix);

template <Kernel kernel>
bool as_matrices(Plan& plan, const Product& product) {
  keep_result_matrix(plan, product.matrix);
  return as_posed<kernel>(plan, product);
}

// For the tiny kernel. The first keeps whole tiny matrices in a lane. In the second, M and N axes
// that are too long for the registers join the batch.
bool as_tiny_matrices(Plan& plan, const Product& product);
bool as_stream(Plan& plan, const Product& product);

// For the reduce kernel. In the first, too-long M and N axes join the batch; in the second, all do.
bool as_shared_sums(Plan& plan, const Product& product);
bool as_dot_products(Plan& plan, const Product& product);
// The second for a matrix whose rows run along k, times a vector; otherwise the first.
bool as_dots_or_shared_sums(Plan& plan, const Product& product);

bool as_packed(Plan& plan, const Product& product);
// False if the product has too few blocks to fill the GPU.
bool as_widened(Plan& plan, const Product& product);

// Before any split-K.
int64_t packed_task_count(const Plan& plan, const Thresholds& thresholds);

}  // namespace paddle_ops::contraction
