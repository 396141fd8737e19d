// Reading and changing the thresholds from Python, and seeing what they plan.
#pragma once

#include <ATen/Parallel.h>
#include <pybind11/stl.h>

#include <map>

#include "ops/thresholds.h"
#include "plan/contraction/planner.h"
#include "plan/contraction/table.h"

namespace paddle_ops {

inline std::map<std::string, int64_t*> thresholds_by_name(const std::string& device) {
  DeviceThresholds& all = stored_thresholds(c10::Device(device));
  std::map<std::string, int64_t*> members;
  for (const auto* set :
       {&all.hardware.by_name, &all.contraction.by_name, &all.linalg.by_name, &all.map.by_name})
    members.insert(set->begin(), set->end());
  return members;
}

// The row and the plan that a device would choose for these sizes and strides of x, y and the
// result. Nothing runs, so the device need not exist.
inline std::pair<std::string, std::string> plan_contraction(
    const std::string& device, const std::string& dtype,
    const std::vector<std::array<int64_t, 4>>& axes, const std::map<std::string, bool>& flags) {
  contraction::Problem problem;
  int number = 0;
  while (number < kDTypes && dtype != info(DType{number}).name) ++number;
  TORCH_CHECK_VALUE(number < kDTypes, "plan_contraction: no kernel takes the dtype ", dtype);
  problem.dtype = DType{number};
  problem.is_aligned[0] = flags.at("x_is_aligned"),
  problem.is_aligned[1] = flags.at("y_is_aligned");
  problem.is_of_matrices = flags.at("is_of_matrices"),
  problem.allows_tf32 = flags.at("allows_tf32");
  problem.threads = at::get_num_threads();
  for (const auto& [size, x, y, out] : axes)
    TORCH_CHECK_VALUE(size > 0 && problem.add({size, {x, y, out}}),
                      "plan_contraction: there is an empty axis, or more than a plan holds");
  const auto plan = contraction::plan(problem, stored_thresholds(c10::Device(device)).contraction);
  return {plan.row, describe(plan)};
}

// The names of its rows, and then of its substitutes.
inline std::vector<std::string> contraction_table(const std::string& device) {
  const auto& table =
      contraction::table_for(stored_thresholds(c10::Device(device)).hardware.backend);
  std::vector<std::string> names;
  for (const auto& row : table.rows) names.push_back(row.name);
  for (const auto& row : table.substitutes)
    names.push_back(c10::str(name_of(row.kernel), " instead of ", name_of(row.instead_of)));
  return names;
}

inline void bind_thresholds(pybind11::module_& module) {
  module.def("limits", [](const std::string& device) {
    std::map<std::string, int64_t> values;
    for (const auto& [name, member] : thresholds_by_name(device)) values[name] = *member;
    return values;
  });
  module.def("set_limits",
             [](const std::string& device, const std::map<std::string, int64_t>& values) {
               const auto members = thresholds_by_name(device);
               for (const auto& [name, value] : values) *members.at(name) = value;
             });
  // It must be the one whose kernels will run, since some of those need vectors.
  module.def("plan_for_instruction_set", [](const std::string& name) {
    stored_thresholds(c10::kCPU).hardware.vector_bytes = vector_bytes_of(name);
  });
  // For tests, which plan for GPUs that the machine lacks.
  module.def("imagine_gpu", [](const std::string& device, int capability, int shared_bytes) {
    Hardware& gpu = stored_thresholds(c10::Device(device)).hardware;
    gpu.compute_capability = capability, gpu.shared_bytes = shared_bytes;
    gpu.multiprocessors = 132;
  });
  module.def("imitate_gpu", [](bool imitates) { cpu_imitates_gpu = imitates; });
  module.def("plan_contraction", plan_contraction);
  module.def("contraction_table", contraction_table);
}

}  // namespace paddle_ops
