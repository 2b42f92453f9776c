#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "conebeam/cancel.hpp"
#include "conebeam/contours.hpp"
#include "conebeam/processor.hpp"
#include "conebeam/statistics.hpp"
#include "conebeam/tools.hpp"
#include "job/monitor.hpp"
#include "job/output_guard.hpp"
#include "job/outputs.hpp"

namespace conebeam::job {

class VolumeContext;

/// The least and the greatest value of an integer type of 8 or 16 bits.
Interval limits_of(PixelType type);

/// Whether such a type holds some values, once they are rounded.
bool type_holds(PixelType type, Interval values);

/// The value beyond a resampled volume: the one that is `given`, or else 0 for labels, or else the
/// volume's least. Throws InputError if the output cannot hold a given one.
float outside_value(const VolumeContext& context, const VolumeSource& volume, bool labels,
                    std::optional<float> given, const VolumeOptions& output = {});

/// The folder that holds a path. Temporary files go beside an output, because the system's own
/// folder for them may be in memory.
std::filesystem::path folder_beside(const std::filesystem::path& output);

/// What the jobs that work on volumes share: a processor, inputs, and outputs that replace neither
/// those nor each other. All inputs must be opened before the first output is added.
class VolumeContext {
 public:
  /// The options and the hooks must outlive it.
  VolumeContext(const ScanOptions& options, const JobHooks& hooks);

  [[nodiscard]] Monitor& monitor() { return monitor_; }
  [[nodiscard]] const Processor& processor() const { return processor_; }

  /// From now on the processor refuses a budget of less than this, which a later step will need.
  void expect(Index host_bytes);

  /// The plain statistics of an input, ahead of the job's own work.
  [[nodiscard]] Statistics survey(const VolumeSource& volume) const;

  std::shared_ptr<const ImageStack> open(const std::string& path);

  /// The same, for work in mm: it notes a file that states no spacing.
  std::shared_ptr<const ImageStack> open_placed(const std::string& path);

  /// The same, for a volume whose voxels are not needed.
  ImageInfo info_of(const std::string& path);

  /// Opens a file, or wraps a volume in memory. If there is a `voxel`, it replaces the stated size.
  std::shared_ptr<const ImageStack> open(const VolumeInput& input, std::optional<Vec3> voxel);

  /// Reads an RTSTRUCT, or one structure of it. A frame of reference other than `frame` is a doubt.
  StructureSet open_structures(const std::string& path, const std::optional<std::string>& roi,
                               const PatientFrame& frame);

  /// Names an input that is not a volume.
  void protect(const std::filesystem::path& input) { guard_.protect(input); }

  /// Options for an output with the type and unit of an input. It lies in the input's frame of
  /// reference, unless it is resampled into another `frame`.
  VolumeOptions like(const std::shared_ptr<const ImageStack>& images, const std::string& output,
                     const std::optional<PatientFrame>& frame = {});

  /// Starts the output, and the preview if the options ask for one.
  Tee add_with_preview(const std::string& output, const Grid& grid, const VolumeOptions& options);

  /// As in Outputs, once the path has been checked. `option` names it in messages.
  VolumeFile& add(const std::string& option, const std::string& path,
                  const Outputs::VolumeFactory& create);
  VolumeFile& add_volume(const std::string& option, const std::string& path, const Grid& grid,
                         VolumeOptions options = {.unit = Unit::none});
  OutputFile& add_file(const std::string& option, const std::string& path);
  void add_text(const std::string& option, const std::string& path,
                std::function<std::string()> text);

  Written commit();

 private:
  std::shared_ptr<const ImageStack> open_header(const std::string& path);
  void check_spacing(const ImageStack& images, const std::string& path);

  const ScanOptions& options_;
  std::optional<std::string> entry_ = options_.entry;  ///< It applies to the first input alone.
  Monitor monitor_;
  CancelScope scope_{[this] { return monitor_.cancelled(); }};
  Processor processor_;
  OutputGuard guard_;
  Outputs outputs_;
};

}  // namespace conebeam::job
