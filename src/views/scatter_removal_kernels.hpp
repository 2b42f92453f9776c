#pragma once

#include <cmath>

#include "views/coarse_image.hpp"
#include "views/stack.hpp"

namespace conebeam {

/// Takes scatter off a ray's signal, and undoes the hardening of the beam in water and bone.
struct ScatterCorrection {
  static constexpr float greatest_line_integral = 16;
  static constexpr int bone_levels = 5;

  /// For each view, the scatter divided by the open beam's signal without a bowtie filter.
  CoarseImage scatter;
  /// For each view, the part of each corrected line integral that is due to bone.
  CoarseImage bone;
  /// The share of the open beam that passes the bowtie.
  CoarseImage bowtie;
  /// The factor that makes a line integral p proportional to path length. Its first coordinate is
  /// √(p / greatest_line_integral), and its second is the bowtie's transmission. There are
  /// `bone_levels` images, for ratios of `bone` to p from 0 to 1.
  CoarseImage linearisation;

  /// exp(−p), kept well within the range of a float.
  CONEBEAM_HOST_DEVICE static float transmission(float p) {
    return std::exp(p < -40 ? 40 : p > 40 ? -40 : -p);
  }

  /// The primary signal x = measured − scatter. Noise can make x tiny or negative. So below k, a
  /// twentieth of the scatter, the result is k² / (2k − x), which joins smoothly and stays
  /// positive.
  CONEBEAM_HOST_DEVICE static float primary(float measured, float scatter) {
    const float knee = 0.05F * scatter;
    const float rest = measured - scatter;
    return rest >= knee ? rest : knee / (2 - rest / knee);
  }

  /// The scatter at (u, v), divided by the open beam's signal there.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float scatter_at(int view, float u, float v) const {
    return scatter_behind(bowtie.at(u, v), view, u, v);
  }

  /// The corrected line integral.
  CONEBEAM_HOST_DEVICE float operator()(float p, int view, float u, float v) const {
    const float passed = bowtie.at(u, v);
    const float hard = -std::log(primary(transmission(p), scatter_behind(passed, view, u, v)));
    if (hard <= 0) return hard * linearisation.at(0, passed);
    const float root = std::sqrt(hard / greatest_line_integral);
    const float bony = bone[view].at(u, v);
    if (bony <= 0) return hard * linearisation.at(root, passed);
    const float level = (bony < hard ? bony / hard : 1) * (bone_levels - 1.001F);
    const float below = linearisation[int(level)].at(root, passed);
    const float above = linearisation[int(level) + 1].at(root, passed);
    return hard * (below + (level - float(int(level))) * (above - below));
  }

 private:
  [[nodiscard]] CONEBEAM_HOST_DEVICE float scatter_behind(float passed, int view, float u,
                                                          float v) const {
    const float value = scatter[view].at(u, v);
    return value > 0 && passed > 0 ? value / passed : 0;
  }
};

namespace kernels {

/// Where the pixels of a view lie on the images of a ScatterEstimate.
struct EstimatePlace {
  int view;
  float u, u_per_column, u_per_row;
  float v, v_per_column, v_per_row;
};

struct RemoveScatter {
  Stack in;
  const EstimatePlace* places;  ///< For every view of the scan.
  ScatterCorrection correction;
  float* out;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const EstimatePlace& place = places[in.views[e.z]];
    const auto column = float(e.x);
    const auto row = float(in.rows.begin + e.y);
    const float u = place.u + column * place.u_per_column + row * place.u_per_row;
    const float v = place.v + column * place.v_per_column + row * place.v_per_row;
    const float p = in.samples[e.at];
    out[e.at] = is_good(p) ? correction(p, place.view, u, v) : p;
  }
};

using scatter_removal_list = KernelList<RemoveScatter>;

}  // namespace kernels
}  // namespace conebeam
