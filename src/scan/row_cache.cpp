#include "scan/row_cache.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

namespace conebeam {
namespace {

class RowCache final : public ProjectionSource {
 public:
  RowCache(std::shared_ptr<const ProjectionSource> source, Index bytes)
      : source_(std::move(source)),
        layout_(source_->layout()),
        row_bytes_(layout_.detector.columns * sample_bytes(layout_.sample)),
        most_bytes_(bytes),
        bands_(layout_.views) {}

  [[nodiscard]] SourceLayout layout() const override { return layout_; }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    std::shared_ptr<const Band> band = find(view, rows);
    if (!band) {
      // If the source can only decode whole views, and all views fit in the cache, whole views are
      // kept.
      const bool whole =
          !layout_.reads_bands && layout_.views * layout_.detector.rows * row_bytes_ <= most_bytes_;
      const Range wanted = whole ? Range{0, layout_.detector.rows} : rows;
      auto fresh = std::make_shared<Band>(Band{wanted, {}});
      fresh->samples.resize(wanted.size() * row_bytes_);
      source_->read(view, wanted, fresh->samples);
      keep(view, fresh);
      band = std::move(fresh);
    }
    std::copy_n(band->samples.begin() + (rows.begin - band->rows.begin) * row_bytes_, out.size(),
                out.begin());
  }

 private:
  struct Band {
    Range rows;
    std::vector<std::byte> samples;
  };

  std::shared_ptr<const Band> find(Index view, Range rows) const {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(bands_.at(view), [&](const auto& band) {
      return band->rows.begin <= rows.begin && rows.end <= band->rows.end;
    });
    return found == bands_[view].end() ? nullptr : *found;
  }

  void keep(Index view, const std::shared_ptr<const Band>& band) const {
    const Index bytes = std::ssize(band->samples);
    if (bytes > most_bytes_) return;
    const std::scoped_lock lock(mutex_);
    if (kept_bytes_ + bytes > most_bytes_) {
      for (auto& of_view : bands_) of_view.clear();
      kept_bytes_ = 0;
    }
    bands_[view].push_back(band);
    kept_bytes_ += bytes;
  }

  std::shared_ptr<const ProjectionSource> source_;
  SourceLayout layout_;
  Index row_bytes_;
  Index most_bytes_;
  mutable std::mutex mutex_;
  mutable std::vector<std::vector<std::shared_ptr<const Band>>> bands_;  ///< For each view.
  mutable Index kept_bytes_ = 0;
};

}  // namespace

std::shared_ptr<const ProjectionSource> with_row_cache(
    std::shared_ptr<const ProjectionSource> source, Index bytes) {
  return std::make_shared<RowCache>(std::move(source), bytes);
}

}  // namespace conebeam
