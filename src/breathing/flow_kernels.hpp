#pragma once

// The kernels of FlowSolver, whose header has the equations.

#include "breathing/deformation_kernels.hpp"

namespace conebeam::breathing {

/// The number of voxels from one node of the lattice to the next. The first node is on the first
/// voxel.
inline constexpr int node_step = 3;

/// The linear system at one node. Symmetric matrices are stored as xx, yy, zz, xy, yz, zx.
struct NodeSystem {
  float tensor[6];
  float force[waves][3];
  float coupling[3];  ///< The smoothness weight towards the next node along each axis.
};

/// Gathers each node's J = ⟨∇f ∇fᵀ⟩ and J c − ⟨R ∇f⟩ from the voxels around it, with the weights of
/// linear interpolation. Only voxels within the field of view count.
struct GatherFlow {
  NodeSystem* systems;
  const float* coefficients;
  Index nodes;
  Samples reference;
  const float* residuals;   ///< The residuals of all waves, starting with the first.
  const float* heights;     ///< From heights_seen(), and empty beyond the field's radius.
  float per_difference[3];  ///< Converts a central difference to the gradient of f / contrast.
  float per_residual;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const int* size = reference.size;
    const int middle[]{node_step * e.x, node_step * e.y, node_step * e.z};
    const auto first = [&](int a) { return middle[a] < node_step ? 1 : middle[a] - node_step + 1; };
    const auto end = [&](int a) {
      return middle[a] + node_step < size[a] ? middle[a] + node_step : size[a] - 1;
    };
    const auto tent = [&](int a, int k) {
      return (node_step - std::fabs(float(k - middle[a]))) / (node_step * node_step);
    };
    NodeSystem system{};
    for (int y = first(1); y < end(1); ++y) {
      for (int x = first(0); x < end(0); ++x) {
        const Index column = Index{y} * size[0] + x;
        for (int z = first(2); z < end(2); ++z) {
          if (float(z) < heights[2 * column] || float(z) > heights[2 * column + 1]) continue;
          add(Index{z} * size[0] * size[1] + column, tent(0, x) * tent(1, y) * tent(2, z), system);
        }
      }
    }
    const float* j = system.tensor;
    for (int wave = 0; wave < waves; ++wave) {
      const float* c = coefficients + 3 * (wave * nodes + e.at);
      for (int a = 0; a < 3; ++a) {
        const int b = (a + 1) % 3;
        const int d = (a + 2) % 3;
        system.force[wave][a] += j[a] * c[a] + j[3 + a] * c[b] + j[3 + d] * c[d];
      }
    }
    systems[e.at] = system;
  }

  CONEBEAM_HOST_DEVICE void add(Index at, float weight, NodeSystem& system) const {
    float gradient[3];
    Index stride = 1;
    for (int a = 0; a < 3; stride *= reference.size[a++]) {
      gradient[a] =
          per_difference[a] * (reference.values[at + stride] - reference.values[at - stride]);
    }
    for (int a = 0; a < 3; ++a) {
      system.tensor[a] += weight * gradient[a] * gradient[a];
      system.tensor[3 + a] += weight * gradient[a] * gradient[(a + 1) % 3];
    }
    for (int wave = 0; wave < waves; ++wave) {
      const float residual = weight * per_residual * residuals[wave * stride + at];
      for (int a = 0; a < 3; ++a) system.force[wave][a] -= residual * gradient[a];
    }
  }
};

