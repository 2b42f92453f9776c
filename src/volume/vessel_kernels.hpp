#pragma once

#include <cmath>

#include "device/element.hpp"
#include "device/slabs.hpp"

namespace conebeam::kernels {

/// Computes Frangi's vesselness at one scale from the Hessian of a smoothed volume, and keeps the
/// maximum over the scales in each voxel. conebeam/vessels.hpp has the formula.
struct Vesselness {
  static constexpr int halo = 2;

  Layers layers;
  const float* smoothed;
  float* measure;
  float* best_scale;  ///< May be null.
  bool first;         ///< The outputs hold nothing yet.
  float scale;
  float units[3];  ///< σ divided by the voxel spacing along each axis.
  /// ±1 / (√2 γ). It is negative for bright vessels, so that a vessel's curvatures become positive.
  float factor;
  float plateness;  ///< 1 / 2α²
  float blobness;   ///< 1 / 2β²

  /// Returns the vesselness, from the Hessian's diagonal `d` and its entries yz, xz and xy in `o`,
  /// all multiplied by `factor`.
  template <class Real>
  CONEBEAM_HOST_DEVICE Real measure_of(const Real (&d)[3], const Real (&o)[3]) const {
    // A vessel's two strongest curvatures are positive here, and so outweigh the third.
    const Real mean = (d[0] + d[1] + d[2]) / 3;
    if (!(mean > Real(1e-9))) return 0;
    // The eigenvalues are the roots of the characteristic cubic, in the trigonometric form of O. K.
    // Smith, Comm. ACM 4, 168 (1961).
    const Real a = d[0] - mean;
    const Real b = d[1] - mean;
    const Real c = d[2] - mean;
    const Real spread = (a * a + b * b + c * c + 2 * (o[0] * o[0] + o[1] * o[1] + o[2] * o[2])) / 6;
    const Real determinant = a * (b * c - o[0] * o[0]) - o[2] * (o[2] * c - o[0] * o[1]) +
                             o[1] * (o[2] * o[0] - b * o[1]);
    const Real root = std::sqrt(spread);
    const Real cosine = determinant / (2 * spread * root + Real(1e-35));
    const Real third = std::cos(std::acos(cosine < -1 ? -1 : cosine > 1 ? 1 : cosine) / 3);
    const Real side = std::sqrt(3 * (1 - third * third));
    const Real strongest = mean + 2 * root * third;
    const Real middle = mean - root * (third - side);
    const Real weakest = mean - root * (third + side);
    if (!(middle > 0 && middle >= -weakest)) return 0;
    const Real ratio = middle / strongest;
    return (1 - std::exp(-plateness * ratio * ratio)) *
           std::exp(-blobness * weakest * weakest / (middle * strongest)) *
           -std::expm1(-3 * (mean * mean + 2 * spread));
  }

  /// Computes the Hessian by fourth-order central differences, since second-order ones would blur
  /// the finest scales.
  template <class Real>
  CONEBEAM_HOST_DEVICE void take(Element e) const {
    Index offsets[3][2 * halo + 1];
    CONEBEAM_UNROLL
    for (int k = 0; k <= 2 * halo; ++k) {
      offsets[0][k] = reflect(e.x + k - halo, layers.width);
      offsets[1][k] = Index{reflect(e.y + k - halo, layers.height)} * layers.width;
      offsets[2][k] = layers.line(0, int(layers.wanted.begin) + e.z + k - halo);
    }
    const Real centre = smoothed[offsets[0][halo] + offsets[1][halo] + offsets[2][halo]];
    Real diagonal[3];
    Real mixed[3];
    CONEBEAM_UNROLL
    for (int a = 0; a < 3; ++a) {
      const int b = (a + 1) % 3;
      const int c = (a + 2) % 3;
      const auto at = [&](int i, int j, int k) -> Real {
        return smoothed[offsets[a][halo + i] + offsets[b][halo + j] + offsets[c][halo + k]];
      };
      const auto along = [&](int n) { return (at(n, 0, 0) - centre) + (at(-n, 0, 0) - centre); };
      const auto across = [&](int n) {
        return (at(0, n, n) - at(0, n, -n)) - (at(0, -n, n) - at(0, -n, -n));
      };
      diagonal[a] = (16 * along(1) - along(2)) * (factor * units[a] * units[a] * Real(1.0 / 12));
      mixed[a] = (16 * across(1) - across(2)) * (factor * units[b] * units[c] * Real(1.0 / 48));
    }
    const auto value = float(measure_of(diagonal, mixed));
    if (!first && !(value > measure[e.at])) return;
    measure[e.at] = value;
    if (best_scale) best_scale[e.at] = value > 0 ? scale : 0;
  }

  CONEBEAM_HOST_DEVICE void operator()(Element e) const { take<float>(e); }
  void in_double(Element e) const { take<double>(e); }
};

using vessel_list = KernelList<Vesselness>;

}  // namespace conebeam::kernels
