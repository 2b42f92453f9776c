// Chooses the back-projection kernel, from bounds on how a tile of voxels projects in any view.

#include "device/cuda/kernel_choice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "conebeam/error.hpp"
#include "device/cuda/helical.hpp"
#include "geometry/footprint.hpp"

namespace conebeam::cuda {
namespace {

using tiled::Packing;

constexpr const char* texture_kernel = "texture";
constexpr const char* cannot_weight = "it cannot weight the voxels of a helix";

struct TiledKernel {
  const char* name;
  Packing packing;
  bool bulk;

  [[nodiscard]] bool runs_on(const Card& card) const {
    return bulk ? card.bulk_copy : card.async_copy;
  }
};

/// The tiled kernels, fastest first.
constexpr std::array<TiledKernel, 6> tiled_kernels{{{"tiled-half4", Packing::half4, true},
                                                    {"async-half4", Packing::half4, false},
                                                    {"tiled-half2", Packing::half2, true},
                                                    {"async-half2", Packing::half2, false},
                                                    {"tiled-float", Packing::float2, true},
                                                    {"async-float", Packing::float2, false}}};

constexpr const char* planar_kernel = "planar-half";
constexpr const char* async_planar_kernel = "async-planar-half";

/// Returns nothing if the views are not planar, or if the voxels span too many pixels.
std::optional<KernelChoice> planar_choice(const FdkJob& job, const Card& card, bool bulk) {
  if (job.helix) return {};
  std::vector<PlanarView> views = planar_views(job);
  if (views.empty()) return {};
  auto settings = planar::settings_for(std::move(views), bulk, card.shared_bytes);
  if (!settings) return {};
  return KernelChoice{.name = bulk ? planar_kernel : async_planar_kernel,
                      .planar = std::move(settings)};
}

/// Bounds on how any tile of the grid projects in any view. A run is one thread's line of voxels
/// along z.
struct TileBounds {
  double least_depth = std::numeric_limits<double>::infinity();
  double columns = 0;       ///< The width of a tile's projection.
  double rows = 0;          ///< The height of a tile's projection.
  double drift = 0;         ///< The columns that half a run along z crosses.
  double depth_change = 0;  ///< The relative change in depth over half a run.
  double bend = 0;          ///< The pixels by which a run's projection departs from equal steps.
  double rows_apart =
      0;  ///< The rows between neighbouring voxels of a slice, at the grid's middle.
  bool helical = false;
  bool too_wide_to_weight = false;  ///< A helix's weights cannot be interpolated across a tile.

