// The kinds of product that the tables of both back ends look for.
#pragma once

#include "plan/contraction/product.h"

namespace paddle_ops::contraction {

// A whole product fits one lane or thread.
bool is_tiny(const Product& product);

// The sum is so short that the time goes on memory.
bool is_shallow(const Product& product);

// Each element is used often enough to pay for packing it into a panel.
bool reuses_operands(const Product& product);

// Lanes that shared a sum would have little to do, or would have to gather its terms.
bool has_short_or_strided_sums(const Product& product);

inline bool is_anything(const Product&) { return true; }

}  // namespace paddle_ops::contraction
