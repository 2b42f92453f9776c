// Reads DICOM's RT Structure Set. PS3.3 C.8.8.5 and C.8.8.6 define its sequences.

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/contours.hpp"
#include "io/images/dicom_modules.hpp"
#include "io/text.hpp"

namespace conebeam {
namespace images::dicom {
namespace {

constexpr Tag roi_sequence = 0x3006'0020;
constexpr Tag roi_contour_sequence = 0x3006'0039;
constexpr Tag contour_sequence = 0x3006'0040;

constexpr Index max_structure_bytes = Index{1} << 30;

/// Contours that are closer than this, in mm, lie in one slice. Exports round to 0.01 mm or finer.
constexpr double same_slice = 0.02;

Index roi_number(const DataSet& item, Tag tag) {
  const double number = finite_number(text_at(item.values, tag));
  if (std::abs(number) >= 0x1p31) throw InputError("has an ROI Number that is out of range");
  return Index(number);
}

std::vector<Vec3> points_of(const DataSet& contour) {
  const std::string text = text_at(contour.values, 0x3006'0050);
  const auto words = split(text, "\\ ");
  if (words.size() % 3 != 0) throw InputError("has a contour whose numbers are not in threes");
  std::vector<Vec3> points;
  for (std::size_t k = 0; k < words.size(); k += 3) {
    points.push_back(
        {finite_number(words[k]), finite_number(words[k + 1]), finite_number(words[k + 2])});
    if (norm(points.back()) > max_length) throw InputError("has a contour that lies too far away");
  }
  return points;
}

std::vector<Structure> structures_in(DataSet& file) {
  std::vector<Structure> structures;
  for (const DataSet& roi : file.sequences[roi_sequence]) {
    structures.push_back({text_at(roi.values, 0x3006'0026), roi_number(roi, 0x3006'0022),
                          text_at(roi.values, 0x3006'0024)});
  }
  for (DataSet& drawn : file.sequences[roi_contour_sequence]) {
    const auto owner =
        std::ranges::find(structures, roi_number(drawn, 0x3006'0084), &Structure::number);
    if (owner == structures.end()) throw InputError("has contours of an ROI that it does not list");
    for (const DataSet& contour : drawn.sequences[contour_sequence]) {
      // The two closed kinds are CLOSED_PLANAR and CLOSEDPLANAR_XOR.
      if (!text_at(contour.values, 0x3006'0042).starts_with("CLOSED")) continue;
      if (auto points = points_of(contour); points.size() >= 3)
        owner->contours.push_back(std::move(points));
    }
  }
  std::erase_if(structures, [](const Structure& structure) { return structure.contours.empty(); });
  return structures;
}

/// The normal of the largest contour, and the least distance between two slices.
void find_slices(StructureSet& set) {
  Vec3 largest;
  for (const Structure& structure : set.structures) {
    for (const auto& contour : structure.contours) {
      if (const Vec3 area = vector_area(contour); norm(area) > norm(largest)) largest = area;
    }
  }
  if (!(norm(largest) > 0)) throw InputError("holds no closed contour");
  set.normal = unit(largest);
  std::vector<double> heights;
  for (const Structure& structure : set.structures) {
    for (const auto& contour : structure.contours) {
      const auto height = [&](Vec3 point) { return dot(point, set.normal); };
      const auto [low, high] = std::ranges::minmax(contour, {}, height);
      if (height(high) - height(low) > 10 * same_slice) {
        throw InputError("has contours that do not lie in parallel planes");
      }
      heights.push_back(height(contour.front()));
    }
  }
  std::ranges::sort(heights);
  for (std::size_t k = 1; k < heights.size(); ++k) {
    const double gap = heights[k] - heights[k - 1];
    if (gap > same_slice && (set.spacing == 0 || gap < set.spacing)) set.spacing = gap;
  }
}

}  // namespace
}  // namespace images::dicom

bool is_structure_set(const std::filesystem::path& path) {
  using namespace images;
  if (!dicom::is_dicom(path)) return false;
  return dicom::text_at(dicom::parse(File(path)).header, dicom::sop_class_uid) ==
         "1.2.840.10008.5.1.4.1.1.481.3";
}

StructureSet read_structure_set(const std::filesystem::path& path) {
  using namespace images::dicom;
  const images::File file(path);
  if (!is_structure_set(path)) images::refuse(path, "is not a DICOM RT Structure Set");
  if (file.size() > max_structure_bytes) images::refuse(path, "is over 1 GiB");
  DataSet contents =
      parse_sequences(file, std::array{roi_sequence, roi_contour_sequence, contour_sequence});
  return concerning(path.string(), [&] {
    StructureSet set{structures_in(contents)};
    find_slices(set);
    return set;
  });
}

StructureSet StructureSet::only(std::string_view roi) const {
  const auto matching = [&](const auto& matches) {
    std::vector<Structure> found;
    std::ranges::copy_if(structures, std::back_inserter(found), matches);
    return found;
  };
  auto found = matching([&](const Structure& s) { return lower(s.name) == lower(trim(roi)); });
  if (found.empty())
    found = matching([&](const Structure& s) { return std::to_string(s.number) == roi; });
  if (found.size() == 1) return {found, normal, spacing};
  std::vector<std::string> names;
  names.reserve(structures.size());
  for (const Structure& s : structures)
    names.push_back(fmt::format("{} {}", s.number, excerpt(s.name)));
  throw InputError(fmt::format("--roi {} names {} of the structures, which are {}", excerpt(roi),
                               found.empty() ? "none" : "several", fmt::join(names, ", ")));
}

}  // namespace conebeam
