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

/// The stages of one job, from a source of views to line integrals. A scan without corrections has
/// one segment, whose row program the ramp filter runs at no extra cost.
class StageChain {
 public:
  /// Builds the chain without reading pixels. Throws InputError if the scan's parts disagree, or if
  /// a correction cannot be applied. `filter_orbit` is as in StageRequest.
  StageChain(const Scan& scan, const Corrections& corrections, const Orbit* filter_orbit);

  /// The row program of the chain's last segment so far.
  [[nodiscard]] RowProgram& program() { return segments.back().program; }
  [[nodiscard]] const RowProgram& program() const { return segments.back().program; }

  /// Adds a survey to the last segment. It takes a factory, since each run needs a fresh survey.
  void add_survey(std::function<std::unique_ptr<Survey>()> make);

  /// Starts a new segment, whose line integrals have the geometry `after`.
  void append(std::shared_ptr<const ViewStage> stage, Geometry after);

  std::shared_ptr<const ProjectionSource> source;
  Geometry geometry;  ///< The geometry of the views that leave the chain.
  std::vector<Segment> segments;
  std::vector<std::string> notes;  ///< Notes for the user on what the stages decided.
  /// The scan's memory, plus the chain's own copy of the flat and dark images.
  Index held_bytes = 0;
};

/// The first segments of a chain. Views pass through the stages of all but the last of them.
using Segments = std::span<const Segment>;

/// For each segment, the rows that it must be given so that the last one gets `rows`.
std::vector<Range> rows_through(Segments segments, Range rows);

/// For each segment, the most rows that it can need when the last one gets any `rows` adjacent
/// rows.
std::vector<Index> most_rows_through(Segments segments, Index rows);

}  // namespace conebeam
