#include <fmt/format.h>

#include "conebeam/error.hpp"
#include "conebeam/geometry_files.hpp"
#include "conebeam/open.hpp"
#include "conebeam/output_file.hpp"
#include "conebeam/tools.hpp"
#include "io/text.hpp"
#include "job/tools/geometry_text.hpp"

namespace conebeam {
namespace {

/// Describes the scan as fdk would see it, including any axis that fdk would find.
ScanInfo examine_geometry(const GeometryJob& job) {
  ScanInfo info = describe(job.scan, job.options);
  if (info.pixel_type) return open(job.scan, job.options).info;
  if (!info.geometry) {
    throw InputError(info.refusal.value_or(
        job.scan + " has no images: give what it lacks of --detector, --pixel and --views"));
  }
  const ScanOptions& options = info.options;
  if (is_auto(options.axis_column) || is_auto(options.axis_tilt) ||
      options.direction == RotationSense::automatic || options.crop || options.bin ||
      options.every || options.align.value_or(false) || options.poses ||
      options.motion == Motion::rigid) {
    throw InputError(
        job.scan +
        " has no images, which --crop, --bin, --every, --align, --motion, --poses and an axis or a "
        "direction of auto need");
  }
  return info;
}

/// Returns RTK's XML, and adds notes with the facts that the XML cannot hold.
std::string rtk_text(const Geometry& geometry, job::Monitor& monitor) {
  RtkGeometry rtk = to_rtk(geometry);
  monitor.note(fmt::format("RTK needs --newspacing {:.9g},1 --neworigin {:.9g},0",
                           fmt::join(rtk.spacing, ","), fmt::join(rtk.image_origin, ",")));
  if (rtk.axes != Grid().axes || rtk.origin != Vec3{}) {
    const auto text = [](Vec3 v) {  // Adding 0 drops the sign of -0.
      return fmt::format("({:.6g}, {:.6g}, {:.6g})", v.x + 0, v.y + 0, v.z + 0);
    };
    monitor.note(fmt::format("in the scan's frame, RTK's x, y and z are {}, {} and {}, about {}",
                             text(rtk.axes[0]), text(rtk.axes[1]), text(rtk.axes[2]),
                             text(rtk.origin)));
  }
  return std::move(rtk.xml);
}

}  // namespace

std::optional<GeometryFormat> job::output_format(const std::string& name,
                                                 const std::filesystem::path& output) {
  for (const auto format : {GeometryFormat::rtk, GeometryFormat::matrices, GeometryFormat::astra}) {
    if (name == to_string(format)) return format;
  }
  if (!name.empty())
    throw InputError("--format: " + excerpt(name) + " is not rtk, matrices or astra");
  if (lower(output.extension().string()) == ".xml") return GeometryFormat::rtk;
  return {};
}

std::string job::geometry_text(const Geometry& geometry, GeometryFormat format, Monitor& monitor) {
  if (format == GeometryFormat::rtk) return rtk_text(geometry, monitor);
  return format == GeometryFormat::matrices ? to_matrix_table(geometry) : to_astra_table(geometry);
}

Geometry run(const GeometryJob& job, const JobHooks& hooks) {
  const std::optional<GeometryFormat> format = job::output_format(job.format, job.output);
  if (!format) throw InputError("--format is missing: give rtk, matrices or astra");
  const ScanInfo info = examine_geometry(job);
  check_output(job.output, info.files);
  job::Monitor monitor(hooks, info.options.force.value_or(false));
  monitor.add({}, info.warnings);

  const Geometry& geometry = info.geometry.value();
  const std::string text = job::geometry_text(geometry, *format, monitor);
  monitor.before_writing();
  OutputFile(job.output).commit(text);
  return geometry;
}

}  // namespace conebeam
