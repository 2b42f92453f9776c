#include "solve/solvers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "conebeam/error.hpp"
#include "device/space.hpp"
#include "solve/mbir.hpp"
#include "solve/noise.hpp"
#include "solve/solver_kernels.hpp"

namespace conebeam {
namespace {

using namespace kernels;

constexpr Method default_method = Method::mbir;

/// The problem, the two vector spaces and the residual that the solvers in this file share.
class SolverBase : public Solver, protected LinearProblem {
 protected:
  SolverBase(const LinearProblem& problem, const SolverOptions& options)
      : LinearProblem(problem), floor(options.nonnegative == true ? 0 : -INFINITY) {}

  /// r = y − A z. Returns ‖r‖².
  double residual(const float* z, float* r) const {
    A.forward(z, r);
    views.combine(r, 1, y, -1, r);
    return views.square(r);
  }

  Space volumes{arrays, A.grid.size};
  Space views{arrays, A.view_box()};
  float floor;
};

/// SART: x += λ C Aₛᵀ R (y − Aₛ x), for each subset s in turn. R is 1 over each ray's length, and C
/// is 1 over the largest column sum Aₛᵀ 1 of any subset. With one subset, this is SIRT.
class OrderedSubsets final : public SolverBase {
 public:
  OrderedSubsets(const LinearProblem& problem, const SolverOptions& options)
      : SolverBase(problem, options),
        relaxation_(float(*options.relaxation)),
        subsets_(A, *options.subsets) {
    A.forward(sums_.get(), lengths_.get());
    residuals_ = Space(arrays, subsets_[0].view_box()).make(1);
    for (Index s = 0; s < subsets_.count(); ++s) {
      subsets_[s].adjoint(residuals_.get(), sums_.get());
      volumes.each(KeepMaximum{weights_.get(), sums_.get()});
    }
  }

  double step() override {
    const Index pixels = A.detector.pixels();
    const auto shortest = float(std::max({A.grid.voxel.x, A.grid.voxel.y}));
    double misfit = 0;
    for (Index k = 0; k < subsets_.count(); ++k) {
      const Index s = subsets_.at_step(k);
      const System part = subsets_[s];
      part.forward(x, residuals_.get());
      misfit += arrays.for_each(
          part.view_box(), ResidualPerLength{residuals_.get(), y + s * pixels,
                                             &lengths_[s * pixels], subsets_.skipped(), shortest});
      part.adjoint(residuals_.get(), sums_.get());
      volumes.each(AddMean{x, sums_.get(), weights_.get(), relaxation_, floor});
    }
    return misfit;
  }

 private:
  float relaxation_;
  ViewSubsets subsets_;
  Memory sums_ = volumes.make(1);
  Memory weights_ = volumes.make();
  Memory lengths_ = views.make();
  Memory residuals_;
};

/// CGLS: conjugate gradients on AᵀA x = Aᵀ y. To keep x non-negative, it restarts every few steps
/// from max(x, 0), and holds fixed the voxels that would fall below 0.
///
/// Many volumes fit the data equally well if voxels are finer than pixels, or slices lie between
/// rows. Plain CGLS picks the one of least norm, which has stripes wherever rays cross some voxels
/// more than others. So CGLS can be preconditioned by the sums of A's columns, as SIRT is, and a
/// uniform object then stays uniform.
class Cgls final : public SolverBase {
 public:
  Cgls(const LinearProblem& problem, const SolverOptions& options)
      : SolverBase(problem, options), free_(*options.nonnegative ? volumes.make() : nullptr) {
    if (!A.preconditioned) return;
    weights_ = volumes.make();
    views.each(Fill{q_.get(), 1});
    A.adjoint(q_.get(), weights_.get());
  }

  double step() override {
    constexpr Index steps_between_starts = 5;
    const bool afresh = steps_ == 0 || (free_ && steps_ % steps_between_starts == 0);
    ++steps_;
    if (afresh) volumes.assign(x, x, floor);
    const double misfit = afresh ? residual(x, r_.get()) : views.square(r_.get());

    A.adjoint(r_.get(), s_.get());
    if (free_ && afresh) volumes.each(MarkFree{free_.get(), x, s_.get()});
    if (free_) volumes.each(Multiply{s_.get(), free_.get()});
    const double gamma = weights_
                             ? arrays.for_each(A.grid.size, Precondition{s_.get(), weights_.get()})
                             : volumes.square(s_.get());
    volumes.combine(p_.get(), 1, s_.get(), afresh || gamma_ == 0 ? 0 : gamma / gamma_, p_.get());
    gamma_ = gamma;

    A.forward(p_.get(), q_.get());
    const double curvature = views.square(q_.get());
    // In exact arithmetic r · q equals γ. Using r · q keeps the step a descent even after rounding
    // has spoilt the conjugate directions.
    const double alpha = curvature > 0 ? views.dot(r_.get(), q_.get()) / curvature : 0;
    volumes.combine(x, 1, x, alpha, p_.get());
    views.combine(r_.get(), 1, r_.get(), -alpha, q_.get());
    return misfit;
  }

