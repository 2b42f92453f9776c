#include "io/images/array_writer.hpp"

#include <algorithm>
#include <array>

#include "io/images/gzip.hpp"

namespace conebeam::images {

ArrayWriter::ArrayWriter(const Destination& to, std::string header, bool gzipped, bool planar)
    : SliceWriter(to),
      header_(std::move(header)),
      gzipped_(gzipped),
      planar_(planar),
      plain_(to.path, to.ticket) {}

Index ArrayWriter::offset_of(Index z) const { return std::ssize(header_) + z * to().slice_bytes(); }

// Noisy voxels hardly compress, so the gzipped copy needs about as much room as the plain one.
Index ArrayWriter::disk_bytes() const { return (gzipped_ ? 2 : 1) * offset_of(to().slices()); }

void ArrayWriter::store(Index z, std::span<const float> slice) {
  const Index channels = to().channels;
  const Index voxels = grid().slice_voxels();
  if (channels == 1) return write_pixels(plain_.file(), offset_of(z), to().encoding, slice);
  if (planar_) {
    for (Index c = 0; c < channels; ++c) {
      const Index offset =
          offset_of(0) + (c * grid().size[2] + z) * (to().slice_bytes() / channels);
      write_pixels(plain_.file(), offset, to().encoding, slice.subspan(c * voxels, voxels));
    }
    return;
  }
  std::vector<float> mixed(slice.size());
  for (Index k = 0; k < std::ssize(mixed); ++k)
    mixed[k] = slice[k % channels * voxels + k / channels];
  write_pixels(plain_.file(), offset_of(z), to().encoding, mixed);
}

std::vector<double> ArrayWriter::finish_as_guest() {
  plain_.close();
  return {};
}

void ArrayWriter::complete() {
  plain_.file().write(0, std::as_bytes(std::span(header_)));
  if (!gzipped_) return plain_.close();

  // Slices arrive in any order, and compressed ones have no fixed offset, so compression is a
  // second pass. It writes a chain of gzip members, which the threads compress in batches.
  constexpr Index piece = Index{1} << 18;
  const Index bytes = offset_of(to().slices());
  const File& packed = packed_.emplace(to().path).file();
  std::vector<std::vector<std::byte>> members(8 * to().workers(10 * piece));
  Index written = 0;
  for (Index start = 0; start < bytes; start += piece * std::ssize(members)) {
    const Index count = std::min(std::ssize(members), (bytes - start + piece - 1) / piece);
    to().for_each_in_parallel(
        count, piece / Index{sizeof(float)}, [&](Index i, std::span<float> buffer) {
          const Index offset = start + i * piece;
          const auto plain = std::as_writable_bytes(buffer).first(std::min(piece, bytes - offset));
          plain_.file().read(offset, plain);
          members[i] = gzip_member(plain);
        });
    for (const auto& member : std::span(members).first(count)) {
      packed.write(written, member);
      written += std::ssize(member);
    }
  }
  packed_->close();
}

void ArrayWriter::publish() { (gzipped_ ? *packed_ : plain_).commit(); }

void write_pixels(const File& file, Index offset, const Encoding& encoding,
                  std::span<const float> values) {
  if (encoding.type == PixelType::float32) return file.write(offset, std::as_bytes(values));
  std::array<std::uint16_t, 1 << 16> buffer;
  for (std::size_t done = 0; done < values.size(); done += buffer.size()) {
    const auto piece = std::span(buffer).first(std::min(buffer.size(), values.size() - done));
    encode(values.subspan(done, piece.size()), encoding,
           reinterpret_cast<std::byte*>(piece.data()));
    const Index bytes = bytes_of(encoding.type);
    file.write(offset + Index(done) * bytes, std::as_bytes(piece).first(piece.size() * bytes));
  }
}

}  // namespace conebeam::images
