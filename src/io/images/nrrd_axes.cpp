// The fields of an NRRD header that have an entry for each axis, and those of the space around the
// array. They are defined at https://teem.sourceforge.net/nrrd/format.html.

#include "io/images/nrrd_axes.hpp"

#include <algorithm>

#include "io/images/format.hpp"

namespace conebeam::images {
namespace {

struct NrrdAxis {
  Index size = 0;
  std::string kind;
  std::string unit;
  std::optional<Vec3> direction;  ///< The step to the next sample, in the file's space.
  std::optional<double> spacing;
  std::optional<double> first;  ///< Where the first sample's centre is.
};

bool is_one_of(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, " "), word) > 0;
}

/// Splits a field into `count` lower-case entries, which are words, "quoted texts" or (vectors).
/// The entries are empty if the field is absent.
std::vector<std::string> entries_of(const Fields& fields, std::string_view name, Index count) {
  if (!fields.has(name)) return std::vector<std::string>(count);
  std::vector<std::string> entries;
  const std::string text = fields.word(name);
  for (std::size_t at = 0; (at = text.find_first_not_of(" \t", at)) != text.npos;) {
    const char* ends = text[at] == '"' ? "\"" : text[at] == '(' ? ")" : " \t";
    if (text[at] == '"' || text[at] == '(') ++at;
    const std::size_t end = std::min(text.find_first_of(ends, at), text.size());
    entries.push_back(text.substr(at, end - at));
    at = end + 1;
  }
  if (std::ssize(entries) != count) {
    fields.reject(name, fmt::format("it should have {} entries", count));
  }
  return entries;
}

/// A number for each axis, where "nan" means that an axis has none.
std::vector<std::optional<double>> numbers_of_axes(const Fields& fields, std::string_view name,
                                                   Index rank) {
  std::vector<std::optional<double>> numbers;
  for (const std::string& entry : entries_of(fields, name, rank)) {
    const auto number = parse_number(entry);
    if (!number && !entry.empty()) fields.reject(name, "it should be numbers");
    numbers.push_back(number && !std::isnan(*number) ? number : std::nullopt);
  }
  return numbers;
}

/// The space that the array lies in.
struct NrrdFrame {
  Index rank = 3;
  /// These factors convert to ITK's LPS frame, whose x and y grow to the left and the back.
  Vec3 signs{1, 1, 1};

  explicit NrrdFrame(const Fields& fields) : rank(fields.integer("space dimension", 3)) {
    if (rank < 2 || rank > 4) fields.reject("space dimension", "it should be 2, 3 or 4");
    std::string name = fields.word("space");
    if (name.empty()) return;
    std::erase_if(name, [](char c) { return c == '-' || c == ' ' || c == '_'; });
    const std::size_t time = name.ends_with("time") ? 4 : name.size() == 4 && name[3] == 't';
    name.resize(name.size() - time);
    rank = time > 0 ? 4 : 3;
    if (is_one_of(name, "ras rightanteriorsuperior")) {
      signs = {-1, -1, 1};
    } else if (is_one_of(name, "las leftanteriorsuperior")) {
      signs = {1, -1, 1};
    } else if (!is_one_of(name,
                          "lps leftposteriorsuperior scannerxyz 3drighthanded 3dlefthanded")) {
      fields.reject("space", "NRRD has no such space; save the volume in LPS or RAS");
    }
  }

  [[nodiscard]] std::optional<Vec3> vector(const Fields& fields, std::string_view name,
                                           const std::string& entry) const {
    if (entry.empty() || entry == "none" || entry.starts_with("nan")) return {};
    const auto numbers = parse_numbers(entry);
    if (!numbers || std::ssize(*numbers) != rank) {
      fields.reject(name, fmt::format("each vector should be {} finite numbers", rank));
    }
    return to_vector(*numbers);
  }
};

Vec3 times_each(Vec3 a, Vec3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }

std::vector<NrrdAxis> read_nrrd_axes(const Fields& fields, const NrrdFrame& frame) {
  const std::vector<Index> sizes = fields.integers("sizes");
  const Index rank = std::ssize(sizes);
  if (fields.integer("dimension", rank) != rank) fields.reject("sizes", "dimension disagrees");
  const auto kinds = entries_of(fields, "kinds", rank);
  const auto units = entries_of(fields, "units", rank);
  const auto directions = entries_of(fields, "space directions", rank);
  const auto centres = entries_of(fields, fields.which({"centers", "centerings"}), rank);
  const auto spacings = numbers_of_axes(fields, "spacings", rank);
  const auto least = numbers_of_axes(fields, fields.which({"axis mins", "axismins"}), rank);
  const auto most = numbers_of_axes(fields, fields.which({"axis maxs", "axismaxs"}), rank);
  std::vector<NrrdAxis> axes;
  for (Index a = 0; a < rank; ++a) {
    NrrdAxis axis{sizes[a], kinds[a], units[a],
                  frame.vector(fields, "space directions", directions[a]), spacings[a]};
    // The ends of an axis are the outer faces of its cells, or else its first and last nodes.
    const bool nodes = centres[a] == "node";
    const std::optional<double> low = least[a];
    const std::optional<double> high = most[a];
    if (const Index steps = axis.size - Index{nodes}; !axis.spacing && low && high && steps > 0) {
      axis.spacing = (*high - *low) / double(steps);
    }
    if (low && axis.spacing) axis.first = *low + (nodes ? 0 : *axis.spacing / 2);
    axes.push_back(std::move(axis));
  }
  return axes;
}

