#pragma once

// Two views travel through the Fourier transforms together, as the real and imaginary parts of one
// padded image.

#include "views/stack.hpp"

namespace conebeam::kernels {

/// Fills the images with the views' transmissions. Beyond the detector its edges are repeated.
struct PadTransmission {
  /// This limit keeps an extreme pixel from overflowing, and its rounding error from swamping the
  /// other view in the same image.
  static constexpr float least_line_integral = -10;

  Stack in;
  int left, top;  ///< Where the stack's first pixel lies in an image.
  float* images;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const auto nearest = [](int k, int size) { return k < 0 ? 0 : k < size ? k : size - 1; };
    const int x = nearest(e.x - left, in.columns);
    const int y = nearest(e.y - top, int(in.rows.size()));
    for (int part = 0; part < 2; ++part) {
      const float p = measured_near(x, y, nearest(2 * e.z + part, in.count));
      images[2 * e.at + part] = std::exp(p > least_line_integral ? -p : -least_line_integral);
    }
  }

  /// A dead row takes the values of the nearest live row. As air, it would brighten its neighbours.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float measured_near(int x, int y, int z) const {
    for (int d = 0; d <= y || y + d < in.rows.size(); ++d) {
      for (int row = y - d; row <= y + d; row += d > 0 ? 2 * d : 1) {
        if (row < 0 || row >= in.rows.size()) continue;
        if (const float p = in.samples[in.at(x, row, z)]; is_good(p)) return p;
      }
    }
    return 0;
  }
};

/// Cuts the views out of the filtered images again, as line integrals. A transmission that is not
/// above zero gives a bad pixel, which the next row program mends.
struct CropLogarithm {
  const float* images;
  int width, height;  ///< The size of a padded image.
  int left, top;      ///< Where the output's first pixel lies in a padded image.
  float* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const Index pixel = (Index{e.z / 2} * height + top + e.y) * width + left + e.x;
    out[e.at] = -std::log(images[2 * pixel + e.z % 2]);
  }
};

using paganin_list = KernelList<PadTransmission, CropLogarithm>;

}  // namespace conebeam::kernels
