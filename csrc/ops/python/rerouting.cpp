// What Python needs for rerouting.
#include "ops/python/bindings.h"
#include "ops/reroute/compiled.h"
#include "ops/reroute/levels.h"
#include "ops/reroute/torchs_time.h"

namespace paddle_ops::python {

void bind_rerouting(py::module_& module) {
  using namespace reroute;
  module.def("set_rerouting", set_rerouting);
  module.def("install_hooks", install_hooks);
  module.def("set_arbiter", set_arbiter);
  module.def("set_unwrapper", [](std::function<at::Tensor(at::Tensor)> given) { unwrap = given; });
  py::class_<RouteLog::Snapshot>(module, "RouteSnapshot", py::module_local())
      .def("rows", &RouteLog::Snapshot::rows);
  module.def("route_snapshot", [] { return RouteLog::instance().snapshot(); });

  module.attr("FUSED") = kFused;
  module.attr("TWINS") = define_twins();
  module.def("decline_in_graph", [](const std::string& op, const Tensors& operands,
                                    const std::string& equation, c10::Device device,
                                    bool is_transformed, bool is_dynamic, bool is_trained) {
    return decline_in_graph(op, operands, equation,
                            {device, is_transformed, /*is_compiled=*/true, is_dynamic, is_trained});
  });

  module.def("start_timing_torch", start_timing_torch);
  module.def("time_in_torch", [] {
    py::list rows;
    for (const auto& [name, spent] : time_in_torch())
      rows.append(py::make_tuple(spent.seconds, spent.calls, name));
    return rows;
  });
}

}  // namespace paddle_ops::python
