#pragma once

#include "views/stage.hpp"
#include "views/stripes/stripes.hpp"

namespace conebeam {

/// A survey that sums each row's sinogram in blocks of views, for the search for stripes.
class SinogramSurvey : public Survey {
 public:
  static constexpr Index most_blocks = 16;

  /// The detector of the surveyed views, and the line on it onto which the rotation axis projects.
  struct Axis {
    explicit Axis(const Geometry& geometry);

    Detector detector;
    std::optional<double> column;  ///< In the middle row. Absent if the rows cross no axis.
    double slope = 0;              ///< In columns per row.
  };

  explicit SinogramSurvey(const Axis& axis) : detector_(axis.detector), axis_(axis) {}

  [[nodiscard]] Index sums_per_row(Index columns, Index views) const final;
  void add(Queue& queue, const SurveyBatch& batch) const final;

 protected:
  /// The number of blocks into which a sample of `views` views is divided. View k is in block
  /// k · blocks / views.
  static Index blocks_for(Index views) { return std::clamp<Index>(views / 4, 1, most_blocks); }

  /// The bytes that a search of one row takes.
  [[nodiscard]] Index working_bytes() const;

  [[nodiscard]] stripes::Sinogram sinogram_of(std::span<const float> sums,
                                              const RowFindings& findings) const;

  Detector detector_;

 private:
  Axis axis_;
};

}  // namespace conebeam