/// Whether an axis counts times or angles, as that of a scan's views may.
bool counts_views(const NrrdAxis& axis) {
  return axis.kind == "time" ||
         is_one_of(axis.unit, "s ms sec msec second seconds deg degree degrees rad radian radians");
}

/// Drops the non-spatial axes that have one sample. Refuses any other non-spatial axis, unless it
/// is the third and counts views.
void keep_image_axes(const Fields& fields, std::vector<NrrdAxis>& axes) {
  const bool directed = std::ranges::any_of(axes, [](auto& a) { return a.direction.has_value(); });
  const auto has_other_kind = [](const NrrdAxis& axis) {
    return !axis.kind.empty() && !is_one_of(axis.kind, "domain space none ???");
  };
  const auto is_other = [&](const NrrdAxis& axis) {
    return has_other_kind(axis) || counts_views(axis) || (directed && !axis.direction);
  };
  std::erase_if(axes, [&](const NrrdAxis& axis) { return axis.size == 1 && is_other(axis); });
  for (std::size_t a = 0; a < axes.size(); ++a) {
    if (!is_other(axes[a]) || (a == 2 && counts_views(axes[a]))) continue;
    fields.reject(has_other_kind(axes[a]) ? "kinds"
                  : counts_views(axes[a]) ? "units"
                                          : "space directions",
                  "an axis is not in space, and only one stack of grey images is read; save each "
                  "channel, component or time apart");
  }
}

}  // namespace

NrrdSpace read_nrrd_space(const Path& path, const Fields& fields, const ImageOptions& options) {
  const NrrdFrame frame(fields);
  std::vector<NrrdAxis> axes = read_nrrd_axes(fields, frame);
  std::optional<Index> phases;
  if (options.phases && axes.size() == 4 && (axes[3].kind == "list" || axes[3].kind == "time")) {
    phases = axes.back().size;
    axes.pop_back();
  }
  keep_image_axes(fields, axes);
  std::vector<Index> extents(axes.size());
  std::ranges::transform(axes, extents.begin(), &NrrdAxis::size);
  if (phases) {
    extents.resize(3, 1);
    extents.push_back(*phases);
  }
  ImageInfo info = info_with_size(path, extents, options);
  axes.resize(axes.size() > 2 && !counts_views(axes[2]) ? 3 : 2);

  // "space units" apply to the space's coordinates, and "units" to the array's axes. If only one of
  // the two fields is present, it serves for both.
  const bool directed = axes[0].direction.has_value();
  const bool of_space = fields.has("space units") && (directed || !fields.has("units"));
  const auto space_units = entries_of(fields, "space units", frame.rank);
  std::array<double, 3> mm{1, 1, 1};
  for (Index a = 0; a < std::min<Index>(3, of_space ? frame.rank : std::ssize(axes)); ++a) {
    const std::string& name = of_space ? space_units[a] : axes[a].unit;
    if (name.empty()) continue;
    const auto length = fields.millimetres(of_space ? "space units" : "units", name);
    if (!length) return {info};
    mm[a] = *length;
  }
  const auto to_lps = [&](Vec3 v) { return times_each(frame.signs, times_each(to_vector(mm), v)); };

  // Directions overrule spacings, which the format forbids beside them.
  std::vector<double> lengths;
  std::vector<double> first;
  for (std::size_t a = 0; a < axes.size(); ++a) {
    const NrrdAxis& axis = axes[a];
    if (!axis.direction && !axis.spacing) break;
    const Vec3 step = to_lps(axis.direction.value_or(axis.spacing.value_or(1) * info.axes[a]));
    lengths.push_back(norm(step));
    info.axes[a] = unit(step);
    if (axis.first && first.size() == a) first.push_back(*axis.first);
  }
  if (lengths.size() < 2 && std::ranges::any_of(axes, [](auto& a) { return bool(a.spacing); })) {
    fields.reject(fields.which({"spacings", "axis mins", "axismins"}),
                  "the columns or rows have no spacing, as channels have none; save one stack of "
                  "grey images");
  }
  if (lengths.size() >= 2) info.spacing = to_vector(lengths, {1, 1, 1});
  if (lengths.size() == 2 && frame.rank > 2) info.axes[2] = unit(cross(info.axes[0], info.axes[1]));
  if (first.size() >= 2) info.origin = to_lps(to_vector(first));
  if (const auto origin = frame.vector(fields, "space origin", fields.word("space origin"))) {
    info.origin = to_lps(*origin);
  }
  return {info, lengths.size() == 2};
}

}  // namespace conebeam::images
