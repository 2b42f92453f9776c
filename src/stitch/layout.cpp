#include "stitch/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <span>

#include "conebeam/error.hpp"
#include "register/affine.hpp"
#include "stitch/joint.hpp"

namespace conebeam::stitching {
namespace {

IndexMap stated_map(const Grid& from, const Grid& to) {
  IndexMap map = to_index(to) * to_world(from);
  // Headers round their numbers, so entries that are nearly 0 or ±1 are made exact.
  for (double& entry : map.linear().reshaped()) {
    if (std::abs(entry - std::round(entry)) < 2e-6 && std::abs(entry) < 2)
      entry = std::round(entry);
  }
  map(0, 2) = map(1, 2) = map(2, 0) = map(2, 1) = 0;
  return map;
}

/// The bounds of a grid's voxels, in the indices of another.
Eigen::AlignedBox3d bounds_of(const Grid& grid, const IndexMap& map) {
  const Eigen::Array3d size{double(grid.size[0]), double(grid.size[1]), double(grid.size[2])};
  return Eigen::AlignedBox3d(Eigen::Vector3d::Constant(-0.5), (size - 0.5).matrix())
      .transformed(map);
}

bool grids_overlap(const Grid& a, const Grid& b) {
  const auto shared =
      bounds_of(a, IndexMap::Identity()).intersection(bounds_of(b, stated_map(b, a)));
  return (shared.sizes().array() > 0.5).all();
}

Diagnostic doubt_about(const Pair& pair, MatchKind kind) {
  const auto names = fmt::format("{} and {}", pair.fixed.name(), pair.moving.name());
  return {kind == MatchKind::unrelated
              ? names + " do not show the same things where they overlap, at any shift"
              : "the overlap of " + names + " has no features in common that show their offset",
          "check that they are neighbouring parts of one object, and share 8 slices or more with "
          "some detail; if forced, they are joined where their headers put them",
          Severity::doubt};
}

/// Places the volumes one after another, in the indices of the first.
class LayoutBuilder {
 public:
  LayoutBuilder(std::vector<Part> parts, const Lanes& lanes) : lanes_(lanes) {
    for (Part& part : parts) layout_.parts.push_back({std::move(part)});
    layout_.placements.resize(parts.size());
  }

  Layout build(const std::function<void(const Diagnostic&)>& doubt) && {
    while (placed_.size() < layout_.parts.size()) place_next(doubt);
    choose_seams();
    extend_grid();
    return std::move(layout_);
  }

 private:
  using Link = std::pair<std::size_t, std::size_t>;  ///< A fixed and a moving volume.

  [[nodiscard]] Pair pair_of(Link link) const {
    const Part& fixed = layout_.parts[link.first].part;
    const Part& moving = layout_.parts[link.second].part;
    return {fixed, moving, stated_map(moving.grid(), fixed.grid())};
  }

  /// The overlapping pairs of a placed and an unplaced volume, with the thickest overlap first.
  [[nodiscard]] std::vector<Link> open_links() const {
    std::vector<Link> links;
    for (std::size_t k = 0; k < layout_.parts.size(); ++k) {
      if (std::ranges::count(placed_, k) > 0) continue;
      for (const std::size_t fixed : std::views::reverse(placed_)) {
        const Pair pair = pair_of({fixed, k});
        if (grids_overlap(pair.fixed.grid(), pair.moving.grid())) links.emplace_back(fixed, k);
      }
    }
    std::ranges::stable_sort(links, std::greater(), [&](Link link) {
      const Pair pair = pair_of(link);
      return double(pair.shared(Pose::Zero())[2].size()) * pair.fixed.grid().voxel.z;
    });
    return links;
  }

  void place_next(const std::function<void(const Diagnostic&)>& doubt) {
    const std::vector<Link> links = open_links();
    for (const Link& link : links) {
      if (!joints_.contains(link)) joints_.emplace(link, find_joint(pair_of(link), lanes_));
      if (joints_.at(link).is_matched()) return place(link);
    }
    const Pair pair = pair_of(links.at(0));
    if (pair.shared(Pose::Zero())[2].empty()) {
      throw InputError(
          fmt::format("the fields of {} and {} do not overlap, although their grids do",
                      pair.fixed.name(), pair.moving.name()));
    }
    doubt(doubt_about(pair, joints_.at(links.front()).kind));
    place(links.front());
  }

