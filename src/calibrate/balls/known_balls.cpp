// Fits a pose for each view to balls whose positions are known.

#include <fmt/format.h>

#include <algorithm>

#include "calibrate/balls/fits.hpp"
#include "calibrate/balls/labelling.hpp"
#include "calibrate/balls/overlaps.hpp"
#include "calibrate/balls/view_poses.hpp"
#include "calibrate/sampling.hpp"
#include "conebeam/error.hpp"
#include "geometry/eigen.hpp"
#include "geometry/orbit_fit.hpp"
#include "support/cancel.hpp"

namespace conebeam::balls {
namespace {

/// A circular orbit, and one assignment of the balls that were found with it to the known balls.
struct Hypothesis {
  const Bundle* bundle = nullptr;
  Labelling labelling;
  /// For each view, the overlapping shadows that have been separated under this hypothesis.
  std::vector<std::vector<Match>> separated = std::vector<std::vector<Match>>(bundle->views.size());
};

/// The known balls, with the diameters that their shadows show.
std::vector<Ball> with_diameters(std::vector<Ball> known, const Hypothesis& hypothesis) {
  const auto& [bundle, labelling, separated] = hypothesis;
  std::vector<double> diameters;
  diameters.reserve(bundle->balls.size());
  for (const Ball& ball : bundle->balls)
    diameters.push_back(labelling.to_known.scale * ball.diameter);
  for (Ball& ball : known) ball.diameter = calibration::quantile(diameters, 0.5);
  for (std::size_t i = 0; i < diameters.size(); ++i) {
    if (labelling.labels[i] >= 0) known[labelling.labels[i]].diameter = diameters[i];
  }
  return known;
}

PoseFit fit_views(const Hypothesis& hypothesis, const Shadows& shadows,
                  const std::vector<Ball>& known, Index size, Index most_views) {
  const Bundle& bundle = *hypothesis.bundle;
  const Detector detector = bundle.orbit.detector();
  PoseFit fit(detector, with_diameters(known, hypothesis), tolerance_for(shadows, detector), size);
  for (const Index k : spread_indices(std::ssize(shadows), most_views)) {
    fit.add(hypothesis.labelling.to_known(bundle.orbit.view(k)), bundle.views[k].shift, shadows[k],
            hypothesis.separated[k]);
  }
  return fit;
}

/// Tries the likeliest labellings on a few views, and returns the best. `alike` receives the number
/// of labellings that fit as well as the best.
Hypothesis choose_hypothesis(const BundlesBySense& senses, const Shadows& shadows,
                             const std::vector<Ball>& known, Index& alike) {
  std::optional<Hypothesis> best;
  FitQuality best_quality;
  for (const Bundle& bundle : senses) {
    std::vector<Labelling> labellings = label_balls(bundle.balls, known);
    labellings.resize(std::min<std::size_t>(labellings.size(), 12));
    for (Labelling& labelling : labellings) {
      Hypothesis hypothesis{&bundle, std::move(labelling)};
      const FitQuality quality =
          fit_views(hypothesis, shadows, known, rigid_pose_size, 16).quality();
      if (!best || quality.clearly_beats(best_quality)) {
        best = std::move(hypothesis);
        best_quality = quality;
        alike = 1;
      } else if (hypothesis.labelling.count >= best->labelling.count &&
                 !best_quality.clearly_beats(quality)) {
        ++alike;
      }
    }
  }
  if (best) return *best;
  const std::vector<Vec3> found =
      centers_of(senses[senses[1].quality().clearly_beats(senses[0].quality()) ? 1 : 0].balls);
  require_non_coplanar(found, "balls that were found going round the axis");
  throw InputError(fmt::format(
      "the {} balls that were found, whose neighbours are {:.3g} mm apart, do not form the pattern "
      "of the {} that are listed, whose neighbours are {:.3g} mm apart. Check that the list is "
      "this phantom's and in mm, and that the nominal geometry is roughly right",
      found.size(), median_spacing(found), known.size(), median_spacing(centers_of(known))));
}

/// Points on the rim of the field of view, at its top, its middle and its bottom.
std::vector<Vec3> field_points(const Hypothesis& hypothesis) {
  const Orbit& orbit = hypothesis.bundle->orbit.nominal_orbit();
  const Vec3 across = unit(cross(orbit.axis, axes_around(orbit.axis)[0]));
  std::vector<Vec3> points;
  for (const double height : {-0.4, 0.0, 0.4}) {
    for (const Vec3 out : {across, -across, cross(orbit.axis, across), cross(across, orbit.axis)}) {
      points.push_back(hypothesis.labelling.to_known(orbit.field_center +
                                                     0.8 * orbit.field_radius * out +
                                                     height * orbit.field_height * orbit.axis));
    }
  }
  return points;
}

/// Reads again each view whose pose is uncertain, and separates its overlapping shadows. Returns
/// whether any shadows were separated.
bool separate_in_weak_views(const Scan& scan, const Shadows& shadows,
                            const std::vector<Ball>& known, const PoseFit& fit,
                            Hypothesis& hypothesis) {
  constexpr double weak = 0.05;  // In pixels.
  const std::vector<Vec3> field = field_points(hypothesis);
  const std::vector<Ball> balls = with_diameters(known, hypothesis);
  const double widest_shift = tolerance_for(shadows, scan.geometry.detector()).shift;
  bool found = false;
  for (Index k = 0; k < std::ssize(shadows); ++k) {
    const bool has_most =
        3 * fit.poses()[k].seen.expected.size() > 2 * hypothesis.bundle->balls.size();
    if (has_most || fit.expected_error(k, field) < weak) continue;
    check_cancelled();
    hypothesis.separated[k] =
        separate_overlaps(read_for_fitting(scan, k), fit.view(k), balls, widest_shift);
    found = found || !hypothesis.separated[k].empty();
  }
  return found;
}

/// The rigid motion that puts a geometry's axis, and the direction of its first source, on those of
/// the circle from which its fit started.
Similarity onto_nominal_axis(const Geometry& fitted, const OrbitModel& circle) {
  const auto frame_of = [](const View& view, const RotationAxis& axis) {
    const Vec3 outward = RotatingFrame(view, axis).outward;
    const Vec3 down = dot(view.row_step, axis.direction) > 0 ? axis.direction : -axis.direction;
    return matrix_of_columns({outward, cross(down, outward), down});
  };
  const RotationAxis from = fit_axis(fitted);
  const RotationAxis to{circle.nominal_orbit().axis, circle.nominal_orbit().center};
  Similarity motion{frame_of(circle.view(0), to) *
                    frame_of(fitted.views().front(), from).transpose()};
  motion.shift = to_eigen(to.center - motion(from.center));
  return motion;
}

void note_frame(const Hypothesis& hypothesis, Index alike, const BallOptions& options,
                BallCalibration& result) {
  const Orbit& nominal = hypothesis.bundle->orbit.nominal_orbit();
  const Orbit orbit = unwound_orbit(result.geometry);
  std::vector<std::string>& notes = result.notes;
  notes.push_back(
      fmt::format("the balls' positions fix the scale, and put the source {:.5g} mm from the axis",
                  orbit.source_axis));
  if (hypothesis.labelling.to_known.is_mirrored()) {
    notes.emplace_back(
        "the scan shows the mirror image of the listed balls, so the detector is taken as flipped "
        "from the nominal one. If the list's axes are left-handed, volumes will be mirrored");
  }
  if (options.scanner_frame) return;
  notes.push_back(fmt::format(
      "the geometry is in the frame of the listed balls, where the axis is {:.2f} degrees and the "
      "orbit's centre {:.3g} mm from the nominal ones; --scanner-frame puts them there",
      degrees(std::asin(std::min(norm(cross(orbit.axis, nominal.axis)), 1.0))),
      norm(orbit.center - nominal.center)));
  if (alike > 1) {
    notes.emplace_back(
        "the phantom is symmetric, so its frame is taken as the one that is nearest the scanner's");
  }
}

/// Warns if the reprojection error is large, or if some view has too few balls to determine its
/// pose.
void warn_of_poor_poses(const PoseFit& fit, std::span<const Vec3> field, BallCalibration& result) {
  std::vector<double> errors(fit.poses().size());
  for (Index k = 0; k < std::ssize(errors); ++k) errors[k] = fit.expected_error(k, field);
  const auto worst = std::ranges::max_element(errors);
  result.field_error = *worst;
  if (result.reprojection_error > notable_error) {
    result.warnings.push_back(
        {fmt::format("the shadows lie {:.2f} pixels from where the fitted views put their balls",
                     result.reprojection_error),
         "check the balls' positions and the pixel pitch; an image intensifier's distortion must "
         "be taken out first",
         severity_of(result.reprojection_error)});
  }
  if (*worst > notable_error) {
    const Index view = worst - errors.begin();
    result.warnings.push_back(
        {fmt::format(
             "the poses of {} views are uncertain by over {} pixel in the field of view, "
             "and that of view {}, in which {} balls were matched, by {:.2g} pixels",
             std::ranges::count_if(errors, [](double error) { return error > notable_error; }),
             notable_error, view, fit.poses()[view].seen.matches.size(), *worst),
         "every view should show 6 balls or more apart from each other, spread over the field",
         severity_of(*worst)});
  }
}

}  // namespace

void require_non_coplanar(std::span<const Vec3> centers, const std::string& which) {
  const std::string cure = ". Without --balls, a circular orbit can be fitted to them";
  if (std::ssize(centers) < fewest_balls) {
    throw InputError(fmt::format("the {} {} are too few: a matrix for each view needs {}{}",
                                 centers.size(), which, fewest_balls, cure));
  }
  const Eigen::Vector3d spread = principal_spread(centers);
  if (!(spread[2] > 0.02 * spread[0])) {
    throw InputError(fmt::format("the {} {} are {}, which cannot settle a matrix for each view{}",
                                 centers.size(), which,
                                 spread[1] > 0.02 * spread[0] ? "coplanar" : "on one line", cure));
  }
}

BallCalibration fit_each_view(const Scan& scan, const BundlesBySense& senses,
                              const Shadows& shadows, const BallOptions& options) {
  Index alike = 0;
  Hypothesis hypothesis = choose_hypothesis(senses, shadows, options.balls, alike);
  const OrbitModel& circle = hypothesis.bundle->orbit;
  const auto shared_fit = [&](Index size) {
    PoseFit fit = fit_views(hypothesis, shadows, options.balls, size, max_views);
    fit.refit_with_learnt_prior();
    return fit;
  };
  PoseFit fit = shared_fit(rigid_pose_size);
  // The second round starts from better poses, and so separates groups that the first got wrong.
  for (int round = 0; round < 2; ++round) {
    if (separate_in_weak_views(scan, shadows, options.balls, fit, hypothesis))
      fit = shared_fit(rigid_pose_size);
  }
  bool is_skewed = false;
  // With few balls, two more parameters would fit the noise too, and seem to be needed.
  if (options.allow_skew && fit.quality().matches > 7 * std::ssize(shadows)) {
    PoseFit general = shared_fit(pose_size);
    is_skewed = general.quality().error < 0.85 * fit.quality().error - 0.005;
    if (is_skewed) fit = std::move(general);
  }

  std::vector<View> views;
  std::vector<ViewMatches> seen;
  for (const ViewPose& pose : fit.poses()) {
    views.push_back(fit.view(std::ssize(views)));
    seen.push_back(pose.seen);
  }
  std::vector<Ball> balls = with_diameters(options.balls, hypothesis);
  if (options.scanner_frame) {
    const Similarity motion = onto_nominal_axis({circle.detector(), views}, circle);
    for (View& view : views) view = motion(view);
    for (Ball& ball : balls) ball.center = motion(ball.center);
  }
  BallCalibration result =
      make_ball_calibration({circle.detector(), std::move(views)}, std::move(balls), seen,
                            hypothesis.bundle == &senses[1]);
  require_non_coplanar(centers_of(result.balls), "balls that were matched");
  note_frame(hypothesis, alike, options, result);
  if (is_skewed) {
    result.notes.emplace_back(
        "a rigid detector of the stated pitch fits clearly worse, so its pixels may be skewed or "
        "stretched in each view");
  }
  warn_of_poor_poses(fit, field_points(hypothesis), result);
  return result;
}

}  // namespace conebeam::balls
