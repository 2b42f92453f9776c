#pragma once

// Stages turn the frames that a detector recorded into clean line integrals. Each has one file,
// which defines a StageKind, and one line in stage_list.def. A stage does any of three things:
//
//  - It changes the chain's RowProgram. That suits work on single pixels or rows, which the next
//    reader of the views does as it loads them. Usually that is the ramp filter.
//  - It adds a Survey, if it must see many views before it can correct one.
//  - It appends a ViewStage, which runs its own kernels and may look across rows.

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conebeam/corrections.hpp"
#include "conebeam/orbit.hpp"
#include "device/queue.hpp"
#include "support/option.hpp"
#include "views/stack.hpp"

namespace conebeam {

/// The operations that turn each row of samples into line integrals.
struct RowProgram {
  Detector detector;
  SampleType sample = SampleType::float32;
  std::shared_ptr<const Exposure> exposure;  ///< Null if the samples are line integrals.
  std::vector<ViewLight> lights;             ///< One for each view.
  RowCorrections corrections{};
  /// The row length for which the ramp filter must be built, or 0 to let the filter choose.
  Index ramp_columns = 0;

  Range surveyed_rows;
  /// For `surveyed_rows`, as [row][column]: the error to subtract from each line integral, or NaN
  /// where a pixel is always bad. It is empty until a survey finds the errors.
  std::vector<float> errors;

  [[nodiscard]] Index row_bytes() const { return detector.columns * sample_bytes(sample); }

  /// The tables with which a device runs the program on some rows.
  [[nodiscard]] Band band(Range rows) const;

  /// The most bytes that the tables of band() take for one row.
  [[nodiscard]] Index table_row_bytes() const {
    return exposure || corrections.active != 0 ? 2 * detector.columns * Index{sizeof(float)} : 0;
  }
};

/// A stage that needs more than one row of a view at a time. It holds only its settings.
class ViewStage {
 public:
  /// The stage on one device. It queues the kernels that make some rows of line integrals, as
  /// [view][row][column], from the rows that those need. It owns any tables and scratch memory.
  using Runner = std::function<void(const Stack& in, Range rows, float* out)>;

  /// The bytes that a runner takes.
  struct Scratch {
    Index in_queue = 0;
    Index while_starting = 0;  ///< On the host, to make its tables.
  };

  virtual ~ViewStage() = default;

  /// The input rows on which some output rows depend: the same rows, those with a margin, or all.
  [[nodiscard]] virtual Range needs(Range rows) const = 0;

  /// Whether the stage takes the samples as they were measured, and mends bad pixels itself. If
  /// not, its Stack holds float line integrals with all corrections so far. Bad pixels are then
  /// already mended, but a row that has no good pixel is NaN.
  [[nodiscard]] virtual bool takes_samples() const { return false; }

  /// scratch() and start() take the most output rows, and the most views, that one call of the
  /// runner will be given.
  [[nodiscard]] virtual Scratch scratch(Index /*rows*/, Index /*views*/) const { return {}; }
  [[nodiscard]] virtual Runner start(Queue& queue, Index rows, Index views) const = 0;
};

/// The views that a survey reads, spread evenly along the orbit.
struct ViewSample {
  std::span<const int> order;  ///< All the scan's views, along the orbit.
  Index count;

  /// The index in `order` of view k of the sample.
  [[nodiscard]] Index place_of(Index k) const {
    return k * (std::ssize(order) - 1) / std::max<Index>(count - 1, 1);
  }
};

/// One batch of a survey's views, and the sums that it is to be added to.
struct SurveyBatch {
  Stack measured;
  const float* values;  ///< The batch's line integrals, in which bad pixels are not finite.
  Index first;          ///< The index of the batch's first view in the ViewSample.
  Index views;          ///< The number of views in the whole ViewSample.
  float* sums;          ///< This survey's sums for the band's first row. They start at zero.
  Index stride;         ///< The floats from one row's sums to the next row's.
};

/// What the surveys so far have found in one detector row.
struct RowFindings {
  Index row;
  Index views;              ///< The number of views in the ViewSample.
  std::span<float> errors;  ///< As in RowProgram. Empty unless a survey `finds_errors`.
  std::vector<bool> stuck;  ///< Pixels whose readings mean nothing.
};

struct Segment;

/// A pass over the sinograms before the job begins. The device reduces each detector row of a
/// sample of the views to a few sums, from which the host then amends the RowProgram. The surveys
/// of one RowProgram share a pass. They take the same views in the same order whatever the budget,
/// so the result does not depend on the budget.
class Survey {
 public:
  struct Wants {
    Index views = 0;        ///< The survey gets more views if another survey wants more.
    bool all_rows = false;  ///< If false, the survey sees only the rows that the job needs.
    bool finds_errors = false;
    Index kept_row_bytes = 0;  ///< The bytes kept per row during the job, besides the errors.
    Index working_bytes = 0;   ///< The bytes that one call of conclude_row() takes.
  };

  virtual ~Survey() = default;

  [[nodiscard]] virtual Wants wants() const = 0;
  [[nodiscard]] virtual Index sums_per_row(Index columns, Index views) const = 0;

  /// Called first, with the rows that the survey is going to see.
  virtual void begin(Range /*rows*/) {}

  /// Queues the kernels that add a batch to the sums. Batches come in order.
  virtual void add(Queue& queue, const SurveyBatch& batch) const = 0;

  /// Called once for each row, from many threads, and for each survey in the order of the stages.
  virtual void conclude_row(std::span<const float> sums, RowFindings& findings) = 0;

  /// Called after the last row. The survey may amend the segment's program, or replace the
  /// segment's stage with one that holds its findings.
  virtual void conclude(const ViewSample& /*sample*/, Segment& /*segment*/) {}
};

/// What a job asks of the stages.
struct StageRequest {
  const Corrections& corrections;
  std::shared_ptr<const Exposure> exposure;  ///< Of the stored views; null for line integrals.
  std::optional<Detector> bin;
  const Orbit* filter_orbit;  ///< Null unless the views are going to FDK's ramp filter.
  AssumedLengths assumed_lengths;

  /// The value of an option that was declared ByName, if it is given.
  [[nodiscard]] std::optional<double> option(std::string_view name) const {
    return value_named(corrections.by_name, name);
  }
};

class StageChain;

/// One entry of stage_list.def: a stage's options, and the function that adds it to a chain.
struct StageKind {
  std::span<const Option> options;

  /// Adds the stage to the end of the chain, if the request calls for it. Throws InputError, naming
  /// the option, if the request cannot be met.
  void (*add)(const StageRequest& request, StageChain& chain);
};

}  // namespace conebeam
