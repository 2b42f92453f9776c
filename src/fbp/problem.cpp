#include "fbp/problem.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "device/plate_rows.hpp"
#include "fbp/preparation.hpp"
#include "fbp/ramp.hpp"
#include "fbp/redundancy.hpp"
#include "fbp/weights.hpp"
#include "geometry/footprint.hpp"
#include "geometry/orbit_fit.hpp"
#include "scan/checks.hpp"
#include "views/detector_rows.hpp"

namespace conebeam {
namespace {

/// Together with a table of two equal values, these coefficients weight every pixel by that value.
constexpr RayWeights uniform{.fan_denominator = {0, 0, 1}, .ray_x = {0, 0, 1}};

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

/// The part of a job that runs the row program at the end of a chain.
FdkJob job_after(const StageChain& chain, const Grid& grid, const FdkOptions& options) {
  const RowProgram& program = chain.program();
  return {.size = grid.size,
          .detector = program.detector,
          .sample = program.sample,
          .lights = program.lights,
          .corrections = program.corrections,
          .precision = options.precision,
          .kernel = options.kernel};
}

/// Prefiltered views take the same path through a device as any others. They get an identity
/// filter, and one weight per view that compensates for the scale of its matrix.
FdkProblem pose_backprojection(const Scan& scan, const Grid& grid, Range slices,
                               const FdkOptions& options) {
  if (scan.exposure) throw InputError("prefiltered views cannot have a flat or a dark");
  const Geometry& geometry = scan.geometry;
  double distances = 0;
  for (const View& view : geometry.views()) distances += norm(view.source - grid.center);
  const double depth_unit = geometry.parallel() ? 1 : distances / double(geometry.view_count());

  std::vector<float> gains;
  for (const View& view : geometry.views()) {
    gains.push_back(float(std::pow(view.scale * depth_unit, -2)));
  }
  StageChain chain(scan, {}, nullptr);
  FdkJob job = job_after(chain, grid, options);
  job.weights.assign(gains.size(), uniform);
  job.table_length = 2;
  job.filtered_columns = job.detector.columns;
  job.response = identity_response(job.detector.columns);
  job.matrices = voxel_matrices(geometry, grid, 0, depth_unit);
  std::vector<Range> slice_rows = rows_of_slices(job.matrices, grid.size, job.detector.rows);
  return {.chain = std::move(chain),
          .job = std::move(job),
          .fill_table = [gains = std::move(gains)](
                            Index view,
                            std::span<float> table) { std::ranges::fill(table, gains[view]); },
          .depth_unit = depth_unit,
          .slices = slices,
          .slice_rows = std::move(slice_rows)};
}

/// Sets the columns that the job filters, with room for any extension, and the ramp's response.
void plan_filter(FdkJob& job, const StageChain& chain, const Orbit& orbit,
                 const FdkOptions& options) {
  const Range seen = filtered_columns(chain.geometry, orbit);
  const Range columns{std::min<Index>(seen.begin, -job.corrections.before),
                      std::max(seen.end, job.detector.columns + job.corrections.after)};
  Index ramp_columns = chain.program().ramp_columns;
  if (ramp_columns == 0) ramp_columns = columns.size();
  // On a displaced detector, the filtered columns may reach past the short side's mirror image.
  if (columns.size() > 2 * ramp_columns) ramp_columns *= 2;
  job.left_margin = -columns.begin;
  job.filtered_columns = columns.size();
  job.response = ramp_response(ramp_columns, options.filter, options.cutoff);
  if (RowCorrections& how = job.corrections; how.extension == plate_extension) {
    how.first = int(columns.begin);
    how.last = int(columns.end - 1);
    how.before = int(job.left_margin);
    how.after = int(std::ssize(job.response) - job.left_margin - job.detector.columns);
  }
}

}  // namespace

View as_filtered(View view, Index left_margin, double depth_unit) {
  view.scale = 1 / depth_unit;
  view.first_pixel = view.pixel(-double(left_margin), 0);
  return view;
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

  if (scan.geometry.curved() && analyse_orbit(scan.geometry).sideways) {
    throw InputError(
        "the detector is curved along the rotation axis, and not around it, which FDK cannot "
        "reconstruct; use 'conebeam iterate'");
  }
  auto [changed, orbit, corrections, notes, warnings, truncated] =
      prepare_for_filter(scan, options.corrections);
  const Scan& upright = changed ? *changed : scan;
  StageChain chain(upright, corrections, &orbit);
  notes.insert(notes.end(), chain.notes.begin(), chain.notes.end());
  warnings.insert(warnings.begin(), scan.doubts.begin(), scan.doubts.end());

  std::shared_ptr<HelicalProblem> helix;
  if (orbit.path == OrbitPath::helix) {
    helix = std::make_shared<HelicalProblem>(upright.geometry, orbit, grid);
    if (const auto doubt = helix->doubt_of_lost_part(upright, orbit)) warnings.push_back(*doubt);
  }

  // An orbit with a doubt defines no field of view, so a forced job keeps all of its voxels.
  std::optional<OutsideFill> fill;
  bool outside = !meets_field(grid, orbit);
  if (!outside && !options.keep_outside && doubts_among(orbit.warnings).empty()) {
    const FieldOfView field =
        helix ? helix->field_of_view(orbit) : FieldOfView(upright.geometry, orbit);
    if (helix) helix->confine(orbit.field_radius);
    outside = !field.meets(grid);
    if (!outside && !field.contains(grid)) {
      fill = {field, grid};
      notes.emplace_back(
          "voxels outside the field of view are set to air; --keep-outside keeps them");
    }
  }
  if (outside) {
    warnings.push_back({"the grid lies outside the field of view",
                        "check --center, --size and --voxel", Severity::doubt});
  }

  const Geometry& geometry = chain.geometry;
  const double depth_unit = geometry.parallel() ? 1 : orbit.source_axis;
  FdkWeights weights(geometry, orbit, depth_unit,
                     helix ? helix->shares() : circular_shares(upright.geometry, orbit));
  FdkJob job = job_after(chain, grid, options);
  for (Index view = 0; view < geometry.view_count(); ++view) {
    job.weights.push_back(weights.coefficients(view));
  }
  job.table_length = weights.table_length();
  if (helix) job.helix = helix->voxel_weights(geometry, grid);
  plan_filter(job, chain, orbit, options);
  job.matrices = voxel_matrices(geometry, grid, job.left_margin, depth_unit);
  if (fill) {
    const auto [x, y] = fill->field.enclosing_cylinder();
    const ProjectionMatrix across = in_voxels({.column = x, .row = y}, grid);
    job.wanted = {across.column, across.row};
  }
  std::vector<Range> slice_rows = helix
                                      ? std::vector(grid.size[2], Range{0, job.detector.rows})
                                      : rows_of_slices(job.matrices, grid.size, job.detector.rows);
  return {orbit,
          std::move(chain),
          std::move(job),
          [weights = std::move(weights)](Index view, std::span<float> table) {
            weights.fill_table(view, table);
          },
          depth_unit,
          slices,
          std::move(slice_rows),
          std::move(notes),
          std::move(warnings),
          fill,
          std::move(helix)};
}

}  // namespace conebeam
