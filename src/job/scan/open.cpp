#include "job/scan/open.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/automatic.hpp"
#include "conebeam/error.hpp"
#include "io/images/whole_volume.hpp"
#include "io/scanners/image_source.hpp"
#include "io/scanners/pose_table.hpp"
#include "io/scanners/scan_geometry.hpp"
#include "io/scanners/shift_table.hpp"
#include "io/scanners/view_pieces.hpp"
#include "job/options/table.hpp"
#include "job/scan/adjust.hpp"
#include "job/scan/exposure.hpp"
#include "job/scan/locate.hpp"
#include "job/scan/measure.hpp"
#include "job/scan/open_beam.hpp"
#include "scan/memory.hpp"
#include "scan/row_cache.hpp"

namespace conebeam {
namespace {

namespace fs = std::filesystem;
using namespace job;
using namespace scanners;

template <class T>
void append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

/// Returns the items that were appended to `before` to give `after`.
template <class T>
std::vector<T> added_to(const std::vector<T>& before, const std::vector<T>& after) {
  return {after.begin() + std::ssize(before), after.end()};
}

bool lists_views(const ScanOptions& options) { return options.geometry || options.angles; }

/// Throws unless `count`, from `origin`, is the number of views that the geometry's file lists.
void check_listed_views(const Geometry& geometry, const ScanOptions& options, Index count,
                        const std::string& origin, const fs::path& lister = {}) {
  if (geometry.view_count() == count) return;
  const fs::path file = options.geometry.value_or(options.angles.value_or(lister));
  throw InputError(fmt::format("{} has {} views, but {} has {}", file.string(),
                               geometry.view_count(), origin, count));
}

/// Finds a scan's parts and checks them against each other, without reading the views.
class Opener {
 public:
  Opener(fs::path path, const ScanOptions& given, const OptionsHook& on_options = {},
         PixelCache* cache = nullptr)
      : path_(std::move(path)),
        given_(given),
        cache_(cache),
        location_(locate(path_, given, on_options, cache != nullptr ? &cache->scanner : nullptr)) {
    info_.options = location_.options;
    info_.settings = location_.settings;
    if (options().direction == RotationSense::reversed) info_.reversed = true;
    for (const auto& file :
         {location_.toml, location_.own_toml, location_.images_toml, options().geometry,
          options().angles, options().i0_factors, options().shifts}) {
      if (file && std::ranges::count(info_.files, *file) == 0) info_.files.push_back(*file);
    }
    if (location_.vendor) take_record(*location_.vendor);
    append(info_.notes, location_.notes);
    append(info_.warnings, location_.warnings);
    if (!options().geometry) check_patient_position(vendor_ && vendor_->on_gantry);
  }

  OpenedScan open(Cluster* cluster) && {
    if (info_.refusal) throw InputError(*info_.refusal);
    open_files();
    const auto flats = exposure_images_.flats ? exposure_images_.flats->source : nullptr;
    const ScanFiles files{location_, facts_, flats};
    Scan scan = adjust(cache_ != nullptr ? read_open_beam_cached(files) : read_open_beam(files),
                       info_, files, cluster);
    if (!options().force.value_or(false)) scan.doubts = doubts_among(info_.warnings);
    return {std::move(scan), std::move(info_)};
  }

  ScanInfo describe() && {
    try {
      open_files();
    } catch (const NoImages& absent) {
      if (location_.parameters.empty()) throw;
      info_.warnings.push_back({std::string("the images are absent: ") + absent.what(),
                                "only the geometry is described until they are there"});
      describe_without_images();
    } catch (const InputError& fault) {
      if (!vendor_) throw;
      if (!info_.refusal) info_.refusal = fault.what();
      describe_without_images();
    }
    return std::move(info_);
  }

 private:
  [[nodiscard]] const ScanOptions& options() const { return info_.options; }

  /// Only a geometry in the frame of IEC 61217 says where the floor and the gantry are.
  void check_patient_position(bool is_on_gantry) const {
    if (!options().patient_position || is_on_gantry) return;
    throw InputError(
        "--patient-position needs a Varian, Elekta or DICOM-CT-PD scan with its own geometry, or "
        "an RTK geometry file");
  }

