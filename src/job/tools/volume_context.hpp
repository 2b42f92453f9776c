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

/// Whether an integer type of 8 or 16 bits can hold a range of values, once they are rounded.
bool type_holds(PixelType type, Interval values);

/// Returns the value for voxels beyond a resampled volume. It is the `given` value, or else 0 for
/// labels, or else the volume's minimum. Throws InputError if the output cannot hold a given value.
float outside_value(const VolumeContext& context, const VolumeSource& volume, bool labels,
                    std::optional<float> given, const VolumeOptions& output = {});

/// The folder that holds a path. Temporary files go beside an output, because the system's own
/// folder for them may be in memory.
std::filesystem::path folder_beside(const std::filesystem::path& output);

/// The state that all jobs on volumes need: a processor, the inputs, and outputs that replace
/// neither an input nor each other. All inputs must be opened before the first output is added.
class VolumeContext {
 public:
  /// The options and the hooks must outlive it.
  VolumeContext(const ScanOptions& options, const JobHooks& hooks);

  [[nodiscard]] Monitor& monitor() { return monitor_; }
  [[nodiscard]] const Processor& processor() const { return processor_; }

  /// Makes the processor refuse a budget below `host_bytes`, which a later step will need.
  void require_memory(Index host_bytes);

  /// Returns the basic statistics of an input, before the job's own work starts.
  [[nodiscard]] Statistics input_statistics(const VolumeSource& volume) const;

  std::shared_ptr<const ImageStack> open(const std::string& path);

  /// Opens a volume for work in mm, and adds a note if the file states no spacing.
  std::shared_ptr<const ImageStack> open_placed(const std::string& path);

  /// Reads only a volume's header, with the same note as open_placed().
  ImageInfo info_of(const std::string& path);

  /// Opens a file, or wraps a volume in memory. If there is a `voxel`, it replaces the stated size.
  std::shared_ptr<const ImageStack> open(const VolumeInput& input, std::optional<Vec3> voxel);

  /// Reads an RTSTRUCT, or one structure of it. Raises a doubt if its frame of reference is not
  /// `frame`.
  StructureSet open_structures(const std::string& path, const std::optional<std::string>& roi,
                               const PatientFrame& frame);

  /// Protects an input that is not a volume from being replaced.
  void protect(const std::filesystem::path& input) { guard_.protect(input); }

  /// Options for an output with the type and unit of an input. It lies in the input's frame of
  /// reference, unless it is resampled into another `frame`.
  VolumeOptions like(const std::shared_ptr<const ImageStack>& images, const std::string& output,
                     const std::optional<PatientFrame>& frame = {});

  /// Starts the output, and the preview if the options ask for one.
  Tee add_with_preview(const std::string& output, const Grid& grid, const VolumeOptions& options);

  /// These work like the functions of Outputs, but first check that the path replaces no input or
  /// other output. `option` names the path in messages.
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
