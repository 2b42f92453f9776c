// Model-based iterative reconstruction. It minimises
//
//     ½ Σ w (A x − y)² + λ Σ √(δ² + |∇x|²),
//
// where w is one over each ray's variance. The prior smooths steps below δ as a quadratic does, and
// keeps larger ones as total variation does. The optimiser is relaxed OS-LALM (Nien and Fessler,
// IEEE Transactions on Medical Imaging 35, 2016), which takes a subset of the views at each step.
//
// λ is a multiple of the noise in the first term's gradient, which the prior has to suppress. That
// multiple is small for an object full of fine texture, and larger for a plain one. The texture is
// measured on the estimate itself, during the first steps.

#include "solve/mbir.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

#include "device/space.hpp"
#include "solve/mbir_kernels.hpp"
#include "solve/noise.hpp"

namespace conebeam {
namespace {

/// The prior is tuned during this many steps, and the solver never converges before they are over.
constexpr Index tuning_steps = 64;
constexpr Index most_steps = 480;

/// A subset of fewer than about 15 views gains nothing, since its steps must be shorter. Each step
/// also costs a pass over the volume, so beyond 16 subsets each gets at least 32 views.
Index subsets_for(const SolverOptions& options, const System& A) {
  const Index views = std::ssize(A.views);
  return options.subsets.value_or(
      std::clamp<Index>(views / 15, 1, std::clamp<Index>(views / 32, 16, 64)));
}

class Mbir final : public Solver, LinearProblem {
 public:
  Mbir(const LinearProblem& problem, const SolverOptions& options)
      : LinearProblem(problem),
        subsets_(A, subsets_for(options, A)),
        strength_(*options.strength),
        noise_(measure_noise(options)),
        nonnegative_(options.nonnegative.value_or(!noise_.negative)) {
    // The diagonal D = Aᵀ W A 1 bounds the first term's curvature. `weights_` holds A 1 at this
    // point.
    const kernels::WeighRays weigh{{y, int(A.detector.columns), int(A.detector.rows)},
                                   noise_.rays,
                                   noise_.floor,
                                   weights_.get()};
    views_.each(weigh);
    A.adjoint(weights_.get(), diagonal_.get());
    if (options.start == Start::zero) start_from_zero(weigh);
    if (options.start == Start::fdk) blur_start();
    views_.each(kernels::Fill{weights_.get(), 1});
    views_.each(weigh);

    means_.emplace(problem, x, noise_.typical);
    rays_ = Space(arrays, subsets_[0].view_box()).make(1);
    subsets_[0].adjoint(rays_.get(), zeta_.get());
    means_->keep_to_the_field(zeta_.get());
    const auto gradient = [&](float added) {
      return means_->noise_in_gradient(subsets_, noise_.rays, added, noise_.floor, rays_.get(),
                                       zeta_.get());
    };
    gradient_noise_ = gradient(noise_.noise_like_floor());
    // With the whole floor added, the gradient's variance equals the curvature at one voxel, Σ a²
    // w.
    const double curvature = std::pow(gradient(noise_.floor), 2);
    voxel_noise_ = curvature > 0 ? gradient_noise_ / curvature : noise_.typical;
    least_rho_ = 1 / double(subsets_[0].views.size());
    means_->change_of(x);
  }

  double step() override {
    double misfit = 0;
    float* current = x;
    float* next = zeta_.get();
    for (Index k = 0; k < subsets_.count(); ++k, ++steps_) {
      if (steps_ < tuning_steps && steps_ % 4 == 0) tune(current);
      misfit += find_gradient(subsets_.at_step(k), current, next);
      descend(current, next);
      std::swap(current, next);
    }
    if (current != x) volumes_.assign(x, current);
    update_convergence(means_->change_of(x) / double(subsets_.count()));
    return misfit;
  }

  [[nodiscard]] std::optional<double> progress() const override { return progress_; }

  void describe(SolverReport& report) const override {
    report.weight = multiple_;
    report.photons = noise_.photons;
    report.nonnegative = nonnegative_;
    report.converged = converged_;
  }

 private:
  ScanNoise measure_noise(const SolverOptions& options) {
    volumes_.each(kernels::Fill{zeta_.get(), 1});
    A.forward(zeta_.get(), weights_.get());
    return {*this, weights_.get(), options.photons};
  }

  /// x = Aᵀ W y / D is blurred, but has the right scale and shows where the object is.
  void start_from_zero(const kernels::WeighRays& weigh) {
    views_.assign(weights_.get(), y);
    views_.each(weigh);
    A.adjoint(weights_.get(), x);
    volumes_.each(kernels::Divide{x, diagonal_.get()});
  }

  /// Blurs FDK's estimate, since the solver restores edges much sooner than it removes coarse
  /// noise.
  void blur_start() {
    volumes_.each(kernels::Blur{neighbours(), 0, x, zeta_.get()});
    volumes_.each(kernels::Blur{neighbours(), 1, zeta_.get(), g_.get()});
    volumes_.each(kernels::Blur{neighbours(), 2, g_.get(), x});
    volumes_.each(kernels::Fill{g_.get(), 0});
  }

