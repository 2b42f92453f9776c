#include "calibrate/cupping.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "calibrate/slice_regions.hpp"

namespace conebeam::cupping {
namespace {

template <class Measure>
double quantile_over(const Cells& cells, double fraction, const Measure& measure) {
  std::vector<std::pair<double, double>> items;
  items.reserve(cells.size());
  for (const Cell& cell : cells) items.emplace_back(measure(cell), cell.voxels);
  return weighted_quantile(std::move(items), fraction);
}

Mix mean_of(const Cells& cells) {
  Mix mean{};
  double total = 0;
  for (const Cell& cell : cells) {
    total += cell.robust_weight * cell.voxels;
    for (int k = 0; k < curves; ++k) mean[k] += cell.robust_weight * cell.voxels * cell.values[k];
  }
  for (double& value : mean) value /= total;
  return mean;
}

/// Minimises the variance of Σ aₖ fₖ / mean(fₖ), where the fₖ are the slices. The shares aₖ are
/// never negative, and add up to 1 so that the mean is preserved. Each step of the coordinate
/// descent moves weight from one share to another.
Mix least_variance(const Cells& cells, const Mix& mean) {
  // The identity's share is the curve's slope at 0. Metal in a soft beam would be flattest with a
  // slope of zero or less, but such a curve would erase thin walls, so the share has a minimum.
  constexpr Mix least{0.05};
  std::array<Mix, curves> products{};
  for (const Cell& cell : cells) {
    Mix g{};
    for (int k = 0; k < curves; ++k) g[k] = mean[k] > 0 ? cell.values[k] / mean[k] - 1 : 0;
    for (int j = 0; j < curves; ++j) {
      for (int k = 0; k < curves; ++k)
        products[j][k] += cell.robust_weight * cell.voxels * g[j] * g[k];
    }
  }
  Mix shares{1};
  for (int sweep = 0; sweep < 2000; ++sweep) {
    for (int from = 0; from < curves; ++from) {
      for (int to = from + 1; to < curves; ++to) {
        const double curvature = products[from][from] - 2 * products[from][to] + products[to][to];
        if (!(curvature > 0 && mean[from] > 0 && mean[to] > 0)) continue;
        const double best =
            (mixed(shares, products[from]) - mixed(shares, products[to])) / curvature;
        const double step = std::min(std::max(best, -shares[to]), shares[from] - least[from]);
        shares[from] -= step;
        shares[to] += step;
      }
    }
  }
  for (int k = 1; k < curves; ++k) shares[k] = shares[k] > 0 ? shares[k] * mean[0] / mean[k] : 0;
  return shares;
}

/// Fits the mix to the main material by iteratively reweighted least squares with Tukey's biweight,
/// so that a porous patch or an inclusion does not bend the curve.
Fit fit_material(Cells& cells) {
  Fit fit;
  double level = 0;
  const auto residual = [&](const Cell& cell) { return mixed(fit.mix, cell.values) / level - 1; };
  double spread = 0;
  for (int pass = 0; pass < 8; ++pass) {
    const Mix mean = mean_of(cells);
    fit.mix = least_variance(cells, mean);
    level = mean[0];
    // 1.48 times the median deviation is the standard deviation of normal noise.
    spread = 1.48 * quantile_over(cells, 0.5, [&](auto& cell) { return std::abs(residual(cell)); });
    const double limit = 4 * std::max(spread, 0.002);
    for (Cell& cell : cells) {
      cell.robust_weight = std::pow(std::max(1 - std::pow(residual(cell) / limit, 2), 0.0), 2);
    }
  }

  const auto change = [&](const Cell& cell) { return residual(cell) + 1 - cell.values[0] / level; };
  fit.cupping = quantile_over(cells, 0.97, change) - quantile_over(cells, 0.03, change);

  // Neighbouring cells share a pattern but not their noise, so their covariance estimates the
  // pattern's variance.
  double voxels = 0;
  double squares = 0;
  double outlier_voxels = 0;
  double covariance = 0;
  double weights = 0;
  double pairs = 0;
  std::vector<std::pair<double, double>> second_differences;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const Cell& cell = cells[i];
    voxels += cell.voxels;
    squares += cell.voxels * change(cell) * change(cell);
    if (cell.robust_weight == 0) outlier_voxels += cell.voxels;
    if (i == 0 || cells[i - 1].place + 1 != cell.place) continue;
    const Cell& left = cells[i - 1];
    if (i > 1 && cells[i - 2].place + 2 == cell.place) {
      second_differences.emplace_back(
          std::abs(residual(cell) - 2 * residual(left) + residual(cells[i - 2])), 1);
    }
    if (cell.robust_weight == 0 || left.robust_weight == 0) continue;
    const double weight = std::min(cell.voxels, left.voxels);
    covariance += weight * residual(cell) * residual(left);
    weights += weight;
    ++pairs;
  }
  if (pairs > 0) covariance /= weights;
  const double chance = 3 * spread * spread / std::sqrt(std::max(pairs, 1.0));
  fit.change = std::sqrt(squares / voxels);
  fit.pattern = std::sqrt(std::max(covariance - chance, 0.0));
  // The median second difference of noise is 1.65 times its standard deviation.
  fit.noise = second_differences.empty()
                  ? spread
                  : weighted_quantile(std::move(second_differences), 0.5) / 1.65;
  fit.others = outlier_voxels / voxels;
  return fit;
}

/// Beam hardening raises the values in cavities and draws streaks in the air, and the right mix
/// undoes both. This returns the fraction of the mix's change that makes those regions flattest, as
/// a weighted median.
std::optional<double> agreement_of(const Cells& air, const Fit& fit, double level, Index side) {
  const auto plain = [&](const Cell& cell) { return cell.values[0] / level; };
  const auto change = [&](const Cell& cell) {
    return mixed(fit.mix, cell.values) / level - plain(cell);
  };
  const double usual = quantile_over(air, 0.5, plain);
  const double usual_change = quantile_over(air, 0.5, change);
  std::vector<std::pair<double, double>> shares;
  double leverage = 0;
  for (const Cell& cell : air) {
    const double step = change(cell) - usual_change;
    if (std::abs(step) < 0.015) continue;
    shares.emplace_back((usual - plain(cell)) / step, cell.voxels * step * step);
    leverage += shares.back().second / double(side * side);
  }
  const double error = std::max(fit.noise, 0.005) / std::sqrt(leverage);
  if (!(error < 0.15)) return {};
  return weighted_quantile(std::move(shares), 0.5);
}

}  // namespace

std::optional<Fit> flattest_mix(const Slices& slices) {
  constexpr Index fewest_cells = 16;
  constexpr double fewest_voxels = 100;
  Fit fit;
  Index side = 6;
  // The segmentation is repeated, because the material's edges are found more accurately once the
  // cupping is removed.
  for (int pass = 0;; ++pass) {
    const Regions regions(slices, fit.mix);
    Cells material = regions.material(side);
    double voxels = 0;
    for (const Cell& cell : material) voxels += cell.voxels;
    if (std::ssize(material) < fewest_cells || voxels < fewest_voxels) return {};
    fit = fit_material(material);
    if (pass == 2) {
      fit.others += regions.others(side);
      fit.pattern = std::max(fit.pattern, regions.layering(material, side));
      fit.agreement = agreement_of(regions.lighter(side), fit, mean_of(material)[0], side);
      return fit;
    }
    // The mix also amplifies noise, so a fit to noisy cells would leave some cupping.
    if (fit.noise > 0.03 && std::ssize(material) > 8 * fewest_cells) side *= 2;
  }
}

}  // namespace conebeam::cupping
