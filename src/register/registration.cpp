// Registers two volumes at a series of levels, from coarse to fine. Every length is a fraction of
// the fixed volume's size, so that the same defaults serve a chest and a grain of sand.

#include "conebeam/registration.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "register/lbfgs.hpp"
#include "register/models.hpp"
#include "register/warp.hpp"
#include "support/cancel.hpp"
#include "support/pieces.hpp"
#include "volume/operation.hpp"
#include "volume/taps.hpp"

namespace conebeam {
namespace {

struct LevelSettings {
  Model model;
  double blur;     ///< The Gaussian's σ, as a fraction of the longest side.
  double samples;  ///< The number of points in the fixed volume or its mask.
  int bins;
  Index iterations;
};

constexpr std::array<LevelSettings, 7> schedule{{{Model::rigid, 1.0 / 40, 1e4, 32, 50},
                                                 {Model::rigid, 1.0 / 120, 3e4, 32, 30},
                                                 {Model::affine, 1.0 / 120, 3e4, 32, 50},
                                                 {Model::bspline, 1.0 / 60, 2e4, 32, 25},
                                                 {Model::bspline, 1.0 / 120, 5e4, 48, 30},
                                                 {Model::bspline, 1.0 / 240, 15e4, 64, 30},
                                                 {Model::bspline, 1.0 / 480, 4e5, 64, 36}}};

constexpr int subdivisions = 3;
constexpr double most_density = 4;  ///< The most that a level's points are multiplied by.
constexpr double usual_cells = 24;
constexpr double usual_bending = 6e-4;

/// A level cannot be trusted if less than this fraction of its points fall in the moving volume.
constexpr double least_overlap = 0.05;

Vec3 sides_of(const Grid& grid) {
  return {double(grid.size[0]) * grid.voxel.x, double(grid.size[1]) * grid.voxel.y,
          double(grid.size[2]) * grid.voxel.z};
}

/// A grid of about `count` points, which are no closer together than the voxels. They lie between
/// the voxels, because mutual information has false extrema wherever two grids coincide.
Grid samples_over(const Grid& grid, double count) {
  const Vec3 sides = sides_of(grid);
  double spacing = std::cbrt(sides.x * sides.y * sides.z / count);
  Grid samples = grid;
  // A thin volume has too few layers, so its points close up within them.
  for (int attempt = 0; attempt < 8; ++attempt) {
    for (int a = 0; a < 3; ++a) {
      samples.size[a] = std::clamp<Index>(std::llround(sides[a] / spacing), 1,
                                          std::max<Index>(grid.size[a] - 1, 1));
    }
    spacing *= std::cbrt(double(samples.voxels()) / count);
  }
  samples.voxel = {sides.x / double(samples.size[0]), sides.y / double(samples.size[1]),
                   sides.z / double(samples.size[2])};
  return samples;
}

class MultiresolutionRegistration {
 public:
  MultiresolutionRegistration(VolumeOperation& operation, const VolumeSource& fixed,
                              const VolumeSource& moving, const RegistrationOptions& options)
      : operation_(operation),
        queue_(operation.queue()),
        options_(options),
        names_(fixed.name + " and " + moving.name),
        side_(std::max(
            {sides_of(fixed.grid()).x, sides_of(fixed.grid()).y, sides_of(fixed.grid()).z})),
        result_{.transform = {.fixed = fixed.grid()}, .device = operation.queue().device()} {
    plan_lattice(fixed.grid());
    operation.reserve(peak_memory(fixed.grid(), moving.grid()));
    pair_ = {load(fixed, false), load(moving, false)};
    if (options.fixed_mask) pair_.fixed_mask = load(*options.fixed_mask, true);
    if (options.moving_mask) pair_.moving_mask = load(*options.moving_mask, true);
  }

  Registration run() && {
    double total = 0;
    for (const LevelSettings& settings : schedule)
      total += settings.model <= options_.model ? settings.samples : 0;
    for (const LevelSettings& settings : schedule) {
      if (settings.model > options_.model) break;
      blur(settings.blur * side_);
      settings.model == Model::bspline ? fit_spline(settings) : fit_linear(settings);
      done_ += settings.samples / total;
    }
    finish();
    return std::move(result_);
  }

