#include "conebeam/live.hpp"
#include "conebeam/options.hpp"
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

class Live {
 public:
  Live(const Geometry& geometry, const Grid& grid, const ScanOptions& options,
       const std::optional<Exposure>& exposure)
      : fdk_(geometry, grid, options.fdk_options(), exposure) {}

  void push(const Borrowed& view) { fdk_.push(view.in().values); }

  nb::object finish(bool force) {
    if (result.is_valid() && !result.is_none()) return result;
    Volume volume = without_gil([&] { return fdk_.finish(force); });
    return result = nb::make_tuple(to_numpy(std::move(volume.voxels), volume.grid.size),
                                   Messages{fdk_.plan().notes, fdk_.report().warnings});
  }

  /// The voxels and the messages. Ctrl-C may interrupt their way to the user, so they are kept here
  /// until the package clears them.
  nb::object result;

 private:
  LiveFdk fdk_;
};

}  // namespace

void bind_methods(nb::module_& module) {
  const nb::arg any;
  const auto or_none = nb::arg().none();
  module.def("fdk", run_fdk, any, any, any, any, or_none, WithoutGil());
  module.def("solve_arrays", solve_arrays, any, any, any, any, any, or_none, or_none, WithoutGil());
  module.def("solve_scan", solve_scan, any, any, any, or_none, or_none);
  nb::class_<Live>(module, "Live")
      .def(nb::init<const Geometry&, const Grid&, const ScanOptions&,
                    const std::optional<Exposure>&>(),
           any, any, any, or_none, WithoutGil())
      .def("push", &Live::push, WithoutGil())
      .def("finish", &Live::finish)
      .def_rw("result", &Live::result, nb::arg().none());
}

}  // namespace conebeam::python
