#pragma once

#include <optional>
#include <string>

#include "io/images/slice_writer.hpp"

namespace conebeam::images {

/// Writes a header and then the voxels, as all single-file formats do. Each slice has a fixed
/// offset, so threads and processes need no coordination. The header is written last, so that a
/// killed process leaves no readable file.
class ArrayWriter : public SliceWriter {
 public:
  /// A voxel's channels are interleaved. With `planar`, each channel is stored as a whole volume.
  ArrayWriter(const Destination& to, std::string header, bool gzipped = false, bool planar = false);

  [[nodiscard]] Index disk_bytes() const override;

 protected:
  void complete() override;
  void publish() override;

 private:
  void store(Index z, std::span<const float> slice) override;
  std::vector<double> finish_as_guest() override;
  [[nodiscard]] Index offset_of(Index z) const;

  std::string header_;
  bool gzipped_;
  bool planar_;
  StagedFile plain_;
  std::optional<StagedFile> packed_;
};

/// Writes values one after another in a file.
void write_pixels(const File& file, Index offset, const Encoding& encoding,
                  std::span<const float> values);

}  // namespace conebeam::images
