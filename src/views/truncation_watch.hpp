#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "conebeam/scan.hpp"
#include "views/detector_rows.hpp"
#include "views/stage.hpp"

namespace conebeam {

/// Hands on a scan's pixels as they are, and notes for a few of its views which rows end inside the
/// object. Looking at what is read anyway takes no time that could be measured.
class TruncationWatch final : public ProjectionSource {
 public:
  /// The program is the first of a chain, and so describes the source's own pixels.
  TruncationWatch(std::shared_ptr<const ProjectionSource> source, const RowProgram& program,
                  OuterEnds ends);

  [[nodiscard]] SourceLayout layout() const override { return source_->layout(); }
  void read(Index view, Range rows, std::span<std::byte> out) const override;

  /// Whether more of the rows read so far were cut off than a holder or a collimator explains.
  [[nodiscard]] bool saw_truncation() const;

 private:
  enum class Row : char { unseen, whole, cut };

  /// The outermost few columns at one end of every row.
  struct End {
    Index first_column;
    Band tables;
  };

  template <class Sample>
  void inspect(Index view, Range rows, const Sample* samples) const;

  std::shared_ptr<const ProjectionSource> source_;
  Detector detector_;
  SampleType sample_;
  Index width_;      ///< Of an End.
  Index view_step_;  ///< From one view that is watched to the next.
  std::vector<End> ends_;
  std::vector<float> view_gains_;               ///< One for each watched view.
  mutable std::vector<std::atomic<Row>> rows_;  ///< [watched view][row].
};

}  // namespace conebeam
