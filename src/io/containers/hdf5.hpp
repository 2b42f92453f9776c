#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "io/images/format.hpp"

namespace conebeam::scanners {

namespace hdf5 {
class ReaderProcess;
}

/// Read access to an HDF5 file. The HDF5 library runs in another process, so if a damaged file
/// crashes or hangs the library, these functions throw an InputError that names the file.
class Hdf5File {
 public:
  explicit Hdf5File(const std::filesystem::path& path);

  /// Whether there is a link of this name, even a broken one.
  [[nodiscard]] bool has(const std::string& name) const;

  /// The names of a group's members. The list is empty if `group` is not a group.
  [[nodiscard]] std::vector<std::string> children(const std::string& group) const;

  /// The first string of a dataset, or of an attribute. It is empty if there is none.
  [[nodiscard]] std::string text(const std::string& dataset) const;
  [[nodiscard]] std::string attribute(const std::string& object, const std::string& name) const;

  /// The values of a dataset. There are none if it is absent or holds placeholder text.
  [[nodiscard]] std::vector<double> numbers(const std::string& dataset) const;

  /// The values of an attribute, under the same rules as numbers().
  [[nodiscard]] std::vector<double> attribute_numbers(const std::string& object,
                                                      const std::string& name) const;

  /// Opens a dataset of [frame][row][column] or [row][column]. Reading throws InputError where HDF5
  /// would silently supply a fill value for data that was never written or whose file is absent.
  [[nodiscard]] std::unique_ptr<images::ImageFile> frames(const std::string& dataset) const;

 private:
  std::shared_ptr<const hdf5::ReaderProcess> reader_;
};

std::unique_ptr<Hdf5File> open_hdf5(const std::filesystem::path& path);

}  // namespace conebeam::scanners
