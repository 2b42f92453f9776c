#pragma once

#include <filesystem>
#include <vector>

#include "conebeam/morphometry.hpp"
#include "conebeam/output_file.hpp"
#include "support/unnamed_file.hpp"

namespace conebeam::job {

enum class MeshFormat { stl, ply };

/// The format that a name's extension stands for. Throws InputError if there is none.
MeshFormat mesh_format_of(const std::filesystem::path& path);

/// Writes a mesh as binary STL or PLY. Both state their counts first, so the pieces wait in a
/// temporary file until all are there.
class MeshFile {
 public:
  MeshFile(OutputFile& file, MeshFormat format, const std::filesystem::path& scratch)
      : file_(file), format_(format), waiting_(scratch) {}

  void add(const MeshPiece& piece);
  void finish();

 private:
  /// Where one piece's vertices and triangles lie in the temporary file, in bytes.
  struct Stored {
    Range vertices;
    Range triangles;
  };

  template <class T>
  Range store(const std::vector<T>& values);
  template <class T>
  [[nodiscard]] std::vector<T> load(Range bytes) const;
  void write_stl();
  void write_ply();

  OutputFile& file_;
  MeshFormat format_;
  UnnamedFile waiting_;
  Index bytes_ = 0;
  std::vector<Stored> pieces_;
  Index vertices_ = 0;
  Index triangles_ = 0;
};

}  // namespace conebeam::job
