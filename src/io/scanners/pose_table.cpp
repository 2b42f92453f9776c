#include "io/scanners/pose_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/number_table.hpp"
#include "io/text.hpp"

namespace conebeam::scanners {
namespace {

void check_heading(std::string_view heading, bool of_shift) {
  const auto turn_words = split("deg degrees about rot rotation rx ry rz pitch roll yaw", " ");
  for (const std::string_view word : split(heading, " _-/()[]\"")) {
    if (is_unsupported_unit(word)) {
      throw InputError(
          fmt::format("the heading {} names another unit than mm or degrees", excerpt(heading)));
    }
    if (of_shift && std::ranges::count(turn_words, word) > 0) {
      throw InputError(fmt::format(
          "the heading {} names a turn, but the three shifts must come first", excerpt(heading)));
    }
  }
}

std::vector<Pose> parse_poses(std::string_view text) {
  constexpr Index numbers = 6;
  const NumberTable table = parse_number_table(text);
  if (table.blank_cell) throw InputError("has an empty cell among the poses");
  const Index first = table.rows() > 2 && counts_rows(table.column(0)) ? 1 : 0;
  if (table.columns - first != numbers) {
    throw InputError(
        fmt::format("has {} numbers on each line, apart from any index; it must have 6, the shift "
                    "along x, y and z and then the turn about each",
                    table.columns - first));
  }
  for (Index column = first; column < std::ssize(table.headings); ++column) {
    check_heading(table.headings[column], column - first < 3);
  }
  std::vector<Pose> poses;
  for (Index row = 0; row < table.rows(); ++row) {
    const double* n = &table.numbers[row * table.columns + first];
    poses.push_back({{n[0], n[1], n[2]}, {n[3], n[4], n[5]}});
  }
  return poses;
}

}  // namespace

std::vector<Pose> read_poses(const std::filesystem::path& file) {
  return concerning(file.string(), [&] { return parse_poses(read_text(file)); });
}

std::string poses_text(std::span<const Pose> poses) {
  std::string text = "view,x_mm,y_mm,z_mm,about_x_deg,about_y_deg,about_z_deg\n";
  for (std::size_t view = 0; view < poses.size(); ++view) {
    const auto& [shift, turn] = poses[view];
    // Each number has a point, so that no reader can take the commas for decimal marks.
    text += fmt::format("{},{:#},{:#},{:#},{:#},{:#},{:#}\n", view, shift.x, shift.y, shift.z,
                        turn.x, turn.y, turn.z);
  }
  return text;
}

}  // namespace conebeam::scanners
