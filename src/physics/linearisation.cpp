#include "physics/linearisation.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>

#include "conebeam/projector.hpp"
#include "physics/transport_kernels.hpp"
#include "support/cancel.hpp"

namespace conebeam::physics {
namespace {

/// The monochromatic line integral of a ray that measures p and crosses `bone` mm of bone. The rest
/// of p is attributed to water.
double without_hardening(const Spectrum& beam, double p, double bone, TargetAttenuation targets) {
  const Spectrum hardened = beam.behind(materials::bone, bone);
  const double rest = p - beam.line_integral(materials::bone, bone);
  const double water = rest > 0 ? hardened.thickness_for(materials::water, rest)
                                : rest / hardened.attenuation(materials::water);
  return targets.water * water + targets.bone * bone;
}

}  // namespace

CoarseImages linearisation_tables(const Spectrum& spectrum, bool has_bowtie,
                                  TargetAttenuation targets) {
  const Detector size{48, has_bowtie ? 16 : 1};
  constexpr int levels = ScatterCorrection::bone_levels;
  CoarseImages factors{size, std::vector<float>(levels * size.pixels())};
  tbb::parallel_for(Index{0}, levels * size.rows, [&](Index line) {
    const auto [level, row] = std::div(line, size.rows);
    const double passed = has_bowtie ? (double(row) + 0.5) / double(size.rows) : 1;
    const Spectrum beam = spectrum.behind(
        materials::aluminium, spectrum.thickness_for(materials::aluminium, -std::log(passed)));
    for (Index column = 0; column < size.columns; ++column) {
      const double root = (double(column) + 0.5) / double(size.columns);
      const double p = ScatterCorrection::greatest_line_integral * root * root;
      const double bone = p * double(level) / (levels - 1) / targets.bone;
      factors.values[line * size.columns + column] =
          float(without_hardening(beam, p, bone, targets) / p);
    }
  });
  return factors;
}

CoarseImages project_bone(const Volume& body, const Geometry& geometry, TargetAttenuation targets,
                          const FdkOptions& options) {
  const Index slices = body.grid.size[2];
  const Index added = slices / 4 + 1;
  Grid grid = body.grid;
  grid.size[2] += 2 * added;
  // Metal counts as solid bone, so that its blurred shadow does not spoil the rays beside it.
  const auto solid_excess = float(targets.bone / targets.water - densest_soft_tissue);
  std::vector<float> bone;
  bone.reserve(grid.voxels());
  for (Index z = -added; z < slices + added; ++z) {
    const Index first = std::clamp<Index>(z, 0, slices - 1) * grid.slice_voxels();
    for (const float density : std::span(body.voxels).subspan(first, grid.slice_voxels())) {
      bone.push_back(float(targets.bone) * std::min(excess_of(density) / solid_excess, 1.0F));
    }
  }
  const auto carry_on = [](double /*fraction*/) {
    check_cancelled();
    return true;
  };
  const Projector projector(geometry, grid,
                            {.device = "cpu",
                             .threads = options.threads,
                             .progress = carry_on,
                             .memory = options.memory});
  return {geometry.detector(), projector(bone)};
}

}  // namespace conebeam::physics
