#include "align/search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "conebeam/error.hpp"
#include "run/budget.hpp"
#include "support/cancel.hpp"
#include "views/detector_rows.hpp"

namespace conebeam::alignment {
namespace {

constexpr Index fewest_views = 24;

bool continue_unless_cancelled(double /*fraction*/) {
  check_cancelled();
  return true;
}

}  // namespace

std::string obstacle_to(std::string_view name, const Scan& scan) {
  if (scan.geometry.view_count() < fewest_views) {
    return fmt::format("there are fewer than {} views", fewest_views);
  }
  try {
    const Orbit orbit = analyse_orbit(scan.geometry);
    const Detector size = scan.geometry.detector();
    if ((orbit.sideways ? size.rows : size.columns) < fewest_columns) {
      return fmt::format("the views are under {} pixels wide", fewest_columns);
    }
    if (orbit.path != OrbitPath::circle) {
      return fmt::format("{} needs a circular scan, and this is {}", name,
                         orbit.path == OrbitPath::helix ? "a helix" : "laminography");
    }
    if (orbit.alternates) return "the detector is displaced to both sides in turn";
    if (orbit.refusal) return fmt::format("{} works through FDK, but {}", name, *orbit.refusal);
    if (orbit.arc < 170) {
      return fmt::format("{} needs half a turn, and the arc is {:.1f} degrees", name, orbit.arc);
    }
  } catch (const InputError& no_orbit) {
    return no_orbit.what();
  }
  return {};
}

Detector size_with(Index columns, Detector whole) {
  if (whole.rows < fewest_rows) return {columns, 1};
  const Index in_proportion = std::min(whole.rows * columns / whole.columns, 2 * columns);
  return {columns, std::min(std::max(in_proportion, 2 * fewest_rows), whole.rows)};
}

Index columns_for_angles(const Geometry& geometry) {
  return std::lround(1.2 * double(geometry.view_count()) * 180 / analyse_orbit(geometry).arc);
}

ViewStack read_within_budget(const Scan& scan, Index columns,
                             const std::function<Index(Detector)>& bytes_for, ShiftSearch& search) {
  const Detector whole = scan.geometry.detector();
  const auto bytes_with = [&](Index some) { return bytes_for(size_with(some, whole)); };
  const Index held = scan.projections->layout().held_bytes;
  const Index least = held + 2 * bytes_with(fewest_columns);
  const Index budget = Budgets{.host = search.memory}.host_limit(least) - held;
  columns = std::clamp(columns, fewest_columns, whole.columns);
  while (2 * bytes_with(columns) > budget && columns > fewest_columns) {
    columns = std::max(columns * 7 / 8, fewest_columns);
  }
  search.memory = budget - bytes_with(columns);
  return read_reduced(scan, size_with(columns, whole), {search.threads, search.memory + held});
}

bool is_truncated(const ViewStack& views) {
  const OuterEnds outer = outer_ends(views.geometry, analyse_orbit(views.geometry));
  const Index columns = views.geometry.detector().columns;
  double ends = 0;
  for (Index at = 0; at < std::ssize(views.pixels); at += columns) {
    ends += std::max(outer.first ? views.pixels[at] : 0,
                     outer.last ? views.pixels[at + columns - 1] : 0);
  }
  return ends >
         0.1 * std::accumulate(views.pixels.begin(), views.pixels.end(), 0.0) / double(columns);
}

std::vector<float> edge_window(Index size, double margin) {
  if (size == 1) return {1};
  margin = std::min(margin, 0.25 * double(size));
  std::vector<float> weights(size);
  for (Index k = 0; k < size; ++k) {
    weights[k] = float(std::clamp((double(std::min(k, size - 1 - k)) - margin) / 3, 0.0, 1.0));
  }
  return weights;
}

FdkOptions fdk_options_of(const ShiftSearch& search) {
  return plain_fdk({.precision = Precision::exact,
                    .device = search.device,
                    .threads = search.threads,
                    .memory = search.memory,
                    .device_memory = search.device_memory,
                    .progress = continue_unless_cancelled});
}

ProjectorOptions projector_options_of(const ShiftSearch& search) {
  return {search.device, search.threads,  search.device_memory, continue_unless_cancelled,
          search.memory, Precision::exact};
}

}  // namespace conebeam::alignment
