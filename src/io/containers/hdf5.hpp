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

/// What the readers need of an HDF5 file. The HDF5 library runs in another process, so whatever a
/// damaged file does to it, these functions throw InputError and name the file.
class Hdf5File {
 public:
  explicit Hdf5File(const std::filesystem::path& path);

  /// Whether there is a link of this name, even a broken one.
  [[nodiscard]] bool has(const std::string& name) const;

  /// The names within a group, or none if it is not one.
  [[nodiscard]] std::vector<std::string> children(const std::string& group) const;

  /// The first string of a dataset, or of an attribute. It is empty if there is none.
  [[nodiscard]] std::string text(const std::string& dataset) const;
  [[nodiscard]] std::string attribute(const std::string& object, const std::string& name) const;

  /// The values of a dataset. There are none if it is absent or holds placeholder text.
  [[nodiscard]] std::vector<double> numbers(const std::string& dataset) const;

  /// The same for an attribute.
  [[nodiscard]] std::vector<double> attribute_numbers(const std::string& object,
                                                      const std::string& name) const;

  /// A dataset of [frame][row][column] or [row][column]. Reading throws InputError where HDF5
  /// would quietly supply a fill value for data that was never written or whose file is absent.
  [[nodiscard]] std::unique_ptr<images::ImageFile> frames(const std::string& dataset) const;

 private:
  std::shared_ptr<const hdf5::ReaderProcess> reader_;
};

std::unique_ptr<Hdf5File> open_hdf5(const std::filesystem::path& path);

}  // namespace conebeam::scanners
