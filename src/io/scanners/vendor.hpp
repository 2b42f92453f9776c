#pragma once

// The interface of the readers of scanners' own formats, which are in vendors/.

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "conebeam/diagnostic.hpp"
#include "conebeam/options.hpp"
#include "conebeam/scan.hpp"
#include "io/scanners/alignment.hpp"
#include "io/scanners/question.hpp"
#include "io/scanners/travel.hpp"

namespace conebeam::scanners {

/// When one flat frame was taken, and how brightly.
struct FlatRecord {
  Index views_before = 0;
  double strength = 1;  ///< Its exposure, relative to the mean of the views'.
};

/// A reason to distrust the result, which becomes a warning unless the user's options remove it.
struct CurableDoubt {
  Diagnostic diagnostic;
  bool (*is_cured_by)(const ScanOptions& user);
};

/// These are the usual tests for CurableDoubt::is_cured_by.
bool gives_poses(const ScanOptions& user);
bool gives_angles(const ScanOptions& user);
bool gives_distances(const ScanOptions& user);
bool gives_open_beam(const ScanOptions& user);

/// The end of a reader's note on a scan that is one of several parts along the axis.
inline constexpr std::string_view one_part_note =
    "the volume is of this one part; conebeam stitch joins the parts' volumes";

/// How far the open beam in a scanner's options can be trusted.
enum class OpenBeam {
  stated,   ///< The files give it, if there is one.
  nominal,  ///< The level is the usual one, and any air in the views overrides it.
  /// The level is the usual one without a bowtie filter, and is used only if the views agree.
  unfiltered,
};

/// What a scanner's own files say. A reader fills in only what its format has.
struct VendorScan {
  /// A scan.toml and the command line override these options. They should hold `views`, `detector`
  /// and `pixel` where the files state those, so that images can be checked and `info` needs no
  /// images.
  ScanOptions options;

  /// The angle of each view, in degrees. --arc, --step and --angles override it.
  std::vector<double> angles;
  /// For a detector that moves: what to add, in each view, to the axis column and the central row.
  std::vector<std::array<double, 2>> wobble;
  /// The angles are those of a treatment gantry, so x is up and z points towards the gantry. Rows
  /// run up the z axis, as in RTK, so the volume is the mirror image of what the options alone
  /// give. The axis column, the central row and the wobble were converted from mm with the pitch
  /// `options.pixel`.
  bool on_gantry = false;

  /// The travel of a helical scan. --geometry overrides it, and --feed overrides its feed.
  std::optional<Travel> travel;

  /// How the orbit that is made from options has to be adjusted.
  std::optional<Alignment> alignment;
  /// The pose of every view, in place of an orbit made from options. Only --geometry overrides it.
  std::optional<Geometry> geometry;
  /// Whether the files say where the axis is. If they do not, the axis is sought in the views.
  bool states_axis = false;
  /// A stale or rough axis column, from which the search for the axis starts.
  std::optional<double> axis_guess;
  /// The columns at which the scanner's own software may have put the axis, for either sign of an
  /// offset. A hint that agrees with an uncertain search result confirms that result.
  std::vector<double> axis_hints;
  /// These ambiguities are decided from the views before the axis is sought.
  std::vector<Ambiguity> questions;
  /// The pitch for a given magnification, if `options.pixel` holds only for the file's distances.
  std::function<std::array<double, 2>(double magnification)> pixel_at;
  /// Why the files cannot say whether the beam is parallel. The user must then state it.
  std::optional<std::string> unknown_beam;
  /// The distances in `options` were not measured, and `options.pixel` was worked out from them.
  bool placeholder_lengths = false;