 private:
  void plan_lattice(const Grid& fixed) {
    if (options_.model != Model::bspline && (options_.spacing || options_.bending != 1)) {
      throw InputError("--spacing and --bending need --model bspline");
    }
    const double finest = options_.spacing.value_or(side_ / usual_cells);
    if (!(finest >= side_ / 256 && finest <= side_)) {
      throw InputError(
          fmt::format("--spacing must be from {:.3g} to {:.3g} mm for this volume, not {}",
                      side_ / 256, side_, finest));
    }
    if (!(options_.bending >= 0 && options_.bending <= 1e6))
      throw InputError("--bending must be from 0 to 1e6");
    const double spacing = finest * (1 << subdivisions);
    Size3 cells{};
    for (int a = 0; a < 3; ++a)
      cells[a] = std::max<Index>(Index(std::ceil(sides_of(fixed)[a] / spacing - 1e-6)), 1);
    lattice_ = lattice_over(fixed, cells, spacing);
  }

  /// The volumes, their blurred copies and the masks are held throughout. The greediest step adds
  /// to that: blurring, the last level of each kind, or finish().
  [[nodiscard]] MemoryUse peak_memory(const Grid& fixed, const Grid& moving) const {
    const auto in_queue = [&](Index floats) {
      return queue_.use_of(floats * Index{sizeof(float)});
    };
    Index held = 2 * (fixed.voxels() + moving.voxels());
    for (const auto* mask : {&options_.fixed_mask, &options_.moving_mask}) {
      if (*mask) held += (*mask)->grid().voxels();
    }
    Size3 finest = lattice_.size;
    for (Index& points : finest) points = (points - 3) * (1 << subdivisions) + 3;
    const bool spline = options_.model == Model::bspline;
    const Index coefficients = spline ? 3 * Grid{finest}.voxels() : 0;

    Index step = 3 * (slab_slices(fixed) + 1) * fixed.slice_voxels() + 2 * coefficients;
    for (const LevelSettings& settings : schedule) {
      if (settings.model > options_.model) break;
      // A level has a field and three values for each point. A linear one measures its result too.
      const Grid samples = samples_over(fixed, most_density * settings.samples);
      step = std::max(step, settings.model != Model::bspline
                                ? 11 * samples.voxels()
                                : 6 * samples.voxels() + (1 + lbfgs_vectors) * coefficients +
                                      KroneckerProduct::floats(finest, samples.size) +
                                      KroneckerProduct::floats(samples.size, finest));
    }
    const Index largest = std::max(fixed.voxels(), moving.voxels()) * Index{sizeof(float)};
    const MemoryUse transform{.host = coefficients * Index{sizeof(float)}};
    return in_queue(held) + larger(in_queue(step), queue_.convolution_scratch(largest)) + transform;
  }

  DeviceVolume load(const VolumeSource& source, bool is_mask) {
    const DeviceVolume volume{source.grid(), operation_.load(source, owners_.emplace_back())};
    const Moments all = queue_.measure({volume.voxels, volume.grid.voxels()});
    if (all.non_finite > 0) refuse_non_finite(source);
    if (is_mask && all.min == 0 && all.max == 0)
      throw InputError(source.name + " is a mask, but is empty");
    if (!is_mask && all.min == all.max)
      throw InputError(source.name + " is constant, so there is nothing to register");
    return volume;
  }

  void blur(double sigma) {
    blurred_ = pair_;
    for (int k = 0; DeviceVolume * volume : {&blurred_.fixed, &blurred_.moving}) {
      Memory& memory = blurs_[k++];
      const auto [x, y, z] = volume->grid.size;
      if (!memory) memory = queue_.allocate(x * y * z);
      const Layers whole{int(x), int(y), int(z), {0, z}, {0, z}};
      queue_.convolve(whole,
                      gaussian_taps({sigma, sigma, sigma}, volume->grid, "the coarsest blur"),
                      volume->voxels, memory.get());
      volume->voxels = memory.get();
    }
  }

