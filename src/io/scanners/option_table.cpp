#include "io/scanners/option_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <variant>

#include "io/scanners/option_values.hpp"
#include "io/text.hpp"
#include "views/stages.hpp"

namespace conebeam {
namespace scanners {
namespace {

namespace fs = std::filesystem;
using S = ScanOptions;

using limits::any, limits::fraction, limits::not_negative, limits::positive;
constexpr Limit not_zero{[](double x) { return x != 0; }, "other than 0"};
constexpr Limit intensity{[](double x) { return x >= 1e-30 && x <= 1e30; }, "from 1e-30 to 1e30"};
constexpr Limit side{[](double x) { return x >= 1 && x <= max_image_side; }, "from 1 to 65536"};
constexpr Limit view_count{[](double x) { return x >= 1 && x <= max_views; }, "from 1 to 1048576"};
constexpr Limit thread_count{[](double x) { return x >= 0 && x <= 4096; }, "from 0 to 4096"};
constexpr Limit quarter_turn{[](double x) { return x == 0 || x == 90 || x == 180 || x == 270; },
                             "0, 90, 180 or 270"};

// The one definition of each option, for the command line and scan.toml alike. Stored files use
// these names, so none may change its meaning or go away.
// clang-format off
constexpr auto own_options = std::to_array<Option>({
  {{"Images", "images", "PATTERN", "The views, if SCAN is a folder or a parameter file"}, &S::images},
  {{"Images", "rotate", "90|180|270", "Turn each image counter-clockwise; other options refer to the turned image"}, &S::rotate, quarter_turn},
  {{"Images", "sinogram", "", "Each image holds one detector row, with one line for each view"}, &S::sinogram},
  {{"Images", "raw-size", "COLUMNS,ROWS", "The size of each image in files with no header"}, &S::raw_size, side},
  {{"Images", "raw-type", "TYPE", "Their pixels: uint8, int8, uint16, int16, uint32, int32, float32 or float64"}, &S::raw_type},
  {{"Images", "raw-offset", "BYTES", "What to skip at the start of each raw file"}, &S::raw_offset, not_negative},
  {{"Images", "raw-big-endian", "", "Raw files have the most significant byte first"}, &S::raw_big_endian},
  {{"Images", "crop", "LEFT,TOP,COLUMNS,ROWS", "Use only this part of each view"}, &S::crop, not_negative},
  {{"Images", "bin", "N[,M]", "Average N columns and M rows, after any crop"}, &S::bin, side},
  {{"Images", "every", "N", "Use only every Nth view"}, &S::every, view_count},

  {{"Geometry", "geometry", "FILE", "RTK XML, 3 x 4 matrices from mm to pixels, or ASTRA vectors"}, &S::geometry, any,
   "source-axis source-detector parallel arc step angles first-angle axis-column axis-tilt central-row"},
  {{"Geometry", "geometry-format", "FORMAT", "rtk, matrices, astra, astra-cone or astra-parallel, where the file leaves doubt"}, &S::geometry_format},
  {{"Geometry", "source-axis", "MM", "From the source to the rotation axis"}, &S::source_axis, positive, "parallel geometry"},
  {{"Geometry", "source-detector", "MM", "From the source to the detector"}, &S::source_detector, positive, "parallel geometry"},
  {{"Geometry", "parallel", "", "A parallel beam, in place of the two distances"}, &S::parallel, any, "source-axis source-detector geometry"},
  {{"Geometry", "pixel", "MM[,MM]", "The detector's pitch, of columns and of rows"}, &S::pixel, positive},
  {{"Geometry", "arc", "DEG", "View k is at first + k * arc / views; signed"}, &S::arc, not_zero, "step angles geometry"},
  {{"Geometry", "step", "DEG", "View k is at first + k * step; signed"}, &S::step, not_zero, "arc angles geometry"},
  {{"Geometry", "angles", "FILE", "The angle of each view, in degrees"}, &S::angles, any, "arc step first-angle geometry"},
  {{"Geometry", "first-angle", "DEG", "The angle of view 0 (default 0)"}, &S::first_angle},
  {{"Geometry", "axis-column", "PX|auto", "Where the axis crosses the middle row (default: the middle)"}, &S::axis_column},
  {{"Geometry", "axis-tilt", "DEG|auto", "Positive if the axis moves to higher columns as rows grow"}, &S::axis_tilt},
  {{"Geometry", "central-row", "PX", "The row that is level with the source (default: the middle)"}, &S::central_row},
  {{"Geometry", "views", "N", "The number of views; images must agree"}, &S::views, view_count},
  {{"Geometry", "detector", "COLUMNS,ROWS", "The size of a view; images must agree"}, &S::detector, side},

  {{"Exposure", "flat", "PATTERN", "Images of the open beam, which are averaged"}, &S::flat, any, "i0"},
  {{"Exposure", "dark", "PATTERN", "Images with no beam, which are averaged"}, &S::dark},
  {{"Exposure", "i0", "VALUE|auto", "The open beam's intensity, in place of --flat; auto follows it view by view"}, &S::i0, intensity, "flat"},

  {{"Grid", "size", "X,Y,Z", "Voxels, with Z along the axis (default: the field of view)"}, &S::size, side},
  {{"Grid", "voxel", "MM[,MM,MM]", "Their spacing (default: the detector's resolution, or what fits the size)"}, &S::voxel, positive},
  {{"Grid", "center", "X,Y,Z", "The middle of the volume, in world mm"}, &S::center},
    {{"Grid", "patient-position", "hfs|hfp|ffs|ffp", "Turn a linac's scan into the patient's frame, as a planning CT is"}, &S::patient_position},

  {{"Method", "filter", "NAME", "ramp (default), shepp-logan, cosine, hamming or hann"}, &S::filter},
  {{"Method", "cutoff", "F", "Where the filter ends, as a fraction of the Nyquist frequency (default 1)"}, &S::cutoff, fraction},
  {{"Method", "device", "LIST", "auto (default), cpu, reference, cuda[:N] or opencl[:N]; fdk shares its work among several"}, &S::device},
  {{"Method", "precision", "fast|exact", "fast (default) may use half floats; exact is float32 throughout"}, &S::precision},
  {{"Method", "kernel", "NAME", "Force a back-projector that 'conebeam devices' lists"}, &S::kernel},
  {{"Method", "threads", "N", "Use at most N CPU threads (default: every core)"}, &S::threads, thread_count},
  {{"Method", "memory", "SIZE", "The host's budget, such as 512M or 8G (default: half of what is free)"}, &S::memory, positive},
  {{"Method", "device-memory", "SIZE", "Each GPU's budget (default: 90% of what is free)"}, &S::device_memory, positive},

  {{"Solver", "method", "NAME", "sirt (default), sart, cgls or tv"}, &S::method},
  {{"Solver", "iterations", "N", "Default: 100 for sirt and tv, 10 for sart, 20 for cgls"}, &S::iterations, positive},
  {{"Solver", "subsets", "N", "Of the views, for sart (default: a quarter of the views, and 32 at most)"}, &S::subsets, view_count},
  {{"Solver", "relaxation", "F", "The step of sirt and sart, between 0 and 2 (default 1)"}, &S::relaxation, positive},
  {{"Solver", "tv-weight", "F", "How strongly tv smooths (default 1)"}, &S::tv_weight, not_negative},
  {{"Solver", "nonnegative", "", "Keep every voxel at 0 or above"}, &S::nonnegative},
  {{"Solver", "start", "zero|fdk", "The first estimate (default zero)"}, &S::start},
  {{"Solver", "confine", "", "The object lies within the grid, so solve for no voxels around it"}, &S::confine},

  {{"Smoothing", "mean", "N[,N,N]", "The mean over an odd window of voxels"}, &S::mean, side, "median gaussian"},
  {{"Smoothing", "median", "3|5", "The median over a cube of voxels"}, &S::median, side, "mean gaussian"},
  {{"Smoothing", "gaussian", "MM[,MM,MM]", "A Gaussian of this sigma"}, &S::gaussian, not_negative, "mean median"},

  {{"Output", "output", "OUT", "The volume: .mha, .mhd, .nrrd, .nii[.gz], .tif, .npy, .zarr, .dicom, or FOLDER/ for TIFF slices"}, &S::output},
  {{"Output", "dtype", "float32|uint16", "The type of its voxels (default float32)"}, &S::dtype},
  {{"Output", "range", "LO,HI|auto", "The values that uint16's 0 and 65535 stand for (default: the least and greatest)"}, &S::range},
  {{"Output", "compress", "", "Compress the chunks of an OME-Zarr"}, &S::compress},
  {{"Output", "hu", "WATER", "Write Hounsfield units, given water's attenuation in 1/mm, such as 0.02"}, &S::hu, positive},
  {{"Output", "mask", "", "Set voxels outside the field of view to air"}, &S::mask},
  {{"Output", "patient-from", "FILE", "Copy the patient and study of this DICOM file or series into a DICOM output"}, &S::patient_from},
  {{"Output", "preview", "FILE.png", "A picture of the three middle planes"}, &S::preview},
  {{"Output", "report", "FILE.json", "What was done and how long it took"}, &S::report},
  {{"Output", "trace", "FILE.json", "A timeline that Perfetto opens"}, &S::trace},
  {{"Output", "quiet", "", "Print only warnings and errors"}, &S::quiet, any, "verbose"},
  {{"Output", "verbose", "", "Also print the plan and the time of each stage"}, &S::verbose, any, "quiet"},
});
// clang-format on

/// Those, with the options that the stages declare placed ahead of the grid's.
const std::vector<Option>& table() {
  static const std::vector<Option> all = [] {
    std::vector<Option> options(own_options.begin(), own_options.end());
    const std::vector<Option> of_stages = stage_options();
    options.insert(std::ranges::find(options, "Grid", [](const Option& o) { return o.info.group; }),
                   of_stages.begin(), of_stages.end());
    return options;
  }();
  return all;
}

const Option& find_option(std::string_view name) {
  const auto found =
      std::ranges::find(table(), canonical_name(name), [](const Option& o) { return o.info.name; });
  if (found == table().end()) throw InputError("is not an option; see 'conebeam fdk --help'");
  return *found;
}

std::string dashed(std::string_view name) { return "--" + std::string(name); }

/// Calls `use` with the option's value, if it has one.
void with_value(const ScanOptions& options, const Option& option, const auto& use) {
  std::visit(
      [&]<class Field>(Field field) {
        if constexpr (std::is_same_v<Field, ByName>) {
          const auto entry = options.by_name.find(option.info.name);
          if (entry == options.by_name.end()) return;
          option.info.value.empty() ? use(entry->second != 0) : use(entry->second);
        } else if (options.*field) {
          use(*(options.*field));
        }
      },
      option.field);
}

template <class T>
void store(ScanOptions& options, const Option& option, const T& value) {
  if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, double>) {
    if (std::holds_alternative<ByName>(option.field)) {
      options.by_name[std::string(option.info.name)] = double(value);
      return;
    }
  }
  options.*std::get<std::optional<T> S::*>(option.field) = value;
}

void reset(ScanOptions& options, const Option& option) {
  std::visit(
      [&]<class Field>(Field field) {
        if constexpr (std::is_same_v<Field, ByName>) {
          options.by_name.erase(std::string(option.info.name));
        } else {
          (options.*field).reset();
        }
      },
      option.field);
}

/// A switch that is off contradicts nothing.
bool in_force(const ScanOptions& options, const Option& option) {
  bool given = false;
  with_value(options, option, [&]<class T>(const T& value) {
    given = true;
    if constexpr (std::is_same_v<T, bool>) given = value;
  });
  return given;
}

void check_limit(const ScanOptions& options, const Option& option) {
  std::vector<double> numbers;
  with_value(options, option, [&](const auto& value) { numbers = numbers_of(value); });
  for (const double number : numbers) {
    if (!std::isfinite(number)) throw InputError(fmt::format("{} is not a finite number", number));
    if (!option.limit.holds(number)) {
      throw InputError(fmt::format("must be {}, not {}", option.limit.wording, number));
    }
  }
}

void assign(ScanOptions& options, const Option& option, std::string_view text) {
  if (text.empty()) throw InputError("has no value");
  const auto parse_as = [&](auto value) {
    parse(text, value);
    store(options, option, value);
  };
  std::visit(
      [&]<class Field>(Field field) {
        if constexpr (std::is_same_v<Field, ByName>) {
          option.info.value.empty() ? parse_as(false) : parse_as(0.0);
        } else {
          parse(text, (options.*field).emplace());
        }
      },
      option.field);
  check_limit(options, option);
}

template <class Enum>
std::string choice_name(Enum value) {
  return std::string(split(choices<Enum>, "|").at(std::size_t(value)));
}

}  // namespace

std::string canonical_name(std::string_view name) {
  auto canonical = lower(name);
  std::ranges::replace(canonical, '_', '-');
  return canonical;
}

void set_stored_option(ScanOptions& options, std::string_view key, std::string_view text,
                       const fs::path& folder) {
  concerning(excerpt(key), [&] {
    const Option& option = find_option(key);
    assign(options, option, text);
    if (const auto* field = std::get_if<std::optional<fs::path> S::*>(&option.field)) {
      options.** field = folder / *(options.**field);
    }
  });
}

void check_options(const ScanOptions& options) {
  check_stage_options(options.by_name);
  for (const Option& option : table()) {
    concerning(dashed(option.info.name), [&] { check_limit(options, option); });
    if (!in_force(options, option)) continue;
    for (const auto rival : split(option.rivals, " ")) {
      if (in_force(options, find_option(rival))) {
        throw InputError(fmt::format("--{} and --{} contradict each other; give only one of them",
                                     option.info.name, rival));
      }
    }
  }
}

ScanOptions override_options(ScanOptions base, const ScanOptions& upper) {
  for (const Option& option : table()) {
    if (!in_force(upper, option)) continue;
    for (const auto rival : split(option.rivals, " ")) reset(base, find_option(rival));
  }
  // A format describes one file, and goes when that file does.
  if (upper.geometry || !base.geometry) base.geometry_format.reset();
  for (const Option& option : table()) {
    with_value(upper, option, [&](const auto& value) { store(base, option, value); });
  }
  return base;
}

}  // namespace scanners

