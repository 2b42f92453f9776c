// Varian predicts pixel n of an image W wide as p[n−1] + p[n−W] − p[n−W−1], straight across the
// ends of rows. So the rise from the row above, p[n] − p[n−W], is a running sum of the stored
// errors, and decoding needs one addition for that, one for the pixel, and a single row of memory.

#include "io/images/varian_packing.hpp"

#include <algorithm>
#include <cstring>

namespace conebeam::images {
namespace {

/// The first row and one more pixel are stored in full.
Index seed_pixels(Detector size) { return std::min(size.columns + 1, size.pixels()); }

/// The size codes of the pixels before some row: 0, 1 and 2 stand for 1, 2 and 4 bytes.
class SizeTable {
 public:
  SizeTable(const File& file, const PackedPixels& packed, Index rows) {
    const Index seeds = seed_pixels(packed.size);
    const Index codes = std::max<Index>(rows * packed.size.columns - seeds, 0);
    const Index bytes = (codes + 3) / 4;
    if (packed.table_offset + bytes > packed.data_offset) {
      refuse(file.path(), "is damaged: its size table is too short for its width and height");
    }
    file.require(packed.table_offset, bytes);
    words_.resize(codes / 32 + 1);
    file.read(packed.table_offset, std::as_writable_bytes(std::span(words_)).first(bytes));
    words_.back() &= (std::uint64_t{1} << 2 * (codes % 32)) - 1;

    constexpr std::uint64_t low_bits = 0x5555'5555'5555'5555;
    std::uint64_t threes = 0;
    data_bytes_ = 4 * seeds + codes;
    for (const std::uint64_t word : words_) {
      const std::uint64_t ones = word & low_bits;
      const std::uint64_t twos = word >> 1 & low_bits;
      threes |= ones & twos;
      data_bytes_ += std::popcount(ones) + (twos != 0 ? 3 * std::popcount(twos) : 0);
    }
    if (threes != 0) refuse(file.path(), "is damaged: its size table holds an invalid code");
    const Index padding = packed.length_stated ? 16 : 512;
    const bool left_over = rows == packed.size.rows && packed.data_bytes > data_bytes_ + padding;
    if (data_bytes_ > packed.data_bytes || left_over) {
      refuse(file.path(),
             "is cut off or damaged: its size table calls for {} bytes of pixels, not {}",
             data_bytes_, packed.data_bytes);
    }
  }

  [[nodiscard]] const std::uint8_t* codes() const {
    return reinterpret_cast<const std::uint8_t*>(words_.data());
  }
  [[nodiscard]] Index data_bytes() const { return data_bytes_; }

 private:
  std::vector<std::uint64_t> words_;
  Index data_bytes_ = 0;
};

/// For each byte of the table: where its four errors end, and how many bits each is short of 32.
struct GroupLayout {
  std::array<std::uint8_t, 4> end;
  std::array<std::uint8_t, 4> spare_bits;
};

constexpr auto group_layouts = [] {
  std::array<GroupLayout, 256> all{};
  for (int codes = 0; codes < 256; ++codes) {
    for (int k = 0, end = 0; k < 4; ++k) {
      const int bytes = std::min(1 << (codes >> 2 * k & 3), 4);
      end += bytes;
      all[codes].end[k] = std::uint8_t(end);
      all[codes].spare_bits[k] = std::uint8_t(32 - 8 * bytes);
    }
  }
  return all;
}();

/// Decodes the prediction errors without branching on their sizes, which noise makes unpredictable.
/// The four bytes that end with an error hold it in their top bits, and one shift extends its sign.
struct ErrorDecoder {
  const std::uint8_t* codes;
  /// The current group of four errors. The seed pixels precede it, so reading before it is safe.
  const std::byte* data;
  std::uint32_t rise;
  int used = 0;  ///< How many errors of the current group have been decoded.

  std::uint32_t next_rise(const GroupLayout& group, int k) {
    std::int32_t word = 0;
    std::memcpy(&word, data + group.end[k] - 4, 4);
    return rise += std::uint32_t(word >> group.spare_bits[k]);
  }

  void add_one(std::uint32_t& pixel) {
    pixel += next_rise(group_layouts[*codes], used);
    used = (used + 1) % 4;
    if (used == 0) data += group_layouts[*codes++].end[3];
  }

  /// Turns the pixels of the row above into those of the next.
  void add_to(std::span<std::uint32_t> row) {
    std::size_t i = 0;
    while (i < row.size() && used != 0) add_one(row[i++]);
    for (; i + 4 <= row.size(); i += 4) {
      const GroupLayout& group = group_layouts[*codes++];
      for (int k = 0; k < 4; ++k) row[i + k] += next_rise(group, k);
      data += group.end[3];
    }
    while (i < row.size()) add_one(row[i++]);
  }
};

class PackedFile final : public ImageFile {
 public:
  PackedFile(Path path, const PackedPixels& pixels) : path_(std::move(path)), pixels_(pixels) {}

  void read(Index /*image*/, Range rows, Pixels out) const override {
    pixels_.read(File(path_), rows, std::get<std::span<float>>(out));
  }

 private:
  Path path_;
  PackedPixels pixels_;
};

}  // namespace

void PackedPixels::check(const File& file) const { SizeTable(file, *this, size.rows); }

void PackedPixels::read(const File& file, Range rows, std::span<float> out) const {
  const SizeTable table(file, *this, rows.end);
  const auto data = std::make_unique_for_overwrite<std::byte[]>(table.data_bytes());
  file.read(data_offset, {data.get(), std::size_t(table.data_bytes())});

  const Index seeds = seed_pixels(size);
  std::vector<std::uint32_t> seed(seeds);
  std::memcpy(seed.data(), data.get(), 4 * seeds);
  const std::span row(seed.data(), size.columns);
  ErrorDecoder errors{table.codes(), data.get() + 4 * seeds, seed.back() - seed.front()};
  std::uint32_t all_bits = 0;
  for (Index j = 0; j < rows.end; ++j) {
    if (j == 1) row[0] = seed.back();
    if (j > 0) errors.add_to(row.subspan(j == 1 ? 1 : 0));
    if (j < rows.begin) continue;
    float* const line = &out[(j - rows.begin) * size.columns];
    for (Index i = 0; i < size.columns; ++i) {
      line[i] = float(std::int32_t(row[i]));
      all_bits |= row[i];
    }
  }
  // The format has no checksum. But one wrong byte corrupts all later pixels, and real counts stay
  // far below 2³¹, so a set top bit shows damage.
  if (!is_signed && all_bits >> 31 != 0) {
    refuse(file.path(), "is damaged: its pixels decode to negative counts");
  }
}

std::unique_ptr<ImageFile> open_packed(const Path& path, ImageInfo info,
                                       const PackedPixels& pixels) {
  auto file = std::make_unique<PackedFile>(path, pixels);
  file->info = std::move(info);
  file->info.type = pixels.is_signed ? PixelType::int32 : PixelType::uint32;
  file->info.reads_bands = false;
  file->info.working_bytes =
      2 * file->info.size[0] * file->info.size[1] * bytes_of(file->info.type);
  return file;
}

}  // namespace conebeam::images
