// Converts ScanOptions to the options that each algorithm takes.

#include "conebeam/error.hpp"
#include "conebeam/options.hpp"
#include "io/images/whole_volume.hpp"
#include "io/text.hpp"

namespace conebeam {

GridOptions ScanOptions::grid_options() const {
  GridOptions options{size, voxel, center};
  if (box) {
    const auto [x0, x1, y0, y1, z0, z1] = *box;
    options.box = {{x0, y0, z0}, {x1, y1, z1}};
  }
  if (like) {
    options.like = concerning("--like", [&] {
      const auto stack = open_images(*like, {.phases = true});
      conebeam::images::require_spacing(*stack, *like, "give --size and --voxel instead");
      return stack->info().grid();
    });
  }
  return options;
}

FdkOptions ScanOptions::fdk_options() const {
  if (is_auto(beam_hardening)) {
    throw InputError(
        "--beam-hardening cannot be auto here, since it needs a whole scan to measure; give the "
        "polynomial that fdk or info finds");
  }
  const FdkOptions defaults;
  const PolynomialChoice polynomial = beam_hardening.value_or(PolynomialChoice());
  return {.filter = filter.value_or(defaults.filter),
          .cutoff = cutoff.value_or(defaults.cutoff),
          .corrections = {.outliers = outliers.value_or(false),
                          .scatter = number_of(scatter).value_or(0),
                          .rings = rings.value_or(ring_strength.has_value()),
                          .beam_hardening = polynomial.value.value_or(std::vector<double>()),
                          .truncation = truncation,
                          .by_name = by_name,
                          .ring_strength = ring_strength.value_or(1),
                          .spots = spots.value_or(false),
                          .auto_scatter = is_auto(scatter),
                          .metal = metal.value_or(false),
                          .estimates = estimates},
          .precision = precision.value_or(defaults.precision),
          .device = device.value_or(defaults.device),
          .kernel = kernel.value_or(defaults.kernel),
          .threads = int(threads.value_or(defaults.threads)),
          .memory = memory.value_or(Bytes()).count,
          .device_memory = device_memory.value_or(Bytes()).count,
          .force = force.value_or(false),
          .keep_outside = keep_outside.value_or(false),
          .cone_correction = cone_correction.value_or(false)};
}

SolverOptions ScanOptions::solver_options() const {
  return {.method = method,
          .iterations = iterations,
          .subsets = subsets,
          .relaxation = relaxation,
          .tv_weight = tv_weight,
          .nonnegative = nonnegative,
          .start = start,
          .confine = confine.value_or(false),
          .strength = strength,
          .photons = photons};
}

ProcessorOptions ScanOptions::processor_options() const {
  const FdkOptions defaults;
  return {.device = device.value_or(defaults.device),
          .threads = int(threads.value_or(defaults.threads)),
          .memory = memory.value_or(Bytes()).count,
          .device_memory = device_memory.value_or(Bytes()).count,
          .force = force.value_or(false)};
}

std::optional<Smoothing> ScanOptions::smoothing() const {
  if (!mean && !median && !gaussian) return {};
  return Smoothing{mean, median, gaussian};
}

VolumeOptions ScanOptions::volume_options() const {
  VolumeOptions options{.type = dtype.value_or(PixelType::float32),
                        .range = dtype == PixelType::uint16 ? window() : std::nullopt,
                        .compress = compress.value_or(false),
                        .memory = memory.value_or(Bytes()).count,
                        .unit = hu ? Unit::hounsfield : Unit::per_mm,
                        .patient_from = patient_from,
                        .series = series_options()};
  if (options.type != PixelType::float32 && options.type != PixelType::uint16) {
    throw InputError("--dtype: must be float32 or uint16, not " + to_string(options.type));
  }
  if (range && options.type != PixelType::uint16 && !preview) {
    throw InputError("--range needs --dtype uint16, or a --preview");
  }
  return options;
}

SeriesOptions ScanOptions::series_options() const {
  std::string position = patient_position ? to_string(*patient_position) : "";
  for (char& letter : position) letter = char(std::toupper(letter));
  return {.description = series_description,
          .number = series_number,
          .frame = {.position = position},
          .tube = {kvp, tube_current, exposure_time}};
}

std::optional<Interval> ScanOptions::window() const { return range.value_or(RangeChoice()).values; }

}  // namespace conebeam
