#pragma once

#include <functional>

#include "views/stage.hpp"

namespace conebeam {

/// A row program, the surveys that complete it, and the stage that reads its result.
struct Segment {
  RowProgram program;
  std::vector<std::function<std::unique_ptr<Survey>()>> surveys;
  std::shared_ptr<const ViewStage> stage;  ///< Null in a chain's last segment.
};

/// The stages of one job, from a source of views to line integrals. A plain scan has one segment,
/// and so costs nothing beyond the filter that runs its row program.
class StageChain {
 public:
  /// Reads no pixels. Throws InputError if the scan's parts disagree, or a correction cannot be
  /// served. `filter_orbit` is as in StageRequest.
  StageChain(const Scan& scan, const Corrections& corrections, const Orbit* filter_orbit);

  /// The program that ends the chain so far.
  [[nodiscard]] RowProgram& program() { return segments.back().program; }
  [[nodiscard]] const RowProgram& program() const { return segments.back().program; }

  /// Each run of the job makes its own survey.
  void add_survey(std::function<std::unique_ptr<Survey>()> make);

  /// Starts a new segment, whose line integrals have the geometry `after`.
  void append(std::shared_ptr<const ViewStage> stage, Geometry after);

  std::shared_ptr<const ProjectionSource> source;
  Geometry geometry;  ///< Of the views that leave the chain.
  std::vector<Segment> segments;
  std::vector<std::string> notes;  ///< What the stages decided.
  Index held_bytes = 0;  ///< What the scan holds, with the chain's own copy of its flat and dark.
};

/// The first segments of a chain. Rows and views pass through the stages of all but the last.
using Segments = std::span<const Segment>;

/// For each segment, the rows that it must be given so that the last one gets `rows`.
std::vector<Range> rows_through(Segments segments, Range rows);

/// The most that those can be, if the last one gets any run of so many rows.
std::vector<Index> most_rows_through(Segments segments, Index rows);

}  // namespace conebeam
