#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "io/containers/hdf5/protocol.hpp"
#include "io/containers/hdf5/reader/handle.hpp"

namespace conebeam::scanners::hdf5 {

/// A dataset of [frame][row][column] or [row][column]. Its functions throw Refusal. The file must
/// outlive it.
class Dataset {
 public:
  Dataset(const Handle& file, std::string name);

  /// Answers a request for chunks as they are stored.
  void read_chunks(const Request& request, std::vector<char>& out) const;

  /// Reads the rows of a request as values of a type.
  void read_rows(const Request& request, hid_t type, std::vector<char>& out);

  /// Closes and reopens the dataset, which frees HDF5's caches for it.
  void reopen();

  Storage storage;
  std::string file_path;  ///< The path of the file that holds the dataset.
  std::string fault;      ///< Why no frame can be read, although the size is known.

 private:
  using Sizes = std::array<hsize_t, 3>;

  /// Points to the last `rank_` of three extents, which are those that this dataset has.
  [[nodiscard]] hsize_t* last(Sizes& sizes) const { return sizes.data() + 3 - rank_; }

  bool read_type();
  bool read_filters(const Handle& properties);
  void note_chunks(const Handle& properties);
  void find_sources(const Handle& properties);
  /// Calls `use` with the corner and the stored size of each chunk that holds some of the rows.
  void for_each_chunk(const Request& request, const std::function<void(Sizes, hsize_t)>& use) const;
  [[nodiscard]] double chunk_bytes() const;
  [[noreturn]] void refuse(const std::string& why) const;
  [[noreturn]] void refuse_frame(std::uint64_t frame, const char* why = "is damaged") const;

  const Handle& file_;
  std::string name_;
  Handle handle_;
  int rank_ = 3;
  bool chunked_ = false;
  bool filtered_ = false;
  std::size_t chunk_cache_ = 1 << 20;  ///< In bytes. Each source of a virtual dataset has its own.

  /// How many source files may stay open beyond those of one read, or 0 if the dataset is not
  /// virtual.
  long spare_sources_ = 0;
  long open_sources_ = 0;
  long sources_of_a_read_ = 0;
};

}  // namespace conebeam::scanners::hdf5
