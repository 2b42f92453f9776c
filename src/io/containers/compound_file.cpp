// The format is Microsoft's [MS-CFB]. After its header, a file consists of sectors of equal size.
// The file allocation table gives the successor of each sector, which chains the sectors into
// streams. Short streams are chains of 64-byte sectors within the root's stream, and have their own
// table.

#include "io/containers/compound_file.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "io/images/record.hpp"
#include "io/text.hpp"
#include "support/pieces.hpp"

namespace conebeam::scanners {

using images::refuse;

/// Finds where each stream lies. No sector and no entry may be reached twice, so the work is in
/// proportion to the size of the file, however it is damaged.
class CompoundFile::Parser {
 public:
  explicit Parser(const images::File& file) : file_(file) {
    require(file.size() >= 512);
    const images::Record header(file, 0, 512);
    const auto shift = header.at<std::uint16_t>(30);
    require(header.text(0, 8) == "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1" &&
            (shift == 9 || shift == 12) && header.at<std::uint16_t>(32) == 6 &&
            header.at<std::uint32_t>(56) == short_below);
    sectors_.bytes = Index{1} << shift;
    sectors_.used.resize((file.size() - 1) / sectors_.bytes);
    read_table(header);
    directory_ = load<Entry>(chain(header.at<Link>(48)));
    require(!directory_.empty() && directory_[0].type == Entry::root);
    const auto short_table_sectors = header.at<std::uint32_t>(64);
    require(short_table_sectors <= sectors_.used.size());
    if (short_table_sectors == 0) return;
    short_sectors_.next = load<Link>(chain(header.at<Link>(60)));
    short_streams_ = chain(directory_[0].start, size_of(directory_[0]));
    short_sectors_.used.resize(divide_up(short_streams_.bytes, short_sectors_.bytes));
  }

  /// The children of a storage are a binary tree, in which `left` and `right` link siblings.
  std::map<std::string, Stream> list() {
    struct Pending {
      Link entry;
      std::string prefix;
    };
    std::map<std::string, Stream> streams;
    std::vector<bool> seen(directory_.size());
    for (std::vector<Pending> pending{{directory_[0].child, ""}}; !pending.empty();) {
      const auto [index, prefix] = std::move(pending.back());
      pending.pop_back();
      if (index == no_entry) continue;
      require(index < directory_.size() && !seen[index]);
      seen[index] = true;
      const Entry& entry = directory_[index];
      require(entry.type == Entry::storage || entry.type == Entry::stream);
      const std::string path = prefix + name_of(entry);
      streams[path] = entry.type == Entry::stream ? stream_of(entry) : Stream{};
      pending.insert(pending.end(), {{entry.left, prefix}, {entry.right, prefix}});
      // Scanners nest their storages three or four deep.
      if (entry.type == Entry::storage && path.size() < 512) {
        pending.push_back({entry.child, path + "/"});
      }
    }
    return streams;
  }

 private:
  using Link = std::uint32_t;  ///< The number of a sector, or of an entry.
  static constexpr Link end_of_chain = 0xFFFF'FFFE;
  static constexpr Link no_entry = 0xFFFF'FFFF;
  static constexpr Index short_below = 4096;

  struct Entry {
    enum Type : std::uint8_t { storage = 1, stream = 2, root = 5 };

    std::array<char16_t, 32> name;
    std::uint16_t name_bytes;
    Type type;
    std::uint8_t colour;
    Link left, right, child;
    std::array<std::byte, 36> unused;
    Link start;
    std::uint64_t bytes;
  };
  static_assert(sizeof(Entry) == 128);

  struct Sectors {
    Index bytes = 64;
    std::vector<Link> next;
    std::vector<bool> used;
  };

  void require(bool sound) const {
    if (!sound) refuse(file_.path(), "is not an OLE compound file, or is cut off or damaged");
  }

  void claim(Sectors& sectors, Link sector) const {
    require(sector < sectors.used.size() && !sectors.used[sector]);
    sectors.used[sector] = true;
  }

  /// Marks a sector as used, and returns the next sector in its chain.
  Link follow(Sectors& sectors, Link sector) const {
    claim(sectors, sector);
    require(sector < sectors.next.size());
    return sectors.next[sector];
  }

  [[nodiscard]] Index offset_of(Link sector) const { return (sector + Index{1}) * sectors_.bytes; }

