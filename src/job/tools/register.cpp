// conebeam register, and conebeam warp.

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "conebeam/registration.hpp"
#include "conebeam/statistics.hpp"
#include "conebeam/tools.hpp"
#include "io/text.hpp"
#include "job/report_json.hpp"
#include "job/tools/volume_context.hpp"

namespace conebeam {
namespace {

void append_to(OutputFile& file, const auto& bytes) {
  file.append(std::as_bytes(std::span(bytes)));
}

WarpOptions linear_warp(const job::VolumeContext& context, const VolumeSource& volume) {
  return {.outside = job::outside_value(context, volume, false, {})};
}

/// Fills the contours of an RTSTRUCT into the grid that they were drawn on, if the transform holds
/// it, and otherwise into one that is as fine as the output's.
std::shared_ptr<const ImageStack> contour_labels(job::VolumeContext& context, const WarpJob& job,
                                                 const Transform& transform, const Grid& output) {
  const StructureSet set = context.open_structures(
      job.input, job.roi, job.inverse ? transform.fixed_frame : transform.moving_frame);
  if (set.structures.size() > 1) {
    std::vector<std::string> labels;
    labels.reserve(set.structures.size());
    for (const Structure& s : set.structures)
      labels.push_back(fmt::format("{} is {}", s.number, excerpt(s.name)));
    context.monitor().note(
        fmt::format("label {}; smaller structures cover larger ones, and --roi takes one alone",
                    fmt::join(labels, ", ")));
  }
  const std::optional<Grid>& drawn_on = job.inverse ? transform.fixed : transform.moving;
  if (drawn_on && norm(cross(set.normal, drawn_on->axes[2])) < 1e-3)
    return label_map(set, *drawn_on);
  return label_map(set,
                   grid_around(set, std::min({output.voxel.x, output.voxel.y, output.voxel.z})));
}

Volume warped(const VolumeSource& moving, const Transform& transform, const Grid& grid,
              const WarpOptions& options, const Processor& processor) {
  Volume volume{grid, std::vector<float>(grid.voxels())};
  warp(moving, transform, grid, volume.voxels, options, processor);
  return volume;
}

}  // namespace

RegisterOutcome run(const RegisterJob& job, const JobHooks& hooks) {
  const auto started = std::chrono::steady_clock::now();
  job::VolumeContext context(job.options, hooks);
  const Processor& processor = context.processor();
  const auto fixed_images = context.open_placed(job.fixed);
  const VolumeSource fixed = fixed_images;
  const auto moving_images = context.open_placed(job.moving);
  const VolumeSource moving = moving_images;
  const Grid& grid = fixed.grid();
  RegistrationOptions options = job.method;
  if (job.fixed_mask) options.fixed_mask = context.open(*job.fixed_mask);
  if (job.moving_mask) options.moving_mask = context.open(*job.moving_mask);
  if (job.start) {
    options.start = read_transform(*job.start);
    context.protect(*job.start);
  }

  VolumeFile& output =
      context.add_volume("--output", job.output, grid,
                         context.like(moving_images, job.output, fixed_images->info().frame));
  const auto file = [&](const char* option, const std::optional<std::string>& path) {
    return path ? &context.add_file(option, *path) : nullptr;
  };
  const auto& path = job.field;
  VolumeFile* field =
      path ? &context.add("--field", *path, [&] { return create_field(*path, grid); }) : nullptr;
  VolumeFile* jacobian =
      job.jacobian ? &context.add_volume("--jacobian", *job.jacobian, grid) : nullptr;
  OutputFile* transform_file = file("--transform", job.transform);
  OutputFile* preview = file("--preview", job.preview);
  OutputFile* spatial = file("--spatial-registration", job.spatial_registration);
  const auto spatial_bytes = [&](const Transform& transform) {
    return concerning("--spatial-registration", [&] {
      if (options.model != Model::rigid) throw InputError("needs --model rigid");
      return to_spatial_registration(transform, *fixed_images, *moving_images);
    });
  };
  if (spatial != nullptr) spatial_bytes({});  // Whatever is wrong with the series is refused now.
  Registration result;
  if (job.report) {
    context.add_text("--report", *job.report, [&] {
      const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - started;
      return job::registration_json(result, context.monitor(), wall.count());
    });
  }

  // The preview holds three volumes, and the field as much, beside a warp's own two, its slab and
  // the transform.
  if (preview != nullptr || field != nullptr) {
    const Index floats = 5 * grid.voxels() + moving.grid().voxels() + 5 * grid.slice_voxels();
    context.require_memory(floats * Index{sizeof(float)} + moving.working_bytes);
  }
  result = register_volumes(fixed, moving, options, processor);
  context.monitor().add(result.notes, result.warnings);
  result.transform.fixed_frame = fixed_images->info().frame;
  result.transform.moving_frame = moving_images->info().frame;
  if (spatial != nullptr) append_to(*spatial, spatial_bytes(result.transform));
  const WarpOptions how = linear_warp(context, moving);
  warp(moving, result.transform, grid, output, how, processor);
  if (field != nullptr)
    write_field(*field, grid, displacement_field(result.transform, grid, processor));
  if (jacobian != nullptr) jacobian_determinant(result.transform, grid, *jacobian, processor);
  if (transform_file != nullptr) append_to(*transform_file, to_itk_text(result.transform));
  if (preview != nullptr) {
    Transform start = options.start.value_or(Transform{});
    for (int i = 0; i < 3 && options.align_centers; ++i)
      start.affine.rows[i].offset = moving.grid().center[i] - grid.center[i];
    append_to(*preview, overlay_png(warped(fixed, {}, grid, linear_warp(context, fixed), processor),
                                    warped(moving, start, grid, how, processor),
                                    warped(moving, result.transform, grid, how, processor)));
  }
  Written files = context.commit();
  return {std::move(result), std::move(files)};
}

Written run(const WarpJob& job, const JobHooks& hooks) {
  job::VolumeContext context(job.options, hooks);
  const Transform transform = read_transform(job.transform);
  context.protect(job.transform);
  // Parsing holds the text, and a place and a double for each number in it.
  context.require_memory(std::ssize(transform.coefficients) * 56);
  if (job.points) {
    context.protect(job.input);
    const bool commas = lower(std::filesystem::path(job.output).extension().string()) == ".csv";
    std::string text = commas ? "x,y,z\n" : "";
    std::vector<Vec3> points = read_points(job.input);
    if (job.inverse) {
      points = inverse_points(transform, points, context.processor());
    } else {
      std::ranges::transform(points, points.begin(), std::cref(transform));
    }
    for (const auto [x, y, z] : points) {
      text += fmt::format("{:.9g}\n", fmt::join(std::array{x, y, z}, commas ? "," : " "));
    }
    append_to(context.add_file("--output", job.output), text);
    return context.commit();
  }
  const std::optional<Grid>& stored = job.inverse ? transform.moving : transform.fixed;
  if (!job.like && !stored) {
    throw InputError(fmt::format("{} does not hold the {} volume's grid; name that with --like",
                                 job.transform, job.inverse ? "moving" : "fixed"));
  }
  const std::optional<ImageInfo> named =
      job.like ? std::optional(context.info_of(*job.like)) : std::nullopt;
  const Grid grid = named ? named->grid() : *stored;
  // Any grid of the output lies in the frame that the transform leads to.
  PatientFrame frame = job.inverse ? transform.moving_frame : transform.fixed_frame;
  if (named && !named->frame.uid.empty()) {
    if (!frame.uid.empty() && frame.uid != named->frame.uid) {
      context.monitor().diagnose(
          {*job.like + " is not in the frame of reference that the transform leads to",
           "check --like and --inverse", Severity::doubt});
    }
    frame = named->frame;
  }
  const bool contours = is_structure_set(job.input);
  if (job.roi && !contours)
    throw InputError("--roi needs a DICOM RTSTRUCT, and " + job.input + " is none");
  const auto images =
      contours ? contour_labels(context, job, transform, grid) : context.open_placed(job.input);
  const std::string& expected = (job.inverse ? transform.fixed_frame : transform.moving_frame).uid;
  if (const std::string& own = images->info().frame.uid;
      !own.empty() && !expected.empty() && own != expected) {
    context.monitor().diagnose(
        {job.input + " is not in the frame of reference that the transform starts from",
         "check --inverse, and that this is the series that was registered", Severity::doubt});
  }
  VolumeSource moving = images;
  if (contours) moving.name = job.input;
  const VolumeOptions like = context.like(images, job.output, frame);
  const bool labels = job.labels || contours;
  const WarpOptions how{labels, job::outside_value(context, moving, labels, job.outside, like),
                        job.inverse};
  VolumeFile& output = context.add_volume("--output", job.output, grid, like);
  warp(moving, transform, grid, output, how, context.processor());
  return context.commit();
}

}  // namespace conebeam
