#include "job/scan/motion.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/motion.hpp"
#include "io/scanners/pose_table.hpp"
#include "io/text.hpp"
#include "job/scan/axis.hpp"
#include "job/scan/on_root.hpp"

namespace conebeam {

template <class Archive>
void serialize(Archive& archive, FoundMotion& f) {
  archive(f.poses, f.misfit, f.obstacle);
}

namespace job {
namespace {

std::vector<Pose> search_for_poses(const Scan& scan, ScanInfo& info, Cluster* cluster) {
  FoundMotion found = on_root(cluster, [&] {
    return concerning("--motion", [&] { return find_motion(scan, search_of(info.options)); });
  });
  if (!found.obstacle.empty()) {
    info.warnings.push_back({"the object's motion cannot be found: " + found.obstacle,
                             "leave out --motion, or give known poses with --poses",
                             Severity::doubt});
  } else if (found.poses.empty()) {
    info.notes.push_back(fmt::format(
        "no rigid movement is found, so none is undone: the best poses leave {:.0f}% of the views' "
        "misfit",
        100 * found.misfit));
  }
  double shift = 0;
  double turn = 0;
  for (Pose& pose : found.poses) {
    for (Vec3* v : {&pose.shift, &pose.turn}) *v = {rounded(v->x), rounded(v->y), rounded(v->z)};
    shift = std::max(shift, norm(pose.shift));
    turn = std::max(turn, norm(pose.turn));
  }
  if (!found.poses.empty()) {
    info.notes.push_back(fmt::format(
        "the object moved by up to about {:.2g} mm and {:.2g} degrees; undoing that leaves "
        "{:.0f}% of the views' misfit, and the volume shows it as it stood in the first view",
        shift, turn, 100 * found.misfit));
  }
  return found.poses;
}

}  // namespace

void settle_motion(Scan& scan, ScanInfo& info, Cluster* cluster) {
  std::vector<Pose>& poses = info.settings.poses;
  if (const auto& file = info.options.poses) {
    info.files.push_back(*file);
    poses = scanners::read_poses(*file);
    scan.geometry = concerning(file->string(), [&] { return with_poses(scan.geometry, poses); });
  } else if (info.options.motion == Motion::rigid) {
    poses = search_for_poses(scan, info, cluster);
    if (!poses.empty()) scan.geometry = with_poses(scan.geometry, poses);
    // An object that did not move gets poses of zero, so that saved settings never repeat the
    // search.
    poses.resize(scan.geometry.view_count());
    info.settings.options.motion.reset();
  }
}

}  // namespace job
}  // namespace conebeam
