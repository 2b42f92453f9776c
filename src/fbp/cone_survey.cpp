#include "fbp/cone_survey.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "device/host_rows.hpp"
#include "fbp/cone_kernels.hpp"
#include "geometry/orbit_fit.hpp"
#include "views/survey.hpp"

namespace conebeam {
namespace {

/// The number of views that the survey reads. Between two of them, a point's projection moves by
/// less than the width over which the terms are smoothed.
constexpr Index cone_survey_size = 64;

/// The device averages each row in this many pieces. FDK's weights are smooth enough for the host
/// to apply them to those averages.
constexpr Index cone_row_pieces = 32;

/// Integrates each row under FDK's own weights, so that a ray counts as much as it does in the
/// reconstruction, also in a short scan or with a displaced detector.
class ConeSurvey final : public Survey {
 public:
  ConeSurvey(const FdkProblem& problem, ConeTerms* terms)
      : problem_(problem),
        terms_(terms),
        views_(cone_survey_views(problem.orbit)),
        columns_(problem.job.detector.columns),
        pieces_(std::min(cone_row_pieces, columns_)) {}

  [[nodiscard]] Wants wants() const override {
    return {
        .views = std::ssize(views_),
        .kept_row_bytes = Index(views_.size() * sizeof(float) + sizeof(ConeTerms::RowIntegral))};
  }

  [[nodiscard]] Index sums_per_row(Index /*columns*/, Index views) const override {
    return views * pieces_;
  }

  void begin(Range rows) override {
    rows_ = rows;
    integrals_.resize(rows.size() * views_.size());
    for (const int view : views_) {
      problem_.fill_table(view, tables_.emplace_back(problem_.job.table_length));
    }
  }

  void add(Queue& queue, const SurveyBatch& batch) const override {
    const Stack& stack = batch.measured;
    queue.for_each(
        {pieces_, stack.rows.size(), stack.count},
        kernels::AverageRowPieces{stack, batch.values, problem_.chain.program().corrections,
                                  int(pieces_), batch.sums + batch.first * pieces_, batch.stride});
  }

  void conclude_row(std::span<const float> sums, RowFindings& findings) override {
    for (Index k = 0; k < std::ssize(views_); ++k) {
      std::array<float, cone_row_pieces> means{};
      const MeasuredRow<const float*, float> measured{&sums[k * pieces_], nullptr, nullptr,
                                                      int(pieces_)};
      double sum = fill_bad_pixels(measured, means.data()) < pieces_ ? 0 : std::nan("");
      for (Index piece = 0; piece < pieces_; ++piece) {
        const Range run{piece * columns_ / pieces_, (piece + 1) * columns_ / pieces_};
        const double middle = 0.5 * double(run.begin + run.end - 1);
        sum += double(run.size()) * means[piece] * weight(k, middle, double(findings.row));
      }
      integrals_[k * rows_.size() + findings.row - rows_.begin] = float(sum);
    }
  }

  /// Dividing by the sum of the central rays' weights turns the sum over the sampled views into a
  /// mean, whatever part of the orbit each view covers.
  void conclude(const ViewSample& /*sample*/, Segment& /*segment*/) override {
    const Orbit& orbit = problem_.orbit;
    double central_weights = 0;
    for (Index k = 0; k < std::ssize(views_); ++k) {
      const auto [column, row] = pose(k).project(orbit.center);
      central_weights += weight(k, column, row);
    }
    if (!(central_weights > 0)) return;

    std::vector<ConeTerms::RowIntegral> rows(rows_.size());
    for (Index k = 0; k < std::ssize(views_); ++k) {
      const View& view = pose(k);
      const double column_width = norm(view.column_step) *
                                  dot(orbit.center - view.source, view.normal()) /
                                  dot(view.ray(0, 0), view.normal());
      const ProjectionMatrix matrix = view.matrix();
      for (Index row = 0; row < rows_.size(); ++row) {
        rows[row] = {height_at(matrix, double(rows_.begin + row), orbit),
                     integrals_[k * rows_.size() + row] * column_width / central_weights};
      }
      if (rows.front().height > rows.back().height) std::ranges::reverse(rows);
      terms_->add_view(rows);
    }
  }

