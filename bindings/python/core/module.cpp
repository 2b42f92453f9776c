#include "conebeam/devices.hpp"
#include "conebeam/error.hpp"
#include "core.hpp"

// NOLINTNEXTLINE(performance-unnecessary-value-param)
NB_MODULE(_core, module) {
  using namespace conebeam;
  using namespace conebeam::python;
  module.attr("version") = CONEBEAM_VERSION;
  watch_process();

  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  const nb::exception<InputError> input_error(module, "InputError",
                                              nb::make_tuple(error, nb::handle(PyExc_ValueError)));
  const nb::exception<Cancelled> cancelled(module, "Cancelled", error);

  nb::class_<Borrowed>(module, "Borrowed")
      .def(
          "__init__",
          [](Borrowed* self, Floats array, std::string device, std::uintptr_t stream) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            auto* const handle = reinterpret_cast<void*>(stream);
            new (self) Borrowed{std::move(array), {std::move(device), handle}};
          },
          nb::arg("array").noconvert(), nb::arg("device"), nb::arg("stream"))
      .def("wait", [](const Borrowed& self) { wait(self.place); }, WithoutGil());

  module.def(
      "devices",
      [] {
        std::vector<std::tuple<std::string, std::string, Index>> found;
        for (const DeviceInfo& device : list_devices().devices) {
          found.emplace_back(device.name, device.description, device.memory);
        }
        return found;
      },
      WithoutGil());

  bind_geometry(module);
  bind_scans(module);
  bind_methods(module);
  bind_operators(module);
  bind_jobs(module);
  bind_operations(module);
}
