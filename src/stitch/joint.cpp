#include "stitch/joint.hpp"

#include <algorithm>

#include "stitch/search.hpp"

namespace conebeam::stitching {
namespace {

bool shows_axis(const Fit& fit, int axis) {
  // Noise lowers the correlation of edges that match, so the limit is lower if the volumes differ
  // only by noise.
  const double least_correlation = fit.leaves_only_noise ? 0.25 : 0.6;
  return fit.error[axis] < 0.35 * double(fit.bin[axis]) &&
         fit.edge_correlation[axis] > least_correlation;
}

bool shows_x_and_y(const Fit& fit) {
  return fit.scaling && shows_axis(fit, 0) && shows_axis(fit, 1);
}

/// Whether the two fields end at the same height. Such volumes fade alike, which can look like a
/// match.
bool ends_coincide(const Pair& pair, const Fit& fit) {
  return pair.end_separation(fit.pose) < 0.05;
}

/// Whether a fit can show that the object is uniform along z. A thinner overlap has so few layers
/// that any object would look uniform.
bool can_show_uniformity(const Pair& pair, const Fit& fit) {
  constexpr Index fewest_slices = 8;
  return fit.leaves_only_noise && pair.shared(fit.pose)[2].size() >= fewest_slices;
}

/// Fits candidate poses one after another, the likeliest first, and keeps the best results.
class Candidates {
 public:
  Candidates(const Pair& pair, const Lanes& lanes) : pair_(pair), lanes_(lanes) {}

  /// The best fit that shows all three axes.
  std::optional<Fit> complete;
  /// A fit that shows x and y, and finds the object uniform over more than the stated overlap.
  std::optional<Fit> uniform;

  /// Whether no other position could fit much better.
  [[nodiscard]] bool is_decided() const {
    return complete && complete->edge_correlation[2] > 0.85 && !ends_coincide(pair_, *complete);
  }

  void try_all(const std::vector<Pose>& guesses) {
    for (const Pose& guess : guesses) {
      if (!is_decided()) consider(fit_overlap(pair_, guess, AlongZ::free, lanes_));
    }
  }

 private:
  void consider(const Fit& fit) {
    if (!shows_x_and_y(fit)) return;
    if (!shows_axis(fit, 2)) {
      const bool thicker = pair_.shared(fit.pose)[2].size() > pair_.shared(Pose::Zero())[2].size();
      if (!uniform && thicker && can_show_uniformity(pair_, fit)) uniform = fit;
      return;
    }
    if (ends_coincide(pair_, fit) && !fit.leaves_only_noise) return;
    // An earlier candidate was the likelier, so only a clearly better fit replaces it.
    const double margin = complete && ends_coincide(pair_, *complete) ? -0.1 : 0.1;
    if (!complete || fit.edge_correlation[2] > complete->edge_correlation[2] + margin)
      complete = fit;
  }

  const Pair& pair_;
  const Lanes& lanes_;
};

}  // namespace

Joint find_joint(const Pair& pair, const Lanes& lanes) {
  Candidates found(pair, lanes);
  const Guesses near = search_near(pair, lanes);
  found.try_all(near.peaks);
  if (!found.complete && std::ranges::count(near.peaks, near.at_stated_z) == 0) {
    found.try_all({near.at_stated_z});
  }
  if (!found.is_decided()) found.try_all(search_everywhere(pair, lanes).peaks);
  if (found.complete) {
    refine_at_landmarks(pair, *found.complete, AlongZ::free, lanes);
    return {MatchKind::complete, *found.complete};
  }

  Fit fit = fit_overlap(pair, near.at_stated_z, AlongZ::held, lanes);
  if (shows_x_and_y(fit) && can_show_uniformity(pair, fit)) {
    refine_at_landmarks(pair, fit, AlongZ::held, lanes);
    return {MatchKind::uniform_along_z, fit};
  }
  // The stated overlap may be dim throughout. A uniform object is the same a little further in, so
  // the fit to a thicker overlap gives x and y instead.
  if (auto& thicker = found.uniform; thicker && fit.seam) {
    refine_at_landmarks(pair, *thicker, AlongZ::held, lanes);
    thicker->pose[2] = 0;
    thicker->seam = fit.seam;
    return {MatchKind::uniform_along_z, *thicker};
  }
  const bool differs = shows_x_and_y(fit) && !fit.leaves_only_noise;
  const MatchKind kind = differs ? MatchKind::unrelated : MatchKind::featureless;
  fit.pose.setZero();
  return {kind, fit};
}

}  // namespace conebeam::stitching