/// The weight of the smoothness between neighbouring nodes. It falls where the first harmonic
/// shears or stretches by more than `yield`, which lets a lung slide along the chest wall.
struct CoupleNodes {
  NodeSystem* systems;
  Samples coefficients;
  float per_mm[3];
  float stiffness;
  float yield;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const int place[]{e.x, e.y, e.z};
    const int* size = coefficients.size;
    const Index nodes = Index{size[0]} * size[1] * size[2];
    Index stride = 1;
    for (int a = 0; a < 3; stride *= size[a++]) {
      if (place[a] + 1 == size[a]) continue;
      float squares = 0;
      for (int k = 0; k < 6; ++k) {
        const float* c = coefficients.values + 3 * (k / 3 * nodes + e.at) + k % 3;
        const float strain = (c[3 * stride] - c[0]) * per_mm[a] / yield;
        squares += strain * strain;
      }
      systems[e.at].coupling[a] = stiffness * per_mm[a] * per_mm[a] / std::sqrt(1 + squares);
    }
  }
};

/// Half of a red-black sweep of successive over-relaxation. An element's x counts pairs of nodes,
/// and its z runs over the slices of each harmonic in turn.
struct RelaxFlow {
  float* coefficients;
  const NodeSystem* systems;
  int size[3];
  int colour;
  float damping;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const int harmonic = e.z / size[2];
    const int z = e.z % size[2];
    const int place[]{2 * e.x + ((e.y + z + colour) & 1), e.y, z};
    if (place[0] >= size[0]) return;
    const Index nodes = Index{size[0]} * size[1] * size[2];
    const Index node = (Index{z} * size[1] + e.y) * size[0] + place[0];
    const NodeSystem& system = systems[node];
    // The cosine and the sine have the same matrix, so they are solved together.
    float* const own[]{coefficients + 3 * (nodes * 2 * harmonic + node),
                       coefficients + 3 * (nodes * (2 * harmonic + 1) + node)};
    float pull[2][3]{};
    float diagonal = damping;
    Index stride = 1;
    for (int a = 0; a < 3; stride *= size[a++]) {
      const auto link = [&](float coupling, Index step) {
        diagonal += coupling;
        for (int k = 0; k < 2; ++k) {
          for (int i = 0; i < 3; ++i) pull[k][i] += coupling * own[k][3 * step + i];
        }
      };
      if (place[a] > 0) link(systems[node - stride].coupling[a], -stride);
      if (place[a] + 1 < size[a]) link(system.coupling[a], stride);
    }
    const auto penalty = float((harmonic + 1) * (harmonic + 1));
    float inverse[6];
    invert(system.tensor, penalty * diagonal, inverse);
    constexpr float over = 1.7F;
    for (int k = 0; k < 2; ++k) {
      float b[3];
      for (int a = 0; a < 3; ++a) b[a] = system.force[2 * harmonic + k][a] + penalty * pull[k][a];
      for (int a = 0; a < 3; ++a) {
        const int d = (a + 2) % 3;
        const float best =
            inverse[a] * b[a] + inverse[3 + a] * b[(a + 1) % 3] + inverse[3 + d] * b[d];
        own[k][a] += over * (best - own[k][a]);
      }
    }
  }

  /// (J + shift · I)⁻¹, by the cofactors of J / shift + I, whose determinant is at least 1.
  CONEBEAM_HOST_DEVICE static void invert(const float* j, float shift, float* inverse) {
    const float scale = 1 / shift;
    float m[6];
    for (int k = 0; k < 6; ++k) m[k] = scale * j[k] + (k < 3 ? 1.0F : 0.0F);
    for (int a = 0; a < 3; ++a) {
      const int b = (a + 1) % 3;
      const int d = (a + 2) % 3;
      inverse[a] = m[b] * m[d] - m[3 + b] * m[3 + b];
      inverse[3 + a] = m[3 + b] * m[3 + d] - m[3 + a] * m[d];
    }
    const float determinant = m[0] * inverse[0] + m[3] * inverse[3] + m[5] * inverse[5];
    const float factor = scale / (determinant > 1 ? determinant : 1);
    for (int k = 0; k < 6; ++k) inverse[k] *= factor;
  }
};

}  // namespace conebeam::breathing

namespace conebeam::kernels {
using flow_list = KernelList<breathing::GatherFlow, breathing::CoupleNodes, breathing::RelaxFlow>;
}
