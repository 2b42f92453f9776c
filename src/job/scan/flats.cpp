// Interpolates between flats that were taken at several times in a scan. A view I that was taken a
// fraction s of the way from one set of flats F0 to the next, F1, has the transmission (I − dark) /
// ((1 − s) F0 + s F1 − dark).

#include "job/scan/flats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <utility>

#include "conebeam/error.hpp"
#include "io/scanners/view_pieces.hpp"
#include "scan/sources.hpp"

namespace conebeam::job {
namespace {

/// The mean of each set of flats that were taken together. The key is the number of views that came
/// before the set.
using FlatSets = std::map<Index, std::vector<float>>;

/// Makes each view what it would have been in the beam of the mean flat.
class SteadyBeamSource final : public ProjectionSource {
 public:
  SteadyBeamSource(std::shared_ptr<const ProjectionSource> views, FlatSets sets,
                   std::vector<float> mean, std::vector<float> dark)
      : views_(std::move(views)),
        sets_(std::move(sets)),
        mean_(std::move(mean)),
        dark_(std::move(dark)) {}

  [[nodiscard]] SourceLayout layout() const override {
    SourceLayout layout = views_->layout();
    if (layout.sample == SampleType::uint16) layout.working_bytes += 2 * layout.detector.pixels();
    layout.sample = SampleType::float32;
    const Index values = (std::ssize(sets_) + 1) * std::ssize(mean_) + std::ssize(dark_);
    layout.held_bytes += values * Index{sizeof(float)};
    return layout;
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    const SourceLayout stored = views_->layout();
    const auto pixels = scanners::as_samples<float>(out);
    read_floats(*views_, view, rows, pixels);

    // A view before the first set or after the last has only that set.
    const auto next = sets_.upper_bound(view);
    const auto& [start, before] = next == sets_.begin() ? *next : *std::prev(next);
    const auto& [end, after] = next == sets_.end() ? *std::prev(next) : *next;
    const float share = end > start ? (float(view - start) + 0.5F) / float(end - start) : 0;
    Index at = rows.begin * stored.detector.columns;
    for (float& pixel : pixels) {
      const float dark = dark_[dark_.size() > 1 ? at : 0];
      const float beam = before[at] + share * (after[at] - before[at]) - dark;
      // A pixel with no beam is left dark, and is mended later.
      pixel = beam > 0 ? dark + (pixel - dark) * (mean_[at] - dark) / beam : dark;
      ++at;
    }
  }

 private:
  std::shared_ptr<const ProjectionSource> views_;
  FlatSets sets_;
  std::vector<float> mean_;
  std::vector<float> dark_;
};

/// The greatest value in a frame, and how many of its pixels have it.
struct Peak {
  float value = -INFINITY;
  Index count = 0;

  void add(std::span<const float> pixels) {
    for (const float pixel : pixels) {
      if (pixel > value) *this = {pixel, 0};
      count += pixel == value;
    }
  }
};

/// Throws InputError if too many pixels of a flat are saturated, since they understate the beam.
/// Pixels that are saturated in the views too do no harm, as with stuck pixels and with air that
/// the object never crosses.
void refuse_saturated(const scanners::ViewImages& flats, Index frame, Peak peak,
                      const ProjectionSource& views) {
  const Index pixels = views.layout().detector.pixels();
  const Index tolerated = pixels / 100;
  if (!is_full_scale(peak.value) || peak.count <= tolerated) return;
  std::vector<bool> saturated;
  saturated.reserve(pixels);
  scanners::for_each_row(*flats.source, frame, [&](Index /*row*/, std::span<const float> flat) {
    for (const float value : flat) saturated.push_back(value == peak.value);
  });
  constexpr Index samples = 8;
  for (Index sample = 0; sample < samples; ++sample) {
    Index clipped = 0;
    const auto count = [&](Index row, std::span<const float> view) {
      for (Index at = row * std::ssize(view); const float value : view) {
        clipped += saturated[at++] && value != peak.value;
      }
    };
    scanners::for_each_row(views, sample * views.layout().views / samples, count);
    if (clipped <= tolerated) continue;
    throw InputError(fmt::format(
        "{}: {:.0f}% of a flat's pixels are saturated at {:.0f}, so the open beam is unknown "
        "there; give --flat with frames that are not saturated, or the true level with --i0",
        flats.name, 100 * double(peak.count) / double(pixels), peak.value));
  }
}

}  // namespace

bool is_full_scale(double value) {
  if (!(value >= 255) || !std::isfinite(value) || value != std::trunc(value)) return false;
  const double range = std::exp2(std::ceil(std::log2(value)));
  return value < range && range - value <= std::max(1.0, range / 1024);
}

std::vector<float> read_flat(const scanners::ViewImages& flats,
                             std::span<const scanners::FlatRecord> records,
                             const std::vector<float>& dark, scanners::ViewImages& views,
                             ScanInfo& info) {
  const SourceLayout layout = flats.source->layout();
  const auto record = [&](Index frame) {
    return records.empty() ? scanners::FlatRecord{} : records[frame];
  };
  std::map<Index, std::vector<Index>> members;
  for (Index frame = 0; frame < layout.views; ++frame) {
    members[record(frame).views_before].push_back(frame);
  }

  FlatSets sets;
  for (const auto& [place, frames] : members) {
    std::vector<float>& sum = sets[place];
    sum.resize(layout.detector.pixels());
    for (const Index frame : frames) {
      const auto excess = float(1 - 1 / record(frame).strength);
      Peak peak;
      scanners::for_each_row(*flats.source, frame, [&](Index row, std::span<const float> flat) {
        peak.add(flat);
        for (Index at = row * std::ssize(flat); const float value : flat) {
          sum[at] += excess == 0 ? value : value - excess * (value - dark[at % dark.size()]);
          ++at;
        }
      });
      refuse_saturated(flats, frame, peak, *views.source);
    }
    for (float& value : sum) value /= float(frames.size());
  }
  if (sets.size() == 1) return std::move(sets.begin()->second);

  std::vector<float> mean(layout.detector.pixels());
  for (const auto& [place, flat] : sets) {
    for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += flat[i] / float(sets.size());
  }
  info.notes.push_back(
      fmt::format("each view's flat is interpolated among {} sets of flats", sets.size()));
  views.source = std::make_shared<SteadyBeamSource>(views.source, std::move(sets), mean, dark);
  return mean;
}

}  // namespace conebeam::job