 private:
  [[nodiscard]] const View& pose(Index k) const {
    return problem_.chain.geometry.views()[views_[k]];
  }

  [[nodiscard]] double weight(Index k, double column, double row) const {
    return ray_weight(&problem_.job.weights[views_[k]], tables_[k].data(), int(tables_[k].size()),
                      column, row);
  }

  const FdkProblem& problem_;
  ConeTerms* terms_;
  std::vector<int> views_;
  Index columns_;
  Index pieces_;
  Range rows_;
  std::vector<std::vector<float>> tables_;  ///< Each sampled view's table of weights.
  std::vector<float> integrals_;            ///< As [view][row].
};

/// The reason why the cone terms cannot be used for a problem, or an empty string if they can.
std::string cone_terms_obstacle(const FdkProblem& problem, const FdkOptions& options) {
  constexpr Index fewest_rows = 8;
  if (options.prefiltered) return "prefiltered views have lost the rows' integrals that it needs";
  if (problem.chain.geometry.parallel()) return "a parallel beam has no cone artefacts";
  if (problem.orbit.path != OrbitPath::circle) {
    return fmt::format("it is for circular scans, and this is {}",
                       problem.orbit.path == OrbitPath::helix ? "a helix" : "laminography");
  }
  if (problem.job.detector.rows < fewest_rows) {
    return fmt::format("it needs {} rows along the axis, and the views have {}", fewest_rows,
                       problem.job.detector.rows);
  }
  return {};
}

}  // namespace

FdkProblem with_cone_terms(FdkProblem problem, const Grid& grid, const FdkOptions& options) {
  if (!options.cone_correction) return problem;
  if (const std::string obstacle = cone_terms_obstacle(problem, options); !obstacle.empty()) {
    throw InputError(fmt::format("--cone-correction cannot be used: {}", obstacle));
  }
  const ProjectionMatrix matrix = problem.chain.geometry.views().front().matrix();
  const double middle = problem.job.detector.middle_row();
  const double row_step = std::abs(height_at(matrix, middle + 0.5, problem.orbit) -
                                   height_at(matrix, middle - 0.5, problem.orbit));
  problem.cone_terms.emplace(problem.orbit, row_step, grid, problem.slices);
  return problem;
}

std::vector<int> cone_survey_views(const Orbit& orbit) {
  const std::vector<int> all = views_along(orbit);
  const Index count = std::min(cone_survey_size, std::ssize(all));
  std::vector<int> views(count);
  for (Index k = 0; k < count; ++k) views[k] = all[(2 * k + 1) * std::ssize(all) / (2 * count)];
  return views;
}

Range cone_survey_rows(const FdkProblem& problem) {
  const auto [low, high] = problem.cone_terms->heights_needed();
  const Index rows = problem.job.detector.rows;
  Range needed{rows, 0};
  for (const int view : cone_survey_views(problem.orbit)) {
    const ProjectionMatrix matrix = problem.chain.geometry.views()[view].matrix();
    for (Index row = 0; row < rows; ++row) {
      const double height = height_at(matrix, double(row), problem.orbit);
      if (height < low || height > high) continue;
      needed = {std::min(needed.begin, row), std::max(needed.end, row + 1)};
    }
  }
  return needed.empty() ? band_of(problem.slice_rows, problem.slices) : needed;
}

Index cone_survey_bytes(const FdkProblem& problem) {
  // The terms count twice, because a run fills its own copy of them.
  return 2 * problem.cone_terms->bytes() +
         cone_survey_size * problem.job.table_length * Index{sizeof(float)};
}

void set_cone_survey(StageChain& chain, const FdkProblem& problem, ConeTerms* terms) {
  for (Segment& segment : chain.segments) segment.surveys.clear();
  chain.segments.back().surveys.emplace_back(
      [&problem, terms] { return std::make_unique<ConeSurvey>(problem, terms); });
}

}  // namespace conebeam