 private:
  Index steps_ = 0;
  double gamma_ = 0;
  Memory free_;
  Memory weights_;             ///< Aᵀ 1, or null.
  Memory s_ = volumes.make();  ///< Aᵀ r, the direction of steepest descent.
  Memory p_ = volumes.make();  ///< The search direction.
  Memory r_ = views.make();    ///< y − A x
  Memory q_ = views.make();    ///< A p
};

/// Minimises ½ ‖A x − y‖² + λ Σ |∇x| by FISTA. Each iteration takes a gradient step on the first
/// term from the extrapolated point z, and then applies the second term's proximal map.
class TotalVariation final : public SolverBase {
 public:
  TotalVariation(const LinearProblem& problem, const SolverOptions& options)
      : SolverBase(problem, options) {
    const Grid& grid = A.grid;
    field_.grid = neighbours_in(grid);
    for (int a = 0; a < 3; ++a) {
      duals_[a] = volumes.make();
      field_.parts[a] = duals_[a].get();
    }

    // The object's attenuation, roughly: ‖y‖² / (y · A 1).
    A.forward(z_.get(), r_.get());
    const double typical = views.square(y) / views.dot(y, r_.get());
    std::optional<ScanNoise> noise;
    if (!options.tv_weight) noise.emplace(problem, r_.get(), options.photons);
    const double largest = largest_eigenvalue();
    rate_ = largest > 0 ? 1 / (1.05 * largest) : 0;
    // The finest details weigh about a grid's width less in A than the coarsest.
    const double unit = std::abs(typical) / double(std::max(grid.size[0], grid.size[1]));
    weight_ = noise ? threshold_for(*noise) / unit : *options.tv_weight;
    if (!std::isfinite(weight_ * unit)) weight_ = 0;
    threshold_ = weight_ > 0 ? float(weight_ * unit) : 0;
    if (noise) photons_ = noise->photons;
    volumes.assign(z_.get(), x);
  }

  double step() override {
    const double misfit = residual(z_.get(), r_.get());
    A.adjoint(r_.get(), u_.get());
    volumes.combine(z_.get(), 1, z_.get(), rate_, u_.get());
    denoise();
    const double t = 0.5 + std::sqrt(0.25 + t_ * t_);
    const double momentum = (std::exchange(t_, t) - 1) / t;
    volumes.combine(z_.get(), 1 + momentum, u_.get(), -momentum, x);
    volumes.assign(x, u_.get());
    return misfit;
  }

  void describe(SolverReport& report) const override {
    report.weight = weight_;
    if (photons_) report.photons = photons_;
  }

 private:
  /// Chooses λ times the rate. λ is a multiple of the noise in Aᵀ y, which the penalty has to
  /// suppress. The multiple was fitted for the least error on anatomy. A plain object could take
  /// more, but fine vessels could not.
  double threshold_for(const ScanNoise& noise) {
    constexpr double multiple = 0.9;
    A.adjoint(y, u_.get());
    const ObjectMeans means(*this, u_.get(), noise.typical / rate_);
    const ViewSubsets all(A, 1);
    return rate_ * multiple *
           means.noise_in_gradient(all, noise.rays, noise.noise_like_floor(), 0, r_.get(),
                                   u_.get());
  }

  /// The largest eigenvalue of AᵀA, by power iteration from z. The eigenvector is smooth and
  /// positive, so a volume of ones is a good start.
  double largest_eigenvalue() {
    double value = 0;
    for (int k = 0; k < 4; ++k) {
      if (k > 0) A.forward(z_.get(), r_.get());
      A.adjoint(r_.get(), u_.get());
      value = std::sqrt(volumes.square(u_.get()) / volumes.square(z_.get()));
      if (value == 0) break;
      volumes.combine(z_.get(), 1 / value, u_.get(), 0, u_.get());
    }
    return value;
  }

