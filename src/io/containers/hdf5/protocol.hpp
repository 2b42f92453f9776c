#pragma once

// The HDF5 library trusts the structures in a file, so one wrong bit can make it crash or loop for
// ever. It therefore runs in a program of its own, hdf5-reader, and these are the messages that
// pass through the socket on that program's standard input.

#include <array>
#include <cstdint>

namespace conebeam::scanners::hdf5 {

using Extents = std::array<std::uint64_t, 3>;  ///< Frames, rows and columns.

/// What is asked about an object in the file.
enum class RequestKind : std::uint64_t {
  open,       ///< Opens the file whose path is given as the object. This request comes first.
  has,        ///< One byte if there is such a link, and otherwise none.
  children,   ///< The names in a group, each ending in a zero byte.
  text,       ///< The string of a dataset or, if one is named, of an attribute.
  numbers,    ///< The values of a dataset or an attribute, as doubles.
  storage,    ///< The Storage of a dataset.
  file_path,  ///< The path of the file that holds a dataset, which a link may lead to.
  fault,      ///< Why none of a dataset's frames can be read, or nothing.
  chunks,     ///< For each chunk that holds some of the rows, a ChunkHead and the bytes as stored.
  floats,     ///< The values of the rows, as floats.
  counts,     ///< The values of the rows, as 16-bit unsigned integers.
};

/// The header of a request. The names of the object and of its attribute follow it.
struct Request {
  RequestKind kind = RequestKind::open;
  std::uint64_t frame = 0;  ///< The frame whose rows [first_row, end_row) are wanted.
  std::uint64_t first_row = 0;
  std::uint64_t end_row = 0;
  std::uint64_t object_bytes = 0;
  std::uint64_t attribute_bytes = 0;
};

/// The header of a reply. The answer follows it or, if the request is refused, the reason.
struct Reply {
  std::uint64_t bytes = 0;
  std::uint64_t refused = 0;
};

struct ChunkHead {
  std::uint64_t bytes = 0;
  std::uint64_t skipped_filters = 0;  ///< One bit for each filter that this chunk skipped.
};

/// How a dataset of frames is stored.
struct Storage {
  enum class Layout : std::uint8_t {
    other,       ///< Only the HDF5 library can read the dataset.
    contiguous,  ///< Plain values, from `offset` on.
    chunks,      ///< Chunks of plain values, one frame deep, and with no filters but those below.
  };

  Extents size{1, 1, 1};
  /// The chunk size, or zeros if there are no chunks. A virtual dataset has its sources' largest.
  Extents chunk{};
  std::uint64_t value_bytes = 0;
  std::uint64_t offset = 0;
  std::uint64_t cache_bytes = 0;  ///< What HDF5 keeps of unpacked chunks and of open sources.
  Layout layout = Layout::other;
  char kind = 'f';  ///< As in NumPy: 'f', 'i' or 'u'.
  bool big_endian = false;
  bool shuffled = false;  ///< Whether HDF5's shuffle is the first filter.
  bool deflated = false;

  [[nodiscard]] double chunk_pixels() const {
    return double(chunk[0]) * double(chunk[1]) * double(chunk[2]);
  }
};

}  // namespace conebeam::scanners::hdf5
