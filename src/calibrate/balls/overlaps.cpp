#include "calibrate/balls/overlaps.hpp"

#include <Eigen/Cholesky>
#include <set>

#include "calibrate/balls/profile.hpp"

namespace conebeam::balls {
namespace {

constexpr double margin = 3;  ///< The pixels of background that a fit reads around each shadow.
constexpr std::size_t largest_group = 12;

/// The shift, in whole pixels, at which the predicted shadows stand highest above their
/// surroundings.
Pixel best_shift(const Image& image, std::span<const Match> predicted, double widest) {
  const auto at = [&](const Pixel& place) {
    return image.at(std::clamp<Index>(std::lround(place.x()), 0, image.size.columns - 1),
                    std::clamp<Index>(std::lround(place.y()), 0, image.size.rows - 1));
  };
  Pixel best = Pixel::Zero();
  double highest = 0;
  const auto reach = Index(widest);
  for (Index y = -reach; y <= reach; ++y) {
    for (Index x = -reach; x <= reach; ++x) {
      const Pixel shift{double(x), double(y)};
      double height = 0;
      for (const Match& ball : predicted) {
        const Pixel center = ball.center + shift;
        for (const Pixel& out : {Pixel(ball.radius + 1, 0), Pixel(0, ball.radius + 1)}) {
          height += 2 * at(center) - at(center + out) - at(center - out);
        }
      }
      if (height <= highest) continue;
      highest = height;
      best = shift;
    }
  }
  return best;
}

/// Removes from `shadows` the last one and all that are joined to it by a chain of neighbours, and
/// returns them.
std::vector<Match> take_group(std::vector<Match>& shadows) {
  std::vector<Match> group{shadows.back()};
  shadows.pop_back();
  for (std::size_t i = 0; i < group.size(); ++i) {
    const Match member = group[i];
    const auto near = std::ranges::partition(shadows, [&](const Match& other) {
      return (other.center - member.center).norm() > other.radius + member.radius + margin + 1;
    });
    group.insert(group.end(), near.begin(), near.end());
    shadows.erase(near.begin(), near.end());
  }
  return group;
}

/// Fits a group of overlapping shadows together. The shadows add up to the length L of metal on
/// each ray. The image is modelled as a L + b L² plus a planar background, where b accounts for
/// beam hardening. The balls share their softness, and one factor on their radii.
class GroupFit {
 public:
  GroupFit(const Image& image, const View& view, std::vector<Match> group)
      : image_(image),
        group_(std::move(group)),
        values_(Eigen::VectorXd::Zero(centers + 2 * std::ssize(group_))) {
    values_[scale] = 1;
    values_[softness] = 0.4;
    for (const Match& ball : group_) {
      planes_.emplace_back(view, ball.center);
      planes_.back().for_pixels(image.size, ball.radius + margin,
                                [&](Index x, Index y, const Pixel&) { pixels_.emplace(x, y); });
    }
  }

  /// Runs Levenberg-Marquardt steps. Returns no matches if the fit diverges.
  std::vector<Match> run() && {
    constexpr int most_steps = 25;
    for (int count = 0; count < most_steps; ++count) {
      const Eigen::VectorXd change = step(count < 8 ? 0.1 : 1e-3);
      const double move = change.tail(change.size() - centers).cwiseAbs().maxCoeff();
      values_ += change * std::min(1.0, 0.3 * group_.front().radius / move);
      values_[scale] = std::clamp(values_[scale], 0.7, 1.4);
      values_[softness] = std::clamp(values_[softness], 0.15, 1.0);
      if (count > 8 && move < 2e-3) break;
    }
    step(1e-6);
    if (!(2 * values_[linear] * group_.front().radius > 7 * misfit_)) return {};
    for (Index i = 0; i < std::ssize(group_); ++i) {
      double variance = 0;
      for (const Index term : {centers + 2 * i, centers + 2 * i + 1}) {
        variance += solver_.solve(Eigen::VectorXd::Unit(values_.size(), term))[term] / 2;
      }
      group_[i].center = planes_[i].pixel_of(center_of(i));
      group_[i].error = center_error(misfit_, variance);
    }
    return std::move(group_);
  }

