// The private Python module: loading kernels, the plan log, and short cuts to the operators.
#include <ATen/PythonTorchFunctionTLS.h>
#include <ATen/ScalarOps.h>
#include <pybind11/functional.h>
#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/autograd/python_variable.h>
#include <torch/csrc/utils/pybind.h>

#include "ops/checks.h"
#include "ops/explain.h"
#include "ops/kernels.h"
#include "ops/linalg/lu.h"
#include "ops/map/elementwise.h"
#include "ops/python/thresholds.h"
#include "ops/reroute/reroute.h"

namespace paddle_ops {

namespace {

namespace py = pybind11;
using at::Tensor;

// torch.ops takes longer to parse its arguments than a small product takes. This enters the same
// dispatcher, so dispatch modes, transforms and the profiler still see the operator. It returns
// None for anything that __torch_function__ or the full parser should see.
PyObject* matmul_v2(PyObject*, PyObject* const* arguments, Py_ssize_t count) {
  HANDLE_TH_ERRORS
  if (count != 4 || !THPVariable_CheckExact(arguments[0]) ||
      !THPVariable_CheckExact(arguments[1]) || !PyBool_Check(arguments[2]) ||
      !PyBool_Check(arguments[3]) || at::impl::torch_function_mode_enabled())
    Py_RETURN_NONE;
  static const auto op =
      find_op<Tensor(const Tensor&, const Tensor&, bool, bool)>("paddle_ops::matmul_v2");
  const Tensor &x = THPVariable_Unpack(arguments[0]), &y = THPVariable_Unpack(arguments[1]);
  Tensor result;
  {
    const py::gil_scoped_release released;
    result = op.call(x, y, arguments[2] == Py_True, arguments[3] == Py_True);
  }
  return THPVariable_Wrap(std::move(result));
  END_HANDLE_TH_ERRORS
}

// A Python number beside a float tensor with axes is a 0-D tensor that cannot change the dtype.
std::optional<Tensor> plain_operand(PyObject* object, PyObject* other) {
  if (THPVariable_CheckExact(object)) return THPVariable_Unpack(object);
  if (!THPVariable_CheckExact(other) || !(PyFloat_CheckExact(object) || PyLong_CheckExact(object)))
    return std::nullopt;
  const Tensor& partner = THPVariable_Unpack(other);
  if (!partner.is_floating_point() || partner.dim() == 0) return std::nullopt;
  const double value = PyFloat_AsDouble(object);
  if (PyErr_Occurred()) throw python_error();
  return at::detail::scalar_tensor_static(value, at::kDouble, at::kCPU);
}

// The same for the elementwise operator at a place in the table: (place, x, y, axis).
PyObject* elementwise_op(PyObject*, PyObject* const* arguments, Py_ssize_t count) {
  HANDLE_TH_ERRORS
  if (count != 4 || !PyLong_CheckExact(arguments[3]) || at::impl::torch_function_mode_enabled())
    Py_RETURN_NONE;
  static const auto ops = [] {
    std::vector<c10::OperatorHandle> found;
    for (const auto& op : elementwise::operators())
      found.push_back(c10::Dispatcher::singleton().findSchemaOrThrow(
          ("paddle_ops::" + op.schema_name()).c_str(), ""));
    return found;
  }();
  const c10::OperatorHandle& op = ops.at(py::cast<size_t>(arguments[0]));
  const auto x = plain_operand(arguments[1], arguments[2]),
             y = plain_operand(arguments[2], arguments[1]);
  int overflow = 0;
  const int64_t axis = PyLong_AsLongLongAndOverflow(arguments[3], &overflow);
  if (!x || !y || overflow || op.schema().arguments().size() != 3 ||
      op.schema().returns().size() != 1)
    Py_RETURN_NONE;
  c10::Stack stack{*x, *y, axis};
  {
    const py::gil_scoped_release released;
    op.callBoxed(stack);
  }
  return THPVariable_Wrap(std::move(stack[0]).toTensor());
  END_HANDLE_TH_ERRORS
}

template <class Function>
PyMethodDef fast_call(const char* name, Function function) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)),
          METH_FASTCALL, nullptr};
}

PyMethodDef short_cuts[] = {fast_call("matmul_v2", matmul_v2),
                            fast_call("elementwise", elementwise_op),
                            {nullptr, nullptr, 0, nullptr}};

}  // namespace

void throw_zero_division(const std::string& message) {
  const py::gil_scoped_acquire held;
  PyErr_SetString(PyExc_ZeroDivisionError, message.c_str());
  throw py::error_already_set();
}

PYBIND11_MODULE(paddle_ops, module) {
  if (PyModule_AddFunctions(module.ptr(), short_cuts)) throw py::error_already_set();
  module.def("enable_kernels", enable_kernels);
  module.def("set_kernel_finder", set_kernel_finder);
  module.def("check_dense", torch::wrap_pybind_function(check_dense));
  module.def("elementwise_names", [] {
    std::vector<std::string> names;
    for (const auto& op : elementwise::operators()) names.push_back(op.schema_name());
    return names;
  });
  module.def("prepare_elementwise", torch::wrap_pybind_function(elementwise::prepare));
  module.def("lower_elementwise", torch::wrap_pybind_function(elementwise::lower));
  module.def("lower_elementwise_gradient",
             torch::wrap_pybind_function(elementwise::lower_gradient));
  module.def("lower_cofactor_change", torch::wrap_pybind_function(cofactor_change_by_svd));
  module.def("start_plan_log", [] { return PlanLog::instance().start(); });
  module.def("stop_plan_log", [](size_t mark) { return PlanLog::instance().stop(mark); });
  module.def("set_rerouting", set_rerouting);
  py::class_<RouteLog::Snapshot>(module, "RouteSnapshot", py::module_local())
      .def("rows", &RouteLog::Snapshot::rows);
  module.def("route_snapshot", [] { return RouteLog::instance().snapshot(); });
  bind_thresholds(module);
}

}  // namespace paddle_ops