  /// Reads the file allocation table. The header lists its first 109 sectors. A chain of further
  /// sectors lists the rest, and each of those ends with a link to the next.
  void read_table(const images::Record& header) {
    const auto count = header.at<std::uint32_t>(44);
    require(count <= sectors_.used.size());
    std::vector<Link> places(109);
    for (Index k = 0; k < std::ssize(places); ++k) places[k] = header.at<Link>(76 + 4 * k);
    for (Link sector = header.at<Link>(68); places.size() < count; places.pop_back()) {
      claim(sectors_, sector);
      const images::Record list(file_, offset_of(sector), sectors_.bytes);
      for (Index at = 0; at < sectors_.bytes; at += 4) places.push_back(list.at<Link>(at));
      sector = places.back();
    }
    Stream table;
    for (const Link sector : std::span(places).first(count)) {
      claim(sectors_, sector);
      // Entries for sectors past the end of the file are of no use.
      if (table.bytes / 4 < std::ssize(sectors_.used)) table.add(offset_of(sector), sectors_.bytes);
    }
    sectors_.next = load<Link>(table);
  }

  /// Follows a chain of sectors for `bytes` bytes, or to its end if the length is not known.
  Stream chain(Link sector, std::optional<Index> bytes = {}) {
    Stream stream;
    while (bytes ? stream.bytes < *bytes : sector != end_of_chain) {
      stream.add(offset_of(sector), sectors_.bytes);
      sector = follow(sectors_, sector);
    }
    stream.bytes = bytes.value_or(stream.bytes);
    return stream;
  }

  Stream stream_of(const Entry& entry) {
    const Index bytes = size_of(entry);
    if (bytes >= short_below) return chain(entry.start, bytes);
    Stream stream;
    for (Link sector = entry.start; stream.bytes < bytes;) {
      const Index place = sector * short_sectors_.bytes;
      sector = follow(short_sectors_, sector);
      stream.add(short_streams_.locate(place).begin, short_sectors_.bytes);
    }
    stream.bytes = bytes;
    return stream;
  }

  /// Old writers of files with 512-byte sectors left rubbish in the upper half of a size.
  [[nodiscard]] Index size_of(const Entry& entry) const {
    const std::uint64_t bytes = sectors_.bytes == 512 ? std::uint32_t(entry.bytes) : entry.bytes;
    require(bytes <= std::uint64_t(file_.size()));
    return Index(bytes);
  }

  /// Returns an entry's name in lower case. Readers ask only for ASCII names, so other letters
  /// become ?.
  static std::string name_of(const Entry& entry) {
    std::string name;
    for (const char16_t letter : std::span(entry.name).first(std::min(entry.name_bytes / 2, 32))) {
      if (letter == 0) break;
      name += letter < 128 ? char(letter) : '?';
    }
    return lower(name);
  }

  template <class T>
  [[nodiscard]] std::vector<T> load(const Stream& stream) const {
    require(stream.bytes <= Index{1} << 30);
    std::vector<T> items(stream.bytes / sizeof(T));
    stream.read(file_, 0, std::as_writable_bytes(std::span(items)));
    return items;
  }

  const images::File& file_;
  Sectors sectors_;
  Sectors short_sectors_;
  Stream short_streams_;
  std::vector<Entry> directory_;
};

void CompoundFile::Stream::add(Index offset, Index count) {
  if (runs.empty() || runs.back().in_file + (bytes - runs.back().in_stream) != offset) {
    runs.push_back({bytes, offset});
  }
  bytes += count;
}

Range CompoundFile::Stream::locate(Index offset) const {
  const auto next = std::ranges::upper_bound(runs, offset, {}, &Run::in_stream);
  const Index shift = std::prev(next)->in_file - std::prev(next)->in_stream;
  return {offset + shift, (next == runs.end() ? bytes : next->in_stream) + shift};
}

void CompoundFile::Stream::read(const images::File& file, Index offset,
                                std::span<std::byte> out) const {
  while (!out.empty()) {
    const Range place = locate(offset);
    const Index count = std::min(place.size(), std::ssize(out));
    file.read(place.begin, out.first(count));
    offset += count;
    out = out.subspan(count);
  }
}

CompoundFile::CompoundFile(std::filesystem::path path)
    : file_(std::move(path)), streams_(Parser(file_).list()) {}

bool CompoundFile::has(std::string_view stream) const { return streams_.contains(lower(stream)); }

Index CompoundFile::size(std::string_view stream) const {
  return has(stream) ? streams_.at(lower(stream)).bytes : 0;
}

void CompoundFile::require(std::string_view stream, Index bytes) const {
  if (!has(stream)) refuse(path(), "{} is missing", stream);
  const Index stored = size(stream);
  if (stored < bytes) refuse(path(), "{} has {} bytes, but needs {}", stream, stored, bytes);
}

void CompoundFile::read(std::string_view stream, Index offset, std::span<std::byte> out) const {
  require(stream, offset + std::ssize(out));
  streams_.at(lower(stream)).read(file_, offset, out);
}

}  // namespace conebeam::scanners
