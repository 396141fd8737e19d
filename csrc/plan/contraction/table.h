// How a back end chooses its kernel: by two ordered lists, in each of which the first match wins.
#pragma once

#include <initializer_list>

#include "plan/contraction/product.h"

namespace paddle_ops::contraction {

// A kind of product, and how to compute it.
struct Row {
  const char* name;
  bool (*accepts)(const Product&);
  // Names a kernel, and puts the axes in the form that it expects. False, with nothing changed, if
  // that form turns out to be impossible or not to pay; the next row is then tried.
  bool (*arrange)(Plan&, const Product&);
};

// A kernel that takes over some plans from another, in the same form and with the same split-K.
struct Substitute {
  Kernel kernel, instead_of;
  bool (*accepts)(const Plan&, const Hardware&);
};

struct Table {
  std::initializer_list<Row> rows;  // the last takes everything
  std::initializer_list<Substitute> substitutes;
};

extern const Table kCpuTable, kCudaTable;

inline const Table& table_for(Backend backend) {
  return backend == Backend::cpu ? kCpuTable : kCudaTable;
}

}  // namespace paddle_ops::contraction
