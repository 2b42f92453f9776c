#include <algorithm>
#include <nlohmann/json.hpp>

#include "geometry/linear_algebra.hpp"
#include "io/images/fields.hpp"
#include "io/images/format.hpp"
#include "io/images/zarr.hpp"
#include "io/text.hpp"

namespace conebeam::images::zarr {
namespace {

using Json = nlohmann::json;

/// A slice adds 64 KiB to each chunk that it crosses, and a chunk is at most 4 MiB.
constexpr Size3 full_chunk{128, 128, 64};

/// Zarr lists axes slowest first.
Json zyx(const auto& xyz) { return {xyz[2], xyz[1], xyz[0]}; }

Json json_of(Vec3 v) { return {v.x, v.y, v.z}; }
Vec3 vector_of(const Json& json) { return {json.at(0), json.at(1), json.at(2)}; }

Json dataset(const Grid& grid, const Level& level) {
  std::array<double, 3> scale{};
  std::array<double, 3> translation{};
  for (int a = 0; a < 3; ++a) {
    scale[a] = grid.voxel[a] * double(level.factor[a]);
    // The centre of the first voxel, which moves inwards as voxels grow. NGFF 0.4 has no rotations,
    // so it is measured along the volume's own axes.
    translation[a] = dot(grid.origin(), grid.axes[a]) + (scale[a] - grid.voxel[a]) / 2;
  }
  return {{"path", std::to_string(level.number)},
          {"coordinateTransformations",
           {{{"type", "scale"}, {"scale", zyx(scale)}},
            {{"type", "translation"}, {"translation", zyx(translation)}}}}};
}

bool nests_within(const Json& json, int depth) {
  const auto inner = [&](const Json& part) { return nests_within(part, depth - 1); };
  return !json.is_structured() || (depth > 0 && std::all_of(json.begin(), json.end(), inner));
}

/// Reads JSON and limits its depth, because copying and comparing recurse, although parsing does
/// not.
Json read_json(const Path& path) {
  constexpr Index limit = 1 << 20;  // This library writes a few kB, but users may add attributes.
  const std::string text = concerning(path, [&] { return read_bytes(path, limit); });
  Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded()) refuse(path, "is damaged or is not JSON, which has no NaN or Infinity");
  if (!nests_within(json, max_nesting)) refuse(path, "nests over {} deep", max_nesting);
  return json;
}

/// Reads a folder's .zattrs, or returns null if there is none.
Json read_attributes(const Path& folder) {
  std::error_code ignored;
  return is_regular_file(folder / ".zattrs", ignored) ? read_json(folder / ".zattrs") : Json();
}

/// NGFF's own scale, translation and units overrule the "conebeam" attribute, because other
/// programs update only the NGFF fields.
void follow_ngff(const Path& folder, const Json& image, ImageInfo& info) {
  const Json& steps = image.at("datasets").at(0).at("coordinateTransformations");
  const Vec3 origin = info.origin.value_or(Vec3{});
  const auto dual = dual_basis(info.axes[0], info.axes[1], info.axes[2]);
  std::array<double, 3> spacing{};
  Vec3 shift;
  for (int a = 0; a < 3; ++a) {
    const std::string name = image.at("axes").at(2 - a).at("unit");
    const auto mm = millimetres_in(name);
    if (!mm) refuse(folder, "its unit {} is no known length; give millimeter", excerpt(name));
    spacing[a] = *mm * steps.at(0).at("scale").at(2 - a).get<double>();
    const double along =
        steps.size() > 1 ? steps.at(1).at("translation").at(2 - a).get<double>() : 0;
    shift = shift + (*mm * along - dot(origin, info.axes[a])) * dual[a];
  }
  info.spacing = to_vector(spacing);
  if (norm(shift) > 1e-9 * norm(origin)) info.origin = origin + shift;
}

}  // namespace

