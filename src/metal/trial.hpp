#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conebeam/fdk.hpp"

namespace conebeam::metal {

/// A reduced copy of a scan, from which trial volumes are made quickly. The volumes hold all that
/// any ray crosses within the field's radius, and more if the object is wider than the field,
/// because metal draws streaks across a grid from wherever it lies.
class TrialScan {
 public:
  /// Reads the scan once, with the options' corrections. Throws InputError if FDK cannot
  /// reconstruct the scan, or if a budget is too small.
  TrialScan(const Scan& scan, const FdkOptions& options);

  /// Why the volumes cannot show metal in its true shape, if they cannot.
  [[nodiscard]] const std::optional<std::string>& obstacle() const { return obstacle_; }

  /// The field's radius in mm. Beyond it, the volumes of a truncated scan hold only a rough guess.
  [[nodiscard]] double field_radius() const { return field_radius_; }

  /// Whether metal that peaks `reach` mm from the axis may lie mostly outside the volumes.
  [[nodiscard]] bool cuts_off(double reach) const { return truncated_ && reach > 0.95 * radius_; }

  /// The line integrals as they were measured, as [view][row][column].
  [[nodiscard]] std::span<const float> views() const { return views_; }

  /// The line integrals with the metal's trace interpolated. They are valid until the next call.
  std::span<const float> bridged(const MetalEstimate& estimate);

  /// Reconstructs a trial volume from views() or bridged().
  [[nodiscard]] Volume reconstruct(std::span<const float> views) const;

 private:
  void choose_grid(const Orbit& orbit, double radius);
  void read(const Scan& scan, const Corrections& corrections, std::vector<float>& out) const;

  FdkOptions options_;
  std::optional<Geometry> geometry_;
  Grid grid_;
  double field_radius_ = 0;
  double radius_ = 0;  ///< In mm. Voxels further from the axis are set to air.
  /// The copies of the first and last rows that are added to cover the grid.
  Index added_rows_ = 0;
  bool truncated_ = false;
  std::optional<std::string> obstacle_;
  std::vector<float> views_;
  std::vector<float> bridged_;
};

}  // namespace conebeam::metal
