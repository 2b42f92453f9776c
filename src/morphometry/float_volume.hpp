#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "support/unnamed_file.hpp"

namespace conebeam::morphometry {

/// A whole volume of floats, in memory or in a temporary file. Threads may use different parts at
/// once.
class FloatVolume {
 public:
  /// Given a folder, it keeps the voxels in a file there.
  FloatVolume(Size3 size, const std::optional<std::filesystem::path>& folder) : size_(size) {
    if (folder) {
      file_.emplace(*folder);
    } else {
      voxels_ = std::make_unique_for_overwrite<float[]>(size[0] * size[1] * size[2]);
    }
  }

  [[nodiscard]] Size3 size() const { return size_; }

  /// Slice z, as [y][x].
  [[nodiscard]] std::vector<float> slice(Index z) const {
    std::vector<float> values(size_[0] * size_[1]);
    read(offset_of(0, z), values);
    return values;
  }
  void set_slice(Index z, std::span<const float> values) { write(offset_of(0, z), values); }

  /// Row y of every slice, as [z][x].
  [[nodiscard]] std::vector<float> plane(Index y) const {
    std::vector<float> values(size_[0] * size_[2]);
    for (Index z = 0; z < size_[2]; ++z)
      read(offset_of(y, z), std::span(values).subspan(z * size_[0], size_[0]));
    return values;
  }
  void set_plane(Index y, std::span<const float> values) {
    for (Index z = 0; z < size_[2]; ++z)
      write(offset_of(y, z), values.subspan(z * size_[0], size_[0]));
  }

 private:
  [[nodiscard]] Index offset_of(Index y, Index z) const { return (z * size_[1] + y) * size_[0]; }

  void read(Index offset, std::span<float> out) const {
    if (file_) return file_->read(offset * Index{sizeof(float)}, std::as_writable_bytes(out));
    std::copy_n(&voxels_[offset], out.size(), out.begin());
  }

  void write(Index offset, std::span<const float> values) {
    if (file_) return file_->write(offset * Index{sizeof(float)}, std::as_bytes(values));
    std::ranges::copy(values, &voxels_[offset]);
  }

  Size3 size_;
  std::unique_ptr<float[]> voxels_;
  std::optional<UnnamedFile> file_;
};

}  // namespace conebeam::morphometry
