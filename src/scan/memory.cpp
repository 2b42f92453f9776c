#include "scan/memory.hpp"

#include <utility>

namespace conebeam {
namespace {

class OpeningBytesSource final : public ProjectionSource {
 public:
  OpeningBytesSource(std::shared_ptr<const ProjectionSource> source, Index opening_bytes)
      : source_(std::move(source)), layout_(source_->layout()) {
    layout_.opening_bytes = opening_bytes;
  }

  [[nodiscard]] SourceLayout layout() const override { return layout_; }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    source_->read(view, rows, out);
  }

 private:
  std::shared_ptr<const ProjectionSource> source_;
  SourceLayout layout_;
};

}  // namespace

Index image_bytes(const std::optional<Exposure>& exposure) {
  if (!exposure) return 0;
  return (std::ssize(exposure->flat) + std::ssize(exposure->dark)) * Index{sizeof(float)};
}

Index host_bytes_of(const Scan& scan) {
  return image_bytes(scan.exposure) + scan.projections->layout().held_bytes;
}

std::shared_ptr<const ProjectionSource> opened_with(std::shared_ptr<const ProjectionSource> source,
                                                    Index opening_bytes) {
  return std::make_shared<OpeningBytesSource>(std::move(source), opening_bytes);
}

}  // namespace conebeam
