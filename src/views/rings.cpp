// Rings. A pixel that is off by the same amount in every view draws a ring about the axis. A survey
// finds each pixel's steady error, and the row program takes it off.

#include "views/chain.hpp"
#include "views/mean_view.hpp"

namespace conebeam::stages {
namespace {

class RingSurvey final : public Survey {
 public:
  /// The noise in the mean of fewer views would itself draw rings.
  [[nodiscard]] Wants wants() const override { return {.views = 720, .finds_errors = true}; }

  [[nodiscard]] Index sums_per_row(Index columns, Index /*views*/) const override {
    return mean_view::sums_per_row(columns);
  }

  void add(Queue& queue, const SurveyBatch& batch) const override { mean_view::add(queue, batch); }

  void conclude_row(std::span<const float> sums, RowFindings& findings) override {
    const std::vector<float> errors = mean_view::steady_errors(sums, findings.stuck);
    for (std::size_t c = 0; c < errors.size(); ++c) findings.errors[c] += errors[c];
  }
};

void add_rings(const StageRequest& request, StageChain& chain) {
  if (request.corrections.rings) chain.add_survey([] { return std::make_unique<RingSurvey>(); });
}

constexpr Option rings_options[]{
    {{"Corrections", "rings", "", "Take out each pixel's steady error, which draws a ring"},
     &ScanOptions::rings}};

}  // namespace

extern const StageKind rings{rings_options, add_rings};

}  // namespace conebeam::stages