  /// Whether the half-precision kernels may treat the projection of this many voxels of a run as
  /// linear.
  [[nodiscard]] bool suit_line(int voxels) const {
    const double part = (voxels - 1.0) / (tiled::tile_depth - 1);
    // Each voxel of a short line has its own weight.
    const double most_depth_change = voxels == tiled::short_line ? 4e-3 : 5e-4;
    return part * part * bend <= 0.01 && part * depth_change <= most_depth_change;
  }
};

/// The pixels that an image coordinate n / d moves per voxel along each axis. Its gradient is
/// (∇n − (n / d) ∇d) / d.
Vec3 steps_at(const LinearForm& form, const LinearForm& depth, double coordinate, double at_depth) {
  const Vec3 step = (form.gradient - coordinate * depth.gradient) / at_depth;
  return {std::abs(step.x), std::abs(step.y), std::abs(step.z)};
}

/// A lower bound on a form over the tiles that meet a cylinder, within the box from 0 to `last`.
double least_within(const Cylinder& cylinder, const LinearForm& form, Vec3 last) {
  const double in_box = values_over(form, {}, last).low;
  const auto& [x, y] = cylinder;
  const double determinant = cross(x.gradient, y.gradient).z;
  if (determinant == 0) return in_box;
  // Write the form as a x + b y plus a remainder that is constant within a slice.
  const double a = cross(form.gradient, y.gradient).z / determinant;
  const double b = cross(x.gradient, form.gradient).z / determinant;
  const auto over_tile = [](const LinearForm& coordinate) {
    const auto [low, high] =
        values_over(coordinate, {}, {tiled::tile_width, tiled::tile_height, tiled::tile_depth});
    return high - low;
  };
  const double radius = 1 + std::hypot(over_tile(x), over_tile(y));
  return std::max(in_box,
                  values_over(form + -a * x + -b * y, {}, last).low - radius * std::hypot(a, b));
}

TileBounds bound_tiles(const FdkJob& job) {
  constexpr Vec3 extent{tiled::tile_width - 1, tiled::tile_height - 1, tiled::tile_depth - 1};
  constexpr double half_run = extent.z / 2;
  // Tiles overhang the grid, and a slab may start at any slice.
  const Vec3 last{double(round_up(job.size[0], tiled::tile_width) - 1),
                  double(round_up(job.size[1], tiled::tile_height) - 1),
                  double(job.size[2] - 1) + extent.z};
  TileBounds bounds{.helical = job.helix.has_value(),
                    .too_wide_to_weight = job.helix && !tiled::can_interpolate(*job.helix)};
  // Most of a helix's grid projects far off the detector, and the kernel skips those tiles. It also
  // skips tiles outside the wanted cylinder, which in a clinical scan would come close to the
  // source.
  constexpr double border = 8;
  const auto on_detector = [&](bool far_end, Index pixels) {
    return far_end ? double(pixels) + border : -border;
  };
  for (const auto& [column, row, depth] : job.matrices) {
    const double nearest =
        job.helix ? least_within(job.wanted, depth, last) : values_over(depth, {}, last).low;
    bounds.least_depth = std::min(bounds.least_depth, nearest);
    if (nearest <= 0) break;
    const double depth_change = half_run * std::abs(depth.gradient.z) / nearest;
    bounds.depth_change = std::max(bounds.depth_change, depth_change);
    const Vec3 middle = 0.5 * Vec3{double(job.size[0]), double(job.size[1]), double(job.size[2])};
    const Vec3 apart = steps_at(row, depth, row(middle) / depth(middle), depth(middle));
    if (!job.helix) bounds.rows_apart = std::max(bounds.rows_apart, std::hypot(apart.x, apart.y));
    // The bounds are convex functions of an image coordinate, and that coordinate's extremes lie at
    // the grid's corners.
    for (int k = 0; k < 8; ++k) {
      const Vec3 corner{k % 2 == 0 ? 0 : last.x, k / 2 % 2 == 0 ? 0 : last.y, k < 4 ? 0 : last.z};
      const double u =
          job.helix ? on_detector(k < 4, job.filtered_columns) : column(corner) / depth(corner);
      const double v =
          job.helix ? on_detector(k < 4, job.detector.rows) : row(corner) / depth(corner);
      const Vec3 across = steps_at(column, depth, u, nearest);
      const Vec3 down = steps_at(row, depth, v, nearest);
      bounds.columns = std::max(bounds.columns, dot(across, extent));
      bounds.rows = std::max(bounds.rows, dot(down, extent));
      bounds.drift = std::max(bounds.drift, half_run * across.z);
      bounds.bend = std::max(bounds.bend, half_run * std::max(across.z, down.z) * depth_change);
    }
  }
  return bounds;
}

tiled::Settings tiled_settings(const TiledKernel& kernel, const TileBounds& bounds,
                               const Card& card) {
  return {.packing = kernel.packing,
          .bulk = kernel.bulk,
          .upright = bounds.drift < 1e-4 && bounds.bend < 1e-4 && bounds.depth_change < 1e-7,
          .least_depth = bounds.least_depth,
          .shared_bytes = card.shared_bytes,
          .boxes = tiled::boxes_for(kernel.packing, bounds.rows_apart),
          .line = bounds.suit_line(tiled::tile_depth) ? tiled::tile_depth : tiled::short_line,
          .helical = bounds.helical};
}

/// Why a tiled kernel cannot serve, or null if it can.
const char* obstacle(const TiledKernel& kernel, const TileBounds& bounds, const Card& card) {
  if (bounds.least_depth < 0.2) return "the grid comes too near the source";
  const tiled::Settings settings = tiled_settings(kernel, bounds, card);
  if (tiled::ring_stages(settings, bounds.columns, bounds.rows) < 2) {
    return "the voxels span too many pixels";
  }
  if (bounds.helical) {
    if (kernel.packing == Packing::float2) return cannot_weight;
    if (!settings.upright) return "the grid's z is not the helix's axis";
    if (bounds.too_wide_to_weight) return "the voxels are too wide beside the helix's radius";
  }
  if (kernel.packing != Packing::float2 && !bounds.suit_line(settings.line)) {
    return "the detector leans too far";
  }
  return nullptr;
}

KernelChoice tiled_choice(const TiledKernel& kernel, const TileBounds& bounds, const Card& card) {
  return {kernel.name, tiled_settings(kernel, bounds, card)};
}

bool fits_texture(const FdkJob& job, const Card& card) {
  return std::max(job.filtered_columns, job.detector.rows) <= card.max_texture_side;
}

KernelChoice forced_choice(const FdkJob& job, const Card& card) {
  const auto refuse = [&](const char* why) {
    throw InputError(fmt::format("the kernel '{}' cannot serve this job: {}", job.kernel, why));
  };
  if (job.kernel == planar_kernel || job.kernel == async_planar_kernel) {
    if (auto choice = planar_choice(job, card, job.kernel == planar_kernel)) return *choice;
    refuse(job.helix ? cannot_weight
                     : "it needs a parallel beam with level rows, and voxels of at most 7 pixels");
  }
  for (const TiledKernel& kernel : tiled_kernels) {
    if (job.kernel != kernel.name) continue;
    const TileBounds bounds = bound_tiles(job);
    if (const char* why = obstacle(kernel, bounds, card)) refuse(why);
    return tiled_choice(kernel, bounds, card);
  }
  if (job.kernel == texture_kernel && job.helix) refuse(cannot_weight);
  if (job.kernel == texture_kernel && !fits_texture(job, card)) refuse("the views are too large");
  return {job.kernel};
}

}  // namespace

Index KernelChoice::bytes_per_batch_row(Index columns) const {
  if (tiled) return tiled::packed_columns(columns) * tiled::pixel_bytes(tiled->packing);
  // The driver pads textures to whole blocks, by an amount that it does not publish.
  return name == texture_kernel ? round_up(columns, 64) * 6 : 0;
}

Index KernelChoice::bytes_per_batch_view(const FdkJob& job) const {
  if (tiled && job.helix) return tiled::lattice_bytes_per_view(job.size);
  return planar ? planar->tiling_for(job.size[2]).view_bytes(job.filtered_columns) : 0;
}

std::unique_ptr<BackprojectionKernel> KernelChoice::make(const FdkJob& job,
                                                         const Capacity& capacity,
                                                         cudaStream_t stream) const {
  const Index columns = job.filtered_columns;
  if (tiled && job.helix) return tiled::make_helical_backprojector(*tiled, job, capacity, stream);
  if (planar) return planar::make_backprojector(*planar, columns, capacity, stream);
  if (tiled) return tiled::make_backprojector(*tiled, columns, capacity, stream);
  return name == texture_kernel ? make_texture_kernel(columns, capacity, stream)
                                : make_direct_kernel(stream);
}

std::vector<std::string> kernel_names(const Card& card) {
  std::vector<std::string> names;
  for (const TiledKernel& kernel : tiled_kernels) {
    if (kernel.runs_on(card)) names.emplace_back(kernel.name);
  }
  if (card.bulk_copy) names.emplace_back(planar_kernel);
  if (card.async_copy) names.emplace_back(async_planar_kernel);
  names.insert(names.end(), {texture_kernel, direct_kernel});
  return names;
}

KernelChoice choose_kernel(const FdkJob& job, const Card& card) {
  if (!job.kernel.empty()) return forced_choice(job, card);
  // Only the direct kernel skips the slices that a thin grid lacks.
  if (job.size[2] <= 4) return {direct_kernel};

  const bool fast = job.precision == Precision::fast;
  if (fast && card.async_copy) {
    if (auto choice = planar_choice(job, card, card.bulk_copy)) return *choice;
  }
  const TileBounds bounds = bound_tiles(job);
  for (const TiledKernel& kernel : tiled_kernels) {
    if (kernel.runs_on(card) && (fast || kernel.packing == Packing::float2) &&
        obstacle(kernel, bounds, card) == nullptr) {
      return tiled_choice(kernel, bounds, card);
    }
  }
  return {fast && !job.helix && fits_texture(job, card) ? texture_kernel : direct_kernel};
}

}  // namespace conebeam::cuda
