#include "calibrate/balls/shadows.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>

#include "calibrate/sampling.hpp"
#include "conebeam/error.hpp"
#include "run/budget.hpp"
#include "support/cancel.hpp"
#include "support/host.hpp"

namespace conebeam::balls {
namespace {

using calibration::quantile;

constexpr double binned_radius = 10;  ///< Views are binned until the balls' radius is at most this.
constexpr Index most_shadows = 1000;  ///< The most in one view.

/// A Gaussian blur, with the pixels at the edges repeated.
Image blurred(Image image, double sigma) {
  const Index half = Index(std::ceil(3 * sigma));
  std::vector<float> taps(2 * half + 1);
  for (Index k = -half; k <= half; ++k) {
    taps[k + half] = float(std::exp(-0.5 * double(k * k) / (sigma * sigma)) /
                           (sigma * std::sqrt(2 * std::numbers::pi)));
  }
  const auto [columns, rows] = image.size;
  std::vector<float> result(image.pixels.size());
  std::vector<float> line(columns + 2 * half);
  for (Index row = 0; row < rows; ++row) {
    std::ranges::fill(line, 0.0F);
    for (Index k = -half; k <= half; ++k) {
      const float* in = &image.pixels[std::clamp<Index>(row + k, 0, rows - 1) * columns];
      for (Index x = 0; x < columns; ++x) line[half + x] += taps[k + half] * in[x];
    }
    std::fill_n(line.begin(), half, line[half]);
    std::fill_n(line.rbegin(), half, line[half + columns - 1]);
    for (Index k = 0; k <= 2 * half; ++k) {
      for (Index x = 0; x < columns; ++x) result[row * columns + x] += taps[k] * line[x + k];
    }
  }
  image.pixels = std::move(result);
  return image;
}

/// Finds candidate shadows of about the given radius, strongest first.
///
/// They are the peaks of the lesser of the blurred image's two principal curvatures (Lindeberg,
/// 1998). A ball curves both ways, but an edge or a wall of the phantom's body only one way.
std::vector<Shadow> find_blobs(const Image& image, double radius, double least_height, Index most) {
  const double sigma = std::max(0.5 * radius, 1.0);
  const Image smooth = blurred(image, sigma);
  const auto [columns, rows] = image.size;
  // The shadow of a ball of height h curves by about h / r² at its top.
  const auto to_height = float(radius * radius);
  Image heights{image.size, std::vector<float>(image.pixels.size())};
  std::vector<float> noise{0.0F};
  for (Index y = 1; y + 1 < rows; ++y) {
    for (Index x = 1; x + 1 < columns; ++x) {
      const float xx = 2 * smooth.at(x, y) - smooth.at(x - 1, y) - smooth.at(x + 1, y);
      const float yy = 2 * smooth.at(x, y) - smooth.at(x, y - 1) - smooth.at(x, y + 1);
      const float xy = (smooth.at(x + 1, y + 1) - smooth.at(x + 1, y - 1) -
                        smooth.at(x - 1, y + 1) + smooth.at(x - 1, y - 1)) /
                       2;
      heights.pixels[y * columns + x] =
          to_height * (xx + yy - std::sqrt((xx - yy) * (xx - yy) + xy * xy)) / 2;
    }
    for (Index x = y % 16; x < columns; x += 16) noise.push_back(std::abs(heights.at(x, y)));
  }
  const double threshold = std::max({5.0 * quantile(noise, 0.5), least_height, 1e-4});

  std::vector<std::pair<float, Pixel>> peaks;
  for (Index y = 1; y + 1 < rows; ++y) {
    for (Index x = 1; x + 1 < columns; ++x) {
      const float height = heights.at(x, y);
      bool is_peak = height > threshold;
      for (Index k = 0; k < 9 && is_peak; ++k) {
        is_peak = height >= heights.at(x + k % 3 - 1, y + k / 3 - 1);
      }
      if (is_peak) peaks.emplace_back(height, Pixel(double(x), double(y)));
    }
  }
  std::ranges::sort(peaks, std::greater{}, &std::pair<float, Pixel>::first);
  std::vector<Shadow> blobs;
  for (const auto& peak : peaks) {
    const auto is_near = [&](const Shadow& s) { return (s.center - peak.second).norm() < radius; };
    if (std::ranges::none_of(blobs, is_near)) blobs.push_back({peak.second, radius});
    if (std::ssize(blobs) == most) break;
  }
  return blobs;
}

bool are_neighbours(const Shadow& a, const Shadow& b) {
  return (a.center - b.center).norm() < a.reach() + 1.2 * b.radius + 2;
}

/// Fits a shadow until the size of its patch suits its radius. Returns nothing unless it has the
/// shape of a ball, and about the expected radius.
std::optional<Shadow> fit_ball(const Image& image, const View& view, Shadow shadow, double radius,
                               std::span<const Shadow> others = {}) {
  for (int attempt = 0; attempt < 4; ++attempt) {
    const std::optional<Shadow> fit = fit_shadow(image, view, shadow, others);
    if (!fit || fit->radius < 0.4 * radius || fit->radius > 3 * radius) break;
    if (std::abs(std::log(fit->reach() / shadow.reach())) < 0.12) {
      return fit->height() > 7 * fit->misfit ? fit : std::nullopt;
    }
    shadow = *fit;
  }
  return {};
}

/// Finds and fits the shadows in one image. Each shadow is subtracted once it is fitted. Those with
/// neighbours are then put back and fitted again, one at a time, which separates shadows that touch
/// or overlap in part.
std::vector<Shadow> shadows_in(Image image, const View& view, double radius, double least_height,
                               Index most) {
  const std::vector<Shadow> blobs = find_blobs(image, radius, least_height, most);
  image = blurred(std::move(image), fitting_blur);
  std::vector<Shadow> shadows;
  for (auto blob = blobs.begin(); blob != blobs.end(); ++blob) {
    std::vector<Shadow> pending;
    std::copy_if(blob + 1, blobs.end(), std::back_inserter(pending),
                 [&](const Shadow& other) { return are_neighbours(*blob, other); });
    const std::optional<Shadow> shadow = fit_ball(image, view, *blob, radius, pending);
    if (!shadow || shadow->height() < least_height) continue;
    add_shadow(image, view, shadows.emplace_back(*shadow), -1);
  }
  std::vector<bool> settled(shadows.size());
  for (int sweep = 0; sweep < 4; ++sweep) {
    for (std::size_t i = 0; i < shadows.size(); ++i) {
      Shadow& shadow = shadows[i];
      const auto is_near = [&](const Shadow& other) { return are_neighbours(shadow, other); };
      if (settled[i] || std::ranges::count_if(blobs, is_near) < 2) continue;
      add_shadow(image, view, shadow, 1);
      const Shadow again = fit_ball(image, view, shadow, radius).value_or(shadow);
      settled[i] = (again.center - shadow.center).norm() < 0.005;
      shadow = again;
      add_shadow(image, view, shadow, -1);
    }
  }
  std::erase_if(shadows,
                [&](const Shadow& s) { return !is_inside(s.center, image.size, s.radius); });
  return shadows;
}

/// Finds the shadows in views that are binned by some factor, as many at once as the memory holds.
class ShadowSearch {
 public:
  ShadowSearch(const Scan& scan, Index bin, const CalibrationLimits& limits)
      : whole_(scan.geometry), binned_(binned(scan, bin, bin)), bin_(double(bin)) {
    const SourceLayout layout = binned_.projections->layout();
    // A thread holds the flat's tables and two copies of a view while it reads, and four copies
    // afterwards.
    const Index per_thread =
        layout.working_bytes + 5 * layout.detector.pixels() * Index{sizeof(float)};
    const Index held = 2 * layout.held_bytes;
    const Index memory = Budgets{.host = limits.memory}.host_limit(held + per_thread);
    threads_ = int(std::min<Index>((memory - held) / per_thread, thread_count(limits.threads)));
  }

