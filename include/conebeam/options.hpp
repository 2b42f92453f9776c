#pragma once

#include <array>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "conebeam/fdk.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/grid.hpp"
#include "conebeam/images.hpp"
#include "conebeam/iterate.hpp"
#include "conebeam/smoothing.hpp"
#include "conebeam/types.hpp"

namespace conebeam {

enum class GeometryFormat {
  rtk,       ///< RTK's XML.
  matrices,  ///< 3 × 4 matrices from mm to pixels.
  astra,     ///< astra_cone or astra_parallel, whichever the numbers suggest.
  astra_cone,
  astra_parallel,
};

/// What the pixels of a scan's views stand for.
enum class PixelMeaning { intensities, line_integrals };

/// Head or feet first, and supine or prone.
enum class PatientPosition { hfs, hfp, ffs, ffp };

/// The direction of rotation: as the angles say, the opposite, or as found from the views.
enum class RotationSense { given, reversed, automatic };

/// How the object moved during a scan.
enum class Motion { none, rigid };

/// The names by which options spell these, such as "shepp-logan".
std::string to_string(GeometryFormat format);
std::string to_string(PixelMeaning meaning);
std::string to_string(RotationSense direction);
std::string to_string(Motion motion);
std::string to_string(Filter filter);
std::string to_string(Precision precision);
std::string to_string(Method method);
std::string to_string(Start start);
std::string to_string(PatientPosition position);

/// An amount of memory. As text, it is written as in "512M" or "1.5GiB".
struct Bytes {
  Index count = 0;
};

/// "LO,HI" or, with no values, "auto".
struct RangeChoice {
  std::optional<Interval> values;
};

/// A number or, with no value, "auto".
struct NumberChoice {
  NumberChoice() = default;
  NumberChoice(double number) : value(number) {}  // NOLINT(google-explicit-constructor)

  std::optional<double> value;
};

/// A polynomial's coefficients, from the constant up, or, with no value, "auto".
struct PolynomialChoice {
  PolynomialChoice() = default;
  PolynomialChoice(std::initializer_list<double> terms) : value(terms) {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  PolynomialChoice(std::vector<double> terms) : value(std::move(terms)) {}

  std::optional<std::vector<double>> value;
};

template <class Choice>
bool is_auto(const std::optional<Choice>& option) {
  return option && !option->value;
}

/// Returns an option's number, or nothing if the option is absent or "auto".
inline std::optional<double> number_of(const std::optional<NumberChoice>& option) {
  return option ? option->value : std::nullopt;
}

/// Everything that the command line or a scan.toml can say about a scan and its reconstruction.
/// Each field is the option of the same name in `conebeam iterate --help`, with _ in place of -. An
/// empty field means that the option was not given.
struct ScanOptions {
  std::optional<bool> automatic;  ///< The option `auto`.

  std::optional<std::filesystem::path> images;
  std::optional<std::string> entry;
  std::optional<Index> rotate;
  std::optional<bool> sinogram;
  std::optional<Detector> raw_size;
  std::optional<PixelType> raw_type;
  std::optional<Index> raw_offset;
  std::optional<bool> raw_big_endian;
  std::optional<std::array<Index, 4>> crop;
  std::optional<Detector> bin;
  std::optional<Index> every;

  std::optional<std::filesystem::path> geometry;
  std::optional<GeometryFormat> geometry_format;
  std::optional<double> source_axis;
  std::optional<double> source_detector;
  std::optional<bool> parallel;
  std::optional<std::array<double, 2>> pixel;
  std::optional<double> arc;
  std::optional<double> step;
  std::optional<std::filesystem::path> angles;
  std::optional<double> first_angle;
  std::optional<RotationSense> direction;
  std::optional<NumberChoice> axis_column;
  std::optional<NumberChoice> axis_tilt;
  std::optional<double> central_row;
  std::optional<std::filesystem::path> shifts;
  std::optional<bool> align;
  std::optional<Index> views;
  std::optional<Detector> detector;

  std::optional<PixelMeaning> input;
  std::optional<std::filesystem::path> flat;
  std::optional<std::filesystem::path> dark;
  std::optional<NumberChoice> i0;
  std::optional<std::filesystem::path> i0_factors;
  std::optional<bool> dynamic_flats;

  std::optional<bool> outliers;
  std::optional<bool> spots;
  std::optional<NumberChoice> scatter;
  std::optional<bool> rings;
  std::optional<double> ring_strength;
  std::optional<PolynomialChoice> beam_hardening;
  std::optional<bool> truncation;
  OptionsByName by_name;  ///< As in Corrections.