  /// If only part of the volume counts, the grid is denser to match.
  [[nodiscard]] Grid samples_for(const LevelSettings& settings) const {
    return samples_over(pair_.fixed.grid,
                        settings.samples / std::clamp(overlap_, 1 / most_density, 1.0));
  }

  [[nodiscard]] static double overlap_of(const MutualInformation& information) {
    return double(information.samples()) / double(information.lattice().voxels());
  }

  void require_overlap(const MutualInformation& information) {
    const bool masked = pair_.fixed_mask || pair_.moving_mask;
    if (information.samples() > 0 &&
        (masked ? information.samples() >= 100 : overlap_of(information) >= least_overlap))
      return;
    throw InputError(fmt::format(
        "{} {}{}", names_,
        masked ? "do not overlap within their masks" : "do not overlap, or hardly",
        options_.align_centers ? "" : ": check their origins, or give --align-centers"));
  }

  Level optimise(const LevelSettings& settings, const MutualInformation& information,
                 const Space& space, float* x, const Cost& cost) {
    double least = HUGE_VAL;
    const auto watched = [&](const float* at, float* gradient) {
      operation_.report(done_);
      const double value = cost(at, gradient);
      least = std::min(least, value);
      return value;
    };
    const LbfgsOptions limits{settings.iterations, 0.25 * settings.blur * side_, 2e-4};
    const Index evaluations = minimise(space, x, watched, limits);
    return {settings.model, information.samples(), evaluations, -least};
  }

  void fit_linear(const LevelSettings& settings) {
    std::vector starts{to_eigen(result_.transform.affine)};
    if (result_.levels.empty()) {
      // Two scans of an object usually agree either in their world coordinates or in their centres.
      const Eigen::Affine3d centred =
          translation_by(pair_.moving.grid.center - pair_.fixed.grid.center);
      if (options_.align_centers) starts.clear();
      starts.push_back(centred);
    }
    const auto host = make_cpu_device()->queue(nullptr);
    double best = -HUGE_VAL;
    Level kept;
    const Grid samples = samples_for(settings);
    for (const Eigen::Affine3d& start : starts) {
      const MutualInformation information(queue_, blurred_, samples, settings.bins, start, nullptr);
      if (&start == &starts.front()) require_overlap(information);
      if (information.samples() == 0) continue;
      const LinearCost cost(queue_, information, start, settings.model == Model::rigid);
      std::vector<float> x(cost.parameters());
      const Level level = optimise(settings, information, {*host, {cost.parameters(), 1, 1}},
                                   x.data(), std::cref(cost));
      // Each start has its own set of points, so their costs cannot be compared. Each result is
      // measured again, and scored by both its information and its overlap.
      const MutualInformation after(queue_, blurred_, information.lattice(), settings.bins,
                                    cost.map(x.data()), nullptr);
      const Memory unused = queue_.allocate(3 * after.lattice().voxels());
      const double score =
          -after.cost(cost.map(x.data()), nullptr, unused.get()) * std::sqrt(overlap_of(after));
      if (score <= best) continue;
      best = score, kept = level;
      result_.transform.affine = to_affine(cost.map(x.data()));
      overlap_ = overlap_of(after);
    }
    result_.levels.push_back(kept);
  }

  void subdivide() {
    const Size3 size = lattice_.size;
    lattice_ = lattice_over(lattice_, {2 * (size[0] - 3), 2 * (size[1] - 3), 2 * (size[2] - 3)},
                            lattice_.voxel.x / 2);
    Memory finer = queue_.allocate(3 * lattice_.voxels());
    KroneckerProduct(queue_, {subdivision(size[0]), subdivision(size[1]), subdivision(size[2])})
        .apply(coefficients_.get(), finer.get());
    coefficients_ = std::move(finer);
  }