using namespace scanners;

std::string to_string(GeometryFormat format) { return choice_name(format); }
std::string to_string(Filter filter) { return choice_name(filter); }
std::string to_string(Precision precision) { return choice_name(precision); }
std::string to_string(Method method) { return choice_name(method); }
std::string to_string(Start start) { return choice_name(start); }
std::string to_string(PatientPosition position) { return choice_name(position); }

void ScanOptions::set(std::string_view name, std::string_view text) {
  concerning(dashed(name), [&] { assign(*this, find_option(name), text); });
}

std::optional<RawLayout> ScanOptions::raw_layout() const {
  if (!raw_size && !raw_type && !raw_offset && !raw_big_endian) {
    return {};
  }
  if (!raw_size || !raw_type) {
    throw InputError("raw files need both --raw-size and --raw-type");
  }
  return RawLayout{.columns = raw_size->columns,
                   .rows = raw_size->rows,
                   .type = *raw_type,
                   .big_endian = raw_big_endian.value_or(false),
                   .offset = raw_offset.value_or(0)};
}

GridOptions ScanOptions::grid_options() const { return {size, voxel, center}; }

FdkOptions ScanOptions::fdk_options() const {
  const FdkOptions defaults;
  return {.filter = filter.value_or(defaults.filter),
          .cutoff = cutoff.value_or(defaults.cutoff),
          .corrections = {.outliers = outliers.value_or(false),
                          .scatter = scatter.value_or(0),
                          .rings = rings.value_or(false),
                          .beam_hardening = beam_hardening.value_or(std::vector<double>()),
                          .truncation = truncation.value_or(false),
                          .by_name = by_name},
          .precision = precision.value_or(defaults.precision),
          .device = device.value_or(defaults.device),
          .kernel = kernel.value_or(defaults.kernel),
          .threads = int(threads.value_or(defaults.threads)),
          .memory = memory.value_or(Bytes()).count,
          .device_memory = device_memory.value_or(Bytes()).count};
}

