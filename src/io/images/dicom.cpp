#include "io/images/dicom.hpp"

#include <fstream>

#include "io/text.hpp"
#include "support/module.hpp"

namespace conebeam::images::dicom {

const Codec& codec_for(const Path& path) {
  const void* codec = module_symbol("dicom", "conebeam_dicom_codec");
  if (codec == nullptr) refuse(path, "DICOM needs GDCM, and conebeam was built without it");
  return *static_cast<const Codec*>(codec);
}

std::string text_at(const Header& header, Tag tag) {
  const auto found = header.find(tag);
  if (found == header.end()) return {};
  return std::string(trim(found->second.substr(0, found->second.find('\0'))));
}

PatientFrame checked_frame(std::string_view uid, std::string_view position) {
  const auto checked = [](std::string_view text, std::size_t longest, std::string_view letters) {
    const bool valid = text.size() <= longest && text.find_first_not_of(letters) == text.npos;
    return std::string(valid ? text : "");
  };
  return {checked(uid, 64, "0123456789."), checked(position, 16, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")};
}

bool is_dicom(const Path& path) {
  if (std::error_code ignored; !is_regular_file(path, ignored)) return false;
  // Old files have no signature, and a slice with a damaged signature must not be skipped silently.
  if (names_series(path)) return true;
  constexpr int preamble = 128;
  std::string start(preamble + 4, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start.ends_with("DICM");
}

bool names_series(const Path& path) {
  std::string name = lower(path.native());
  name.erase(name.find_last_not_of('/') + 1);
  return name.ends_with(".dicom") || name.ends_with(".dcm");
}

}  // namespace conebeam::images::dicom
