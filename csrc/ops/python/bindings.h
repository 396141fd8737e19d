// The parts of the private Python module.
#pragma once

#include <pybind11/functional.h>
#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

namespace paddle_ops::python {

void bind_declarations(py::module_& module);
void bind_rerouting(py::module_& module);
void bind_short_cuts(py::module_& module);

}  // namespace paddle_ops::python
