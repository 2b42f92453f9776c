#include "morphometry/segmentation.hpp"

#include <fmt/format.h>

#include "morphometry/level_set.hpp"
#include "morphometry/surface.hpp"
#include "support/cancel.hpp"
#include "support/order_statistics.hpp"
#include "volume/components.hpp"

namespace conebeam::morphometry {
namespace {

using components::Component, components::Connectivity, components::Label, components::Labelling,
    components::Run;

/// The runs of a slice that are material, or else those that are background. Those that touch the
/// slice's border are marked, and all of them if the slice `is_outermost`.
std::vector<Run> runs_of(std::span<const float> slice, Index width, bool material,
                         bool is_outermost = false) {
  check_cancelled();
  const auto is_wanted = [&](float level) { return is_material(level) == material; };
  const Index height = std::ssize(slice) / width;
  std::vector<Run> runs;
  for (Index y = 0; y < height; ++y) {
    const auto row = slice.subspan(y * width, width);
    for (auto begin = std::ranges::find_if(row, is_wanted); begin != row.end();) {
      const auto end = std::find_if_not(begin, row.end(), is_wanted);
      const bool touches =
          is_outermost || y == 0 || y == height - 1 || begin == row.begin() || end == row.end();
      runs.push_back({int(y), int(begin - row.begin()), int(end - row.begin()), touches});
      begin = std::find_if(end, row.end(), is_wanted);
    }
  }
  return runs;
}

template <class T>
void paint(std::vector<T>& slice, Index width, const Run& run, T value) {
  std::fill_n(&slice[run.y * width + run.begin], run.end - run.begin, value);
}

/// Turns the material's components of fewer than `smallest` voxels into background, and counts
/// them.
Index remove_specks(FloatVolume& levels, Index smallest, const std::filesystem::path& scratch) {
  const auto [width, height, slices] = levels.size();
  Index specks = 0;
  Labelling labelling(
      slices, Connectivity::corners,
      [&, width = width](Index z) { return runs_of(levels.slice(z), width, true); },
      [&](const Component& component) {
        specks += Index{component.voxels < smallest};
        return Label{component.voxels < smallest};
      },
      scratch);
  for (Index z = 0; z < slices && specks > 0; ++z) {
    std::vector<float> slice = levels.slice(z);
    for (auto is_speck = labelling.next().begin(); const Run& run : runs_of(slice, width, true)) {
      if (*is_speck++ != 0) paint(slice, width, run, -1.0F);
    }
    levels.set_slice(z, slice);
  }
  return specks;
}

/// The voxels within the largest outline of material in a slice, with those of its holes.
Index outlined_voxels(std::vector<float> slice, Index width) {
  std::vector<Run> runs = runs_of(slice, width, false);
  const auto own_runs = [&](Index) { return runs; };
  Labelling air(1, Connectivity::faces, own_runs,
                [](const Component& c) { return Label{c.marked}; });
  for (auto is_outside = air.next().begin(); const Run& run : runs) {
    if (*is_outside++ == 0) paint(slice, width, run, 1.0F);
  }
  runs = runs_of(slice, width, true);
  Index largest = 0;
  const Labelling solids(1, Connectivity::corners, own_runs, [&](const Component& solid) {
    largest = std::max(largest, solid.voxels);
    return 0;
  });
  return largest;
}

}  // namespace

void trace_material(FloatVolume& levels, const Grid& grid, const MorphometryOptions& options,
                    const std::filesystem::path& scratch, Morphometry& result) {
  const Index width = grid.size[0];
  const Index slices = grid.size[2];
  const Index specks = remove_specks(levels, options.smallest, scratch);

  // The labels of the background's components. Pores take those from `first_pore` on.
  constexpr Label too_small = 0, outside = 1, first_pore = 2;
  Index voids = 0;
  const auto voids_in = [&](std::span<const float> slice, Index z) {
    return runs_of(slice, width, false, z == 0 || z == slices - 1);
  };
  Labelling labelling(
      slices, Connectivity::faces, [&](Index z) { return voids_in(levels.slice(z), z); },
      [&](const Component& component) {
        voids += Index{component.voxels < options.smallest};
        if (component.voxels < options.smallest) return too_small;
        if (component.marked) return outside;
        result.pores.push_back({.voxels = component.voxels});
        return first_pore + Label(result.pores.size() - 1);
      },
      scratch);

  SurfaceTracer surface(grid, options.mesh, result);
  std::vector<std::int32_t> pores;
  std::vector<Index> outlines;
  for (Index z = 0; z < slices; ++z) {
    std::vector<float> slice = levels.slice(z);
    pores.assign(slice.size(), open_air);
    for (auto label = labelling.next().begin(); const Run& run : voids_in(slice, z)) {
      if (*label == too_small) paint(slice, width, run, 1.0F);
      if (*label >= first_pore) {
        paint(pores, width, run, *label - first_pore);
        Pore& pore = result.pores[*label - first_pore];
        const Vec3 middle =
            grid.position({0.5 * (run.begin + run.end - 1), double(run.y), double(z)});
        pore.center = pore.center + (run.end - run.begin) / double(pore.voxels) * middle;
      }
      ++label;
    }
    levels.set_slice(z, slice);
    surface.add(slice, pores);
    if (const Index voxels = outlined_voxels(std::move(slice), width); voxels > 0)
      outlines.push_back(voxels);
  }

  std::ranges::stable_sort(result.pores, std::greater(), &Pore::volume);
  double pore_volume = 0;
  for (const Pore& pore : result.pores) pore_volume += pore.volume;
  result.porosity = pore_volume / (pore_volume + result.volume);
  if (!outlines.empty()) {
    const double area = double(upper_median(outlines)) * grid.voxel.x * grid.voxel.y;
    result.outer_diameter = 2 * std::sqrt(area / std::numbers::pi);
  }
  if (specks + voids > 0) {
    result.notes.push_back(fmt::format(
        "{} speck(s) and {} void(s) of under {} voxels were taken for noise; see --smallest",
        specks, voids, options.smallest));
  }
}

}  // namespace conebeam::morphometry
