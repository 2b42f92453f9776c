#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/images/format.hpp"

// DICOM series. Encoding, and the JPEG family's decoding, are left to GDCM, in a module that is
// loaded on first use because it is slow to start.

namespace conebeam::images::dicom {

/// The group in the upper half, and the element in the lower.
using Tag = std::uint32_t;

inline constexpr Tag pixel_data = 0x7fe0'0010;

struct Element {
  Tag tag;
  const char* vr;  ///< Its value representation, such as "DS".
  std::string value;
  std::vector<std::vector<Element>> items{};  ///< Those of a sequence, whose VR is "SQ".
};

/// The values of a file's public top-level elements, up to its pixels, in little-endian order.
using Header = std::map<Tag, std::string>;

/// The value of a private element, whose type no public dictionary gives.
struct TypedValue {
  std::string vr;  ///< Empty in implicit syntax.
  std::string bytes;
};

/// The text of an element without its padding, or an empty text if there is no such element.
std::string text_at(const Header& header, Tag tag);

/// The elements of a file or of one item in a sequence, with the sequences among them.
struct DataSet {
  Header values;
  std::map<Tag, std::vector<DataSet>> sequences;
};

/// Reads the named sequences and all values in them, however long. Other sequences are passed over.
DataSet parse_sequences(const File& file, std::span<const Tag> wanted);

/// What to do with a file's private elements.
enum class Private { skip, keep };

/// What a file holds, and where.
struct Contents {
  Header header;
  std::map<Tag, TypedValue> private_values;  ///< The short ones at the top level, as stored.
  std::string syntax;                        ///< Its transfer syntax's UID.
  std::vector<Range> pixels;  ///< Their bytes: one run, or fragments. Empty if it has no image.
  bool compressed = false;
  bool big_endian = false;
  bool deflated = false;
};

/// Refuses a file whose elements do not lie within it. Of a deflated file, it reads only the
/// elements that come before the compressed ones.
Contents parse(const File& file, Private others = Private::skip);

/// One grey image as it is stored.
struct Frame {
  Detector size;
  PixelType type{};
  Index stored_bits = 0;

  [[nodiscard]] bool is_signed() const { return numpy_code(type)[1] == 'i'; }
};

/// The little-endian pixels of a file.
std::vector<std::byte> read_frame(const Path& path, const Frame& frame);

/// What the module does. Each is thread-safe.
struct Codec {
  /// Says whether the data could be decompressed, and filled `out` exactly.
  bool (*decompress)(const std::string& syntax, const Frame& frame, std::string_view data,
                     std::span<std::byte> out);
  /// The bytes of a file, in explicit little-endian syntax.
  std::string (*encode)(std::span<const Element> elements);
};

/// Loads the module, or refuses `path` if this build has none.
const Codec& codec_for(const Path& path);

/// A frame of reference from a file's texts, less any that is not a valid UID or position.
PatientFrame checked_frame(std::string_view uid, std::string_view position);

/// Whether a file has DICOM's signature or extension.
bool is_dicom(const Path& path);

/// Whether an output's name asks for a series.
bool names_series(const Path& path);

/// The range in which 16 bits count whole Hounsfield units, with room for streaks below air.
inline constexpr Interval whole_units{-8192, 65535 - 8192};

Creator create_series;

struct Series {
  std::vector<Path> files;  ///< In order of position.
  std::unique_ptr<ImageFile> images;
};

/// Makes one volume of some DICOM files, or says why they are not one. `path` is for messages.
Series open_series(const Path& path, const std::vector<Path>& files);

}  // namespace conebeam::images::dicom
