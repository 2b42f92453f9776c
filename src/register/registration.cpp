// Registers two volumes at a series of levels, from coarse to fine.

#include "conebeam/registration.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "register/lbfgs.hpp"
#include "register/local_correlation.hpp"
#include "register/models.hpp"
#include "register/mutual_information.hpp"
#include "register/pyramid.hpp"
#include "register/schedule.hpp"
#include "register/warp.hpp"
#include "volume/operation.hpp"

namespace conebeam {
namespace {

/// Contrasts are alike if LocalCorrelation::agreement() is at least this.
constexpr double least_agreement = 0.98;

/// A level cannot be trusted if less than this fraction of its points fall in the moving volume.
constexpr double least_overlap = 0.05;

class MultiresolutionRegistration {
 public:
  MultiresolutionRegistration(VolumeOperation& operation, const VolumeSource& fixed,
                              const VolumeSource& moving, const RegistrationOptions& options)
      : operation_(operation),
        queue_(operation.queue()),
        options_(options),
        names_(fixed.name + " and " + moving.name),
        side_(longest_side(fixed.grid())),
        finest_(finest_lattice(fixed.grid(), options)),
        result_{.transform = {.fixed = fixed.grid(), .moving = moving.grid()},
                .device = operation.queue().device()} {
    check_start();
    operation.reserve(Pyramid::memory(queue_, fixed.grid(), moving.grid(), options) +
                      level_memory(queue_, fixed.grid(), finest_, options.model));
    pyramid_.emplace(operation, fixed, moving, options);
    result_.notes = pyramid_->notes();
  }

