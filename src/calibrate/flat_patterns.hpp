#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

#include "conebeam/geometry.hpp"

// The mathematics of dynamic flat-field correction (Van Nieuwenhove et al., Opt. Express 23, 27975,
// 2015), on binned images. Each image is a column vector of line integrals, taken against the mean
// flat. A view is modelled as
//
//     p = object + level + Σ wₖ cₖ,
//
// where the patterns cₖ are the principal components of the flats.

namespace conebeam::flat_patterns {

inline constexpr Index most_patterns = 8;

/// Returns one column for each principal component that stands above the noise. The column holds
/// the coefficients that combine the frames into that pattern. The patterns are scaled so that
/// their weights in the frames have a variance of 1. `beam` is each pixel's flat as a fraction of
/// the brightest, and each frame's mean must be 0.
Eigen::MatrixXf principal_mixes(const Eigen::MatrixXf& frames, const Eigen::VectorXf& beam);

/// Finds the weights wₖ of a view by robust least squares, under two assumptions: pixels that see
/// air all have one value, and the object is smooth nearly everywhere.
class WeightFit {
 public:
  WeightFit(Detector size, Eigen::MatrixXf patterns, Eigen::VectorXf beam);

  /// Finds the pixels that see air in a sample of the views, and uses them from then on.
  void find_air(const Eigen::MatrixXf& views);

  [[nodiscard]] bool has_air() const { return !air_.empty(); }

  struct Result {
    Eigen::VectorXf weights;
    float gain = 0;  ///< The fraction of the view's unevenness that the weights remove.
  };

  [[nodiscard]] Result operator()(const Eigen::VectorXf& view) const;

 private:
  /// The second difference of an image at a pixel, over the pixels `step` before and after it.
  struct SecondDifference {
    Index pixel;
    Index step;
  };

  /// The quantities that the fit minimises: an image's second differences, followed by its values
  /// in air.
  [[nodiscard]] Eigen::VectorXf features_of(const Eigen::VectorXf& image) const;
  void make_design();

  /// Takes as air the pixels within `tolerance` of the least attenuated ones. The tolerance shrinks
  /// if the object is faint.
  void choose_air(const Eigen::MatrixXf& views, float tolerance);

  Eigen::MatrixXf patterns_;
  Eigen::VectorXf beam_;
  std::vector<SecondDifference> differences_;
  std::vector<Index> air_;
  /// The design matrix: features_of() each pattern and, last, of an image of ones.
  Eigen::MatrixXf design_;
};

}  // namespace conebeam::flat_patterns
