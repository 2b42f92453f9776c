#include "geometry/helical_detector.hpp"

#include <algorithm>
#include <numbers>

namespace conebeam {

HelicalDetector::HelicalDetector(const Geometry& measured, const HelicalField& field,
                                 const Orbit& orbit)
    : distance(measured.parallel() ? 1 : orbit.source_detector) {
  const Helix& helix = field.helix;
  const Detector real = measured.detector();
  // Where the ray of a real pixel meets this detector, as {u, v}.
  const auto place = [&](Index k, double column, double row) {
    const View& view = measured.views()[k];
    const Helix::Frame frame = helix.frame(measured, k);
    const Vec3 way = view.parallel ? view.pixel(column, row) - frame.level : view.ray(column, row);
    const double scale = view.parallel ? 1 : distance / dot(way, frame.inward);
    return std::array{scale * dot(way, frame.forward), scale * dot(way, helix.travel)};
  };
  // The real pitch is kept, so the columns of a flat, upright detector need no interpolation.
  const View& first = measured.views().front();
  column_pitch = norm(first.column_step);
  row_pitch = norm(first.row_step);
  double last_u = 0;
  for (Index k = 0; k < measured.view_count(); ++k) {
    const auto [near, far] =
        std::minmax({place(k, 0, real.middle_row())[0],
                     place(k, double(real.columns - 1), real.middle_row())[0]});
    first_u += near / double(measured.view_count());
    last_u += far / double(measured.view_count());
  }
  size.columns = std::lround((last_u - first_u) / column_pitch) + 1;

  if (!measured.parallel()) rise = helix.feed / (2 * std::numbers::pi * helix.radius);
  // The rows cover every ray slope that gets a weight, with two to spare for interpolation.
  double bottom = HUGE_VAL;
  double top = -HUGE_VAL;
  for (const double across : {first_u, 0.0, last_u}) {
    const double length = field.curved ? std::hypot(distance, across) : distance;
    bottom = std::min(bottom, length * field.low - rise * across - 2 * row_pitch);
    top = std::max(top, length * field.high - rise * across + 2 * row_pitch);
  }
  const double real_row = place(0, real.middle_column(), std::floor(real.middle_row()))[1];
  first_v = real_row + row_pitch * std::floor((bottom - real_row) / row_pitch);
  size.rows = Index(std::ceil((top - first_v) / row_pitch)) + 1;
}

Geometry HelicalDetector::poses(const Geometry& measured, const Helix& helix) const {
  std::vector<View> views;
  views.reserve(measured.views().size());
  for (Index k = 0; k < measured.view_count(); ++k) {
    const View& view = measured.views()[k];
    const auto [level, inward, forward] = helix.frame(measured, k);
    const Vec3 central = view.parallel ? level : view.source + distance * inward;
    views.push_back({.source = view.source,
                     .parallel = view.parallel,
                     .first_pixel = central + u(0) * forward + v(0, 0) * helix.travel,
                     .column_step = column_pitch * (forward + rise * helix.travel),
                     .row_step = row_pitch * helix.travel});
  }
  return {size, std::move(views)};
}

}  // namespace conebeam
