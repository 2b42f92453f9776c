// The structure of a DICOM file, as in PS3.5 chapter 7. GDCM's parser is not used, because it
// allocates whatever length an element claims, and aborts on much damage.

#include <algorithm>
#include <cstring>

#include "io/images/dicom.hpp"
#include "io/text.hpp"

namespace conebeam::images::dicom {
namespace {

constexpr Tag item = 0xfffe'e000;
constexpr Tag item_end = 0xfffe'e00d;
constexpr Tag sequence_end = 0xfffe'e0dd;
constexpr Index undefined_length = 0xffff'ffff;

struct Syntax {
  bool implicit = false;
  bool big_endian = false;
};

struct ElementHeader {
  Tag tag = 0;
  std::string vr;
  Index length = 0;
};

bool is_among(std::string_view vr, std::string_view list) {
  const std::size_t at = list.find(vr);
  return at != list.npos && at % 3 == 0;
}

bool has_long_length(std::string_view vr) {
  return is_among(vr, "OB OD OF OL OV OW SQ SV UC UN UR UT UV");
}

bool is_vr(std::string_view vr) {
  return has_long_length(vr) ||
         is_among(vr, "AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US");
}

class ElementReader {
 public:
  ElementReader(const File& file, Private others) : file_(file), others_(others) {}

  Contents walk() && {
    if (const auto syntax = read_preamble()) data_set(*syntax, file_.size(), 0);
    return std::move(found_);
  }

  DataSet walk_sequences(std::span<const Tag> wanted) && {
    const auto syntax = read_preamble();
    if (!syntax) refuse(file_.path(), "its deflated transfer syntax is not read");
    return nested_set(*syntax, file_.size(), wanted, 0);
  }

