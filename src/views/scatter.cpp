// Scatter, as a constant across each view: a given fraction of the mean signal behind the object. A
// survey measures that mean, and the row program takes the scatter off (see corrected()).

#include <fmt/format.h>

#include <mutex>

#include "conebeam/error.hpp"
#include "views/chain.hpp"
#include "views/scatter_kernels.hpp"

namespace conebeam::stages {
namespace {

class ScatterLevelSurvey final : public Survey {
 public:
  explicit ScatterLevelSurvey(double fraction) : fraction_(fraction) {}

  [[nodiscard]] Wants wants() const override { return {.views = 90, .all_rows = true}; }

  [[nodiscard]] Index sums_per_row(Index /*columns*/, Index views) const override {
    return 2 * views;
  }

  void add(Queue& queue, const SurveyBatch& batch) const override {
    const Stack& in = batch.measured;
    queue.for_each(
        {in.count, in.rows.size(), 1},
        kernels::SumShadow{in, batch.values, batch.sums + 2 * batch.first, batch.stride});
  }

  void conclude_row(std::span<const float> sums, RowFindings& /*findings*/) override {
    const std::scoped_lock lock(mutex_);
    totals_.resize(sums.size());
    for (std::size_t k = 0; k < sums.size(); ++k) totals_[k] += std::llround(sums[k] * 0x1p32);
  }

  /// Sets each view's scatter level. Between sampled views, it is interpolated along the orbit.
  void conclude(const ViewSample& sample, Segment& segment) override {
    const auto level = [&](Index k) {
      return double(totals_[2 * k]) / double(std::max<Index>(totals_[2 * k + 1], 1));
    };
    for (Index k = 0; k + 1 < sample.count; ++k) {
      const Index steps = sample.place_of(k + 1) - sample.place_of(k);
      for (Index step = 0; step <= steps; ++step) {
        segment.program.lights[sample.order[sample.place_of(k) + step]].scatter =
            float(fraction_ * std::lerp(level(k), level(k + 1), double(step) / double(steps)));
      }
    }
  }

 private:
  double fraction_;
  std::mutex mutex_;
  /// The sums over all rows. They are in fixed point, so the order of the rows does not matter.
  std::vector<Index> totals_;
};

constexpr Limit scatter_limit{[](double x) { return x >= 0 && x < 1; }, "from 0 to below 1"};

void add_scatter(const StageRequest& request, StageChain& chain) {
  const double fraction = request.corrections.scatter;
  if (!scatter_limit.holds(fraction)) {
    throw InputError(
        fmt::format("the scatter fraction must be {}, not {}", scatter_limit.wording, fraction));
  }
  if (fraction > 0)
    chain.add_survey([=] { return std::make_unique<ScatterLevelSurvey>(fraction); });
}

constexpr Option scatter_options[]{
    {{"Corrections", "scatter", "FRACTION|auto",
      "Take off this share of the mean signal behind the object; auto "
      "simulates the scatter, and also corrects beam hardening"},
     &ScanOptions::scatter,
     scatter_limit}};

}  // namespace

extern const StageKind scatter{scatter_options, add_scatter};

}  // namespace conebeam::stages
