#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/images/format.hpp"

// Reads and writes DICOM series. GDCM does the encoding and the decoding of the JPEG family. It is
// in a module that is loaded on first use, because it is slow to start.

namespace conebeam::images::dicom {

/// A DICOM tag, with the group in the upper 16 bits and the element in the lower 16.
using Tag = std::uint32_t;

inline constexpr Tag pixel_data = 0x7fe0'0010;

struct Element {
  Tag tag;
  const char* vr;  ///< Its value representation, such as "DS".
  std::string value;
  std::vector<std::vector<Element>> items{};  ///< The items, if this is a sequence (VR "SQ").
};

/// The values of a file's public top-level elements, up to its pixels, in little-endian order.
using Header = std::map<Tag, std::string>;

/// The value of a private element, whose type no public dictionary gives.
struct TypedValue {
  std::string vr;  ///< The value representation, which is empty in implicit syntax.
  std::string bytes;
};

/// The text of an element without its padding, or an empty text if there is no such element.
std::string text_at(const Header& header, Tag tag);

/// The elements of a file or of one item in a sequence, with the sequences among them.
struct DataSet {
  Header values;
  std::map<Tag, std::vector<DataSet>> sequences;
};

/// Reads the wanted sequences with all their values, however long. Other sequences are skipped.
DataSet parse_sequences(const File& file, std::span<const Tag> wanted);

/// What to do with a file's private elements.
enum class Private { skip, keep };

/// What a file holds, and where.
struct Contents {
  Header header;
  std::map<Tag, TypedValue> private_values;  ///< The short top-level private values, as stored.
  std::string syntax;                        ///< Its transfer syntax's UID.
  /// The byte ranges of the pixel data: one range, or compressed fragments. It is empty if the file
  /// has no image.
  std::vector<Range> pixels;
  bool compressed = false;
  bool big_endian = false;
  bool deflated = false;
};

/// Parses a file, and refuses it if an element runs past its end. Of a deflated file, only the
/// elements before the compressed part are read.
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

/// The functions of the GDCM module. Each is thread-safe.
struct Codec {
  /// Returns whether the data could be decompressed and filled `out` exactly.
  bool (*decompress)(const std::string& syntax, const Frame& frame, std::string_view data,
                     std::span<std::byte> out);
  /// Encodes the elements as a file in explicit little-endian syntax.
  std::string (*encode)(std::span<const Element> elements);
};

/// Loads the module, or refuses `path` if this build has none.
const Codec& codec_for(const Path& path);

/// Makes a frame of reference from a UID and a Patient Position. An invalid one is left empty.
PatientFrame checked_frame(std::string_view uid, std::string_view position);

/// Whether a file has DICOM's signature or extension.
bool is_dicom(const Path& path);

/// Whether an output's name asks for a series.
bool names_series(const Path& path);

/// The range in which 16 bits count whole Hounsfield units, with room for streaks below air.
inline constexpr Interval whole_units{-8192, 65535 - 8192};

Creator create_series;

struct Series {
  std::vector<Path> files;  ///< The files are sorted by slice position.
  std::unique_ptr<ImageFile> images;
};

/// Stacks DICOM files into one volume, or throws InputError with the reason. `path` is for
/// messages.
Series open_series(const Path& path, const std::vector<Path>& files);

}  // namespace conebeam::images::dicom
