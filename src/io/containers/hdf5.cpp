#include "io/containers/hdf5.hpp"

#include "io/containers/hdf5/frames.hpp"
#include "io/text.hpp"

namespace conebeam::scanners {
namespace {

using hdf5::RequestKind;

std::vector<double> as_doubles(const std::string& bytes) {
  std::vector<double> values(bytes.size() / sizeof(double));
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(double));
  return values;
}

}  // namespace

Hdf5File::Hdf5File(const std::filesystem::path& path) {
  const images::File readable(path);  // Unlike HDF5, this says why a file cannot be opened.
  reader_ = std::make_shared<hdf5::ReaderProcess>(path);
  static_cast<void>(has("/"));  // The first request opens the file.
}

bool Hdf5File::has(const std::string& name) const {
  return !reader_->ask(RequestKind::has, name).empty();
}

std::vector<std::string> Hdf5File::children(const std::string& group) const {
  const std::string all = reader_->ask(RequestKind::children, group);
  const auto names = split(all, std::string_view("\0", 1));
  return {names.begin(), names.end()};
}

std::string Hdf5File::text(const std::string& dataset) const {
  return std::string(trim(reader_->ask(RequestKind::text, dataset)));
}

std::string Hdf5File::attribute(const std::string& object, const std::string& name) const {
  return std::string(trim(reader_->ask(RequestKind::text, object, name)));
}

std::vector<double> Hdf5File::numbers(const std::string& dataset) const {
  return as_doubles(reader_->ask(RequestKind::numbers, dataset));
}

std::vector<double> Hdf5File::attribute_numbers(const std::string& object,
                                                const std::string& name) const {
  return as_doubles(reader_->ask(RequestKind::numbers, object, name));
}

std::unique_ptr<images::ImageFile> Hdf5File::frames(const std::string& dataset) const {
  return hdf5::open_frames(reader_, dataset);
}

std::unique_ptr<Hdf5File> open_hdf5(const std::filesystem::path& path) {
  return std::make_unique<Hdf5File>(path);
}

}  // namespace conebeam::scanners
