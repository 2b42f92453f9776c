// Calibration from a ball phantom: checks the options, finds and triangulates the balls, and then
// fits either a circular orbit or a pose for each view.

#include "conebeam/ball_phantom.hpp"

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <algorithm>

#include "calibrate/balls/fits.hpp"
#include "calibrate/balls/triangulation.hpp"
#include "calibrate/sampling.hpp"
#include "conebeam/error.hpp"

namespace conebeam {
namespace {

void check_ball_options(const Scan& scan, const BallOptions& options) {
  if (scan.geometry.parallel()) {
    throw InputError(
        "a ball phantom calibrates a cone beam; for a parallel one, use --axis-column auto "
        "--axis-tilt auto");
  }
  if (scan.geometry.curved()) {
    throw InputError(
        "a ball phantom calibrates a flat detector; for a curved one, use --axis-column auto "
        "--axis-tilt auto");
  }
  if (scan.geometry.view_count() < 12) {
    throw InputError(fmt::format("the {} views are too few to tell the balls apart; that takes 12",
                                 scan.geometry.view_count()));
  }
  if (options.spacing && !(*options.spacing >= min_length && *options.spacing <= max_length)) {
    throw InputError(fmt::format("--spacing must be a positive length, not {}", *options.spacing));
  }
  if (options.balls.empty()) {
    const OrbitPath path = analyse_orbit(scan.geometry).path;
    if (path == OrbitPath::circle) return;
    throw InputError(
        fmt::format("balls at unknown places calibrate a circular orbit, but this scan's path is "
                    "{}{}; give their places with --balls",
                    path == OrbitPath::helix ? "a " : "", to_string(path)));
  }
  if (options.spacing) throw InputError("--spacing and --balls both fix the scale; give only one");
  for (auto ball = options.balls.begin(); ball != options.balls.end(); ++ball) {
    const Index number = ball - options.balls.begin() + 1;
    if (!(norm(ball->center) <= max_length && ball->diameter >= 0 &&
          ball->diameter <= max_length)) {
      throw InputError(fmt::format("--balls: ball {} has no real position or diameter", number));
    }
    if (std::ranges::find(options.balls.begin(), ball, ball->center, &Ball::center) != ball) {
      throw InputError(fmt::format("--balls: ball {} is where an earlier one is", number));
    }
  }
  balls::require_non_coplanar(balls::centers_of(options.balls), "balls that are listed");
}

}  // namespace

BallCalibration balls::make_ball_calibration(Geometry geometry, std::vector<Ball> balls,
                                             const std::vector<ViewMatches>& views, bool reversed) {
  BallCalibration result{std::move(geometry)};
  std::vector<bool> used(balls.size());
  double squares = 0;
  Index expected = 0;
  for (std::size_t k = 0; k < views.size(); ++k) {
    const ProjectionMatrix matrix = result.geometry.views()[k].matrix();
    double sum = 0;
    for (const Match& match : views[k].matches) {
      sum += (match.center - project(matrix, balls[match.ball].center)).squaredNorm();
      used[match.ball] = true;
    }
    const Index count = std::ssize(views[k].matches);
    result.view_errors.push_back(count > 0 ? std::optional(std::sqrt(sum / double(count)))
                                           : std::nullopt);
    squares += sum;
    result.shadows += count;
    expected += std::ssize(views[k].unmatched) + count;
  }
  result.reprojection_error = std::sqrt(squares / double(std::max<Index>(result.shadows, 1)));
  for (std::size_t i = 0; i < balls.size(); ++i) {
    if (used[i]) result.balls.push_back(balls[i]);
  }
  if (2 * result.shadows < expected) {
    result.warnings.push_back(
        {fmt::format("the fit is bad: it explains only {} of {} round shadows", result.shadows,
                     expected),
         "check that the phantom stood still, and that the nominal geometry and any list of balls "
         "are roughly right",
         Severity::doubt});
  }
  if (reversed)
    result.notes.emplace_back("the scan turns the other way than its nominal angles say");
  return result;
}

BallCalibration calibrate(const Scan& scan, const BallOptions& options) {
  using namespace balls;
  check_ball_options(scan, options);
  BundlesBySense senses{Bundle{{scan.geometry, false}}, Bundle{{scan.geometry, true}}};
  const Shadows shadows = find_shadows(scan, options.limits, options.progress);
  calibration::run_within(options.limits, [&] {
    tbb::parallel_for(0, 2, [&](int i) { senses[i] = triangulate(senses[i].orbit, shadows); });
  });
  if (senses[0].quality().matches + senses[1].quality().matches == 0) {
    throw InputError(
        "no balls were found that go round the axis, although some views have round shadows. Check "
        "that the scan is of a ball phantom, that the nominal geometry is roughly right, and that "
        "the axis runs up and down the images (--rotate)");
  }
  return options.balls.empty() ? fit_circle(senses, options)
                               : fit_each_view(scan, senses, shadows, options);
}

}  // namespace conebeam