  /// Returns the scan as it is stored, with its flat, its dark and the strength of its open beam.
  Scan read_open_beam(const ScanFiles& files) {
    if (views_.stack) images::prepare_to_read(*views_.stack);
    if (vendor_ && !given_.images)
      views_.source = refusing_blank_views(views_.source, view_names(), vendor_->air);
    std::optional<Exposure> exposure;
    if (options().input != PixelMeaning::line_integrals) {
      exposure = vendor_ && vendor_->exposure ? vendor_->exposure(views_.source)
                                              : read_exposure(views_, exposure_images_, info_);
    }
    if (vendor_ && exposure && exposure->view_scale.empty()) {
      exposure->view_scale = vendor_->view_scale;
      if (vendor_->flat_strength && options().flat) {
        const auto strength = float(vendor_->flat_strength(exposure_images_.flats->stack->files()));
        for (float& scale : exposure->view_scale) scale /= strength;
      }
    }
    if (options().memory) views_.source = opened_with(views_.source, opening_bytes(exposure));
    Scan scan{*info_.geometry, views_.source, std::move(exposure), assumed_lengths_};
    settle_open_beam(scan, info_, files);
    return scan;
  }

  /// Returns what read_open_beam() does, from the cache if it is there.
  Scan read_open_beam_cached(const ScanFiles& files) {
    if (!cache_->beam) {
      const ScanInfo before = info_;
      Scan scan = read_open_beam(files);
      cache_->beam = {with_row_cache(scan.projections, cache_->row_bytes), std::move(scan.exposure),
                      added_to(before.notes, info_.notes),
                      added_to(before.warnings, info_.warnings), info_.settings};
      info_ = before;
    }
    const PixelCache::Beam& found = *cache_->beam;
    append(info_.notes, found.notes);
    append(info_.warnings, found.warnings);
    const auto of_beam = [](const OptionInfo& option) { return option.group == "Exposure"; };
    Settings& settings = info_.settings;
    settings.options = override_options(select_options(settings.options, std::not_fn(of_beam)),
                                        select_options(found.settings.options, of_beam));
    settings.i0_factors = found.settings.i0_factors;
    return {*info_.geometry, found.projections, found.exposure, assumed_lengths_};
  }

  /// Returns the most memory that opening needs, beyond a sample of the views. A job asks for at
  /// least this much, even if it then keeps only a part of the flat and the dark.
  [[nodiscard]] Index opening_bytes(const std::optional<Exposure>& exposure) const {
    const SourceLayout layout = views_.source->layout();
    Index reading = row_reading_bytes(layout);
    for (const auto* frames : {&exposure_images_.flats, &exposure_images_.darks}) {
      if (*frames) reading = std::max(reading, row_reading_bytes((*frames)->source->layout()));
    }
    // A search works on a copy of the flat and the dark. The search for I0 may also make a new
    // flat.
    const bool seeks_axis = info_.axis_unstated || is_auto(options().axis_column) ||
                            is_auto(options().axis_tilt) ||
                            options().direction == RotationSense::automatic;
    const bool seeks_i0 = is_auto(options().i0) || options().automatic.value_or(false);
    const Index copies = seeks_i0 ? 3 : seeks_axis ? 2 : 1;
    const Index images = image_bytes(exposure);
    const auto [left, top, columns, rows] = options().crop.value_or(std::array<Index, 4>{});
    const double cropped = std::min(double(columns) * double(rows) * sizeof(float), double(images));
    return layout.held_bytes + copies * images + std::max(reading, Index(cropped));
  }

  void take_record(const Vendor& vendor) {
    vendor_ = &vendor.scan;
    info_.scanner = vendor.name;
    info_.doubts = vendor.doubts;
    info_.axis_unstated = !vendor_->states_axis && !options().axis_column && !options().geometry;
    if (info_.axis_unstated && vendor_->axis_guess)
      info_.options.axis_column = *vendor_->axis_guess;
    info_.refusal = vendor_->refusal;
    info_.notes = vendor_->notes;
    info_.warnings = vendor_->warnings;
    append(info_.files, vendor_->files);
  }

  /// The scanner's parameter file or, without one, the scan.toml or the path that was given.
  [[nodiscard]] fs::path parameter_file() const {
    return location_.vendor ? location_.vendor->file : location_.toml.value_or(path_);
  }

  [[nodiscard]] ViewImages vendor_images(const std::string& what,
                                         std::shared_ptr<const ProjectionSource> frames) const {
    return oriented_images(what + parameter_file().string(), std::move(frames), vendor_->pixel_type,
                           options());
  }

