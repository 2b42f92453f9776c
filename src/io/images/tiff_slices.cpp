// A folder with one TIFF file for each slice.

#include "io/images/array_writer.hpp"
#include "io/images/format.hpp"
#include "io/images/tiff_writer.hpp"

namespace conebeam::images {
namespace {

StagedFolder::IsOurs recognise_tiff_slices(const Path& folder) {
  return [folder](const Path& name, bool is_folder) {
    return !is_folder && number_in_name(name.native(), "slice_", ".tif") &&
           File(folder / name).head(1024).find(tiff_volume_mark) != std::string::npos;
  };
}

class SliceFolder final : public SliceWriter {
 public:
  explicit SliceFolder(const Destination& to)
      : SliceWriter(to), folder_(to.path, to.ticket, recognise_tiff_slices) {}

  [[nodiscard]] Index disk_bytes() const override {
    return grid().size[2] * (to().slice_bytes() + disk_block);
  }

 private:
  void store(Index z, std::span<const float> slice) override {
    const std::string header = tiff_slice_header(to(), z);
    File file = folder_.open(fmt::format("slice_{:0{}}.tif", z, grid().size[2] > 10000 ? 5 : 4));
    write_pixels(file, std::ssize(header), to().encoding, slice);
    file.write(0, std::as_bytes(std::span(header)));
    file.close();
  }

  void complete() override {}
  void publish() override { folder_.commit(); }

  StagedFolder folder_;
};

}  // namespace

std::unique_ptr<SliceWriter> create_tiff_slices(const Destination& to) {
  return std::make_unique<SliceFolder>(to);
}

}  // namespace conebeam::images