  void place(Link link) {
    const Pair pair = pair_of(link);
    const auto& [kind, fit] = joints_.at(link);
    const PlacedPart& fixed = layout_.parts[link.first];
    PlacedPart& moving = layout_.parts[link.second];
    moving.to_output = fixed.to_output * pair.map(fit.pose);
    // A shift that is nearly a whole number of voxels is rounded, so that the voxels are copied
    // without interpolation.
    for (double& shift : moving.to_output.translation()) {
      const bool same_voxels = moving.to_output.linear().cwiseAbs().isIdentity(1e-9);
      if (same_voxels && std::abs(shift - std::round(shift)) < 0.06) shift = std::round(shift);
    }
    const IntensityScaling scaling = kind == MatchKind::unrelated
                                         ? IntensityScaling{}
                                         : fit.scaling.value_or(IntensityScaling{});
    moving.gain = fixed.gain * scaling.gain;
    moving.offset = fixed.gain * (scaling.offset + pair.fixed.air()) + fixed.offset -
                    moving.gain * pair.moving.air();
    placed_.push_back(link.second);
    report(link);
  }

  void report(Link link) {
    const Joint& joint = joints_.at(link);
    const PlacedPart& moving = layout_.parts[link.second];
    const Grid& grid = moving.part.grid();
    const Grid& first = layout_.parts.front().part.grid();
    const Eigen::Affine3d motion = to_world(first) * moving.to_output * to_index(grid);
    const Eigen::Vector3d x = motion.linear() * to_eigen(first.axes[0]);
    const double turn = std::atan2(x.dot(to_eigen(first.axes[1])), x.dot(to_eigen(first.axes[0])));
    const Placement& found = layout_.placements[link.second] = {
        .shift = to_vec3(motion * to_eigen(grid.center)) - grid.center,
        .turn = std::abs(turn) > 1e-5 ? degrees(turn) : 0,
        .gain = moving.gain,
        .offset = moving.offset,
        .z_measured = joint.kind == MatchKind::complete};
    const auto voxels = [&](int a) { return dot(found.shift, first.axes[a]) / first.voxel[a]; };
    std::string note = fmt::format("{} is moved by ({:.2f}, {:.2f}, {:.2f}) voxels",
                                   moving.part.name(), voxels(0), voxels(1), voxels(2));
    if (found.turn != 0) note += fmt::format(", turned by {:.3f}°", found.turn);
    note += fmt::format(" and multiplied by {:.5g}", found.gain);
    if (found.offset != 0) note += fmt::format(", with {:.4g} added", found.offset);
    layout_.notes.push_back(note);

    const auto names = pair_of(link).fixed.name() + " and " + moving.part.name();
    if (joint.kind == MatchKind::uniform_along_z) {
      layout_.notes.push_back(
          fmt::format("the object is uniform along z where {} overlap, so their headers' distance "
                      "along z is kept",
                      names));
    }
    if (const auto& seam = joint.fit.seam; joint.is_matched() && seam && seam->mismatch > 0.05) {
      layout_.notes.push_back(fmt::format(
          "{} still differ by {:.0f}% at their seam: a thicker overlap would keep it clear of the "
          "dim ends of a cone-beam volume",
          names, 100 * seam->mismatch));
    }
    const Eigen::Vector3d sizes = bounds_of(grid, moving.to_output).sizes();
    if (sizes.x() > 1.05 * double(first.size[0]) || sizes.y() > 1.05 * double(first.size[1])) {
      layout_.notes.push_back(moving.part.name() +
                              " is wider than the first volume, and is cut to that one's slices");
    }
  }

  [[nodiscard]] Interval field_span(std::size_t k) const {
    return layout_.parts[k].span(layout_.parts[k].part.slices());
  }

  /// The output slices in which two volumes were found to agree or, if they were not compared, the
  /// middle of their overlap.
  [[nodiscard]] Interval seam_between(std::size_t lower, std::size_t upper) const {
    for (const Link& link : {Link{lower, upper}, Link{upper, lower}}) {
      const auto joint = joints_.find(link);
      if (joint == joints_.end() || !joint->second.is_matched() || !joint->second.fit.seam)
        continue;
      const IndexMap& map = layout_.parts[link.first].to_output;
      const Interval slices = joint->second.fit.seam->slices;
      const auto [low, high] = std::minmax({map(2, 2) * slices.low, map(2, 2) * slices.high});
      return {low + map(2, 3), high + map(2, 3)};
    }
    const double middle = std::midpoint(field_span(upper).low, field_span(lower).high);
    const double half = std::max((field_span(lower).high - middle) / 3, 0.5);
    return {middle - half, middle + half};
  }

