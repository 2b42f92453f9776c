#include "calibrate/balls/labelling.hpp"

#include <Eigen/SVD>
#include <algorithm>
#include <set>
#include <tuple>

#include "calibrate/sampling.hpp"
#include "geometry/eigen.hpp"
#include "support/cancel.hpp"

namespace conebeam::balls {
namespace {

/// Errors in the nominal distances may scale the found balls' pattern up or down by this factor.
constexpr double widest_scale = 1.3;

Vec3 mean_of(std::span<const Vec3> points) {
  Vec3 mean;
  for (const Vec3 point : points) mean = mean + point / double(points.size());
  return mean;
}

Eigen::Matrix3d covariance_of(std::span<const Vec3> a, std::span<const Vec3> b) {
  const Vec3 mean_a = mean_of(a);
  const Vec3 mean_b = mean_of(b);
  Eigen::Matrix3d sum = Eigen::Matrix3d::Zero();
  for (std::size_t i = 0; i < a.size(); ++i) {
    sum += to_eigen(a[i] - mean_a) * to_eigen(b[i] - mean_b).transpose();
  }
  return sum / double(a.size());
}

/// The least-squares similarity between pairs of points (Umeyama, 1991).
Similarity fit_similarity(std::span<const Vec3> from, std::span<const Vec3> to, bool mirrored) {
  const Eigen::JacobiSVD<Eigen::Matrix3d> svd(covariance_of(to, from),
                                              Eigen::ComputeFullU | Eigen::ComputeFullV);
  const bool flips = svd.matrixU().determinant() * svd.matrixV().determinant() < 0;
  const Eigen::Vector3d signs(1, 1, flips == mirrored ? 1 : -1);
  Similarity fit{svd.matrixU() * signs.asDiagonal() * svd.matrixV().transpose(),
                 svd.singularValues().dot(signs) / covariance_of(from, from).trace()};
  fit.shift = to_eigen(mean_of(to) - fit(mean_of(from)));
  return fit;
}

/// Tries triangles of found balls against every triangle of known ones that has their shape.
class LabelSearch {
 public:
  LabelSearch(std::span<const Ball> found, std::span<const Ball> known)
      : found_(found),
        known_(known),
        tolerance_(std::min(0.4 * median_spacing(centers_of(known)),
                            0.1 * principal_spread(centers_of(known)).norm())),
        needed_(std::max<Index>(fewest_balls,
                                2 * std::min(std::ssize(found), std::ssize(known)) / 3)) {}

  std::vector<Labelling> run() && {
    // Several triangles are tried, because a found ball may be false, or missing from the list.
    for (const Index first : spread_indices(std::ssize(found_), 8))
      try_triangle(triangle_at(first));
    Index most = 0;
    for (const Labelling& labelling : results_) most = std::max(most, labelling.count);
    std::erase_if(results_, [&](const Labelling& l) { return l.count < most - most / 8; });
    std::ranges::sort(results_, {}, [&](const Labelling& l) {
      double travel = 0;
      for (const Ball& ball : found_) travel += norm(l.to_known(ball.center) - ball.center);
      return std::tuple(-l.count, l.to_known.is_mirrored(), travel);
    });
    return std::move(results_);
  }

 private:
  using Triangle = std::array<Vec3, 3>;

  /// A wide triangle of found balls, whose corners determine the rotation well. Every second or
  /// every third ball is skipped, so that the triangles do not all share the outermost balls.
  [[nodiscard]] Triangle triangle_at(Index first) const {
    std::vector<Vec3> others;
    const Index skipped = 2 + first % 2;
    for (Index i = 1; i < std::ssize(found_); ++i) {
      if (i % skipped != 0) others.push_back(found_[(first + i) % std::ssize(found_)].center);
    }
    const Vec3 a = found_[first].center;
    const Vec3 b = std::ranges::max(others, {}, [&](Vec3 p) { return norm(p - a); });
    return {a, b, std::ranges::max(others, {}, [&](Vec3 p) { return norm(cross(p - a, b - a)); })};
  }