  /// A file for each view, or one for all.
  [[nodiscard]] std::vector<fs::path> view_names() const {
    if (views_.stack) return views_.stack->files();
    return vendor_->view_files.empty() ? std::vector{parameter_file()} : vendor_->view_files;
  }

  void open_files() {
    if (!options().images && !(vendor_ && vendor_->views)) {
      throw NoImages(path_.string() + " holds only a geometry; name its images with --images");
    }
    cache_ != nullptr ? open_views_cached() : open_views();
    const SourceLayout layout = views_.source->layout();
    check_stated_sizes(layout);

    const bool as_stored = options().rotate.value_or(0) == 0 && !options().sinogram.value_or(false);
    facts_ = {layout.detector, layout.views, views_.pixel, {}, vendor_};
    if (as_stored && views_.stack) facts_.header = views_.stack->info();
    if (views_.stack && !options().sinogram.value_or(false) &&
        std::ssize(views_.stack->files()) == layout.views) {
      facts_.files = views_.stack->files();
    }
    if (const auto& file = options().shifts) {
      info_.settings.shifts = facts_.shifts = read_shifts(*file, layout.detector, facts_.files);
    }
    FoundGeometry found = find_geometry(options(), facts_);
    if (options().geometry) check_patient_position(found.format == GeometryFormat::rtk);
    check_listed_views(found.geometry, options(), layout.views, views_.name, parameter_file());

    info_.format = views_.stack ? views_.stack->info().format : info_.scanner;
    info_.pixel_type = views_.type;
    info_.views = layout.views;
    info_.detector = layout.detector;
    info_.pixel = pitch_in(found.geometry);
    append(info_.notes, found.notes);
    append(info_.warnings, found.warnings);
    measure(found.geometry, info_);
    assumed_lengths_ = found.assumed_lengths;
    info_.geometry = std::move(found.geometry);
  }

  void open_views() {
    try {
      exposure_images_ = open_exposure_images(info_);
    } catch (const InputError&) {
      // If the views are absent too, their error is the more useful one.
      if (options().images) open_view_images(*options().images, options(), {.series = false});
      throw;
    }
    if (vendor_ && vendor_->flats) {
      exposure_images_.flats = vendor_images("the flats of ", vendor_->flats);
      exposure_images_.flat_records = vendor_->flat_records;
    }
    if (vendor_ && vendor_->darks)
      exposure_images_.darks = vendor_images("the darks of ", vendor_->darks);
    if (vendor_ && vendor_->views) {
      views_ = vendor_images("", vendor_->views);
      views_.intensities = vendor_->intensities;
      return;
    }
    views_ = open_view_images(*options().images, options(), {.exclude = info_.files});
    append(info_.files, views_.stack->all_files());
    append(info_.notes, views_.stack->notes());
    if (options().sinogram.value_or(false) && !options().pixel &&
        images::lacks_slice_spacing(*views_.stack)) {
      info_.notes.emplace_back(
          "the sinograms state no distance between them, so the detector's pixels are taken as "
          "square; --pixel gives both pitches");
    }
  }

  /// Does what open_views() does, from the cache if the result is there.
  void open_views_cached() {
    if (!cache_->images) {
      const ScanInfo before = info_;
      open_views();
      cache_->images = {views_, exposure_images_, added_to(before.files, info_.files),
                        added_to(before.notes, info_.notes)};
      return;
    }
    views_ = cache_->images->views;
    exposure_images_ = cache_->images->exposure_images;
    append(info_.files, cache_->images->files);
    append(info_.notes, cache_->images->notes);
  }

  void check_stated_sizes(const SourceLayout& layout) const {
    const auto origin = [&](bool was_given, const char* option) {
      return was_given ? option : parameter_file().string();
    };
    if (const auto views = options().views; views && views != layout.views) {
      throw InputError(fmt::format("{} has {} views, but {} has {}",
                                   origin(given_.views.has_value(), "--views"), *views, views_.name,
                                   layout.views));
    }
    if (const auto size = options().detector; size && size != layout.detector) {
      throw InputError(fmt::format("{} has a detector of {} x {} pixels, but {} has {} x {}",
                                   origin(given_.detector.has_value(), "--detector"), size->columns,
                                   size->rows, views_.name, layout.detector.columns,
                                   layout.detector.rows));
    }
  }

