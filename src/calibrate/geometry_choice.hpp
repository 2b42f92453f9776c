#pragma once

#include <optional>
#include <span>
#include <vector>

#include "conebeam/calibration.hpp"

namespace conebeam::calibration {

/// The consistency conditions by which candidate geometries are compared.
enum class Evidence {
  rays_and_planes,
  /// Planes alone are used for candidates that differ in the height of the source's plane, which
  /// opposite rays cannot show.
  planes,
};

/// The result of comparing some candidate geometries on a scan's views.
struct GeometryChoice {
  /// For each candidate, whether it has not been ruled out. At least one is plausible.
  std::vector<bool> plausible;
  /// For each candidate, its misfit relative to the best. This ranks the plausible candidates.
  std::vector<double> misfit;
  /// Whether the views agree well under the best candidate. If so, a tie means that the candidates
  /// differ too little to show in this object, and not that the views are uninformative.
  bool consistent = false;
};

/// Chooses among candidate geometries for one scan, by how well its views agree with each other
/// under each: in their opposite rays (opposite_rays.hpp) and their planes (plane_integrals.hpp).
///
/// It first compares the rows near the source's plane, where a cone beam's opposite rays are nearly
/// equal. If several candidates remain, it compares all rows, more coarsely binned. Each of these
/// two samples is read once, however many choices are made.
class GeometryChooser {
 public:
  /// The scan must outlive this object. The axis's column and tilt, if `search` asks for them, are
  /// fitted before the candidates are compared.
  GeometryChooser(const Scan& scan, AxisSearch search);

  /// The candidates must have the scan's detector and number of views.
  [[nodiscard]] GeometryChoice choose(std::span<const Geometry> candidates, Evidence evidence);

  /// How far apart two candidates put the points of the field, in pixels on the detector.
  struct Difference {
    double shift = 0;  ///< The whole displacement, except what the search for the axis will absorb.
    double blur = 0;   ///< The part that remains once the volume has been moved along the axis.
  };
  [[nodiscard]] Difference difference(const Geometry& a, const Geometry& b) const;

 private:
  /// Some rows of a sample of the views, binned. They are read when they are first needed.
  struct Sample {
    Range rows;
    std::vector<float> integrals;
  };

  [[nodiscard]] Scan reduced(const Scan& scan, Range rows) const;
  [[nodiscard]] Scan posed(Sample& sample, const Geometry& candidate) const;
  void fit_axes(std::vector<Scan>& scans, const std::vector<bool>& wanted, Evidence evidence) const;

  const Scan& scan_;
  AxisSearch search_;
  Range views_;  ///< The range from which views are sampled.
  std::vector<Sample> samples_;
};

}  // namespace conebeam::calibration
