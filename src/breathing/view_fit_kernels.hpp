#pragma once

#include "device/element.hpp"

namespace conebeam::breathing {

/// The measured views minus the projected ones, on a padded detector. Rows are repeated above and
/// below, and fade to zero on either side, for a body that is longer or wider than the field.
struct PadResidual {
  float* out;
  const float* measured;  ///< Null stands for zeros.
  const float* projected;
  int columns, rows;
  int left, right, top;  ///< The number of pixels that are added on each side.

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const auto within = [](int k, int count) { return k < 0 ? 0 : k < count ? k : count - 1; };
    const int x = e.x - left;
    const Index at = (Index{e.z} * rows + within(e.y - top, rows)) * columns + within(x, columns);
    const float beyond = x < 0          ? float(-x) / float(left + 1)
                         : x >= columns ? float(x - columns + 1) / float(right + 1)
                                        : 0;
    const float fade = 1 - beyond * beyond * (3 - 2 * beyond);
    out[e.at] = fade * ((measured != nullptr ? measured[at] : 0) - projected[at]);
  }
};

/// Adds `more` to the voxels within a square grid's inscribed circle. Few rays cross the other
/// voxels.
struct AddWithinCircle {
  float* volume;
  const float* more;
  float radius;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float x = float(e.x) + 0.5F - radius;
    const float y = float(e.y) + 0.5F - radius;
    if (x * x + y * y <= radius * radius) volume[e.at] += more[e.at];
  }
};

/// One step of the diffusion of Perona and Malik (IEEE Trans. PAMI 12, 629, 1990), which evens out
/// differences between neighbours that are below `edge`, and keeps those well above it.
struct DiffuseFaint {
  float* out;
  const float* in;
  int size[3];
  float edge;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const int place[]{e.x, e.y, e.z};
    const auto flux = [&](Index step) {
      const float ratio = (in[e.at + step] - in[e.at]) / edge;
      return ratio / (1 + ratio * ratio);
    };
    float sum = 0;
    Index stride = 1;
    for (int a = 0; a < 3; stride *= size[a++]) {
      sum += flux(place[a] > 0 ? -stride : 0) + flux(place[a] + 1 < size[a] ? stride : 0);
    }
    out[e.at] = in[e.at] + edge * sum / 8;
  }
};

}  // namespace conebeam::breathing

namespace conebeam::kernels {
using view_fit_list =
    KernelList<breathing::PadResidual, breathing::AddWithinCircle, breathing::DiffuseFaint>;
}