  /// Assumes a value for each fact that only the images could give, and reports nothing that
  /// depends on those values.
  void describe_without_images() try {
    const ScanOptions& stated = options();
    info_.format = location_.parameters;
    info_.views = stated.views;
    info_.detector = stated.detector;
    info_.pixel = stated.pixel;

    const ImageFacts stand_in{{1024, 1024}, 360, std::array{1.0, 1.0}};
    ImageFacts facts{stated.detector.value_or(stand_in.detector),
                     stated.views.value_or(stand_in.views),
                     stand_in.pixel,
                     {},
                     vendor_};
    if (stated.shifts && stated.detector && (stated.views || lists_views(stated))) {
      info_.settings.shifts = facts.shifts = read_shifts(*stated.shifts, facts.detector);
    }
    FoundGeometry found = find_geometry(stated, facts);
    if (found.format && info_.format == "geometry") info_.format = to_string(*found.format);
    if (lists_views(stated)) info_.views = found.geometry.view_count();
    if (found.format >= GeometryFormat::astra) info_.pixel = pitch_in(found.geometry);
    if (vendor_ && (vendor_->geometry || !vendor_->angles.empty()))
      info_.views = found.geometry.view_count();
    measure(found.geometry, info_);
    if (stated.step && !info_.views) info_.arc.reset();
    const bool matrices = found.format == GeometryFormat::matrices;
    if (matrices && !info_.pixel) info_.source_detector.reset();
    if (!info_.views || !info_.detector || !(info_.pixel || matrices)) return;
    append(info_.notes, found.notes);
    append(info_.warnings, found.warnings);
    info_.geometry = std::move(found.geometry);
  } catch (const InputError& incomplete) {
    if (!vendor_) throw;
    if (!info_.refusal) info_.refusal = incomplete.what();
    info_.source_axis = options().source_axis;
    info_.source_detector = options().source_detector;
  }

  fs::path path_;
  ScanOptions given_;
  PixelCache* cache_;
  Location location_;
  const VendorScan* vendor_ = nullptr;  ///< Within `location_`.
  ScanInfo info_;
  ViewImages views_;
  ImageFacts facts_;
  AssumedLengths assumed_lengths_ = AssumedLengths::none;
  ExposureImages exposure_images_;
};

}  // namespace

OpenedScan job::open_path(const fs::path& path, const ScanOptions& options,
                          const OptionsHook& on_options, Cluster* cluster) {
  return Opener(path, options, on_options).open(cluster);
}

OpenedScan job::open_again(const fs::path& path, const ScanOptions& options, PixelCache& cache) {
  return Opener(path, options, {}, &cache).open(nullptr);
}

OpenedScan open(const fs::path& path, const ScanOptions& options) {
  return open_path(path, options, {});
}

ScanInfo describe(const fs::path& path, const ScanOptions& options) {
  return Opener(path, options).describe();
}

Geometry make_geometry(const ScanOptions& options) {
  check_options(options);
  if (is_auto(options.axis_column) || is_auto(options.axis_tilt) ||
      options.direction == RotationSense::automatic) {
    throw InputError(
        "--axis-column, --axis-tilt and --direction cannot be auto where there are no images");
  }
  if (options.align.value_or(false)) throw InputError("--align needs images to align");
  if (options.motion == Motion::rigid) throw InputError("--motion needs images to find it in");
  if (!options.detector) throw InputError("--detector is missing");
  if (!options.views && !lists_views(options)) throw InputError("--views is missing");
  ImageFacts facts{*options.detector, options.views.value_or(0)};
  if (options.shifts) facts.shifts = read_shifts(*options.shifts, facts.detector);
  auto found = find_geometry(options, facts);
  if (options.views) check_listed_views(found.geometry, options, *options.views, "--views");
  if (!options.poses) return std::move(found.geometry);
  const std::vector<Pose> poses = read_poses(*options.poses);
  return concerning(options.poses->string(), [&] { return with_poses(found.geometry, poses); });
}

Volume fdk(const OpenedScan& scan) {
  const auto [options, notes, warnings] = choose_corrections(scan, scan.info.options);
  refuse_doubts(warnings, options.force.value_or(false));
  return fdk(scan, choose_grid(scan.geometry, options.grid_options()), options.fdk_options());
}

}  // namespace conebeam
