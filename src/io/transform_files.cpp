// Reads and writes ITK's transform files: the text format, and the MATLAB format that ANTs also
// uses.

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/registration.hpp"
#include "io/images/dicom.hpp"
#include "io/images/file.hpp"
#include "io/itk_transforms.hpp"
#include "io/text.hpp"

namespace conebeam {
namespace {

constexpr std::string_view fixed_grid_key = "#conebeam fixed grid";
constexpr std::string_view moving_grid_key = "#conebeam moving grid";
constexpr std::string_view fixed_frame_key = "#conebeam fixed frame";
constexpr std::string_view moving_frame_key = "#conebeam moving frame";

constexpr Index max_transform_bytes = Index{1} << 30;  // Room for the finest lattice.

/// Reads a Frame of Reference UID, which a Patient Position may follow.
PatientFrame parse_frame(std::string_view text) {
  std::vector<std::string_view> words = split(text, " \t");
  words.resize(2);
  return images::dicom::checked_frame(words[0], words[1]);
}

Transform parse_transform(std::string_view text) {
  PatientFrame fixed_frame;
  PatientFrame moving_frame;
  std::optional<Grid> fixed;
  std::optional<Grid> moving;
  std::vector<ItkTransform> parts;
  for (const std::string_view line : split(text, "\r\n")) {
    const auto colon = line.find(':');
    if (colon == line.npos) continue;
    const std::string key = lower(trim(line.substr(0, colon)));
    const auto numbers = [&] {
      std::vector<double> all;
      for (const auto word : split(line.substr(colon + 1), " \t"))
        all.push_back(finite_number(word));
      return all;
    };
    if (key == fixed_grid_key) fixed = itk_grid_from(numbers());
    if (key == moving_grid_key) moving = itk_grid_from(numbers());
    if (key == fixed_frame_key) fixed_frame = parse_frame(line.substr(colon + 1));
    if (key == moving_frame_key) moving_frame = parse_frame(line.substr(colon + 1));
    if (key == "transform") parts.push_back({std::string(trim(line.substr(colon + 1)))});
    if (key == "parameters" && !parts.empty()) parts.back().parameters = numbers();
    if (key == "fixedparameters" && !parts.empty()) parts.back().fixed = numbers();
  }
  if (parts.empty()) throw InputError("is not a transform in ITK's text format");
  // This library writes a composite only for an affine map with a B-spline, which makes three
  // parts.
  if (fixed && parts[0].kind.starts_with("Composite") && parts.size() < 3) {
    throw InputError("is cut off");
  }
  Transform transform = compose_itk_transforms(parts);
  transform.fixed = fixed;
  transform.moving = moving;
  transform.fixed_frame = fixed_frame;
  transform.moving_frame = moving_frame;
  return transform;
}

/// Takes one value from the front of some bytes.
template <class T>
T take_value(std::string_view& bytes) {
  T value{};
  if (bytes.copy(reinterpret_cast<char*>(&value), sizeof value) < sizeof value) {
    throw InputError("is cut off");
  }
  bytes.remove_prefix(sizeof value);
  return value;
}

/// Takes a named column of numbers, as MATLAB's version 4 stores it: five integers, the name and
/// the numbers. The type is 0 for little-endian doubles, and 10 for floats.
std::pair<std::string, std::vector<double>> take_column(std::string_view& bytes) {
  const auto [type, rows, columns, complex, letters] =
      take_value<std::array<std::uint32_t, 5>>(bytes);
  if ((type != 0 && type != 10) || columns != 1 || complex != 0 || letters > bytes.size()) {
    throw InputError("is damaged, or is not a transform that ITK or ANTs wrote");
  }
  const std::string_view name = bytes.substr(0, letters);
  bytes.remove_prefix(letters);
  std::vector<double> numbers;
  while (numbers.size() < rows) {
    numbers.push_back(type == 0 ? take_value<double>(bytes) : take_value<float>(bytes));
    if (!std::isfinite(numbers.back())) throw InputError("has a parameter that is not finite");
  }
  return {std::string(name.substr(0, name.find('\0'))), std::move(numbers)};
}

/// Each transform is two columns: its parameters under the name of its kind, and the fixed ones.
Transform parse_matlab_transform(std::string_view bytes) {
  std::vector<ItkTransform> parts;
  while (parts.empty() || !bytes.empty()) {
    auto [kind, parameters] = take_column(bytes);
    parts.push_back({std::move(kind), std::move(parameters), take_column(bytes).second});
  }
  return compose_itk_transforms(parts);
}

}  // namespace

std::string to_itk_text(const Transform& transform) {
  std::string text = "#Insight Transform File V1.0\n";
  const auto comment = [&](std::string_view key, const std::optional<Grid>& grid) {
    if (grid) text += fmt::format("{}: {}\n", key, fmt::join(itk_numbers_of(*grid), " "));
  };
  comment(fixed_grid_key, transform.fixed);
  comment(moving_grid_key, transform.moving);
  for (const auto& [key, frame] : {std::pair{fixed_frame_key, transform.fixed_frame},
                                   {moving_frame_key, transform.moving_frame}}) {
    if (!frame.uid.empty()) text += fmt::format("{}: {} {}\n", key, frame.uid, frame.position);
  }
  int count = 0;
  const auto start = [&](std::string_view kind) {
    text += fmt::format("#Transform {}\nTransform: {}Transform_double_3_3\n", count++, kind);
  };
  // ITK applies the last of a composite's transforms first.
  if (!transform.coefficients.empty()) start("Composite");
  start("Affine");
  text += "Parameters:";
  for (const auto& [g, offset] : transform.affine.rows)
    text += fmt::format(" {} {} {}", g.x, g.y, g.z);
  for (const LinearForm& row : transform.affine.rows) text += fmt::format(" {}", row.offset);
  text += "\nFixedParameters: 0 0 0\n";
  if (transform.coefficients.empty()) return text;
  start("BSpline");
  return text + fmt::format("Parameters: {}\nFixedParameters: {}\n",
                            fmt::join(transform.coefficients, " "),
                            fmt::join(itk_numbers_of(transform.lattice), " "));
}

Transform read_transform(const std::filesystem::path& path) {
  const std::string start = images::File(path).head(4);
  return concerning(path.string(), [&] {
    if (start == "\x89HDF") {
      throw InputError("is HDF5, in which transforms are not read; save it as .tfm in ITK");
    }
    // A MATLAB file starts with a small integer.
    return start.ends_with(std::string(3, '\0'))
               ? parse_matlab_transform(read_bytes(path, max_transform_bytes))
               : parse_transform(read_text(path, max_transform_bytes));
  });
}

}  // namespace conebeam
