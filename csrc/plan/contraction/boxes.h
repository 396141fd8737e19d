// Planning a product for the boxes kernel.
#pragma once

#include "plan/contraction/product.h"

namespace paddle_ops::contraction {

// False if no box suits the product.
bool as_boxes(Plan& plan, const Product& product);

}  // namespace paddle_ops::contraction
