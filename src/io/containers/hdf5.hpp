#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/images/format.hpp"

namespace conebeam::scanners {

/// What the readers need of an HDF5 file. The implementation is a module, loaded on first use,
/// because HDF5 and the libraries behind it take longer to load than a small job takes to run.
class Hdf5File {
 public:
  virtual ~Hdf5File() = default;

  /// Whether there is a link of this name, even a broken one.
  [[nodiscard]] virtual bool has(const std::string& name) const = 0;

  /// The names within a group, or none if it is not one.
  [[nodiscard]] virtual std::vector<std::string> children(const std::string& group) const = 0;

  /// The first string of a dataset, or of an attribute. It is empty if there is none.
  [[nodiscard]] virtual std::string text(const std::string& dataset) const = 0;
  [[nodiscard]] virtual std::string attribute(const std::string& object,
                                              const std::string& name) const = 0;

  /// The values of a dataset. There are none if it is absent or holds placeholder text.
  [[nodiscard]] virtual std::vector<double> numbers(const std::string& dataset) const = 0;

  /// The same for an attribute.
  [[nodiscard]] virtual std::vector<double> attribute_numbers(const std::string& object,
                                                              const std::string& name) const = 0;

  /// A dataset of [frame][row][column] or [row][column]. Reading throws InputError where HDF5
  /// would quietly supply a fill value for data that was never written or whose file is absent.
  [[nodiscard]] virtual std::unique_ptr<images::ImageFile> frames(
      const std::string& dataset) const = 0;
};

std::unique_ptr<Hdf5File> open_hdf5(const std::filesystem::path& path);

}  // namespace conebeam::scanners

/// The module's entry point. Throws InputError, naming the file.
extern "C" void conebeam_open_hdf5(const std::filesystem::path& path,
                                   std::unique_ptr<conebeam::scanners::Hdf5File>& file);
