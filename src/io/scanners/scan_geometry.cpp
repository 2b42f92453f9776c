#include "io/scanners/scan_geometry.hpp"

#include <fmt/format.h>

#include <cmath>

#include "io/scanners/angle_list.hpp"
#include "io/scanners/detector_radius.hpp"
#include "io/scanners/rtk_xml.hpp"
#include "io/scanners/view_table.hpp"
#include "io/text.hpp"

namespace conebeam::scanners {
namespace {

using Messages = std::vector<std::string>;
using Warnings = std::vector<Diagnostic>;
using Pitch = std::array<double, 2>;

Pitch pitch_of(const ScanOptions& options, const ImageFacts& images, Messages& notes) {
  if (options.pixel) return *options.pixel;
  if (!images.pixel) throw InputError("--pixel is missing, and the images state no pitch");
  notes.push_back(fmt::format("the pitch of {:.6g} mm is from the image header",
                              fmt::join(*images.pixel, " x ")));
  return *images.pixel;
}

/// Notes an angular step that would be a round number with one view more or one fewer. The file
/// numbers show no gap when the first or last image is lost, or when a turn ends by repeating its
/// first view.
void check_step(double arc, Index views, Messages& notes) {
  const auto is_round = [&](Index count) {
    return count % 10 == 0 && std::abs(std::remainder(arc / double(count), 0.005)) < 1e-9;
  };
  if (views < 20 || !(is_round(views + 1) || is_round(views - 1))) return;
  const bool lost = is_round(views + 1);
  notes.push_back(fmt::format(
      "--arc puts the {} views {:.6g} degrees apart. If {}, give --step {:.6g} in its place", views,
      arc / double(views),
      lost ? "the first or last image is lost" : "the last is at the arc's end",
      arc / double(views + (lost ? 1 : -1))));
}

std::vector<double> angles_of(const ScanOptions& options, const ImageFacts& images,
                              Warnings& warnings) {
  std::vector<double> angles;
  std::string origin;
  if (options.angles) {
    origin = options.angles->string();
    angles =
        concerning(origin, [&] { return parse_angles(read_text(*options.angles), images.files); });
  } else {
    origin = options.arc ? "--arc" : "--step";
    const double arc = options.arc ? *options.arc : *options.step * double(images.views);
    angles = even_angles(images.views, arc, options.first_angle.value_or(0));
  }
  if (look_like_radians(angles)) {
    warnings.push_back({origin + ": the angles look like radians, but are read as degrees",
                        "give them in degrees", Severity::doubt});
  }
  return angles;
}

bool has_angles(const ImageFacts& images) {
  return images.vendor && !images.vendor->angles.empty();
}

/// Builds an orbit with the scanner's alignment, detector wobble and row direction, which options
/// cannot express. These apply about each view's own isocentre, so a helix's travel is added last.
Geometry as_recorded(CircularOrbit orbit, const VendorScan& record) {
  const Geometry travelling = Geometry::circular(orbit);
  orbit.feed = 0;
  const Geometry level = Geometry::circular(orbit);
  std::vector<Shift> wobble = record.wobble;
  wobble.resize(level.view_count());  // A count that differs is refused later.
  std::vector<View> views =
      shifted(record.alignment ? record.alignment->apply_to(level) : level, wobble).views();
  for (std::size_t k = 0; k < views.size(); ++k) {
    View& view = views[k];
    for (Vec3* vector : {&view.source, &view.first_pixel, &view.column_step, &view.row_step}) {
      if (record.on_gantry) vector->z = -vector->z;
    }
    const double rise = travelling.views()[k].first_pixel.z - level.views()[k].first_pixel.z;
    view.first_pixel.z += rise;
    if (!view.parallel) view.source.z += rise;
  }
  return {level.detector(), std::move(views)};
}

/// Names all that is missing at once, so that a first attempt needs only one correction.
void require_orbit_options(const ScanOptions& options, const ImageFacts& images) {
  Messages missing;
  if (!options.parallel.value_or(false)) {
    if (!options.source_axis) missing.emplace_back("--source-axis");
    if (!options.source_detector) missing.emplace_back("--source-detector");
    if (!options.pixel && !images.pixel) missing.emplace_back("--pixel");
  }
  if (!options.arc && !options.step && !options.angles && !has_angles(images)) {
    missing.emplace_back("one of --arc, --step and --angles");
  }
  if (missing.empty()) return;
  throw InputError(fmt::format(
      "the geometry lacks {}. Give options, a scan.toml or --geometry FILE; a parallel beam takes "
      "--parallel in place of the distances",
      fmt::join(missing, ", ")));
}

FoundGeometry circular_geometry(const ScanOptions& options, const ImageFacts& images) {
  if (options.geometry_format) throw InputError("--geometry-format needs --geometry");
  require_orbit_options(options, images);
  if (options.source_detector < options.source_axis) {
    throw InputError(fmt::format(
        "--source-detector {} is less than --source-axis {}; both are measured from the source",
        *options.source_detector, *options.source_axis));
  }

  Messages notes;
  Warnings warnings;
  if (options.arc) check_step(*options.arc, images.views, notes);
  CircularOrbit orbit{
      .angles = has_angles(images) ? images.vendor->angles : angles_of(options, images, warnings),
      .detector = images.detector,
      .source_axis = options.source_axis.value_or(0),
      .source_detector = options.source_detector.value_or(0),
      .parallel = options.parallel.value_or(false),
      .axis_column = number_of(options.axis_column),
      .central_row = options.central_row,
      .axis_tilt = number_of(options.axis_tilt).value_or(0),
      .feed = options.feed.value_or(0),
      .laminography = options.laminography.value_or(0)};
  if (options.direction == RotationSense::reversed) {
    // Negating --step or --arc leaves the first angle where it is, and so does this.
    const double pivot = options.first_angle.value_or(0);
    for (double& angle : orbit.angles) angle = 2 * pivot - angle;
  }
  if (options.pixel || images.pixel) {
    orbit.pixel = pitch_of(options, images, notes);
  } else {  // Only the scale of a parallel scan depends on it.
    warnings.push_back({"no --pixel was given, so lengths are in pixels and values per pixel",
                        "give it to have them in mm"});
  }
  Geometry steady = Geometry::circular(orbit);
  if (options.detector_radius) {  // The flat orbit is valid, so the radius causes any fault.
    orbit.detector_radius = *options.detector_radius;
    steady = concerning("--detector-radius", [&] { return Geometry::circular(orbit); });
  }
  return {images.vendor ? as_recorded(orbit, *images.vendor) : steady, {}, notes, warnings};
}

/// Places the pixels by the image header's origin, as RTK does. Without one, the image is centred.
PixelLattice rtk_lattice(const ScanOptions& options, const ImageFacts& images, Messages& notes,
                         Warnings& warnings) {
  const Pitch pitch = pitch_of(options, images, notes);
  const Detector detector = images.detector;
  const PixelLattice centred{
      {-detector.middle_column() * pitch[0], -detector.middle_row() * pitch[1]},
      {pitch[0], 0, 0},
      {0, pitch[1], 0}};
  if (!images.header || !images.header->origin) return centred;

  const auto flat = [](Vec3 v) { return Vec3{v.x, v.y, 0}; };
  const PixelLattice stated{flat(*images.header->origin), pitch[0] * flat(images.header->axes[0]),
                            pitch[1] * flat(images.header->axes[1])};
  if (!options.pixel) return stated;
  if (stated.origin != Vec3{} && norm(stated.origin - centred.origin) > 0.01 * pitch[0]) {
    warnings.push_back({"--pixel centres the images, although their header has another origin",
                        "leave it out to place them as RTK does", Severity::doubt});
  }
  return centred;
}

FoundGeometry rtk_geometry(const ScanOptions& options, const ImageFacts& images) {
  const auto xml = read_bytes(*options.geometry, max_list_bytes);
  parse_rtk_xml(xml, {});  // Report a fault in the file before a missing --pixel.
  Messages notes;
  Warnings warnings;
  auto views = parse_rtk_xml(xml, rtk_lattice(options, images, notes, warnings),
                             options.detector_radius.value_or(0));
  return {{images.detector, std::move(views)}, GeometryFormat::rtk, notes, warnings};
}

FoundGeometry table_geometry(const ScanOptions& options, const ImageFacts& images) {
  if (options.geometry->extension() == ".toml") {
    throw InputError(
        "holds options, so give it in place of the scan, and name the views with --images");
  }
  NumberTable table = parse_number_table(read_text(*options.geometry));
  order_by_images(table, images.files);
  const GeometryFormat format = view_table_format(table, options.geometry_format);
  const double pitch = options.pixel.value_or(images.pixel.value_or(Pitch{1, 1}))[0];
  FoundGeometry found{view_table_geometry(table, format, images.detector, pitch), format};
  if (format != options.geometry_format) {
    found.notes.push_back(
        fmt::format("{} is read as {}", options.geometry->string(), to_string(format)));
  }

  const View& view = found.geometry.views().front();
  const Pitch own{norm(view.column_step), norm(view.row_step)};
  const auto differs = [&](int a) { return std::abs((*options.pixel)[a] / own[a] - 1) > 1e-3; };
  if (format != GeometryFormat::matrices && options.pixel && (differs(0) || differs(1))) {
    throw InputError(fmt::format("its vectors give a pitch of {:.6g}, but --pixel is {}",
                                 fmt::join(own, ","), fmt::join(*options.pixel, ",")));
  }
  return found;
}

/// Warns of a pitch, typed or from a header, that looks as if it were in the wrong unit.
void judge_pitch(const ScanOptions& options, const ImageFacts& images, FoundGeometry& found) {
  const std::optional<Pitch> pitch = options.pixel ? options.pixel : images.pixel;
  if (!pitch || found.format >= GeometryFormat::matrices) return;
  const auto [across, down] = *pitch;
  const std::string origin = options.pixel ? "--pixel" : "the image header";

  const View& view = found.geometry.views().front();
  const double width = across * double(images.detector.columns);
  const bool too_wide = view.parallel
                            ? width > 1500 && across != 1
                            : width > 3 * dot(view.first_pixel - view.source, view.normal());
  if (across >= 20 || too_wide) {
    found.warnings.push_back(
        {fmt::format(
             "{}: a pitch of {:.6g} looks like micrometres, but is read as mm: the detector "
             "is {:.3g} m wide",
             origin, across, width / 1000),
         "give --pixel in mm", Severity::doubt});
  }
  if (options.pixel && across != down && across == std::trunc(across) && down == std::trunc(down)) {
    found.notes.push_back(fmt::format(
        "--pixel {0},{1} is read as {0} by {1} mm; the decimal mark is a point", across, down));
  }
}

AssumedLengths assumed_lengths(const ScanOptions& options, const ImageFacts& images,
                               const FoundGeometry& found) {
  if (images.vendor && images.vendor->placeholder_lengths && !options.geometry) {
    // The values are compared because saved settings restate the scanner's as the user's own.
    const ScanOptions& placeholders = images.vendor->options;
    if (options.pixel == placeholders.pixel || options.source_axis == placeholders.source_axis) {
      return AssumedLengths::all;
    }
  }
  // Programs write a pitch of exactly 1 into an image's header when they know none.
  if (options.pixel || (images.pixel && images.pixel != Pitch{1, 1})) return AssumedLengths::none;
  const bool has_own_lengths = found.format >= GeometryFormat::matrices;
  if (found.geometry.parallel()) {
    return has_own_lengths ? AssumedLengths::none : AssumedLengths::pitch;
  }
  return found.format == GeometryFormat::matrices ? AssumedLengths::detector_distance
                                                  : AssumedLengths::none;
}

}  // namespace

bool has_rtk_geometry(const ScanOptions& options) {
  if (!options.geometry) return false;
  if (options.geometry_format) return options.geometry_format == GeometryFormat::rtk;
  return lower(options.geometry->extension().string()) == ".xml";
}

FoundGeometry find_geometry(const ScanOptions& options, const ImageFacts& images) {
  const bool has_poses = options.geometry || (images.vendor && images.vendor->geometry);
  if (has_poses && options.direction.value_or(RotationSense::given) != RotationSense::given) {
    throw InputError(
        fmt::format("--direction {} needs angles to negate, but {} gives the pose of every view",
                    options.direction == RotationSense::reversed ? "reversed" : "auto",
                    options.geometry ? "--geometry" : "the scanner's file"));
  }
  const auto with_shifts = [&](const Geometry& steady) {
    if (images.shifts.empty()) return steady;
    return concerning(options.shifts.value_or("the shifts").string(),
                      [&] { return shifted(steady, images.shifts); });
  };
  if (images.vendor && images.vendor->geometry) {
    FoundGeometry recorded{with_shifts(*images.vendor->geometry)};
    apply_detector_radius(options.detector_radius, recorded);
    return recorded;
  }
  const auto from_file = [&] {
    return has_rtk_geometry(options) ? rtk_geometry(options, images)
                                     : table_geometry(options, images);
  };
  FoundGeometry found = options.geometry ? concerning(options.geometry->string(), from_file)
                                         : circular_geometry(options, images);
  found.geometry = with_shifts(found.geometry);
  judge_pitch(options, images, found);
  found.assumed_lengths = assumed_lengths(options, images, found);
  apply_detector_radius(options.detector_radius, found);
  return found;
}

}  // namespace conebeam::scanners