  [[nodiscard]] int threads() const { return threads_; }

  /// `radius` and the returned shadows are in pixels of the unbinned views.
  [[nodiscard]] Shadows in_views(std::span<const Index> views, double radius, double least_height,
                                 Index most) const {
    Shadows shadows(views.size());
    calibration::run_within({.threads = threads_}, [&] {
      tbb::parallel_for(std::size_t{0}, views.size(), [&](std::size_t i) {
        check_cancelled();
        const View& view = binned_.geometry.views()[views[i]];
        Image image{binned_.geometry.detector(),
                    calibration::read_line_integrals(binned_, views.subspan(i, 1), {.threads = 1})};
        shadows[i] = shadows_in(std::move(image), view, radius / bin_, least_height, most);
        for (Shadow& shadow : shadows[i]) {
          shadow.center = project(whole_.views()[views[i]].matrix(),
                                  view.pixel(shadow.center.x(), shadow.center.y()));
          shadow.radius *= bin_;
          shadow.error *= bin_;
        }
      });
    });
    return shadows;
  }

 private:
  const Geometry& whole_;
  Scan binned_;
  double bin_;
  int threads_ = 1;
};

/// Searches a few views at every scale, and returns the shadow whose size is the most common.
/// Strong and wide shadows count for more than specks. Shadows that stay in one place, as faulty
/// pixels do, count for little.
Shadow typical_shadow(const Scan& scan, const CalibrationLimits& limits) {
  const Index side = std::min(scan.geometry.detector().columns, scan.geometry.detector().rows);
  const std::vector<Index> views = spread_indices(scan.geometry.view_count(), 5);
  std::vector<Shadow> found;
  for (Index bin = 1; bin == 1 || 32 * bin <= side; bin *= 2) {
    const ShadowSearch search(scan, bin, limits);
    for (const auto& shadows : search.in_views(views, 3.0 * double(bin), 0, 24)) {
      found.insert(found.end(), shadows.begin(), shadows.end());
    }
  }
  // A shadow wider than a fifth of the detector is that of a round body that holds the balls.
  std::erase_if(found, [&](const Shadow& shadow) { return 10 * shadow.radius > double(side); });
  std::vector<double> weights;
  for (const Shadow& shadow : found) {
    const auto is_here = [&](const Shadow& other) {
      return (other.center - shadow.center).norm() < 0.5;
    };
    const bool stands_still = std::ranges::count_if(found, is_here) >= std::ssize(views) - 1;
    weights.push_back(shadow.height() * std::sqrt(shadow.radius) * (stands_still ? 1e-3 : 1));
  }
  const auto support = [&](const Shadow& shadow) {
    double sum = 0;
    for (std::size_t i = 0; i < found.size(); ++i) {
      const Shadow& other = found[i];
      const double unlike = std::abs(std::log(other.radius / shadow.radius)) +
                            std::abs(std::log(other.height() / shadow.height()));
      sum += weights[i] * robust_weight(unlike, 0.3);
    }
    return sum;
  };
  if (found.size() < 2) {
    throw InputError(
        "no balls were found. They must be round, at least 3 pixels wide, at most a fifth of the "
        "detector, and denser than what surrounds them. If the images are intensities in floating "
        "point, give --i0 or --flat");
  }
  return std::ranges::max(found, {}, support);
}

}  // namespace

Image read_for_fitting(const Scan& scan, Index view) {
  return blurred({scan.geometry.detector(),
                  calibration::read_line_integrals(binned(scan, 1, 1), {&view, 1}, {.threads = 1})},
                 fitting_blur);
}

Shadows find_shadows(const Scan& scan, const CalibrationLimits& limits, const Progress& progress) {
  const Shadow typical = typical_shadow(scan, limits);
  const ShadowSearch search(scan, Index(std::ceil(typical.radius / binned_radius)), limits);
  const Index count = scan.geometry.view_count();
  const std::vector<Index> views = spread_indices(count, count);
  const Index batch = 8 * Index{search.threads()};
  Shadows shadows;
  for (Index first = 0; first < count; first += batch) {
    if (progress && !progress(double(first) / double(count))) throw Cancelled();
    const auto some = std::span(views).subspan(first, std::min(batch, count - first));
    std::ranges::move(search.in_views(some, typical.radius, 0.1 * typical.height(), most_shadows),
                      std::back_inserter(shadows));
  }
  return shadows;
}

}  // namespace conebeam::balls