 private:
  /// Reads the file's meta information, and returns the syntax of the rest unless that is deflated.
  std::optional<Syntax> read_preamble() {
    constexpr Index preamble = 132;
    has_signature_ = file_.head(preamble).ends_with("DICM");
    if (has_signature_) at_ = preamble;
    while (bytes(2) == std::string("\2\0", 2)) keep(next({}), {});
    found_.syntax = text_at(found_.header, 0x0002'0010);
    found_.deflated = found_.syntax == "1.2.840.10008.1.2.1.99";
    if (found_.deflated) return {};
    found_.big_endian = found_.syntax == "1.2.840.10008.1.2.2";
    // Old files state no syntax, and some state one that they do not use.
    return Syntax{!is_vr(bytes(6).substr(4)), found_.big_endian};
  }

  void require(bool sound) const {
    if (sound) return;
    refuse(file_.path(), "is {}cut off or damaged near byte {}",
           has_signature_ ? "" : "not DICOM, or is ", at_);
  }

  /// Returns the next bytes without advancing. Elements are short, so the file is read a page
  /// ahead.
  std::string bytes(Index count) {
    require(count <= file_.size() - at_);
    if (at_ + count > page_start_ + std::ssize(page_)) {
      page_start_ = at_;
      page_.resize(std::min(count + disk_block, file_.size() - at_));
      file_.read(at_, std::as_writable_bytes(std::span(page_)));
    }
    return page_.substr(at_ - page_start_, count);
  }

  Range skip(Index count) {
    require(count <= file_.size() - at_);
    return {at_, at_ += count};
  }

  std::uint32_t number(Index count, Syntax syntax) {
    std::string digits = bytes(count);
    if (syntax.big_endian) std::ranges::reverse(digits);
    std::uint32_t value = 0;
    std::memcpy(&value, digits.data(), count);
    at_ += count;
    return value;
  }

  ElementHeader next(Syntax syntax) {
    ElementHeader head{number(2, syntax) << 16};
    head.tag |= number(2, syntax);
    if (!syntax.implicit && head.tag >> 16 != item >> 16) {
      head.vr = bytes(2);
      require(is_vr(head.vr));
      at_ += 2;
      head.length = number(2, syntax);
      if (!has_long_length(head.vr)) return head;
    }
    head.length = number(4, syntax);
    return head;
  }

  /// Steps over a top-level element, and keeps its value if it may be wanted.
  void keep(const ElementHeader& head, Syntax syntax) {
    constexpr Index longest = 1024;
    const bool is_private = (head.tag >> 16) % 2 != 0;
    if (!is_private && head.length <= longest) {
      std::string& value = found_.header[head.tag] = bytes(head.length);
      if (syntax.big_endian && head.vr == "US") std::ranges::reverse(value);
    } else if (!is_private) {
      found_.header[head.tag].clear();
    } else if (others_ == Private::keep && head.length <= longest) {
      found_.private_values[head.tag] = {head.vr, bytes(head.length)};
    }
    skip(head.length);
  }

  /// Walks a data set up to `end` or, if that is undefined, to a delimiter. The outermost data set
  /// stops after its pixels.
  void data_set(Syntax syntax, Index end, int depth) {
    if (depth > max_nesting) refuse(file_.path(), "nests over {} deep", max_nesting);
    while (at_ != end) {
      const ElementHeader head = next(syntax);
      if (head.tag == item_end && end == undefined_length) return;
      require(head.tag >> 16 != item >> 16);
      const bool open = head.length == undefined_length;
      if (head.tag == pixel_data) {
        std::vector<Range> pixels = open ? fragments(syntax) : std::vector{skip(head.length)};
        if (depth > 0) continue;  // Nested pixel data belongs to an icon.
        found_.pixels = std::move(pixels);
        found_.compressed = open;
        return;
      }
      if (open) {
        if (depth == 0) found_.header[head.tag].clear();
        items(head.vr == "UN" ? Syntax{.implicit = true} : syntax, depth + 1);
      } else if (depth == 0) {
        keep(head, syntax);
      } else {
        skip(head.length);
      }
    }
  }

  /// Walks the items of a sequence whose length is undefined.
  void items(Syntax syntax, int depth) {
    for (ElementHeader head = next(syntax); head.tag != sequence_end; head = next(syntax)) {
      require(head.tag == item);
      head.length == undefined_length ? data_set(syntax, undefined_length, depth)
                                      : void(skip(head.length));
    }
  }

  [[nodiscard]] Index end_of(const ElementHeader& head) const {
    return head.length == undefined_length ? undefined_length : at_ + head.length;
  }

  /// Keeps all values up to `end` or, if that is undefined, to a delimiter.
  DataSet nested_set(Syntax syntax, Index end, std::span<const Tag> wanted, int depth) {
    if (depth > max_nesting) refuse(file_.path(), "nests over {} deep", max_nesting);
    DataSet set;
    while (at_ != end) {
      const ElementHeader head = next(syntax);
      if (head.tag == item_end && end == undefined_length) break;
      require(head.tag >> 16 != item >> 16 && at_ <= end);
      const Syntax inner = head.vr == "UN" ? Syntax{.implicit = true} : syntax;
      if (std::ranges::count(wanted, head.tag) > 0) {
        for (const Index last = end_of(head); at_ != last;) {
          const ElementHeader entry = next(inner);
          if (entry.tag == sequence_end && last == undefined_length) break;
          require(entry.tag == item);
          set.sequences[head.tag].push_back(nested_set(inner, end_of(entry), wanted, depth + 1));
        }
      } else if (head.length == undefined_length) {
        items(inner, depth + 1);
      } else {
        set.values[head.tag] = bytes(head.length);
        skip(head.length);
      }
    }
    return set;
  }

  std::vector<Range> fragments(Syntax syntax) {
    std::vector<Range> all;
    for (ElementHeader head = next(syntax); head.tag != sequence_end; head = next(syntax)) {
      require(head.tag == item);
      all.push_back(skip(head.length));
    }
    require(all.size() > 1);
    return {all.begin() + 1, all.end()};  // The first item is the table of offsets.
  }

  const File& file_;
  Private others_;
  bool has_signature_ = false;  ///< Whether the file has the DICM signature, which old files lack.
  Index at_ = 0;                ///< The read position, which never moves back.
  std::string page_;
  Index page_start_ = 0;
  Contents found_;
};

}  // namespace

Contents parse(const File& file, Private others) { return ElementReader(file, others).walk(); }

DataSet parse_sequences(const File& file, std::span<const Tag> wanted) {
  return ElementReader(file, Private::skip).walk_sequences(wanted);
}

}  // namespace conebeam::images::dicom