  void try_triangle(const Triangle& from) {
    for (const Ball& a : known_) {
      check_cancelled();
      for (const Ball& b : known_) {
        const double scale = norm(b.center - a.center) / norm(from[1] - from[0]);
        if (scale > widest_scale || scale < 1 / widest_scale) continue;
        const auto fits = [&](Vec3 side, Vec3 found_side) {
          return std::abs(norm(side) - scale * norm(found_side)) < tolerance_;
        };
        for (const Ball& c : known_) {
          if (!fits(c.center - a.center, from[2] - from[0])) continue;
          if (!fits(c.center - b.center, from[2] - from[1])) continue;
          const Triangle to{a.center, b.center, c.center};
          for (const bool mirrored : {false, true})
            try_similarity(fit_similarity(from, to, mirrored));
        }
      }
    }
  }

  /// The known ball that lies at a point, or -1.
  [[nodiscard]] Index label_at(Vec3 point, double tolerance) const {
    const auto nearest = std::ranges::min_element(known_, {}, [&](const Ball& ball) {
      return dot(ball.center - point, ball.center - point);
    });
    return norm(nearest->center - point) < tolerance ? nearest - known_.begin() : -1;
  }

  /// Improves a similarity by iterating closest points, and keeps it if it matches enough balls.
  void try_similarity(const Similarity& similarity) {
    Labelling labelling{similarity, std::vector<Index>(found_.size())};
    for (const double slack : {1.5, 1.0, 1.0}) {
      std::vector<Vec3> from;
      std::vector<Vec3> to;
      for (Index i = 0; i < std::ssize(found_); ++i) {
        const Index label = label_at(labelling.to_known(found_[i].center), slack * tolerance_);
        labelling.labels[i] = label;
        if (label >= 0) {
          from.push_back(found_[i].center);
          to.push_back(known_[label].center);
        }
        const Index misses = i + 1 - std::ssize(from);
        if (misses > std::ssize(found_) - needed_) return;
      }
      if (tried_.contains(labelling.labels)) return;
      labelling.to_known = fit_similarity(from, to, similarity.is_mirrored());
      labelling.count = std::ssize(from);
    }
    tried_.insert(labelling.labels);
    labelling.count -= wrong_sizes(labelling.labels);
    if (labelling.count >= needed_) results_.push_back(std::move(labelling));
  }

  /// Counts the labelled balls whose size disagrees with the list. Some phantoms identify their
  /// balls by a code of large and small ones. Only the ratios of the sizes are compared.
  [[nodiscard]] Index wrong_sizes(const std::vector<Index>& labels) const {
    std::vector<double> ratios;
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (labels[i] < 0 || known_[labels[i]].diameter == 0) continue;
      ratios.push_back(std::log(found_[i].diameter / known_[labels[i]].diameter));
    }
    if (ratios.empty()) return 0;
    const double usual = calibration::quantile(ratios, 0.5);
    return std::ranges::count_if(ratios, [&](double r) { return std::abs(r - usual) > 0.25; });
  }

  std::span<const Ball> found_;
  std::span<const Ball> known_;
  double tolerance_;  ///< In mm.
  Index needed_;      ///< The fewest labels that cannot match by chance.
  std::set<std::vector<Index>> tried_;
  std::vector<Labelling> results_;
};

}  // namespace

Vec3 Similarity::operator()(Vec3 point) const {
  return to_vec3(scale * rotation * to_eigen(point) + shift);
}

View Similarity::operator()(const View& view) const {
  const auto turned = [&](Vec3 v) { return to_vec3(rotation * to_eigen(v)); };
  const Vec3 source = (*this)(view.source);
  return {.source = source,
          .first_pixel = source + turned(view.ray(0, 0)),
          .column_step = turned(view.column_step),
          .row_step = turned(view.row_step)};
}

bool Similarity::is_mirrored() const { return rotation.determinant() < 0; }

Eigen::Vector3d principal_spread(std::span<const Vec3> points) {
  return Eigen::JacobiSVD<Eigen::Matrix3d>(covariance_of(points, points))
      .singularValues()
      .cwiseSqrt();
}

std::vector<Labelling> label_balls(std::span<const Ball> found, std::span<const Ball> known) {
  if (std::ssize(found) < fewest_balls) return {};
  return LabelSearch(found, known).run();
}

}  // namespace conebeam::balls
