#pragma once

#include "views/stack.hpp"

namespace conebeam::kernels {

/// The affine map from a level pixel (x, y) to a place on the rolled detector.
struct LevelMap {
  double u, u_per_x, u_per_y;
  double v, v_per_x, v_per_y;
};

/// Resamples whole views bilinearly. Beyond the first and last columns there is air. Beyond the
/// first and last rows there is usually more of the object, and repeating those rows keeps a false
/// edge out of the filter.
struct LevelRows {
  Stack in;
  const LevelMap* maps;  ///< For every view of the scan.
  int first_row;
  float* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const LevelMap map = maps[in.views[e.z]];
    const double along = map.u + map.u_per_x * e.x + map.u_per_y * (first_row + e.y);
    const double down = map.v + map.v_per_x * e.x + map.v_per_y * (first_row + e.y);
    const auto rows = int(in.rows.size());
    const double u = fmin(fmax(along, 0.0), in.columns - 1.0);
    const double v = fmin(fmax(down, 0.0), rows - 1.0);
    const auto left = int(u);
    const auto top = int(v);
    const auto mix = [](float a, float b, double part) { return a + float(part) * (b - a); };
    const auto in_row = [&](int y) {
      const AnySamples row = in.samples + in.at(0, y, e.z);
      return mix(row[left], row[left + 1 < in.columns ? left + 1 : left], u - left);
    };
    const bool on_detector = along > -0.5 && along < in.columns - 0.5;
    out[e.at] = on_detector ? mix(in_row(top), in_row(top + 1 < rows ? top + 1 : top), v - top) : 0;
  }
};

using levelling_list = KernelList<LevelRows>;

}  // namespace conebeam::kernels