  /// u = argmin ½ ‖u − z‖² + threshold · Σ |∇u|, by projected gradient ascent on the dual problem.
  /// The dual variable starts from its value after the previous call.
  void denoise() {
    constexpr int ascents = 8;
    const AddDivergence primal{u_.get(), z_.get(), field_, threshold_, floor};
    for (int k = 0; k < ascents && threshold_ > 0; ++k) {
      volumes.each(primal);
      volumes.each(AddGradient{field_, u_.get(), 1 / (8 * threshold_)});  // Under 2 / ‖∇‖².
    }
    volumes.each(primal);
  }

  double t_ = 1;
  double rate_ = 0;
  double weight_ = 0;
  std::optional<double> photons_;
  float threshold_ = 0;  ///< λ times the rate.
  Memory z_ = volumes.make(1);
  Memory u_ = volumes.make();
  Memory r_ = views.make();
  std::array<Memory, 3> duals_;
  DualField field_{};
};

}  // namespace

Method chosen_method(const SolverOptions& options) {
  return options.method.value_or(options.relaxation ? Method::sirt : default_method);
}

Index usual_iterations(Method method) {
  return std::array<Index, 5>{100, 10, 20, 100, 10}.at(std::size_t(method));
}

SolverOptions completed(SolverOptions options, Index views) {
  const Method method = chosen_method(options);
  const bool mbir = method == Method::mbir;
  const auto only_for = [](bool given, bool applies, const char* name, const char* methods) {
    if (given && !applies) throw InputError(fmt::format("{} is only for {}", name, methods));
  };
  only_for(options.subsets.has_value(), mbir || method == Method::sart, "--subsets",
           "mbir and sart");
  only_for(options.relaxation.has_value(), method <= Method::sart, "--relaxation", "sirt and sart");
  only_for(options.tv_weight.has_value(), method == Method::tv, "--tv-weight", "tv");
  only_for(options.strength.has_value(), mbir, "--strength", "mbir");
  only_for(options.photons.has_value(), mbir || method == Method::tv, "--photons", "mbir and tv");

  const auto require = [](const auto& value, const char* name, const std::string& rule,
                          auto holds) {
    if (value && !holds(*value)) {
      throw InputError(fmt::format("{} must be {}, not {}", name, rule, *value));
    }
  };
  require(options.iterations, "--iterations", "from 1 to 1000000",
          [](Index n) { return n >= 1 && n <= 1'000'000; });
  require(options.subsets, "--subsets", fmt::format("from 1 to the {} views", views),
          [&](Index n) { return n >= 1 && n <= views; });
  require(options.relaxation, "--relaxation", "between 0 and 2",
          [](double f) { return f > 0 && f < 2; });
  require(options.tv_weight, "--tv-weight", "from 0 to 1e6",
          [](double f) { return f >= 0 && f <= 1e6; });
  require(options.strength, "--strength", "above 0, and 1e6 at most",
          [](double f) { return f > 0 && f <= 1e6; });
  require(options.photons, "--photons", "above 0, and 1e30 at most",
          [](double n) { return n > 0 && n <= 1e30; });

  options.method = method;
  if (mbir) {
    options.strength = options.strength.value_or(1);
    return options;
  }
  options.iterations = options.iterations.value_or(usual_iterations(method));
  options.subsets =
      options.subsets.value_or(method == Method::sart ? std::clamp<Index>(views / 4, 1, 32) : 1);
  options.relaxation = options.relaxation.value_or(1);
  options.nonnegative = options.nonnegative.value_or(false);
  options.start = options.start.value_or(Start::zero);
  return options;
}

Index solver_floats(const SolverOptions& options, const System& A) {
  const Index voxels = A.grid.voxels();
  const Index pixels = A.detector.pixels();
  const Index views = std::ssize(A.views);
  if (options.method == Method::mbir) return mbir_floats(options, A);
  if (options.method == Method::tv) {
    const Index tuning = options.tv_weight ? 0 : ObjectMeans::floats(A.grid) + ScanNoise::floats(A);
    return 5 * voxels + pixels * views + tuning;
  }
  if (options.method == Method::cgls) {
    return (2 + Index{*options.nonnegative} + Index{A.preconditioned}) * voxels +
           2 * pixels * views;
  }
  return 2 * voxels + pixels * (views + divide_up(views, options.subsets.value_or(1)));
}

std::unique_ptr<Solver> make_solver(const LinearProblem& problem, const SolverOptions& options) {
  if (options.method == Method::mbir) return make_mbir(problem, options);
  if (options.method == Method::tv) return std::make_unique<TotalVariation>(problem, options);
  if (options.method == Method::cgls) return std::make_unique<Cgls>(problem, options);
  return std::make_unique<OrderedSubsets>(problem, options);
}

}  // namespace conebeam
