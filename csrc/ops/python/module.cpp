// The private Python module.
#include "ops/contraction/einsum.h"
#include "ops/explain.h"
#include "ops/kernels.h"
#include "ops/map/elementwise.h"
#include "ops/python/bindings.h"
#include "ops/python/thresholds.h"

namespace paddle_ops {

void throw_zero_division(const std::string& message) {
  const py::gil_scoped_acquire held;
  PyErr_SetString(PyExc_ZeroDivisionError, message.c_str());
  throw py::error_already_set();
}

PYBIND11_MODULE(paddle_ops, module) {
  python::bind_declarations(module);
  python::bind_rerouting(module);
  python::bind_short_cuts(module);
  module.def("enable_kernels", enable_kernels);
  module.def("set_kernel_finder", set_kernel_finder);
  module.def("set_kernel_compiler", set_kernel_compiler);
  module.def("check_dense", torch::wrap_pybind_function(check_dense));
  module.def("start_plan_log", [] { return PlanLog::instance().start(); });
  module.def("stop_plan_log", [](size_t mark) { return PlanLog::instance().stop(mark); });
  module.def("start_row_log", [] { return PlanLog::of_rows().start(); });
  module.def("stop_row_log", [](size_t mark) { return PlanLog::of_rows().stop(mark); });
  module.def("set_size_guesser", contraction::set_size_guesser);
  bind_thresholds(module);
}

}  // namespace paddle_ops
