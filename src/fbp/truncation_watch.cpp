#include "fbp/truncation_watch.hpp"

#include <algorithm>
#include <cstdint>

#include "fbp/exposure.hpp"

namespace conebeam {
namespace {

constexpr Index watched_views = 32;
constexpr Index end_columns = 4;

/// With one I0 for a whole detector, air reads up to 0.2 at its edges.
constexpr float least_cut_integral = 0.3F;
constexpr double least_cut_share = 0.1;

}  // namespace

TruncationWatch::TruncationWatch(const Scan& scan, OuterEnds ends)
    : source_(scan.projections),
      detector_(scan.geometry.detector()),
      sample_(source_->layout().sample),
      width_(std::min(end_columns, detector_.columns)),
      view_step_((scan.geometry.view_count() - 1) / watched_views + 1),
      rows_(watched_views * detector_.rows) {
  const std::vector<ViewLight> lights = view_lights(scan.exposure, scan.geometry.view_count());
  for (Index view = 0; view < std::ssize(lights); view += view_step_) {
    view_gains_.push_back(lights[view].gain);
  }
  const auto watch = [&](Index first) {
    BandExposure tables = region_exposure(scan.exposure, detector_.columns, {0, detector_.rows},
                                          {first, first + width_});
    ends_.push_back({first, std::move(tables.dark), std::move(tables.gain)});
  };
  if (ends.first) watch(0);
  if (ends.last) watch(detector_.columns - width_);
}

void TruncationWatch::read(Index view, Range rows, std::span<std::byte> out) const {
  source_->read(view, rows, out);
  if (view % view_step_ != 0) return;
  if (sample_ == SampleType::uint16) {
    inspect(view, rows, reinterpret_cast<const std::uint16_t*>(out.data()));
  } else {
    inspect(view, rows, reinterpret_cast<const float*>(out.data()));
  }
}

template <class Sample>
void TruncationWatch::inspect(Index view, Range rows, const Sample* samples) const {
  const Index watched = view / view_step_;
  for (Index row = rows.begin; row < rows.end; ++row, samples += detector_.columns) {
    const bool cut = std::ranges::any_of(ends_, [&](const End& end) {
      const bool raw = !end.dark.empty();
      const MeasuredRow<Sample, float> measured{
          samples + end.first_column, raw ? &end.dark[row * width_] : nullptr,
          raw ? &end.gain[row * width_] : nullptr, int(width_), ViewLight{view_gains_[watched]}};
      std::array<float, end_columns> values{};
      measured.convert(values.data());
      // All of them, so that neither noise nor one dim column counts.
      return *std::min_element(values.begin(), values.begin() + width_) > least_cut_integral;
    });
    rows_[watched * detector_.rows + row].store(cut ? Row::cut : Row::whole,
                                                std::memory_order_relaxed);
  }
}

bool TruncationWatch::saw_truncation() const {
  const auto count = [&](Row state) {
    return double(std::ranges::count_if(rows_, [&](const auto& row) { return row == state; }));
  };
  return count(Row::cut) > least_cut_share * (count(Row::cut) + count(Row::whole));
}

}  // namespace conebeam
