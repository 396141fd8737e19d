// Giving a contraction to BLAS, which ATen's mm and bmm call.
#pragma once

#include "plan/contraction/product.h"

namespace paddle_ops::contraction {

// Whether the product is large enough for BLAS to beat our kernels.
bool suits_blas(const Product& product);

// False if BLAS cannot take the strides, and neither copies nor a loop of calls would pay.
bool as_blas_calls(Plan& plan, const Product& product);

}  // namespace paddle_ops::contraction
