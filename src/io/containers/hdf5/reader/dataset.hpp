#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "io/containers/hdf5/protocol.hpp"
#include "io/containers/hdf5/reader/handle.hpp"

namespace conebeam::scanners::hdf5 {

/// A dataset of [frame][row][column] or [row][column]. Its functions throw Refusal.
class Dataset {
 public:
  Dataset(const Handle& file, std::string name);

  /// Reads a chunk as it is stored. Returns a bit for each filter that was not applied to it.
  std::uint32_t read_chunk(const Extents& corner, std::vector<char>& out) const;

  /// Reads some rows of a frame as values of a type.
  void read_rows(const Extents& start, const Extents& count, hid_t type,
                 std::vector<char>& out) const;

  Storage storage;
  std::string home;   ///< The path of the file that holds it.
  std::string fault;  ///< Why no frame can be read, although the size is known.

 private:
  using Sizes = std::array<hsize_t, 3>;

  /// The part of some extents that a dataset of this rank has.
  [[nodiscard]] hsize_t* last(Sizes& sizes) const { return sizes.data() + 3 - rank_; }

  bool read_type();
  bool read_filters(const Handle& properties);
  void note_chunks(const Handle& properties);
  void find_sources(const Handle& properties);
  [[nodiscard]] hsize_t stored_bytes(std::uint64_t frame, Sizes corner) const;
  [[nodiscard]] double chunk_bytes() const;
  [[noreturn]] void refuse(const std::string& why) const;
  [[noreturn]] void refuse_frame(std::uint64_t frame, const char* why = "is damaged") const;

  std::string name_;
  Handle handle_;
  int rank_ = 3;
  bool chunked_ = false;
  bool filtered_ = false;
};

}  // namespace conebeam::scanners::hdf5