std::vector<Level> pyramid(const Size3& size) {
  constexpr Index thumbnail_side = 64;
  std::vector<Level> levels;
  for (Level level{.size = size};; ++level.number) {
    for (int a = 0; a < 3; ++a) level.chunk[a] = std::min(level.size[a], full_chunk[a]);
    levels.push_back(level);
    if (level.number > 0 && std::ranges::max(level.size) <= thumbnail_side) return levels;
    for (int a = 0; a < 3; ++a) {
      if (level.size[a] > 1) level.factor[a] *= 2;
      level.size[a] = (level.size[a] + 1) / 2;
    }
  }
}

std::string group_attributes(const Grid& grid, const std::vector<Level>& levels,
                             const Encoding& encoding) {
  Json image{{"version", "0.4"}, {"name", "attenuation"}, {"type", "mean"}};
  image["metadata"]["description"] = "Each voxel is the mean of 2 x 2 x 2 in the level before";
  for (const char* name : {"z", "y", "x"}) {
    image["axes"].push_back({{"name", name}, {"type", "space"}, {"unit", "millimeter"}});
  }
  for (const Level& level : levels) image["datasets"].push_back(dataset(grid, level));
  const Json ours{{"origin", json_of(grid.origin())},
                  {"spacing", json_of(grid.voxel)},
                  {"axes", {json_of(grid.axes[0]), json_of(grid.axes[1]), json_of(grid.axes[2])}},
                  {"slope", encoding.slope},
                  {"intercept", encoding.intercept}};
  return Json{{"multiscales", Json::array({image})}, {"conebeam", ours}}.dump(2) + '\n';
}

std::string array_metadata(const Level& level, PixelType type, bool compressed) {
  const Json blosc{
      {"id", "blosc"}, {"cname", codec}, {"clevel", effort}, {"shuffle", 1}, {"blocksize", 0}};
  const Json array{{"zarr_format", 2},
                   {"shape", zyx(level.size)},
                   {"chunks", zyx(level.chunk)},
                   {"dtype", numpy_code(type)},
                   {"compressor", compressed ? blosc : Json()},
                   {"fill_value", 0},
                   {"order", "C"},
                   {"filters", nullptr},
                   {"dimension_separator", "/"}};
  return array.dump(2) + '\n';
}

Metadata read_metadata(const Path& folder) try {
  const Json attributes = read_attributes(folder);
  if (!attributes.contains("conebeam"))
    refuse(folder, "is not an OME-Zarr that conebeam wrote; no others are read");
  const Json& ours = attributes.at("conebeam");
  Json array = read_json(folder / "0/.zarray");
  const Json shape = array.at("shape");
  Metadata found;
  found.info = {.size = checked_size(folder, Size3{shape.at(2), shape.at(1), shape.at(0)}),
                .spacing = vector_of(ours.at("spacing")),
                .origin = vector_of(ours.at("origin"))};
  for (int a = 0; a < 3; ++a) found.info.axes[a] = vector_of(ours.at("axes").at(a));
  found.level = pyramid(found.info.size).front();
  follow_ngff(folder, attributes.at("multiscales").at(0), found.info);
  const std::string code = array.at("dtype");
  const auto type = code.size() == 3 ? find_pixel_type(code[1], code[2] - '0') : std::nullopt;
  found.encoding = {.type = type.value_or(PixelType::float32),
                    .slope = ours.at("slope"),
                    .intercept = ours.at("intercept")};
  found.compressed = !array.at("compressor").is_null();
  // Single bytes have no byte order, so stores write their type with either < or |.
  if (code == "<u1" || code == "<i1") array["dtype"] = '|' + code.substr(1);
  if (array != Json::parse(array_metadata(found.level, found.encoding.type, found.compressed))) {
    refuse(folder, "its array has been changed since conebeam wrote it");
  }
  return found;
} catch (const Json::exception& error) {
  refuse(folder, "its metadata is damaged: {}", error.what());
}

}  // namespace conebeam::images::zarr