  /// The views, where `options.images` cannot name them. --images overrides them.
  std::shared_ptr<const ProjectionSource> views;
  std::vector<std::filesystem::path> view_files;  ///< The file of each view, if each has its own.
  /// The type of `views`. Floats with no flat are line integrals.
  PixelType pixel_type = PixelType::uint16;
  bool intensities = false;  ///< `views` are intensities even if they are floats.
  /// The range of values of air, if a view may miss the object altogether. A view that is uniform
  /// within this range is not taken for a damaged frame.
  std::optional<Interval> air;
  /// Frames to average, where `options.flat` and `options.dark` cannot name them.
  std::shared_ptr<const ProjectionSource> flats;
  std::shared_ptr<const ProjectionSource> darks;
  std::vector<FlatRecord> flat_records;  ///< One for each of `flats`, or none.
  /// Makes the open-beam correction, in place of flats and darks. `describe` never calls it, and
  /// --flat and --i0 N override it. If the open beam differs from view to view, the function also
  /// replaces the views with corrected ones.
  std::function<Exposure(std::shared_ptr<const ProjectionSource>& views)> exposure;
  OpenBeam open_beam = OpenBeam::stated;
  /// The beam's strength in each view, as in Exposure. It also applies with a user's --flat or
  /// --i0.
  std::vector<float> view_scale;
  /// Returns the reference chamber's reading for a user's --flat files, on the scale of
  /// `view_scale`.
  std::function<double(const std::vector<std::filesystem::path>& flats)> flat_strength;

  /// Every file that is read, other than through `options`. None of them is taken for a view.
  std::vector<std::filesystem::path> files;
  std::vector<std::string> notes;
  std::vector<Diagnostic> warnings;
  std::vector<CurableDoubt> curable;  ///< Those that the user's options leave become `warnings`.
  bool needs_entry = false;           ///< The file holds several scans, and none was named.
  /// Why the scan can be described but not reconstructed, naming the file and the field.
  std::optional<std::string> refusal;

  void doubt(std::string cause, std::string cure, bool (*is_cured_by)(const ScanOptions&)) {
    curable.push_back({{std::move(cause), std::move(cure), Severity::doubt}, is_cured_by});
  }

  /// Marks the scan as one that cannot be reconstructed. Only the first reason is kept.
  void refuse(const std::filesystem::path& file, const std::string& why) {
    if (!refusal) refusal = file.string() + ": " + why;
  }
};

/// One row of the table of scanners. docs/scanners.md repeats what it says of each.
struct VendorFormat {
  std::string_view name;  ///< The name that `info` prints.
  /// Given a folder or a file, finds the file (or folder) to read, if the scan is of this format.
  /// It is called for scans of every format, so it must be quick.
  std::optional<std::filesystem::path> (*find)(const std::filesystem::path&);
  /// Throws InputError only if nothing can be described. Lesser faults are VendorScan::refusal.
  VendorScan (*read)(const std::filesystem::path&);
  bool real_file_read = false;        ///< A scan from a real scanner has been reconstructed.
  bool handedness_confirmed = false;  ///< An object of known handedness came out unmirrored.
  /// For a format whose files can hold several scans: reads the one of this name.
  VendorScan (*read_entry)(const std::filesystem::path&, const std::string& name) = nullptr;
};

struct Vendor {
  std::string name;
  std::filesystem::path file;       ///< What VendorFormat::find gave.
  std::vector<std::string> doubts;  ///< What is unproven about the reader, shown as notes.
  VendorScan scan;
};

/// Reads a scan with the first format that recognises it. Throws InputError if an `entry` is named,
/// but the scan is not of a format that has entries.
std::optional<Vendor> read_vendor(const std::filesystem::path& path,
                                  const std::optional<std::string>& entry = {});

/// Lists the entries of a folder that match a lower-case pattern of * and ? in any letter case,
/// sorted by name. Hidden files are left out. The list is empty if the path is not a folder.
std::vector<std::filesystem::path> entries(const std::filesystem::path& folder,
                                           const std::string& pattern);

/// Refuses a folder that holds several scans.
[[noreturn]] void ambiguous(const std::filesystem::path& folder,
                            const std::vector<std::filesystem::path>& files);

/// For VendorFormat::find: `path` if it is a file that matches the pattern or, if it is a folder,
/// the match in it. Throws InputError if there are several.
std::optional<std::filesystem::path> find_file(const std::filesystem::path& path,
                                               const std::string& pattern);

}  // namespace conebeam::scanners
