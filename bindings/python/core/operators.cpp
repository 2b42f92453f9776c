#include "conebeam/fdk_operator.hpp"
#include "conebeam/options.hpp"
#include "conebeam/projector.hpp"
#include "core.hpp"

namespace conebeam::python {
namespace {

using MatrixEntries = std::vector<std::array<std::array<double, 4>, 3>>;

FdkOptions interruptible(const ScanOptions& options) {
  FdkOptions method = options.fdk_options();
  method.progress = progress_for(Py_None);
  return method;
}

Projector make_projector(const Geometry& geometry, const Grid& grid, const ScanOptions& options) {
  const FdkOptions method = interruptible(options);
  return without_gil([&] {
    return Projector(geometry, grid,
                     {method.device, method.threads, method.device_memory, method.progress,
                      method.memory, method.precision});
  });
}

FdkOperator make_fdk(const Geometry& geometry, const Grid& grid, const ScanOptions& options) {
  const FdkOptions method = interruptible(options);
  return without_gil([&] { return FdkOperator(geometry, grid, method); });
}

Geometry posed_by_entries(const Geometry& nominal, const Grid& grid, const MatrixEntries& entries) {
  const auto form = [](const auto& n) { return LinearForm{{n[0], n[1], n[2]}, n[3]}; };
  std::vector<ProjectionMatrix> matrices;
  matrices.reserve(entries.size());
  for (const auto& [column, row, depth] : entries) {
    matrices.push_back({form(column), form(row), form(depth)});
  }
  return posed_by(nominal, grid, matrices);
}

MatrixEntries matrix_gradient(const Projector& A, const Borrowed& volume, const Borrowed& weights,
                              Index batch) {
  const auto numbers = [](const LinearForm& form) {
    return std::array{form.gradient.x, form.gradient.y, form.gradient.z, form.offset};
  };
  MatrixEntries entries;
  for (const auto& [column, row, depth] : A.matrix_gradient(volume.in(), weights.in(), batch)) {
    entries.push_back({numbers(column), numbers(row), numbers(depth)});
  }
  return entries;
}

template <class Operator>
nb::class_<Operator> bind_operator(nb::module_& module, const char* name) {
  return nb::class_<Operator>(module, name)
      .def("warnings", &Operator::warnings)
      .def(
          "forward",
          [](const Operator& A, const Borrowed& in, const Borrowed& out, Index batch) {
            A.forward(in.in(), out.out(), batch);
          },
          WithoutGil())
      .def(
          "adjoint",
          [](const Operator& A, const Borrowed& in, const Borrowed& out, Index batch) {
            A.adjoint(in.in(), out.out(), batch);
          },
          WithoutGil());
}

}  // namespace

void bind_operators(nb::module_& module) {
  module.def("posed_by", posed_by_entries);
  bind_operator<Projector>(module, "Projector")
      .def(nb::new_(&make_projector))
      .def("with_geometry", &Projector::with_geometry, WithoutGil())
      .def("matrix_gradient", matrix_gradient, WithoutGil());
  bind_operator<FdkOperator>(module, "FdkOperator").def(nb::new_(&make_fdk));
}

}  // namespace conebeam::python
