#include <atomic>
#include <future>

#include "conebeam/live.hpp"
#include "conebeam/options.hpp"
#include "conebeam/projector.hpp"
#include "core.hpp"

namespace conebeam::python {
namespace {

/// Notes and diagnostics.
using Messages = std::pair<std::vector<std::string>, std::vector<Diagnostic>>;

FdkOptions method_of(const ScanOptions& options, nb::handle progress) {
  FdkOptions method = options.fdk_options();
  method.progress = progress_for(progress);
  return method;
}

SolverOptions solver_of(const ScanOptions& options, nb::handle callback) {
  SolverOptions solver = options.solver_options();
  solver.on_iteration = iteration_hook_for(callback);
  return solver;
}

Messages run_fdk(const Scan& scan, const Grid& grid, const Borrowed& volume,
                 const ScanOptions& options, nb::handle progress) {
  const Fdk job(scan, grid, method_of(options, progress));
  return {job.plan().notes, job.run(volume.out()).warnings};
}

Messages solve_arrays(const Borrowed& views, const Geometry& geometry, const Grid& grid,
                      const Borrowed& volume, const ScanOptions& options, nb::handle progress,
                      nb::handle on_iteration) {
  const SolverReport report =
      iterate(views.in(), geometry, grid, volume.out(), solver_of(options, on_iteration),
              method_of(options, progress));
  return {report.notes, report.warnings};
}

std::pair<NumpyFloats, Messages> solve_scan(const Scan& scan, const Grid& grid,
                                            const ScanOptions& options, nb::handle progress,
                                            nb::handle on_iteration) {
  Solution solution = without_gil([&] {
    return iterate(scan, grid, solver_of(options, on_iteration), method_of(options, progress));
  });
  return {to_numpy(std::move(solution.volume.voxels), grid.size),
          {solution.report.notes, solution.report.warnings}};
}

Projector make_projector(const Geometry& geometry, const Grid& grid, const ScanOptions& options) {
  const FdkOptions method = method_of(options, Py_None);
  return without_gil([&] {
    return Projector(
        geometry, grid,
        {method.device, method.threads, method.device_memory, method.progress, method.memory});
  });
}

/// Its work is on another thread, which Python's signals do not reach.
class Live {
 public:
  Live(const Geometry& geometry, const Grid& grid, const ScanOptions& options,
       const std::optional<Exposure>& exposure)
      : fdk_(geometry, grid, cancellable(options.fdk_options()), exposure) {}

  void push(const Borrowed& view) { fdk_.push(view.in().values); }

  std::pair<NumpyFloats, Messages> finish() {
    Volume volume = without_gil([&] {
      auto result = std::async(std::launch::async, [&] { return fdk_.finish(); });
      try {
        while (result.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
          progress_for(Py_None)(0);
        }
      } catch (...) {
        cancelled_ = true;
        throw;
      }
      return result.get();
    });
    return {to_numpy(std::move(volume.voxels), volume.grid.size),
            {fdk_.plan().notes, fdk_.report().warnings}};
  }

 private:
  FdkOptions cancellable(FdkOptions options) {
    options.progress = [this](double) { return !cancelled_; };
    return options;
  }

  std::atomic<bool> cancelled_ = false;
  LiveFdk fdk_;
};

}  // namespace

void bind_methods(nb::module_& module) {
  const nb::arg any;
  const auto or_none = nb::arg().none();
  module.def("fdk", run_fdk, any, any, any, any, or_none, WithoutGil());
  module.def("solve_arrays", solve_arrays, any, any, any, any, any, or_none, or_none, WithoutGil());
  module.def("solve_scan", solve_scan, any, any, any, or_none, or_none);
  nb::class_<Projector>(module, "Projector")
      .def(nb::new_(&make_projector))
      .def("warnings", &Projector::warnings)
      .def(
          "forward",
          [](const Projector& A, const Borrowed& x, const Borrowed& y) {
            A.forward(x.in(), y.out());
          },
          WithoutGil())
      .def(
          "adjoint",
          [](const Projector& A, const Borrowed& y, const Borrowed& x) {
            A.adjoint(y.in(), x.out());
          },
          WithoutGil());
  nb::class_<Live>(module, "Live")
      .def(nb::init<const Geometry&, const Grid&, const ScanOptions&,
                    const std::optional<Exposure>&>(),
           any, any, any, or_none, WithoutGil())
      .def("push", &Live::push, WithoutGil())
      .def("finish", &Live::finish);
}

}  // namespace conebeam::python
