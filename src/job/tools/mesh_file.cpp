#include "job/tools/mesh_file.hpp"

#include <fmt/format.h>

#include <limits>

#include "conebeam/error.hpp"
#include "io/text.hpp"

namespace conebeam::job {
namespace {

using MeshVertex = std::array<float, 3>;
using MeshTriangle = std::array<std::uint32_t, 3>;

/// Both formats are little-endian, as the hosts that conebeam runs on are.
void append_bytes(std::string& bytes, const auto& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

MeshVertex normal_of(const std::array<MeshVertex, 3>& corners) {
  const auto at = [&](int k) { return Vec3{corners[k][0], corners[k][1], corners[k][2]}; };
  const Vec3 area = cross(at(1) - at(0), at(2) - at(0));
  const auto [x, y, z] = norm(area) > 0 ? unit(area) : area;
  return {float(x), float(y), float(z)};
}

}  // namespace

MeshFormat mesh_format_of(const std::filesystem::path& path) {
  const std::string extension = lower(path.extension().string());
  if (extension != ".stl" && extension != ".ply") {
    throw InputError("--mesh: " + path.string() + " must end in .stl or .ply");
  }
  return extension == ".stl" ? MeshFormat::stl : MeshFormat::ply;
}

template <class T>
Range MeshFile::store(const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  waiting_.write(bytes_, bytes);
  return {bytes_, bytes_ += std::ssize(bytes)};
}

template <class T>
std::vector<T> MeshFile::load(Range bytes) const {
  std::vector<T> values(bytes.size() / sizeof(T));
  waiting_.read(bytes.begin, std::as_writable_bytes(std::span(values)));
  return values;
}

void MeshFile::add(const MeshPiece& piece) {
  vertices_ += std::ssize(piece.vertices);
  triangles_ += std::ssize(piece.triangles);
  if (triangles_ > std::numeric_limits<std::int32_t>::max()) {
    throw InputError("--mesh: the surface has over 2 billion triangles; measure a --box of it");
  }
  pieces_.push_back({store(piece.vertices), store(piece.triangles)});
}

void MeshFile::finish() { format_ == MeshFormat::stl ? write_stl() : write_ply(); }

void MeshFile::write_stl() {
  // 3D Slicer reads the frame from the header's text.
  std::string bytes = fmt::format("{:80}", "conebeam surface in mm, SPACE=LPS");
  append_bytes(bytes, std::uint32_t(triangles_));
  std::vector<MeshVertex> known;  // The vertices of the last two pieces, from the number `first`.
  Index first = 0;
  for (const auto& [vertices, triangles] : pieces_) {
    const Index earlier = std::ssize(known);
    std::ranges::copy(load<MeshVertex>(vertices), std::back_inserter(known));
    for (const auto [a, b, c] : load<MeshTriangle>(triangles)) {
      const std::array corners{known[a - first], known[b - first], known[c - first]};
      append_bytes(bytes, normal_of(corners));
      append_bytes(bytes, corners);
      append_bytes(bytes, std::uint16_t{0});
    }
    file_.append(std::as_bytes(std::span(bytes)));
    bytes.clear();
    known.erase(known.begin(), known.begin() + earlier);
    first += earlier;
  }
}

void MeshFile::write_ply() {
  std::string bytes = fmt::format(
      "ply\nformat binary_little_endian 1.0\ncomment conebeam surface in mm\ncomment SPACE=LPS\n"
      "element vertex {}\nproperty float x\nproperty float y\nproperty float z\n"
      "element face {}\nproperty list uchar int vertex_indices\nend_header\n",
      vertices_, triangles_);
  file_.append(std::as_bytes(std::span(bytes)));
  for (const Stored& piece : pieces_) file_.append(load<std::byte>(piece.vertices));
  for (const Stored& piece : pieces_) {
    bytes.clear();
    for (const MeshTriangle& triangle : load<MeshTriangle>(piece.triangles)) {
      append_bytes(bytes, std::uint8_t{3});
      append_bytes(bytes, triangle);
    }
    file_.append(std::as_bytes(std::span(bytes)));
  }
}

}  // namespace conebeam::job
