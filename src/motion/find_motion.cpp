// Finds a rigid object's pose in each view. It alternates between improving a coarse volume and
// matching each view with its projection (after Sun et al., Phys. Med. Biol. 61, 7187, 2016).

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "conebeam/error.hpp"
#include "conebeam/motion.hpp"
#include "motion/moving_model.hpp"
#include "motion/pose_fit.hpp"
#include "scan/checks.hpp"
#include "support/host.hpp"
#include "views/detector_rows.hpp"

namespace conebeam {
namespace motion {
namespace {

/// The object counts as moving only if the poses reduce the misfit to this fraction, or less.
constexpr double most_misfit = 0.9;

/// Each step adds this fraction of the previous step. The volume absorbs much of any slowly varying
/// error in the poses, so steps without momentum would remove that error only slowly.
constexpr double momentum = 0.7;

/// Derivatives from a blurred volume are too small, so whole steps would overshoot.
constexpr double step_share = 0.6;

constexpr int coarse_steps = 30;
constexpr int fine_steps = 10;

/// The value of DepthEvidence::trust for the finer views, if they show both sides of the object.
constexpr double depth_trust = 0.25;

constexpr const char* unsettled = "the search does not settle, so the movement may not be rigid";

/// Reconstructs the volume from zero, and returns its misfit.
double reconstruct(MovingModel& model, const Twists& twists) {
  model.clear();
  model.refine(twists);
  return model.refine(twists);
}

/// Improves the twists and the volume in turn, after reconstruct(). Returns the last misfit.
double fit_poses(MovingModel& model, int steps, DepthEvidence depth, const Pivot& pivot,
                 Twists& twists) try {
  Twists step = Twists::Zero(twists.size());
  double share = step_share;
  double misfit = HUGE_VAL;
  for (int k = 0; k < steps; ++k) {
    // The derivatives change only while the volume is still growing sharper.
    if (k == 0 || (k == 4 && steps == coarse_steps)) model.linearise();
    step = momentum * step + share * pose_step(model.evidence(), twists, pivot.lever, depth);
    twists += step;
    const double before = std::exchange(misfit, model.refine(twists));
    if (misfit > 1.02 * before) {  // The step has overshot.
      step.setZero();
      share *= 0.85;
    }
  }
  return misfit;
} catch (const InputError&) {
  return HUGE_VAL;  // The poses have diverged so far that FDK refuses their orbit.
}

/// The first view's pose positions the whole volume, and the first few views can settle far from
/// their true turn. That happens where an object is nearly symmetric about their rays, because it
/// then looks the same from both sides of that direction. So a large turn at the very start is kept
/// only if it fits the views clearly better than none. Returns the misfit of the twists that
/// remain.
double check_first_turn(MovingModel& model, const Pivot& pivot, Twists& twists) {
  constexpr double large_turn = 3;  // In degrees.
  const Index settled = twists.size() / 6 / 16;
  const Twist later = twists.segment<6>(6 * settled);
  if ((later - twists.head<6>()).tail<3>().norm() > pivot.lever * radians(large_turn)) {
    Twists held = twists;
    held.head(6 * settled) = later.replicate(settled, 1);
    const double turning = reconstruct(model, twists);
    if (reconstruct(model, held) <= 1.05 * turning) twists = held;
  }
  return reconstruct(model, twists);
}

FoundMotion find_upright(const Scan& scan, ShiftSearch search) {
  using namespace alignment;
  const Detector whole = scan.geometry.detector();
  const Index views = scan.geometry.view_count();
  const auto bytes_for = [&](Detector size) {
    constexpr Index bytes_per_view = 32 << 10;  // For the equations of the poses.
    return MovingModel::bytes_for(with_pixels(scan.geometry, size)) +
           views * (size.pixels() * Index{sizeof(float)} + bytes_per_view);
  };
  const Index columns = std::min(std::max<Index>(whole.columns / 8, 96),
                                 std::max<Index>(columns_for_angles(scan.geometry), 64));
  const ViewStack fine = read_within_budget(scan, columns, bytes_for, search);
  const Orbit orbit = analyse_orbit(scan.geometry);
  const Pivot pivot{orbit.field_center, 0.55 * orbit.field_radius};
  const Twists still = Twists::Zero(6 * views);

  Twists twists = still;
  DepthEvidence depth{.one_sided = orbit.displaced,
                      .unopposed = orbit.coverage == Coverage::partial};
  {
    const Index half = std::max(fine.geometry.detector().columns / 2, fewest_columns);
    const ViewStack coarse = reduced(fine, size_with(half, whole));
    MovingModel model(coarse, pivot, search);
    if (!(reconstruct(model, twists) > 0)) return {.obstacle = "the views show no object"};
    if (std::isinf(fit_poses(model, coarse_steps, depth, pivot, twists))) {
      return {.obstacle = unsettled};
    }
  }
  // The poses were fitted to the coarse views alone, so the finer views are a fair test of them.
  MovingModel model(fine, pivot, search);
  const double at_rest = reconstruct(model, still);
  const double moving = check_first_turn(model, pivot, twists);
  FoundMotion found{.misfit = moving / at_rest};
  if (!(found.misfit <= most_misfit)) return found;
  if (!orbit.displaced && !is_truncated(fine)) depth.trust = depth_trust;
  if (!(fit_poses(model, fine_steps, depth, pivot, twists) <= moving)) {
    return {.obstacle = unsettled};
  }
  found.poses = pivot.poses_of(twists, twists.head<6>());
  return found;
}

}  // namespace
}  // namespace motion

FoundMotion find_motion(const Scan& scan, const ShiftSearch& search) {
  validate(scan);
  FoundMotion found{.obstacle = alignment::obstacle_to("the search for motion", scan)};
  if (!found.obstacle.empty()) return found;
  const Scan upright = analyse_orbit(scan.geometry).sideways ? turned(scan) : scan;
  if (upright.geometry.detector().rows < alignment::fewest_rows) {
    return {.obstacle = fmt::format("the views are under {} pixels high", alignment::fewest_rows)};
  }
  with_threads(search.threads, [&] { found = motion::find_upright(upright, search); });
  return found;
}

}  // namespace conebeam