  void choose_seams() {
    std::vector<std::size_t> order = placed_;
    std::ranges::stable_sort(order, {}, [&](std::size_t k) {
      return std::pair{field_span(k).low, -field_span(k).high};
    });
    std::size_t lower = order.front();
    for (const std::size_t upper : std::span(order).subspan(1)) {
      if (field_span(upper).high <= field_span(lower).high) {
        layout_.parts[upper].redundant = true;
        layout_.notes.push_back(fmt::format("{} lies within the slices of {}, and adds none",
                                            layout_.parts[upper].part.name(),
                                            layout_.parts[lower].part.name()));
        continue;
      }
      layout_.parts[lower].seam_above = layout_.parts[upper].seam_below =
          seam_between(lower, upper);
      lower = upper;
    }
  }

  /// Adds slices to the first volume's grid, and counts all heights from the new first slice.
  void extend_grid() {
    Grid& grid = layout_.grid = layout_.parts.front().part.grid();
    Range slices{0, grid.size[2]};
    for (const PlacedPart& placed : layout_.parts) {
      const auto [low, high] = placed.span({0, placed.part.grid().size[2]});
      slices = {std::min(slices.begin, Index(std::ceil(low))),
                std::max(slices.end, Index(std::ceil(high)))};
    }
    const auto added = double(slices.begin + slices.end - grid.size[2]);
    grid.center = grid.center + 0.5 * added * grid.voxel.z * grid.axes[2];
    grid.size[2] = slices.size();
    validate(grid);
    const auto start = double(slices.begin);
    for (PlacedPart& placed : layout_.parts) {
      placed.to_output(2, 3) -= start;
      for (auto* seam : {&placed.seam_below, &placed.seam_above}) {
        if (*seam) *seam = Interval{(*seam)->low - start, (*seam)->high - start};
      }
    }
  }

  const Lanes& lanes_;
  Layout layout_;
  std::vector<std::size_t> placed_{0};
  std::map<Link, Joint> joints_;
};

}  // namespace

void check_grids(const std::vector<VolumeSource>& volumes) {
  const VolumeSource& first = volumes.front();
  for (const VolumeSource& volume : volumes) {
    const Eigen::Matrix3d axes =
        matrix_of_columns(first.grid().axes).inverse() * matrix_of_columns(volume.grid().axes);
    if (axes.col(2).head<2>().norm() + axes.row(2).head<2>().norm() > 1e-4) {
      throw InputError(
          fmt::format("the slices of {} are not parallel to those of {}; conebeam "
                      "register aligns volumes that are tilted",
                      volume.name, first.name));
    }
  }
  std::vector<const VolumeSource*> reached{&first};
  const auto is_reached = [&](const VolumeSource& v) {
    return std::ranges::count(reached, &v) > 0;
  };
  for (std::size_t k = 0; k < reached.size(); ++k) {
    for (const VolumeSource& volume : volumes) {
      if (!is_reached(volume) && grids_overlap(reached[k]->grid(), volume.grid())) {
        reached.push_back(&volume);
      }
    }
  }
  const auto apart = std::ranges::find_if_not(volumes, is_reached);
  if (apart == volumes.end()) return;
  const auto extent = [](const Grid& grid) {
    const auto box = bounds_of(grid, to_world(grid));
    return fmt::format("({:.6g}) to ({:.6g}) mm", fmt::join(box.min(), ", "),
                       fmt::join(box.max(), ", "));
  };
  throw InputError(fmt::format(
      "{} does not overlap {}{}: its header puts it at {}, and the other is at {}", apart->name,
      first.name, reached.size() > 1 ? " or any volume that is joined to it" : "",
      extent(apart->grid()), extent(first.grid())));
}

Layout lay_out(std::vector<Part> parts, const Lanes& lanes,
               const std::function<void(const Diagnostic&)>& doubt) {
  return LayoutBuilder(std::move(parts), lanes).build(doubt);
}

}  // namespace conebeam::stitching