  /// Sets λ and δ from the estimate's texture. The constants were fitted for the least error on
  /// chests, abdomens and phantoms of balls, from 200 photons to no noise, and from 30 views up.
  void tune(const float* estimate) {
    const double texture = means_->texture_of(estimate) / voxel_noise_;
    multiple_ = strength_ * std::clamp(0.45 * std::pow(texture, -0.42), 0.75, 2.0);
    delta_ = std::max(0.15 * texture, 0.015) * voxel_noise_;
  }

  /// ζ = Aₛᵀ Wₛ (Aₛ x − yₛ), scaled up to all the views. Returns ‖Aₛ x − yₛ‖².
  double find_gradient(Index s, const float* estimate, float* zeta) const {
    const System part = subsets_[s];
    const Index first = s * A.detector.pixels();
    part.forward(estimate, rays_.get());
    // A line integral from a photon count is too high by half its variance. The weights cancel a
    // little of that bias, since they depend on the same counts.
    const float bias = 0.4F * noise_.rays.slope;
    const double misfit = arrays.for_each(
        part.view_box(),
        kernels::WeighErrors{rays_.get(), y + first, &weights_[first], subsets_.skipped(),
                             noise_.floor, bias, float(1 / subsets_.share(s))});
    part.adjoint(rays_.get(), zeta);
    return misfit;
  }

  /// One step of relaxed OS-LALM, with α just under 2, and ρ falling from 1 as about π / (α ·
  /// step):
  ///
  ///     g += α ρ' / (1 + ρ') · (ζ − g), where ρ' is the last step's
  ///     h += α (D x − ζ − h)
  ///     x −= (ρ (D x − h) + (1 − ρ) g + ∇prior) / (ρ D + the prior's curvature)
  ///
  /// Along its own rays, a subset of n views has a curvature of about D / n. So the denominator is
  /// kept above that, or streaks would grow from pass to pass.
  void descend(const float* estimate, float* zeta) {
    constexpr double alpha = 1.999;
    const bool first = steps_ == 0;
    const double angle = std::numbers::pi / (alpha * double(steps_ + 1));
    const double before =
        std::exchange(rho_, first ? 1 : std::max(angle * std::sqrt(1 - angle * angle / 4), 0.01));
    const kernels::SmoothedVariation prior{neighbours(), float(1 / delta_),
                                           float(multiple_ * gradient_noise_ / delta_)};
    volumes_.each(kernels::LalmStep{estimate, diagonal_.get(), zeta, g_.get(), h_.get(), prior,
                                    float(first ? 1 : alpha * before / (1 + before)),
                                    float(first ? 1 : alpha), float(rho_), float(least_rho_),
                                    nonnegative_ ? 0 : -INFINITY});
  }

  /// Updates the convergence test and the progress. `change` is the RMS change of the object's
  /// voxels in the last pass, divided by the number of steps in a pass.
  void update_convergence(double change) {
    const double enough = std::max(2e-4 * noise_.typical, 8e-4 * voxel_noise_);
    const bool tuned = steps_ >= tuning_steps;
    converged_ = tuned && change <= enough;
    // Inconsistent subsets make the estimate oscillate or diverge. Shorter steps cure both.
    if (4 * steps_ >= 5 * checked_steps_ && 2 * steps_ >= tuning_steps) {
      if (tuned && change > 0.85 * checked_change_) least_rho_ = std::min(2 * least_rho_, 1.0);
      checked_steps_ = steps_;
      checked_change_ = change;
    }
    // The change falls roughly as the inverse square of the number of steps.
    const double expected = std::clamp(double(steps_) * std::sqrt(change / enough),
                                       double(tuning_steps), double(most_steps));
    const bool over = converged_ || steps_ >= most_steps;
    progress_ =
        over ? 1 : std::clamp(double(steps_) / expected, progress_, std::max(progress_, 0.95));
  }

  [[nodiscard]] kernels::Neighbours neighbours() const { return kernels::neighbours_in(A.grid); }

  Space volumes_{arrays, A.grid.size};
  Space views_{arrays, A.view_box()};
  Memory weights_ = views_.make();
  Memory diagonal_ = volumes_.make();
  Memory zeta_ = volumes_.make();
  Memory g_ = volumes_.make();
  Memory h_ = volumes_.make();
  Memory rays_;  ///< The rays of one subset.
  ViewSubsets subsets_;
  double strength_;
  ScanNoise noise_;
  bool nonnegative_;
  std::optional<ObjectMeans> means_;

  double gradient_noise_ = 0;  ///< The standard deviation of Aᵀ W y.
  double voxel_noise_ = 0;  ///< The standard deviation of one voxel, if all the others were known.
  double multiple_ = 0;     ///< λ divided by gradient_noise_.
  double delta_ = 0;

  Index steps_ = 0;
  double rho_ = 1;
  double least_rho_ = 0;
  Index checked_steps_ = 0;
  double checked_change_ = HUGE_VAL;
  double progress_ = 0;
  bool converged_ = false;
};

}  // namespace

std::unique_ptr<Solver> make_mbir(const LinearProblem& problem, const SolverOptions& options) {
  return std::make_unique<Mbir>(problem, options);
}

Index mbir_floats(const SolverOptions& options, const System& A) {
  const Index views = std::ssize(A.views);
  return 4 * A.grid.voxels() + ObjectMeans::floats(A.grid) + ScanNoise::floats(A) +
         A.detector.pixels() * (views + divide_up(views, subsets_for(options, A)));
}

}  // namespace conebeam