  void fit_spline(const LevelSettings& settings) {
    if (coefficients_) {
      subdivide();
    } else {
      coefficients_ =
          Space(queue_, {3 * lattice_.size[0], lattice_.size[1], lattice_.size[2]}).make();
    }
    const Eigen::Affine3d affine = to_eigen(result_.transform.affine);
    const Grid samples = samples_for(settings);
    Memory field = queue_.allocate(3 * samples.voxels());
    KroneckerProduct(queue_, spline_bases(lattice_, samples))
        .apply(coefficients_.get(), field.get());
    const MutualInformation information(queue_, blurred_, samples, settings.bins, affine,
                                        field.get());
    field.reset();
    require_overlap(information);
    const SplineCost cost(queue_, information, affine, lattice_,
                          options_.bending * usual_bending * side_ * side_);
    result_.levels.push_back(
        optimise(settings, information, cost.space(), coefficients_.get(), std::cref(cost)));
  }

  [[nodiscard]] double least_jacobian() const {
    const Grid& grid = pair_.fixed.grid;
    const Index depth = grid.size[2];
    float* const determinants = blurs_[0].get();
    const Displacements displacements(queue_, result_.transform);
    const Memory field = queue_.allocate(3 * (slab_slices(grid) + 1) * grid.slice_voxels());
    double least = HUGE_VAL;
    // A slab needs the next slice for its differences. The last slab counts that slice too.
    for_each_piece({0, std::max<Index>(depth - 1, 1)}, slab_slices(grid), [&](Range slab) {
      check_cancelled();
      const Range held{slab.begin, std::min(slab.end + 1, depth)};
      const Grid part{{grid.size[0], grid.size[1], held.size()}};
      displacements.fill(grid, held, field.get());
      queue_.for_each(part.size, kernels::Jacobian{determinants, image_of(field.get(), part),
                                                   in_float(to_index(grid))});
      const Index counted = (held.end == depth ? held : slab).size() * grid.slice_voxels();
      least = std::min<double>(least, queue_.measure({determinants, counted}).min);
    });
    return least;
  }

  void finish() {
    Transform& transform = result_.transform;
    if (coefficients_) {
      transform.lattice = lattice_;
      transform.coefficients.resize(3 * lattice_.voxels());
      queue_.copy(coefficients_.get(), std::ssize(transform.coefficients),
                  transform.coefficients.data());
    }
    result_.least_jacobian = least_jacobian();
    if (result_.least_jacobian <= 0) {
      result_.warnings.push_back(
          {fmt::format("the transform folds: its least Jacobian determinant is {:.3g}",
                       result_.least_jacobian),
           "raise --bending or --spacing", Severity::doubt});
    }
    if (const double shared = result_.levels.back().information; shared < 0.1) {
      result_.warnings.push_back({fmt::format("the volumes share only {:.2g} nats of information, "
                                              "so they are probably not aligned",
                                              shared),
                                  "check that they overlap, or try --align-centers",
                                  Severity::doubt});
    }
  }

  const VolumeOperation& operation_;
  Queue& queue_;
  const RegistrationOptions& options_;
  std::string names_;
  double side_;  ///< The fixed volume's longest side, in mm.
  Registration result_;
  std::vector<Memory> owners_;
  VolumePair pair_;
  std::array<Memory, 2> blurs_;
  VolumePair blurred_;
  Grid lattice_;
  Memory coefficients_;
  double overlap_ = 1;  ///< The share of the fixed volume whose points count.
  double done_ = 0;
};

}  // namespace

Registration register_volumes(const VolumeSource& fixed, const VolumeSource& moving,
                              const RegistrationOptions& options, const Processor& processor) {
  OperationSpec spec{{"registrations"}, {&fixed, &moving}};
  for (const auto* mask : {&options.fixed_mask, &options.moving_mask}) {
    if (*mask) spec.inputs.push_back(&**mask);
  }
  VolumeOperation operation(processor, std::move(spec));
  Registration result;
  operation.run(
      [&] { result = MultiresolutionRegistration(operation, fixed, moving, options).run(); });
  operation.refuse_doubts_among(result.warnings);
  return result;
}

}  // namespace conebeam
