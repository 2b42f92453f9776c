#include "fbp/problem.hpp"

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "fbp/corrections.hpp"
#include "fbp/exposure.hpp"
#include "fbp/mounting.hpp"
#include "fbp/ramp.hpp"
#include "fbp/weights.hpp"
#include "geometry/footprint.hpp"

namespace conebeam {
namespace {

/// With a table of two equal values, it weights every pixel by that value.
constexpr RayWeights uniform{.fan_denominator = {0, 0, 1}, .ray_x = {0, 0, 1}};

const DeviceSource* device_source(const Scan& scan) {
  return dynamic_cast<const DeviceSource*>(scan.projections.get());
}

/// The columns that a displaced detector would need to see its whole field in every view. The
/// filter spreads each row over them all, and dropping the part beyond the short side would leave
/// a bright rim.
Range filtered_columns(const Geometry& geometry, const Orbit& orbit) {
  const Index columns = geometry.detector().columns;
  if (orbit.coverage != Coverage::offset) return {0, columns};
  double low = 0;
  auto high = double(columns - 1);
  for (const View& view : geometry.views()) {
    const ViewFrame frame(view, {orbit.axis, orbit.center});
    const ProjectionMatrix matrix = view.matrix();
    const double sine = view.parallel ? 0 : std::min(orbit.field_radius / frame.radius, 0.99);
    for (const double side : {-1, 1}) {
      // Where a ray grazes the field.
      const Vec3 way = sine * frame.outward + side * std::sqrt(1 - sine * sine) * frame.tangent;
      const Vec3 point = orbit.field_center + orbit.field_radius * way;
      const double column = matrix.column(point) / matrix.depth(point);
      low = std::min(low, column);
      high = std::max(high, column);
    }
  }
  // The slack allows for the spread of a rolled detector's rows.
  const double slack = 1 + geometry.detector().middle_row() *
                               std::tan(radians(std::min(orbit.roll, max_filtered_roll)));
  const auto limit = double(2 * columns);
  return {Index(std::max(std::floor(low - slack), -limit)),
          Index(std::min(std::ceil(high + slack), 2 * limit)) + 1};
}

std::vector<ProjectionMatrix> voxel_matrices(const Geometry& geometry, const Grid& grid,
                                             Index left_margin, double depth_unit) {
  const Vec3 last{double(grid.size[0] - 1), double(grid.size[1] - 1), double(grid.size[2] - 1)};
  std::vector<ProjectionMatrix> matrices;
  matrices.reserve(geometry.views().size());
  for (const View& view : geometry.views()) {
    matrices.push_back(in_voxels(as_filtered(view, left_margin, depth_unit).matrix(), grid));
    if (!(values_over(matrices.back().depth, {}, last).low > 1e-3)) {
      throw InputError(fmt::format(
          "the grid ({:.4g} x {:.4g} mm across) reaches the source, which circles {:.4g} mm from "
          "the axis: check the size, voxel and center",
          double(grid.size[0]) * grid.voxel.x, double(grid.size[1]) * grid.voxel.y, depth_unit));
    }
  }
  return matrices;
}

bool meets_field(const Grid& grid, const Orbit& orbit) {
  const Vec3 diagonal = grid.center - grid.origin();
  const RotationAxis axis{orbit.axis, orbit.center};
  const LinearForm height =
      in_voxels({.depth = {orbit.axis, -dot(orbit.axis, orbit.field_center)}}, grid).depth;
  const ValueRange heights = values_over(
      height, {}, {double(grid.size[0] - 1), double(grid.size[1] - 1), double(grid.size[2] - 1)});
  return heights.low <= 0.5 * orbit.field_height && heights.high >= -0.5 * orbit.field_height &&
         norm(axis.across(grid.center - orbit.center)) <=
             orbit.field_radius + norm(axis.across(diagonal));
}

/// Prefiltered views take the same path through a device as any others, with a filter that changes
/// nothing, and one weight for each view that makes up for the scale of its matrix.
FdkProblem pose_backprojection(const Scan& scan, const Grid& grid, Range slices,
                               const FdkOptions& options) {
  if (scan.exposure) throw InputError("prefiltered views cannot have a flat or a dark");
  const Geometry& geometry = scan.geometry;
  const Detector detector = geometry.detector();
  double distances = 0;
  for (const View& view : geometry.views()) distances += norm(view.source - grid.center);
  const double depth_unit = geometry.parallel() ? 1 : distances / double(geometry.view_count());

  std::vector<float> gains;
  for (const View& view : geometry.views()) {
    gains.push_back(float(std::pow(view.scale * depth_unit, -2)));
  }
  FdkJob job{.size = grid.size,
             .detector = detector,
             .sample = scan.projections->layout().sample,
             .weights = std::vector(gains.size(), uniform),
             .table_length = 2,
             .filtered_columns = detector.columns,
             .response = identity_response(detector.columns),
             .matrices = voxel_matrices(geometry, grid, 0, depth_unit),
             .precision = options.precision,
             .kernel = options.kernel};
  std::vector<Range> slice_rows = rows_of_slices(job.matrices, grid.size, detector.rows);
  return {.scan = scan,
          .fill_table = [gains = std::move(gains)](
                            Index view,
                            std::span<float> table) { std::ranges::fill(table, gains[view]); },
          .job = std::move(job),
          .depth_unit = depth_unit,
          .slices = slices,
          .slice_rows = std::move(slice_rows),
          .measured_pixels = detector.pixels(),
          .on_device = device_source(scan)};
}

}  // namespace

void validate(const Scan& scan) {
  if (!scan.projections) throw InputError("the scan has no projections");
  const SourceLayout layout = scan.projections->layout();
  const Detector detector = scan.geometry.detector();
  if (layout.views != scan.geometry.view_count() || layout.detector != detector) {
    throw InputError(fmt::format(
        "the projections are {} views of {} x {} pixels, but the geometry has {} of {} x {}",
        layout.views, layout.detector.columns, layout.detector.rows, scan.geometry.view_count(),
        detector.columns, detector.rows));
  }
  if (scan.exposure) validate(*scan.exposure, detector, layout.views);
}

View as_filtered(View view, Index left_margin, double depth_unit) {
  view.scale = 1 / depth_unit;
  view.first_pixel = view.pixel(-double(left_margin), 0);
  return view;
}

Index FdkProblem::chunk_bytes(Index views, Index rows) const {
  return views * (job.table_length * Index{sizeof(float)} +
                  rows * job.detector.columns * sample_bytes(job.sample));
}

Chunk FdkProblem::read_chunk(Range views, Range rows, std::byte* memory, bool in_place) const {
  const Index view_bytes = rows.size() * job.detector.columns * sample_bytes(job.sample);
  const std::span tables(reinterpret_cast<float*>(memory), views.size() * job.table_length);
  tbb::parallel_for(Index{0}, views.size(), [&](Index k) {
    fill_table(views.begin + k, tables.subspan(k * job.table_length, job.table_length));
    if (in_place) return;
    scan.projections->read(
        views.begin + k, rows,
        {memory + tables.size_bytes() + k * view_bytes, std::size_t(view_bytes)});
  });
  const auto* samples =
      in_place ? reinterpret_cast<const std::byte*>(on_device->row(views.begin, rows.begin))
               : memory + tables.size_bytes();
  return {views,
          {samples, std::size_t(views.size() * view_bytes)},
          tables,
          in_place ? job.detector.pixels() * Index{sizeof(float)} : 0};
}

FdkProblem pose_reading(const Scan& scan, Corrections corrections, Range rows) {
  validate(scan);
  corrections.truncation = false;
  corrections.mirror_pad = 0;
  validate(corrections, {});
  const Geometry& geometry = scan.geometry;
  const Detector detector = geometry.detector();
  FdkJob job{.size = {1, 1, 1},
             .detector = detector,
             .sample = scan.projections->layout().sample,
             .table_length = 2,
             .corrections = plan_rows(corrections, geometry, {}, {0, detector.columns}).corrections,
             .matrices = std::vector<ProjectionMatrix>(geometry.view_count())};
  for (const ViewLight& light : view_lights(scan.exposure, geometry.view_count())) {
    job.weights.emplace_back(uniform).light = light;
  }
  // A survey samples the views evenly by angle. Here their order stands in for it.
  return {.orbit = {.angles = even_angles(geometry.view_count())},
          .scan = scan,
          .fill_table = [](Index, std::span<float> table) { std::ranges::fill(table, 1); },
          .job = std::move(job),
          .slices = {0, 1},
          .slice_rows = {rows},
          .corrections = corrections};
}

FdkProblem pose_problem(const Scan& scan, const Grid& grid, const FdkOptions& options) {
  validate(scan);
  validate(grid);
  if (!(options.cutoff > 0 && options.cutoff <= 1)) {
    throw InputError(
        fmt::format("the filter's cutoff must be above 0 and at most 1, not {}", options.cutoff));
  }
  const Range slices = options.slices.value_or(Range{0, grid.size[2]});
  if (slices.empty() || slices.begin < 0 || slices.end > grid.size[2]) {
    throw InputError(fmt::format("slices {} to {} are no part of a grid of {}", slices.begin,
                                 slices.end, grid.size[2]));
  }
  if (options.prefiltered) return pose_backprojection(scan, grid, slices, options);

  const Orbit orbit = analyse_orbit(scan.geometry);
  if (orbit.refusal) throw InputError(*orbit.refusal);
  validate(options.corrections, orbit);

  std::vector<std::string> notes;
  LevelledScan mounted{orbit.sideways ? turned(scan) : scan, {}};
  if (orbit.sideways) {
    notes.emplace_back("the source moves along the image's columns, so each view is turned");
  }
  std::shared_ptr<const TruncationWatch> watch;
  // Watching views on a card would mean copying them from it.
  if (!options.corrections.truncation && options.corrections.mirror_pad == 0 &&
      !device_source(scan)) {
    mounted.scan.projections = watch =
        std::make_shared<TruncationWatch>(mounted.scan, outer_ends(mounted.scan.geometry, orbit));
  }
  if (orbit.roll > max_filtered_roll) {
    mounted = levelled(mounted.scan, orbit.axis);
    notes.push_back(fmt::format(
        "the detector is rolled by up to {:.1f} degrees, so each view is resampled", orbit.roll));
  }
  std::vector<Diagnostic> warnings = orbit.warnings;
  if (!meets_field(grid, orbit)) {
    warnings.push_back({"the grid lies outside the field of view",
                        "check --center, --size and --voxel", Severity::doubt});
  }

  const Geometry& geometry = mounted.scan.geometry;
  const double depth_unit = geometry.parallel() ? 1 : orbit.source_axis;
  FdkWeights weights(geometry, orbit, depth_unit);
  const auto [corrections, columns, ramp_columns] =
      plan_rows(options.corrections, geometry, orbit, filtered_columns(geometry, orbit));
  FdkJob job{.size = grid.size,
             .detector = geometry.detector(),
             .sample = mounted.scan.projections->layout().sample,
             .table_length = weights.table_length(),
             .corrections = corrections,
             .left_margin = -columns.begin,
             .filtered_columns = columns.size(),
             .response = ramp_response(ramp_columns, options.filter, options.cutoff),
             .matrices = voxel_matrices(geometry, grid, -columns.begin, depth_unit),
             .precision = options.precision,
             .kernel = options.kernel};
  const std::vector<ViewLight> lights = view_lights(mounted.scan.exposure, geometry.view_count());
  for (Index view = 0; view < geometry.view_count(); ++view) {
    job.weights.emplace_back(weights.coefficients(view)).light = lights[view];
  }
  std::vector<Range> slice_rows = rows_of_slices(job.matrices, grid.size, job.detector.rows);
  const DeviceSource* on_device = device_source(mounted.scan);
  return {orbit,
          std::move(mounted.scan),
          [weights = std::move(weights)](Index view, std::span<float> table) {
            weights.fill_table(view, table);
          },
          std::move(job),
          depth_unit,
          slices,
          std::move(slice_rows),
          scan.geometry.detector().pixels(),
          std::move(mounted.bad_pixels),
          std::move(notes),
          std::move(warnings),
          options.corrections,
          std::move(watch),
          on_device};
}

}  // namespace conebeam
