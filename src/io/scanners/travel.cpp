#include "io/scanners/travel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "geometry/angles.hpp"

namespace conebeam::scanners {
namespace {

std::vector<double> less_their_mean(std::span<const double> values) {
  const double mean = std::reduce(values.begin(), values.end()) / double(values.size());
  std::vector<double> centred(values.begin(), values.end());
  for (double& value : centred) value -= mean;
  return centred;
}

}  // namespace

Travel travel_through(std::string subject, std::span<const double> angles,
                      std::span<const double> positions, double tolerance) {
  // Fit position against angle by least squares: slope = Σ x y / Σ x², with x and y centred.
  const std::vector<double> x = less_their_mean(unwrapped(angles));
  const std::vector<double> y = less_their_mean(positions);
  const double spread = std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
  const double slope =
      spread > 0 ? std::inner_product(x.begin(), x.end(), y.begin(), 0.0) / spread : 0;
  double worst = 0;
  for (std::size_t k = 0; k < x.size(); ++k) worst = std::max(worst, std::abs(y[k] - slope * x[k]));
  if (worst <= tolerance && std::isfinite(slope))
    return {std::move(subject), 360 * std::abs(slope)};
  return {
      .subject = std::move(subject),
      .obstacle = fmt::format(
          "it strays by {:.3g} mm from a helix, and scans in several parts are not read", worst)};
}

}  // namespace conebeam::scanners
