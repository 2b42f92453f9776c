#include <algorithm>

#include "io/containers/hdf5.hpp"
#include "io/containers/hdf5/frames.hpp"
#include "io/text.hpp"

namespace conebeam::scanners::hdf5 {
namespace {

using images::Path;
using images::refuse;

/// The string of a dataset or attribute that holds just one, of fixed or variable length.
template <class Read>
std::string read_string(const Handle& type, const Handle& space, const Read& read) {
  constexpr std::size_t longest = 1 << 16;
  if (H5Tget_class(*type) != H5T_STRING || H5Sget_simple_extent_npoints(*space) != 1) return {};
  std::string text;
  if (H5Tis_variable_str(*type) > 0) {
    char* characters = nullptr;
    if (read(static_cast<void*>(&characters)) >= 0 && characters != nullptr) text = characters;
    H5free_memory(characters);
  } else if (H5Tget_size(*type) <= longest) {
    text.resize(H5Tget_size(*type));
    if (read(text.data()) < 0) return {};
  }
  return std::string(trim(text.substr(0, text.find('\0'))));
}

class OpenFile final : public Hdf5File {
 public:
  explicit OpenFile(Path path)
      : path_(std::move(path)), file_(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)) {
    if (!file_.valid()) refuse(path_, "is not HDF5, or is cut off, damaged or being written");
  }

  [[nodiscard]] bool has(const std::string& name) const override {
    const Lock lock;
    return H5Lexists(*file_, name.c_str(), H5P_DEFAULT) > 0;
  }

  [[nodiscard]] std::vector<std::string> children(const std::string& name) const override {
    const Lock lock;
    const Handle group(H5Gopen2(*file_, name.c_str(), H5P_DEFAULT));
    H5G_info_t info{};
    if (H5Gget_info(*group, &info) < 0) return {};
    std::vector<std::string> names;
    for (hsize_t i = 0; i < info.nlinks; ++i) {
      names.push_back(get_string([&](char* text, size_t size) {
        return H5Lget_name_by_idx(*group, ".", H5_INDEX_NAME, H5_ITER_INC, i, text, size,
                                  H5P_DEFAULT);
      }));
      if (names.back().empty()) refuse(path_, "the group {} is damaged", name);
    }
    return names;
  }

  [[nodiscard]] std::string text(const std::string& name) const override {
    const Lock lock;
    const Handle dataset(H5Dopen2(*file_, name.c_str(), H5P_DEFAULT));
    const Handle type(H5Dget_type(*dataset));
    return read_string(type, Handle(H5Dget_space(*dataset)), [&](void* out) {
      return H5Dread(*dataset, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out);
    });
  }

  [[nodiscard]] std::string attribute(const std::string& object,
                                      const std::string& name) const override {
    const Lock lock;
    const Handle attribute(
        H5Aopen_by_name(*file_, object.c_str(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT));
    const Handle type(H5Aget_type(*attribute));
    return read_string(type, Handle(H5Aget_space(*attribute)),
                       [&](void* out) { return H5Aread(*attribute, *type, out); });
  }

  [[nodiscard]] std::vector<double> numbers(const std::string& name) const override {
    const Lock lock;
    const Handle dataset(H5Dopen2(*file_, name.c_str(), H5P_DEFAULT));
    const H5T_class_t kind = H5Tget_class(*Handle(H5Dget_type(*dataset)));
    if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM) return {};
    const Index count = H5Sget_simple_extent_npoints(*Handle(H5Dget_space(*dataset)));
    if (count > max_views) refuse(path_, "{} has over {} values", name, max_views);
    std::vector<double> values(std::max<Index>(count, 0));
    if (count > 0 &&
        H5Dread(*dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()) < 0) {
      refuse(path_, "{} is damaged", name);
    }
    return values;
  }

  [[nodiscard]] std::vector<double> attribute_numbers(const std::string& object,
                                                      const std::string& name) const override {
    const Lock lock;
    const Handle attribute(
        H5Aopen_by_name(*file_, object.c_str(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT));
    const Index count = H5Sget_simple_extent_npoints(*Handle(H5Aget_space(*attribute)));
    if (count <= 0 || count > max_views) return {};
    std::vector<double> values(count);
    if (H5Aread(*attribute, H5T_NATIVE_DOUBLE, values.data()) < 0) return {};
    return values;
  }

  [[nodiscard]] std::unique_ptr<images::ImageFile> frames(const std::string& name) const override {
    return open_frames(file_, path_, name);
  }

 private:
  Path path_;
  Handle file_;
};

}  // namespace
}  // namespace conebeam::scanners::hdf5

void conebeam_open_hdf5(const std::filesystem::path& path,
                        std::unique_ptr<conebeam::scanners::Hdf5File>& file) {
  const conebeam::images::File readable(path);  // It says why not, which HDF5 does not.
  const conebeam::scanners::hdf5::Lock lock;
  file = std::make_unique<conebeam::scanners::hdf5::OpenFile>(path);
}
