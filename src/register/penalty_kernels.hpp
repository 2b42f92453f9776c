#pragma once

// The element kernels of the penalties on a B-spline. They work on its control points.

#include "register/warp_kernels.hpp"

namespace conebeam::kernels {

/// The bending energy of a B-spline (Rueckert et al., IEEE Trans. Med. Imaging 18, 712, 1999), with
/// second differences of its control points in place of derivatives. The kernel sums `weight` times
/// their squares, and adds the gradient of that sum to `gradient`. The box holds the three
/// components one after another.
struct BendingEnergy {
  float* gradient;
  Image spline;
  float weight;

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    const int place[]{e.x, e.y, e.z % spline.size[2]};
    const Index strides[]{1, spline.size[0], Index{spline.size[0]} * spline.size[1]};
    const float* own = spline.values + e.at;
    float force = 0;
    for (int a = 0; a < 3; ++a) {
      for (int i = -1; i <= 1; ++i) {
        if (place[a] + i < 1 || place[a] + i > spline.size[a] - 2) continue;
        const float* middle = own + i * strides[a];
        force +=
            (i == 0 ? -2.0F : 1.0F) * (middle[-strides[a]] - 2 * middle[0] + middle[strides[a]]);
      }
      const int b = (a + 1) % 3;
      for (int i = -1; i <= 1; i += 2) {
        for (int j = -1; j <= 1; j += 2) {
          if (unsigned(place[a] + i) >= unsigned(spline.size[a])) continue;
          if (unsigned(place[b] + j) >= unsigned(spline.size[b])) continue;
          const Index da = i * strides[a];
          const Index db = j * strides[b];
          force += 2 * (own[0] - own[da] - own[db] + own[da + db]);
        }
      }
    }
    gradient[e.at] += 2 * weight * force;
    return double(weight) * force * own[0];  // The sum is cᵀ K c, and `force` is K c.
  }
};

/// The penalties on the strain of each cell between eight control points:
///
///     variation · (√(|∇u|² + δ²) − δ)  +  volume · (log J − log J₀)²,   J = det(I + ∇u)
///
/// The first is the isotropic total variation (Vishnevskiy et al., IEEE Trans. Med. Imaging 36,
/// 385, 2017). A shear costs as much in a thin layer as in a thick one, so organs may slide. The
/// second keeps small features from swelling (Rohlfing et al., IEEE Trans. Med. Imaging 22, 730,
/// 2003), and a shear costs nothing in it. J₀ is the cell's J as the level starts.
///
/// The kernel sums them, and stores their derivatives for StrainGradient.
struct StrainEnergy {
  static constexpr int stresses_per_cell = 10;
  static constexpr float rounding = 0.05F;  ///< δ, below which a strain costs as its square.

  /// For each cell, the derivatives by one edge's difference of component i along axis a: the part
  /// from the volume as [a][i], and then the factor on that difference for the variation.
  float* stresses;
  Image spline;
  AffineMap to_lattice;
  float per_spacing;
  float variation;
  float volume;
  float* references;             ///< Each cell's log J₀.
  bool sets_references = false;  ///< Whether to store log J₀ from this spline, at a level's start.

  CONEBEAM_HOST_DEVICE double operator()(Element e) const {
    const Index row = spline.size[0];
    const Index slice = row * spline.size[1];
    float edges[3][3];  // The mean difference along each axis, of each component.
    float square = 0;
    for (int i = 0; i < 3; ++i) {
      const float* c = spline.values + (i * spline.size[2] + e.z) * slice + e.y * row + e.x;
      const Index strides[]{1, row, slice, 1, row};
      for (int a = 0; a < 3; ++a) {
        const Index starts[]{0, strides[a + 1], strides[a + 2], strides[a + 1] + strides[a + 2]};
        edges[a][i] = 0;
        for (const Index start : starts) {
          const float difference = c[start + strides[a]] - c[start];
          edges[a][i] += difference / 4;
          square += difference * difference / 4;
        }
      }
    }
    float m[3][3];
    float cofactors[3][3];
    for (int a = 0; a < 3; ++a) {
      for (int b = 0; b < 3; ++b) m[a][b] = float(a == b) + to_lattice.linear(b, edges[a]);
    }
    // Below `least` the logarithm is continued by its tangent, so that a folded cell is pushed
    // open.
    constexpr float least = 0.1F;
    const float ratio = determinant(m, cofactors);
    const float held = at_least(ratio, least);
    const float extended = std::log(held) + (ratio - held) / least;
    // J₀ is at least a half, so a cell that starts smaller is pushed back, and no level nears a
    // fold.
    if (sets_references) references[e.at] = std::log(at_least(ratio, 0.5F));
    const float logarithm = extended - references[e.at];
    const float by_ratio = 2 * volume * logarithm / held;

    float* stress = stresses + e.at * stresses_per_cell;
    const auto& l = to_lattice.rows;
    for (int a = 0; a < 3; ++a) {
      const float* c = cofactors[a];
      for (int i = 0; i < 3; ++i)
        stress[3 * a + i] = by_ratio / 4 * (c[0] * l[0][i] + c[1] * l[1][i] + c[2] * l[2][i]);
    }
    const float length = std::sqrt(square * per_spacing * per_spacing + rounding * rounding);
    stress[9] = variation * per_spacing * per_spacing / (4 * length);
    return variation * (length - rounding) + volume * logarithm * logarithm;
  }
};

/// Adds to each control point's gradient the forces from the eight cells around it.
struct StrainGradient {
  float* gradient;
  const float* stresses;
  Image spline;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const int* size = spline.size;
    const Index strides[]{1, size[0], Index{size[0]} * size[1]};
    const Index count = strides[2] * size[2];
    float force[3]{};
    CONEBEAM_UNROLL
    for (int corner = 0; corner < 8; ++corner) {
      const int x = e.x - (corner & 1);
      const int y = e.y - (corner >> 1 & 1);
      const int z = e.z - (corner >> 2);
      if (x < 0 || y < 0 || z < 0 || x == size[0] - 1 || y == size[1] - 1 || z == size[2] - 1)
        continue;
      const Index cell = (Index{z} * (size[1] - 1) + y) * (size[0] - 1) + x;
      const float* stress = stresses + cell * StrainEnergy::stresses_per_cell;
      for (int a = 0; a < 3; ++a) {
        const int end = (corner >> a & 1) != 0 ? 1 : -1;  // Which end of the cell's edge this is.
        for (int i = 0; i < 3; ++i) {
          const float* own = spline.values + i * count + e.at;
          force[i] += float(end) * stress[3 * a + i] + stress[9] * (*own - own[-end * strides[a]]);
        }
      }
    }
    for (int i = 0; i < 3; ++i) gradient[i * count + e.at] += force[i];
  }
};

using penalty_list = KernelList<BendingEnergy, StrainEnergy, StrainGradient>;

}  // namespace conebeam::kernels
