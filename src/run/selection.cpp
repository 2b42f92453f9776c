#include "run/selection.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace conebeam {
namespace {

/// A device with less than this fraction of the best speed would cost the others more, in threads
/// and in rows read twice, than it would contribute.
constexpr double least_share = 0.05;

}  // namespace

std::vector<std::size_t> fast_enough(const Queues& queues,
                                     const std::function<double(const Queue&)>& speed_of,
                                     std::vector<std::string>& notes) {
  if (queues.size() == 1) return {0};
  std::vector<double> speeds;
  for (const auto& queue : queues) speeds.push_back(speed_of(*queue));
  const double best = std::ranges::max(speeds);
  std::vector<std::size_t> kept;
  for (std::size_t k = 0; k < queues.size(); ++k) {
    if (speeds[k] >= least_share * best) {
      kept.push_back(k);
      continue;
    }
    notes.push_back(fmt::format(
        "left out {}: at about {:.1g}% of the fastest device's speed, it would slow the job down",
        queues[k]->device(), 100 * speeds[k] / best));
  }
  return kept;
}

}  // namespace conebeam
