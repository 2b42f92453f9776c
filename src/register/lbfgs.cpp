#include "register/lbfgs.hpp"

#include <deque>
#include <vector>

namespace conebeam {
namespace {

/// An estimate of the inverse Hessian, from the last few steps and the changes of gradient that
/// they made (Nocedal, Math. Comp. 35, 773, 1980).
class InverseHessian {
 public:
  explicit InverseHessian(const Space& space) : space_(space) {}

  [[nodiscard]] bool empty() const { return pairs_.empty(); }
  void clear() { pairs_.clear(); }

  /// Records a step, unless the cost does not curve upwards along it. Such a step would leave the
  /// estimate indefinite.
  void add(const float* x, const float* next_x, const float* gradient, const float* next_gradient) {
    Pair pair{space_.make(), space_.make()};
    space_.combine(pair.step.get(), 1, next_x, -1, x);
    space_.combine(pair.change.get(), 1, next_gradient, -1, gradient);
    pair.curvature = space_.dot(pair.step.get(), pair.change.get());
    if (!(pair.curvature > 0)) return;
    scale_ = pair.curvature / space_.square(pair.change.get());
    pairs_.push_front(std::move(pair));
    if (std::ssize(pairs_) > lbfgs_history) pairs_.pop_back();
  }

  /// Multiplies v by the estimate, with the two-loop recursion.
  void apply(float* v) const {
    std::vector<double> alphas;
    for (const Pair& pair : pairs_) {
      alphas.push_back(space_.dot(pair.step.get(), v) / pair.curvature);
      space_.combine(v, 1, v, -alphas.back(), pair.change.get());
    }
    space_.combine(v, scale_, v, 0, v);
    for (std::size_t k = pairs_.size(); k-- > 0;) {
      const double beta = space_.dot(pairs_[k].change.get(), v) / pairs_[k].curvature;
      space_.combine(v, 1, v, alphas[k] - beta, pairs_[k].step.get());
    }
  }

 private:
  struct Pair {
    Memory step;
    Memory change;
    double curvature = 0;
  };

  const Space& space_;
  std::deque<Pair> pairs_;
  double scale_ = 1;
};

}  // namespace

Index minimise(const Space& space, float* x, const Cost& cost, const LbfgsOptions& options) {
  Memory gradient = space.make();
  Memory next_gradient = space.make();
  const Memory next_x = space.make();
  const Memory uphill = space.make();
  InverseHessian inverse_hessian(space);
  std::vector<double> costs{cost(x, gradient.get())};
  Index evaluations = 1;
  const double move = options.first_move * std::sqrt(double(space.size()));
  while (std::ssize(costs) <= options.iterations) {
    space.assign(uphill.get(), gradient.get());
    if (!inverse_hessian.empty()) inverse_hessian.apply(uphill.get());
    const double slope = space.dot(uphill.get(), gradient.get());
    if (!(slope > 0)) break;
    // The step is limited so that it does not jump to another local minimum.
    const double length = std::sqrt(space.square(uphill.get()));
    double rate = inverse_hessian.empty() ? move / length : std::min(1.0, 4 * move / length);

    bool better = false;
    double next_cost = 0;
    for (int trial = 0; trial < 6 && !better; ++trial, ++evaluations) {
      space.combine(next_x.get(), 1, x, -rate, uphill.get());
      next_cost = cost(next_x.get(), next_gradient.get());
      const double gain = costs.back() - next_cost;
      better = gain > 1e-4 * rate * slope;
      // Backtrack to the minimum of the parabola through the two costs and the first slope.
      rate *= std::fmin(std::fmax(0.5 * rate * slope / (rate * slope - gain), 0.1), 0.5);
    }
    if (!better && inverse_hessian.empty()) break;
    if (!better) {
      inverse_hessian.clear();
      continue;
    }
    inverse_hessian.add(x, next_x.get(), gradient.get(), next_gradient.get());
    space.assign(x, next_x.get());
    std::swap(gradient, next_gradient);
    costs.push_back(next_cost);
    if (costs.size() > 5 && costs.end()[-6] - next_cost < options.tolerance) break;
  }
  return evaluations;
}

}  // namespace conebeam
