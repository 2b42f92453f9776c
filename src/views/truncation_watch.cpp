#include "views/truncation_watch.hpp"

#include <algorithm>
#include <cstdint>

#include "device/host_rows.hpp"
#include "views/flat_field.hpp"

namespace conebeam {
namespace {

constexpr Index watched_views = 32;
constexpr Index end_columns = 4;

/// With one I0 for a whole detector, air reads up to 0.2 at its edges.
constexpr float least_cut_integral = 0.3F;
constexpr double least_cut_share = 0.1;

}  // namespace

TruncationWatch::TruncationWatch(std::shared_ptr<const ProjectionSource> source,
                                 const RowProgram& program, OuterEnds ends)
    : source_(std::move(source)),
      detector_(program.detector),
      sample_(program.sample),
      width_(std::min(end_columns, detector_.columns)),
      view_step_(divide_up(std::ssize(program.lights), watched_views)),
      rows_(watched_views * detector_.rows) {
  for (Index view = 0; view < std::ssize(program.lights); view += view_step_) {
    view_gains_.push_back(program.lights[view].gain);
  }
  const auto watch = [&](Index first) {
    ends_.push_back({first, flat_field_tables(program.exposure.get(), detector_.columns,
                                              {0, detector_.rows}, {first, first + width_})});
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
      const bool raw = !end.tables.dark.empty();
      const MeasuredRow<const Sample*, float> measured{
          samples + end.first_column, raw ? &end.tables.dark[row * width_] : nullptr,
          raw ? &end.tables.gain[row * width_] : nullptr, int(width_),
          ViewLight{view_gains_[watched]}};
      std::array<float, end_columns> values{};
      mend_row(measured, values.data());
      // Every one of these columns must be dark, so that neither noise nor one dim column counts.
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
