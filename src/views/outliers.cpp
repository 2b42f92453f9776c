// Outliers. The row program drops bright specks in single views (is_outlier), and a survey finds
// the pixels that are stuck or far off in all of them. Both kinds are then mended as bad pixels.

#include "views/chain.hpp"
#include "views/mean_view.hpp"
#include "views/outliers_kernels.hpp"

namespace conebeam::stages {
namespace {

/// A steady error of this size in a line integral is a fault, not a difference in gain.
constexpr float least_fault = 0.2F;

class FaultSurvey final : public Survey {
 public:
  [[nodiscard]] Wants wants() const override { return {.views = 90, .finds_errors = true}; }

  [[nodiscard]] Index sums_per_row(Index columns, Index /*views*/) const override {
    return mean_view::sums_per_row(columns) + 2 * columns;
  }

  void add(Queue& queue, const SurveyBatch& batch) const override {
    const Stack& in = batch.measured;
    mean_view::add(queue, batch);
    queue.for_each(
        {in.columns, in.rows.size(), 1},
        kernels::FindChanges{in, batch.first == 0, batch.sums + mean_view::sums_per_row(in.columns),
                             batch.stride});
  }

  void conclude_row(std::span<const float> sums, RowFindings& findings) override {
    const Index columns = std::ssize(findings.errors);
    const std::span<const float> changed = sums.last(columns);
    const auto changes = [&](Index c) { return c >= 0 && c < columns && changed[c] != 0; };
    // A pixel that never changes is stuck only if it lies between others that do.
    for (Index c = 0; c < columns; ++c) {
      findings.stuck[c] =
          !changes(c) && (changes(c - 1) || changes(c - 2)) && (changes(c + 1) || changes(c + 2));
    }
    const std::vector<float> errors = mean_view::steady_errors(sums, findings.stuck);
    for (Index c = 0; c < columns; ++c) {
      if (findings.stuck[c] || std::abs(errors[c]) > least_fault) findings.errors[c] = NAN;
    }
  }
};

void add_outliers(const StageRequest& request, StageChain& chain) {
  if (!request.corrections.outliers) return;
  chain.program().corrections.outliers = 1;
  chain.add_survey([] { return std::make_unique<FaultSurvey>(); });
}

constexpr Option outliers_options[]{
    {{"Corrections", "outliers", "", "Mend stuck pixels, and bright specks in single views"},
     &ScanOptions::outliers}};

}  // namespace

extern const StageKind outliers{outliers_options, add_outliers};

}  // namespace conebeam::stages