  Registration run() && {
    std::span levels = levels_up_to(options_.model);
    if (options_.start) result_.transform.affine = options_.start->affine;
    if (refines()) levels = levels.last(refining_levels);
    double total = 0;
    for (const LevelSettings& settings : levels) total += settings.samples;
    for (const LevelSettings& settings : levels) {
      pair_ = pyramid_->blurred(settings.blur * side_);
      settings.model == Model::bspline ? fit_spline(settings) : fit_linear(settings);
      done_ += settings.samples / total;
    }
    finish();
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool refines() const {
    return options_.start && !options_.start->coefficients.empty();
  }

  void check_start() const {
    if (!options_.start) return;
    if (options_.align_centers) throw InputError("give either --start or --align-centers");
    if (checked_lattice(*options_.start).voxels() > 0 && options_.model != Model::bspline)
      throw InputError("--start holds a B-spline, so it needs --model bspline");
    if (!(to_eigen(options_.start->affine).linear().determinant() > 0))
      throw InputError("--start mirrors or flattens the volume, so it is no movement");
  }

  [[nodiscard]] static double overlap_of(const Metric& metric) {
    return double(metric.samples()) / double(metric.lattice().voxels());
  }

  void require_overlap(const Metric& metric) const {
    const bool masked = pair_.fixed_mask || pair_.moving_mask;
    double least = least_overlap;
    for (const ScannedField* field : {pair_.fixed_field, pair_.moving_field})
      least *= field != nullptr ? field->share() : 1;
    if (metric.samples() > 0 && (masked ? metric.samples() >= 100 : overlap_of(metric) >= least))
      return;
    throw InputError(
        fmt::format("{} {}{}", names_,
                    masked ? "do not overlap within their masks" : "do not overlap, or hardly",
                    options_.start           ? ": check --start"
                    : options_.align_centers ? ""
                                             : ": check their origins, or give --align-centers"));
  }

  /// Whether the volumes show the same features with the same contrast, under a transform.
  [[nodiscard]] bool contrasts_are_alike(const Grid& samples, const Eigen::Affine3d& affine,
                                         const float* field) const {
    return LocalCorrelation(queue_, pair_, samples, affine, field).agreement(affine, field) >=
           least_agreement;
  }

  /// Whether the contrasts were alike after the rigid levels, which cannot have bent one volume to
  /// look like the other. A few marks in a uniform body give little mutual information, but pass
  /// this test.
  [[nodiscard]] bool contrasts_were_alike_when_rigid() const {
    const auto next = std::ranges::upper_bound(result_.levels, Model::rigid, {}, &Level::model);
    if (next != result_.levels.end()) return next->similarity == Similarity::local_correlation;
    return contrasts_are_alike(
        samples_for(levels_up_to(Model::rigid).back(), pair_.fixed.grid, overlap_),
        to_eigen(result_.transform.affine), nullptr);
  }

  /// Chooses a level's metric. Each level tests anew whether the contrasts are alike, which shows
  /// better as the volumes come into alignment. A rigid level always uses mutual information, since
  /// a rigid map cannot swell anything.
  std::unique_ptr<Metric> metric_for(const LevelSettings& settings, const Grid& samples,
                                     const Eigen::Affine3d& affine, const float* field) {
    if (settings.model != Model::rigid) {
      similarity_ = contrasts_are_alike(samples, affine, field) ? Similarity::local_correlation
                                                                : Similarity::mutual_information;
    }
    if (similarity_ == Similarity::local_correlation)
      return std::make_unique<LocalCorrelation>(queue_, pair_, samples, affine, field);
    return std::make_unique<MutualInformation>(queue_, pair_, samples, settings.bins, affine,
                                               field);
  }

  /// Minimises a cost, and returns the number of its evaluations.
  Index optimise(const LevelSettings& settings, const Space& space, float* x, const Cost& cost) {
    const auto watched = [&](const float* at, float* gradient) {
      operation_.report(done_);
      return cost(at, gradient);
    };
    return minimise(space, x, watched, {settings.iterations, 0.25 * settings.blur * side_, 2e-4});
  }

  /// Measures the mutual information that a level has reached, with the points chosen afresh. It
  /// overwrites `field`.
  Level measured(const LevelSettings& settings, const Grid& samples, const Eigen::Affine3d& affine,
                 float* field, Index evaluations) const {
    const MutualInformation information(queue_, pair_, samples, settings.bins, affine, field);
    return {settings.model, information.samples(), evaluations,
            -information.cost(affine, field, field), similarity_};
  }

  void fit_linear(const LevelSettings& settings) {
    std::vector starts{to_eigen(result_.transform.affine)};
    if (result_.levels.empty() && !options_.start) {
      // Two scans of an object usually agree either in their world coordinates or in their centres.
      const Eigen::Affine3d centred =
          translation_by(pair_.moving.grid.center - pair_.fixed.grid.center);
      if (options_.align_centers) starts.clear();
      starts.push_back(centred);
    }
    const auto host = make_cpu_device()->queue(nullptr);
    double best = -HUGE_VAL;
    Level kept;
    const Grid samples = samples_for(settings, pair_.fixed.grid, overlap_);
    for (const Eigen::Affine3d& start : starts) {
      const auto metric = metric_for(settings, samples, start, nullptr);
      if (&start == &starts.front()) require_overlap(*metric);
      if (metric->samples() == 0) continue;
      const LinearCost cost(queue_, *metric, start, settings.model == Model::rigid);
      std::vector<float> x(cost.parameters());
      const Index evaluations =
          optimise(settings, {*host, {cost.parameters(), 1, 1}}, x.data(), std::cref(cost));
      // Each start has its own set of points, so their costs cannot be compared. Each result is
      // measured again, and scored by both its information and its overlap.
      const Memory field = vectors_on(samples).make();
      const Level level = measured(settings, samples, cost.map(x.data()), field.get(), evaluations);
      const double overlap = double(level.samples) / double(samples.voxels());
      const double score = level.information * std::sqrt(overlap);
      if (score <= best) continue;
      best = score, kept = level, overlap_ = overlap;
      result_.transform.affine = to_affine(cost.map(x.data()));
    }
    result_.levels.push_back(kept);
  }

  [[nodiscard]] Space vectors_on(const Grid& grid) const {
    return {queue_, {grid.size[0], grid.size[1], 3 * grid.size[2]}};
  }

  /// Makes the lattice and the coefficients with which the next level starts.
  void advance_lattice() {
    if (refines()) {
      if (coefficients_) return;
      lattice_ = finest_;
      const std::vector<float> given = resampled_spline(*options_.start, lattice_);
      coefficients_ = queue_.allocate(std::ssize(given));
      queue_.copy(given.data(), std::ssize(given), coefficients_.get());
    } else if (coefficients_) {
      const Size3 size = lattice_.size;
      lattice_ = subdivided(lattice_);
      Memory finer = queue_.allocate(3 * lattice_.voxels());
      KroneckerProduct(queue_, {subdivision(size[0]), subdivision(size[1]), subdivision(size[2])})
          .apply(coefficients_.get(), finer.get());
      coefficients_ = std::move(finer);
    } else {
      lattice_ = coarsest_lattice(finest_);
      coefficients_ = vectors_on(lattice_).make();
    }
  }

  /// The B-spline's vector at each sample.
  [[nodiscard]] Memory field_on(const Grid& samples) const {
    Memory field = queue_.allocate(3 * samples.voxels());
    KroneckerProduct(queue_, spline_bases(lattice_, samples))
        .apply(coefficients_.get(), field.get());
    return field;
  }

  void fit_spline(const LevelSettings& settings) {
    advance_lattice();
    const Eigen::Affine3d affine = to_eigen(result_.transform.affine);
    const Grid samples = samples_for(settings, pair_.fixed.grid, overlap_);
    Index evaluations = 0;
    {
      const auto metric = metric_for(settings, samples, affine, field_on(samples).get());
      require_overlap(*metric);
      const SplineCost cost(queue_, *metric, affine, lattice_,
                            default_penalties(similarity_, side_, options_.bending,
                                              finest_.voxel.x / lattice_.voxel.x),
                            coefficients_.get());
      evaluations = optimise(settings, cost.space(), coefficients_.get(), std::cref(cost));
    }
    result_.levels.push_back(
        measured(settings, samples, affine, field_on(samples).get(), evaluations));
  }

  void finish() {
    Transform& transform = result_.transform;
    if (coefficients_) {
      transform.lattice = lattice_;
      transform.coefficients.resize(3 * lattice_.voxels());
      queue_.copy(coefficients_.get(), std::ssize(transform.coefficients),
                  transform.coefficients.data());
      fade_out(transform);
    }
    if (options_.model != Model::rigid) {
      result_.notes.emplace_back(
          similarity_ == Similarity::mutual_information
              ? "the contrasts are not clearly alike, so the volumes were matched by mutual "
                "information"
              : "the contrasts are alike, so the volumes were matched by local correlation");
    }
    result_.least_jacobian = Displacements(queue_, transform).jacobian_range(pair_.fixed.grid).min;
    if (result_.least_jacobian <= 0) {
      result_.warnings.push_back(
          {fmt::format("the transform folds: its least Jacobian determinant is {:.3g}",
                       result_.least_jacobian),
           "raise --bending or --spacing", Severity::doubt});
    }
    if (const double shared = result_.levels.back().information;
        shared < 0.1 && !contrasts_were_alike_when_rigid()) {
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
  Grid finest_;  ///< The last level's lattice.
  Registration result_;
  std::optional<Pyramid> pyramid_;
  VolumePair pair_;  ///< The volumes as blurred for the current level.
  Grid lattice_;
  Memory coefficients_;
  double overlap_ = 1;  ///< The fraction of the fixed volume whose points are included.
  Similarity similarity_ = Similarity::mutual_information;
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