 private:
  /// The indices of the unknowns. Each ball's centre, in its own FacingPlane, comes after these.
  enum Term : Index { linear, quadratic, scale, softness, level, by_column, by_row, centers };

  [[nodiscard]] Pixel center_of(Index ball) const { return values_.segment<2>(centers + 2 * ball); }

  /// The model's value at a pixel, and its derivatives.
  double model_at(const Pixel& pixel, Eigen::VectorXd& gradient) const {
    gradient.setZero();
    double length = 0;
    for (Index i = 0; i < std::ssize(group_); ++i) {
      const double radius = group_[i].radius;
      const ProfilePoint point = profile_at(
          {.radius = values_[scale] * radius, .linear = 2 * radius, .softness = values_[softness]},
          planes_[i].place_of(pixel.x(), pixel.y()) - center_of(i));
      length += point.value;
      gradient.segment<2>(centers + 2 * i) << point.gradient[0], point.gradient[1];
      gradient[scale] += radius * point.gradient[2];
      gradient[softness] += point.gradient[3];
    }
    gradient *= values_[linear] + 2 * values_[quadratic] * length;
    gradient.head<2>() << length, length * length;
    gradient.segment<3>(level) << 1, pixel - group_.front().center;
    return gradient.head<2>().dot(values_.head<2>()) +
           gradient.segment<3>(level).dot(values_.segment<3>(level));
  }

  Eigen::VectorXd step(double damping) {
    const Index size = values_.size();
    Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(size, size);
    Eigen::VectorXd right = Eigen::VectorXd::Zero(size);
    Eigen::VectorXd gradient(size);
    double squares = 0;
    for (const auto& [x, y] : pixels_) {
      const double residual = image_.at(x, y) - model_at({double(x), double(y)}, gradient);
      normal += gradient.lazyProduct(gradient.transpose());
      right += residual * gradient;
      squares += residual * residual;
    }
    misfit_ = std::sqrt(squares / double(std::ssize(pixels_) - size));
    normal.diagonal() = (1 + damping) * normal.diagonal().array() + 1e-9;
    return solver_.compute(normal).solve(right);
  }

  const Image& image_;
  std::vector<Match> group_;
  std::vector<FacingPlane> planes_;
  std::set<std::pair<Index, Index>> pixels_;
  Eigen::VectorXd values_;
  Eigen::LDLT<Eigen::MatrixXd> solver_;  ///< It holds the last step's normal equations.
  double misfit_ = 0;
};

}  // namespace

std::vector<Match> separate_overlaps(const Image& image, const View& view,
                                     std::span<const Ball> balls, double widest_shift) {
  std::vector<Match> predicted;
  predicted.reserve(balls.size());
  for (Index i = 0; i < std::ssize(balls); ++i) {
    predicted.push_back(
        {.ball = i,
         .center = project(view.matrix(), balls[i].center),
         .radius = 0.5 * balls[i].diameter / pixel_width_at(view, balls[i].center)});
  }
  const auto is_cut = [&](const Match& m) { return !is_inside(m.center, image.size, m.radius); };
  std::erase_if(predicted,
                [&](const Match& m) { return !is_inside(m.center, image.size, -m.radius); });
  const Pixel shift = best_shift(image, predicted, widest_shift);
  for (Match& ball : predicted) ball.center += shift;

  std::vector<Match> separated;
  while (!predicted.empty()) {
    std::vector<Match> group = take_group(predicted);
    if (group.size() < 2 || group.size() > largest_group || std::ranges::any_of(group, is_cut))
      continue;
    std::ranges::copy(GroupFit(image, view, std::move(group)).run(), std::back_inserter(separated));
  }
  return separated;
}

}  // namespace conebeam::balls
