#pragma once

#include <string>
#include <string_view>

#include "io/images/file.hpp"

namespace conebeam::images {

/// A block of a file that holds little-endian fields. Reading past its end refuses the file.
class Record {
 public:
  Record(const File& file, Index offset, Index bytes) : path_(file.path()) {
    file.require(offset, bytes);
    bytes_.resize(bytes);
    file.read(offset, std::as_writable_bytes(std::span(bytes_)));
  }

  [[nodiscard]] std::string_view text(Index offset, Index bytes) const {
    if (offset < 0 || bytes < 0 || offset + bytes > std::ssize(bytes_)) {
      refuse(path_, "is cut off or damaged: a field lies past the end of its record");
    }
    return std::string_view(bytes_).substr(offset, bytes);
  }

  template <class Value>
  [[nodiscard]] Value at(Index offset) const {
    Value value{};
    text(offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

 private:
  Path path_;
  std::string bytes_;
};

}  // namespace conebeam::images
