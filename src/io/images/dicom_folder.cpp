// An export holds more than slices: plans, contours, registrations, reports, doses, scouts and
// screenshots. Their classes are listed in PS3.4 B.5 of the standard.

#include "io/images/dicom_folder.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <set>

#include "io/text.hpp"

namespace conebeam::images::dicom {
namespace {

struct Member {
  Path path;
  Contents contents;

  [[nodiscard]] std::string text(Tag tag) const { return text_at(contents.header, tag); }

  /// Returns the SOP class. Old files state it only in their data set, and a DICOMDIR only in its
  /// meta information.
  [[nodiscard]] std::string kind() const {
    return text(text(0x0002'0002).empty() ? 0x0008'0016 : 0x0002'0002);
  }

  [[nodiscard]] std::string series() const { return text(0x0020'000e); }
  [[nodiscard]] bool has_position() const { return !text(0x0020'0032).empty(); }
  [[nodiscard]] bool has_image() const { return !contents.pixels.empty(); }

  /// Whether the SOP class or Image Type marks a radiotherapy object, a segmentation or a scout.
  [[nodiscard]] bool is_companion() const {
    constexpr std::string_view radiotherapy = "1.2.840.10008.5.1.4.1.1.481.";
    constexpr std::string_view segmentations = "1.2.840.10008.5.1.4.1.1.66.";
    return kind().starts_with(radiotherapy) || kind().starts_with(segmentations) ||
           text(0x0008'0008).find("LOCALIZER") != std::string::npos;
  }
};

[[noreturn]] void refuse_imageless(const Member& file) {
  if (file.contents.deflated) {
    refuse(file.path, "its deflated transfer syntax is not read; export it uncompressed");
  }
  refuse(file.path, "is not a DICOM image, or is cut off before its pixels");
}

}  // namespace

std::vector<std::pair<Path, Header>> choose_slices(const Path& path,
                                                   const std::vector<Path>& files) {
  std::vector<Member> members(files.size());
  tbb::parallel_for(std::size_t{0}, files.size(),
                    [&](std::size_t k) { members[k] = {files[k], parse(File(files[k]))}; });

  // If any series has patient positions, the series without them are only screenshots or the like.
  std::set<std::string> placed;
  for (const Member& file : members) {
    if (file.has_image() && file.has_position() && !file.is_companion())
      placed.insert(file.series());
  }
  const auto is_slice = [&](const Member& file) {
    return file.has_image() &&
           (placed.empty() || (placed.contains(file.series()) && !file.is_companion()));
  };

  // A file with no pixels is a damaged slice if it has the slices' SOP class, or no class.
  std::set<std::string> kinds{""};
  for (const Member& file : members) {
    if (is_slice(file)) kinds.insert(file.kind());
  }
  const bool none = std::ranges::none_of(members, is_slice);
  std::vector<std::pair<Path, Header>> slices;
  for (Member& file : members) {
    if (is_slice(file)) {
      slices.emplace_back(file.path, std::move(file.contents.header));
    } else if (!file.has_image() &&
               (kinds.contains(file.kind()) || (none && file.contents.deflated))) {
      refuse_imageless(file);
    }
  }
  if (none)
    throw NoImages(path.string() + ": is DICOM, but holds no image, or is cut off before it");
  return slices;
}

}  // namespace conebeam::images::dicom
