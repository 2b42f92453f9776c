// Rings. A survey finds the stripes of each row's sinogram (stripes/stripes.hpp). The row program
// then takes off each pixel's mean error and fills in the faulty pixels, and a stage takes off the
// part of the error that changes along the orbit.

#include <fmt/format.h>

#include <cmath>

#include "conebeam/error.hpp"
#include "views/chain.hpp"
#include "views/rings_kernels.hpp"
#include "views/sinogram_survey.hpp"

namespace conebeam::stages {
namespace {

using kernels::PixelDrift;
static_assert(PixelDrift::blocks == SinogramSurvey::most_blocks);

/// Subtracts the part of each pixel's error that changes along the orbit. The stage's tables are
/// empty until RingSurvey has filled them.
struct DriftStage final : ViewStage {
  DriftStage(Index detector_columns, Index views) : columns(detector_columns), places(views) {}

  [[nodiscard]] Range needs(Range wanted) const override { return wanted; }

  [[nodiscard]] Scratch scratch(Index band_rows, Index /*views*/) const override {
    return {band_rows * columns * Index{sizeof(PixelDrift)} +
            (band_rows + std::ssize(places)) * Index{sizeof(float)}};
  }

  [[nodiscard]] Runner start(Queue& queue, Index band_rows, Index /*views*/) const override {
    struct Tables {
      QueueArray<PixelDrift> drifts;
      QueueArray<float> units;
      QueueArray<float> places;
      Range rows{};
    };
    const auto own = std::make_shared<Tables>(
        Tables{{queue, band_rows * columns}, {queue, band_rows}, {queue, places}});
    return [this, &queue, own](const Stack& in, Range band, float* out) {
      if (std::exchange(own->rows, band) != band) {
        const Index skipped = band.begin - rows.begin;
        own->drifts.write(std::span(drifts).subspan(skipped * columns, band.size() * columns));
        own->units.write(std::span(units).subspan(skipped, band.size()));
      }
      queue.for_each(in.box(), kernels::SubtractDrift{in, own->drifts.get(), own->units.get(),
                                                      own->places.get(), out});
    };
  }

  Index columns;
  std::vector<float> places;  ///< This and the tables are as in kernels::SubtractDrift.
  Range rows;
  std::vector<PixelDrift> drifts;
  std::vector<float> units;
};

class RingSurvey final : public SinogramSurvey {
 public:
  RingSurvey(const Axis& axis, Index views, double strength)
      : SinogramSurvey(axis),
        strength_(float(strength)),
        stage_(std::make_shared<DriftStage>(detector_.columns, views)) {}

  /// The survey takes 720 views, since the noise in the mean of fewer would itself draw rings.
  [[nodiscard]] Wants wants() const override {
    return {.views = 720,
            .finds_errors = true,
            .kept_row_bytes = detector_.columns * Index{sizeof(PixelDrift)} + Index{sizeof(float)},
            .working_bytes = working_bytes()};
  }

  void begin(Range rows) override {
    stage_->rows = rows;
    stage_->drifts.resize(rows.size() * detector_.columns);
    stage_->units.resize(rows.size());
  }

  void conclude_row(std::span<const float> sums, RowFindings& findings) override {
    stripes::Sinogram sinogram = sinogram_of(sums, findings);
    sinogram.sensitivity = std::max(strength_, 1.0F);
    const stripes::Stripes found = find_stripes(std::move(sinogram));
    const float share = std::min(strength_, 1.0F);
    for (Index c = 0; c < detector_.columns; ++c) {
      findings.errors[c] += found.faulty[c] ? NAN : share * found.steady[c];
    }
    store_drift(found.drift, share, findings.row - stage_->rows.begin);
  }

  void conclude(const ViewSample& sample, Segment& segment) override {
    const auto blocks = double(blocks_for(sample.count));
    const auto views = double(sample.order.size());
    for (std::size_t k = 0; k < sample.order.size(); ++k) {
      const double place = (double(k) + 0.5) * blocks / views - 0.5;
      stage_->places[sample.order[k]] = float(std::clamp(place, 0.0, blocks - 1));
    }
    segment.stage = stage_;
  }

 private:
  void store_drift(const stripes::Profiles& drift, float share, Index row) {
    float greatest = 0;
    for (const stripes::Profile& block : drift) greatest = std::max(greatest, abs(block).max());
    if (greatest == 0) return;
    stage_->units[row] = share * greatest / 127;
    for (std::size_t k = 0; k < drift.size(); ++k) {
      for (Index c = 0; c < detector_.columns; ++c) {
        stage_->drifts[row * detector_.columns + c].steps[k] =
            std::int8_t(std::lrint(drift[k][c] / greatest * 127));
      }
    }
  }

  float strength_;
  std::shared_ptr<DriftStage> stage_;
};

constexpr Limit strength_limit{[](double x) { return x >= 0 && x <= 100; }, "from 0 to 100"};

void add_rings(const StageRequest& request, StageChain& chain) {
  const double strength = request.corrections.ring_strength;
  if (!strength_limit.holds(strength)) {
    throw InputError(
        fmt::format("the ring strength must be {}, not {}", strength_limit.wording, strength));
  }
  if (!request.corrections.rings || strength == 0) return;
  const Geometry& geometry = chain.geometry;
  chain.add_survey([axis = SinogramSurvey::Axis(geometry), views = geometry.view_count(),
                    strength] { return std::make_unique<RingSurvey>(axis, views, strength); });
  chain.append(std::make_shared<DriftStage>(geometry.detector().columns, geometry.view_count()),
               geometry);
}

constexpr Option rings_options[]{
    {{"Corrections", "rings", "",
      "Take out the narrow, wide, partial and dead stripes that draw rings"},
     &ScanOptions::rings},
    {{"Corrections", "ring-strength", "F",
      "How far --rings goes (default 1, which is what the data call for)"},
     &ScanOptions::ring_strength,
     strength_limit}};

}  // namespace

extern const StageKind rings{rings_options, add_rings};

}  // namespace conebeam::stages
