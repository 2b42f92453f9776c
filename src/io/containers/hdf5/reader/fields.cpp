#include "io/containers/hdf5/reader/fields.hpp"

#include <algorithm>
#include <filesystem>

#include "conebeam/types.hpp"
#include "io/containers/hdf5/reader/watchdog.hpp"

namespace conebeam::scanners::hdf5 {
namespace {

bool is_group(const Handle& object) { return H5Iget_type(*object) == H5I_GROUP; }

/// Whether a group has a link. `name` is for messages.
bool links_to(const Handle& group, const std::string& link, const std::string& name) {
  if (!is_group(group)) return false;
  const htri_t exists = H5Lexists(*group, link.c_str(), H5P_DEFAULT);
  if (exists < 0) refuse_damaged(name);
  return exists > 0;
}

/// A dataset or an attribute, which HDF5 reads with different functions.
class Field {
 public:
  Field(const Handle& file, const std::string& object, const std::string& attribute)
      : is_attribute_(!attribute.empty()),
        name_(is_attribute_ ? "the attribute " + attribute + " of " + object : object),
        handle_(open_object(file, object)) {
    if (!handle_.valid()) return;
    if (is_attribute_) {
      if (H5Aexists(*handle_, attribute.c_str()) == 0) return;
      handle_ = Handle(H5Aopen(*handle_, attribute.c_str(), H5P_DEFAULT));
    } else if (H5Iget_type(*handle_) != H5I_DATASET) {
      return;
    }
    type = Handle(is_attribute_ ? H5Aget_type(*handle_) : H5Dget_type(*handle_));
    kind = H5Tget_class(*type);
    const Handle space(is_attribute_ ? H5Aget_space(*handle_) : H5Dget_space(*handle_));
    count = H5Sget_simple_extent_npoints(*space);
    if (kind == H5T_NO_CLASS || count < 0) refuse_damaged(name_);
  }

  void read(hid_t as, void* out) const {
    const herr_t status = is_attribute_ ? H5Aread(*handle_, as, out)
                                        : H5Dread(*handle_, as, H5S_ALL, H5S_ALL, H5P_DEFAULT, out);
    if (status < 0) refuse_damaged(name_);
  }

  [[nodiscard]] const std::string& name() const { return name_; }

  Handle type{-1};
  H5T_class_t kind = H5T_NO_CLASS;  ///< H5T_NO_CLASS means that the field is absent.
  Index count = 0;

 private:
  bool is_attribute_;
  std::string name_;
  Handle handle_;
};

}  // namespace

Handle open_object(const Handle& file, const std::string& name) {
  Handle object(H5Oopen(*file, "/", H5P_DEFAULT));
  if (!object.valid()) refuse_damaged("its root");
  for (const auto& link : std::filesystem::path(name).relative_path()) {
    if (link.empty() || link == ".") continue;
    if (!links_to(object, link, name)) return Handle(-1);
    Handle next(H5Oopen(*object, link.c_str(), H5P_DEFAULT));
    H5L_info_t info{};
    if (!next.valid() && (H5Lget_info(*object, link.c_str(), &info, H5P_DEFAULT) < 0 ||
                          info.type == H5L_TYPE_HARD)) {
      refuse_damaged(name);
    }
    object = std::move(next);
  }
  return object;
}

bool has_link(const Handle& file, const std::string& name) {
  const std::filesystem::path path(name);
  if (!path.has_filename() || path.filename() == ".") return open_object(file, name).valid();
  return links_to(open_object(file, path.parent_path()), path.filename(), name);
}

std::string list_children(const Handle& file, const std::string& group) {
  const Handle object = open_object(file, group);
  std::string names;
  const auto add = [](hid_t, const char* name, const H5L_info_t*, void* all) -> herr_t {
    auto& list = *static_cast<std::string*>(all);
    list.append(name).push_back('\0');
    return *name == '\0' || list.size() > 1 << 26 ? -1 : 0;
  };
  if (is_group(object) && H5Literate(*object, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names) < 0)
    refuse_damaged("the group " + group);
  return names;
}

std::string read_string(const Handle& file, const std::string& object,
                        const std::string& attribute) {
  constexpr std::size_t longest = 1 << 16;
  const Field field(file, object, attribute);
  if (field.kind != H5T_STRING || field.count != 1) return {};
  std::string text;
  if (H5Tis_variable_str(*field.type) > 0) {
    char* characters = nullptr;
    field.read(*field.type, static_cast<void*>(&characters));
    if (characters != nullptr) text = characters;
    H5free_memory(characters);
  } else if (H5Tget_size(*field.type) <= longest) {
    text.resize(H5Tget_size(*field.type));
    field.read(*field.type, text.data());
  }
  return text.substr(0, text.find('\0'));
}

std::string read_doubles(const Handle& file, const std::string& object,
                         const std::string& attribute) {
  const Field field(file, object, attribute);
  if (field.kind != H5T_INTEGER && field.kind != H5T_FLOAT && field.kind != H5T_ENUM) return {};
  if (field.count > max_views) {
    throw Refusal(field.name() + " has over " + std::to_string(max_views) + " values");
  }
  // Each value may be a chunk of its own, for which HDF5 takes some kilobytes.
  limit_work(1e-5 * double(field.count), 8192 * double(field.count));
  std::string values(field.count * sizeof(double), '\0');
  if (field.count > 0) field.read(H5T_NATIVE_DOUBLE, values.data());
  return values;
}

}  // namespace conebeam::scanners::hdf5
