#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "conebeam/images.hpp"
#include "conebeam/output_file.hpp"
#include "job/monitor.hpp"

namespace conebeam::job {

/// The files that a job writes. None replaces an earlier file until all are whole, and destroying
/// the set before commit() removes what was written.
class Outputs {
 public:
  using VolumeFactory = std::function<std::unique_ptr<VolumeFile>()>;

  /// `threads` limits the threads that finish the volumes. 0 uses every core.
  explicit Outputs(Monitor& monitor, int threads = 0) : monitor_(monitor), threads_(threads) {}

  /// Starts a volume or, with `phases`, a volume for each phase. prepare() reports any clipping.
  VolumeFile& add_volume(const std::filesystem::path& path, const Grid& grid,
                         VolumeOptions options = {}, std::optional<Index> phases = {});

  /// Starts something else that is written slice by slice, such as a preview.
  VolumeFile& add(const VolumeFactory& create);

  /// Starts a text file. `text` is called last of all, so that the file can describe the whole job.
  /// It is also called once before any file is replaced, to check that the disk has room.
  void add_text(const std::filesystem::path& path, std::function<std::string()> text);

  /// Starts a file that the caller fills.
  OutputFile& add_file(const std::filesystem::path& path);

  /// Completes the volumes, which can take a second pass, and reports values that were clipped.
  void prepare();

  /// Prepares the volumes, if that has not been done, and puts all files in place. `before_texts`
  /// is called when the volumes are in place and their earlier versions are gone.
  void commit(const std::function<void()>& before_texts = {});

  /// Removes what was written at once, even while other threads write.
  void discard();

 private:
  struct SlicedFile {
    std::unique_ptr<VolumeFile> file;
    VolumeOptions options;
  };
  struct PlainFile {
    std::unique_ptr<OutputFile> file;
    std::function<std::string()> text;
  };

  void start_writing();

  Monitor& monitor_;
  int threads_;
  bool prepared_ = false;
  std::vector<SlicedFile> volumes_;
  std::vector<PlainFile> files_;
};

/// Hands each slice to several sinks.
class Tee final : public VolumeSink {
 public:
  void write(Index z, std::span<const float> slice) override {
    for (VolumeSink* sink : sinks) sink->write(z, slice);
  }

  std::vector<VolumeSink*> sinks;
};

/// A note on how the stored numbers of a 16-bit volume stand for its values.
std::string scale_note(const Quantisation& scale, Unit unit);

}  // namespace conebeam::job