  std::optional<Size3> size;
  std::optional<Vec3> voxel;
  std::optional<Vec3> center;
  std::optional<PatientPosition> patient_position;

  std::optional<Filter> filter;
  std::optional<double> cutoff;
  std::optional<std::string> device;
  std::optional<Precision> precision;
  std::optional<std::string> kernel;
  std::optional<Index> threads;
  std::optional<Bytes> memory;
  std::optional<Bytes> device_memory;
  std::optional<bool> keep_outside;
  std::optional<bool> force;

  std::optional<Method> method;
  std::optional<Index> iterations;
  std::optional<Index> subsets;
  std::optional<double> relaxation;
  std::optional<double> tv_weight;
  std::optional<bool> nonnegative;
  std::optional<Start> start;
  std::optional<bool> confine;
  std::optional<double> strength;
  std::optional<double> photons;

  // Only run() acts on the options for the output. It leaves `quiet` and `verbose` to its caller,
  // since the library does not print.
  std::optional<std::filesystem::path> output;
  std::optional<PixelType> dtype;
  std::optional<RangeChoice> range;
  std::optional<bool> compress;
  std::optional<double> hu;
  std::optional<bool> mask;
  std::optional<std::filesystem::path> patient_from;
  std::optional<std::filesystem::path> preview;
  std::optional<std::filesystem::path> report;
  std::optional<std::filesystem::path> trace;
  std::optional<std::filesystem::path> save_settings;
  std::optional<bool> quiet;
  std::optional<bool> verbose;
  std::optional<Size3> mean;
  std::optional<Index> median;
  std::optional<Vec3> gaussian;

  std::optional<double> feed;
  std::optional<double> detector_radius;
  std::optional<double> laminography;
  std::optional<bool> cone_correction;

  std::optional<double> kvp;
  std::optional<double> filtration;
  std::optional<bool> metal;
  std::optional<Motion> motion;
  std::optional<std::filesystem::path> poses;
  std::optional<Index> phases;
  std::optional<std::filesystem::path> signal;  ///< A table, or the word "auto".
  std::optional<double> frame_rate;

  std::optional<std::array<double, 6>> box;
  std::optional<std::filesystem::path> like;
  std::optional<std::string> series_description;
  std::optional<Index> series_number;
  std::optional<double> tube_current;
  std::optional<double> exposure_time;

  /// This field is not an option. choose_corrections() stores its estimates here, and fdk_options()
  /// passes them on.
  Estimates estimates{};

  /// Sets an option from its text, as in set("center", "-3,0,2"). For a bad name or value, throws
  /// an InputError that names the option.
  void set(std::string_view name, std::string_view text);

  [[nodiscard]] std::optional<RawLayout> raw_layout() const;
  /// This and the next functions extract the options for one part of the library. grid_options()
  /// reads the header of the volume that `like` names.
  [[nodiscard]] GridOptions grid_options() const;
  [[nodiscard]] FdkOptions fdk_options() const;
  [[nodiscard]] SolverOptions solver_options() const;
  [[nodiscard]] ProcessorOptions processor_options() const;
  [[nodiscard]] std::optional<Smoothing> smoothing() const;
  [[nodiscard]] VolumeOptions volume_options() const;
  [[nodiscard]] SeriesOptions series_options() const;
  /// The values that a picture shows as black and as white, if `range` fixes them.
  [[nodiscard]] std::optional<Interval> window() const;
};

/// What a front end needs to offer one of the ScanOptions.
struct OptionInfo {
  std::string_view group;  ///< Such as "Images", "Geometry", "Method" or "Output".
  std::string_view name;   ///< Such as "source-axis".
  std::string_view value;  ///< How its value is written, such as "MM". Empty for a switch.
  std::string_view help;
};

std::vector<OptionInfo> list_options();

/// The two kinds of reconstruction, which the commands `fdk` and `iterate` run.
enum class Algorithm { fdk, iterative };

/// Returns the options of a job: those `given` for it, merged over those `stored` with its scan. A
/// stored option that does not apply is left out, so that one scan.toml serves every job. A given
/// option that does not apply is kept, so that the job can refuse it.
ScanOptions merge_options(ScanOptions stored, const ScanOptions& given, Algorithm algorithm);

/// Stored options imply SIRT if they set up a solver but name neither a method nor one of MBIR's
/// own options. If merge_options() chooses SIRT for that reason, this function returns a note that
/// tells the user so.
std::optional<std::string> note_on_implied_sirt(const ScanOptions& stored,
                                                const ScanOptions& given);

/// Returns the text of a scan.toml that holds these options. Paths are written unchanged. Throws
/// InputError if a path is not UTF-8.
std::string to_toml(const ScanOptions& options);

}  // namespace conebeam
