#include "conebeam/contours.hpp"
#include "conebeam/options.hpp"
#include "conebeam/output_file.hpp"
#include "conebeam/registration.hpp"
#include "conebeam/resample.hpp"
#include "conebeam/smoothing.hpp"
#include "conebeam/statistics.hpp"
#include "conebeam/stitch.hpp"
#include "conebeam/tools.hpp"
#include "conebeam/vessels.hpp"
#include "core.hpp"

namespace conebeam::python {
namespace {

using Source = std::optional<VolumeSource>;

Processor make_processor(const ScanOptions& options, nb::handle warn) {
  ProcessorOptions how = options.processor_options();
  how.progress = progress_for(Py_None);
  how.warn = [warn](const Diagnostic& warning) { with_gil([&] { warn(warning); }); };
  return Processor(std::move(how));
}

auto measure_values(const VolumeSource& volume, const Source& mask, const Source& against,
                    std::optional<std::array<Index, 6>> box, Index bins,
                    std::optional<std::array<double, 2>> range, std::vector<double> percentiles,
                    const Processor& processor) {
  StatisticsOptions options{
      .mask = mask, .against = against, .bins = bins, .percentiles = std::move(percentiles)};
  if (const auto& b = box)
    options.box = {{{(*b)[0], (*b)[1]}, {(*b)[2], (*b)[3]}, {(*b)[4], (*b)[5]}}};
  if (range) options.range = {(*range)[0], (*range)[1]};
  const Statistics s = statistics(volume, options, processor);
  const Comparison c = s.comparison.value_or(Comparison{NAN, NAN, NAN});
  return std::tuple{std::tuple{s.count, s.non_finite, s.min, s.max, s.mean, s.deviation, s.sum,
                               c.rmse, c.max_error, c.psnr, c.non_finite},
                    s.percentiles, s.histogram,
                    std::pair{s.histogram_range.low, s.histogram_range.high}};
}

void find_vessels(const VolumeSource& in, const Borrowed& out, const Borrowed* best,
                  std::vector<double> scales, bool dark, double alpha, double beta,
                  std::optional<double> gamma, const Processor& processor) {
  vesselness(in, out.out(), {std::move(scales), dark, alpha, beta, gamma},
             best != nullptr ? std::optional<VolumeTarget>(best->out()) : std::nullopt, processor);
}

void segment(const VolumeSource& in, const Borrowed& out, double low, double high, Index smallest) {
  Hysteresis hysteresis(in.grid().size, {low, high, smallest});
  const Index voxels = in.grid().slice_voxels();
  for (Index z = 0; z < in.grid().size[2]; ++z)
    hysteresis.write(z, in.array()->values.subspan(z * voxels, voxels));
  hysteresis.segment(out.out());
}

auto align(const VolumeSource& fixed, const VolumeSource& moving, const Source& fixed_mask,
           const Source& moving_mask, int model, std::optional<double> spacing, double bending,
           bool align_centers, const Transform* start, const Processor& processor) {
  Registration result =
      register_volumes(fixed, moving,
                       {Model(model), spacing, bending, align_centers, fixed_mask, moving_mask,
                        start != nullptr ? std::optional(*start) : std::nullopt},
                       processor);
  return std::tuple{std::move(result.transform), result.least_jacobian, result.notes,
                    result.warnings};
}

NumpyFloats read_contours(const std::filesystem::path& path, const Grid& grid,
                          const std::optional<std::string>& roi) {
  std::vector<float> labels(grid.voxels());
  without_gil([&] {
    const StructureSet set = read_structure_set(path);
    resample(label_map(roi ? set.only(*roi) : set, grid), grid, labels);
  });
  return to_numpy(std::move(labels), grid.size);
}

void bind_transform(nb::module_& module) {
  nb::class_<Transform>(module, "Transform")
      .def_static("read", read_transform)
      .def("save",
           [](const Transform& self, const std::filesystem::path& path) {
             OutputFile(path).commit(to_itk_text(self));
           })
      .def(
          "save_dicom",
          [](const Transform& self, const std::filesystem::path& path,
             const std::filesystem::path& fixed, const std::filesystem::path& moving) {
            const std::array series{open_images(fixed), open_images(moving)};
            for (const auto& images : series) check_output(path, images->files());
            OutputFile(path).commit(to_spatial_registration(self, *series[0], *series[1]));
          },
          WithoutGil())
      .def("rigid",
           [](const Transform& self) -> std::optional<std::array<std::array<double, 3>, 3>> {
             const auto motion = rigid_motion(self);
             if (!motion) return {};
             const auto triple = [](Vec3 v) { return std::array{v.x, v.y, v.z}; };
             return std::array{triple(motion->center), triple(motion->pose.shift),
                               triple(motion->pose.turn)};
           })
      .def("grid", [](const Transform& self) { return self.fixed; })
      .def("moving_grid", [](const Transform& self) { return self.moving; })
      .def(
          "inverse_points",
          [](const Transform& self, std::vector<std::array<double, 3>> points,
             const Processor& processor) {
            std::vector<Vec3> given;
            given.reserve(points.size());
            for (const auto& [x, y, z] : points) given.push_back({x, y, z});
            points.clear();
            for (const auto [x, y, z] : inverse_points(self, given, processor))
              points.push_back({x, y, z});
            return points;
          },
          WithoutGil())
      .def(
          "jacobian",
          [](const Transform& self, const Grid& grid, const Borrowed& out,
             const Processor& processor) {
            jacobian_determinant(self, grid, out.out(), processor);
          },
          WithoutGil())
      .def("points",
           [](const Transform& self, std::vector<std::array<double, 3>> points) {
             for (auto& point : points) {
               const Vec3 moved = self({point[0], point[1], point[2]});
               point = {moved.x, moved.y, moved.z};
             }
             return points;
           })
      .def("field",
           [](const Transform& self, const Grid& grid, const Processor& processor) {
             return to_numpy(without_gil([&] { return displacement_field(self, grid, processor); }),
                             {grid.size[0], grid.size[1], 3 * grid.size[2]});
           })
      .def(
          "warp",
          [](const Transform& self, const VolumeSource& moving, const Grid& grid,
             const Borrowed& out, bool labels, float outside, bool inverse,
             const Processor& processor) {
            warp(moving, self, grid, out.out(), {labels, outside, inverse}, processor);
          },
          WithoutGil());
}

void bind_stitcher(nb::module_& module) {
  nb::class_<Stitcher>(module, "Stitcher")
      .def(nb::init<std::vector<VolumeSource>, const Processor&>(), WithoutGil())
      .def("grid", [](const Stitcher& self) { return self.grid(); })
      .def("notes", &Stitcher::notes)
      .def("placements",
           [](const Stitcher& self) {
             nb::list found;
             for (const auto& [shift, turn, gain, offset, z_measured] : self.placements()) {
               found.append(std::tuple{std::tuple{shift.x, shift.y, shift.z}, turn, gain, offset,
                                       z_measured});
             }
             return found;
           })
      .def(
          "write", [](const Stitcher& self, const Borrowed& out) { self.write(out.out()); },
          WithoutGil());
}

}  // namespace

void bind_operations(nb::module_& module) {
  const nb::arg any;
  const auto or_none = nb::arg().none();
  nb::class_<Processor>(module, "Processor").def(nb::new_(&make_processor));
  nb::class_<VolumeSource>(module, "Source")
      .def(
          "__init__",
          [](VolumeSource* self, const Borrowed& voxels, const Grid& grid, std::string name) {
            new (self) VolumeSource(voxels.in(), grid);
            self->name = std::move(name);
          },
          nb::keep_alive<1, 2>());
  module.def(
      "smooth",
      [](const VolumeSource& in, const Borrowed& out, const ScanOptions& how,
         const Processor& processor) {
        smooth(in, out.out(), how.smoothing().value_or(Smoothing{}), processor);
      },
      WithoutGil());
  module.def("statistics", measure_values, any, or_none, or_none, or_none, any, or_none, any, any,
             WithoutGil());
  module.def("vesselness", find_vessels, any, any, or_none, any, any, any, any, or_none, any,
             WithoutGil());
  module.def("segment", segment, WithoutGil());
  module.def("read_contours", read_contours, any, any, or_none);
  bind_transform(module);
  bind_stitcher(module);
  module.def("register", align, any, any, or_none, or_none, any, or_none, any, any, or_none, any,
             WithoutGil());
}

}  // namespace conebeam::python