SolverOptions ScanOptions::solver_options() const {
  return {.method = method.value_or(Method::sirt),
          .iterations = iterations,
          .subsets = subsets,
          .relaxation = relaxation,
          .tv_weight = tv_weight,
          .nonnegative = nonnegative.value_or(false),
          .start = start.value_or(Start::zero),
          .confine = confine.value_or(false)};
}

ProcessorOptions ScanOptions::processor_options() const {
  const FdkOptions given = fdk_options();
  return {given.device, given.threads, given.memory, given.device_memory};
}

std::optional<Smoothing> ScanOptions::smoothing() const {
  if (!mean && !median && !gaussian) return {};
  return Smoothing{mean, median, gaussian};
}

VolumeOptions ScanOptions::volume_options() const {
  VolumeOptions options{.type = dtype.value_or(PixelType::float32),
                        .range = range.value_or(RangeChoice()).values,
                        .compress = compress.value_or(false),
                        .memory = memory.value_or(Bytes()).count,
                        .unit = hu ? Unit::hounsfield : Unit::per_mm,
                        .patient_from = patient_from};
  if (options.type != PixelType::float32 && options.type != PixelType::uint16) {
    throw InputError("--dtype: must be float32 or uint16, not " + to_string(options.type));
  }
  if (range && options.type != PixelType::uint16) throw InputError("--range needs --dtype uint16");
  return options;
}

std::vector<OptionInfo> list_options() {
  std::vector<OptionInfo> list(table().size());
  std::ranges::transform(table(), list.begin(), &Option::info);
  return list;
}

std::string to_toml(const ScanOptions& options) {
  std::string text = "version = 1\n";
  for (const Option& option : table()) {
    with_value(options, option, [&](const auto& value) {
      text += std::string(option.info.name) + " = " + toml_value(value) + '\n';
    });
  }
  return text;
}

}  // namespace conebeam
