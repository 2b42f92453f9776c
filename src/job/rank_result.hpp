#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "conebeam/job.hpp"
#include "run/cluster/serialise.hpp"

namespace conebeam {

inline auto fields(StageReport& s) { return std::tie(s.name, s.busy_s, s.bytes); }
inline auto fields(TimePart& p) { return std::tie(p.name, p.seconds); }
inline auto fields(Activity& a) { return std::tie(a.stage, a.lane, a.begin_s, a.end_s, a.bytes); }
inline auto fields(DeviceReport& d) { return std::tie(d.name, d.kernel, d.slices); }
inline auto fields(Diagnostic& d) { return std::tie(d.cause, d.cure, d.severity); }
inline auto fields(Report& r) {
  return std::tie(r.wall_s, r.backproject_s, r.gups, r.bad_pixels, r.devices, r.stages, r.parts,
                  r.bottleneck, r.activities, r.warnings);
}
inline auto fields(RankReport& r) { return std::tie(r.host, r.slices, r.lanes, r.steps, r.report); }

namespace job {

/// What a rank sends to the root when its slices are written.
struct RankResult {
  RankReport rank;
  std::vector<std::string> receipts;  ///< From VolumeFile::hand_over(), for each shared file.
};

inline auto fields(RankResult& r) { return std::tie(r.rank, r.receipts); }

}  // namespace job
}  // namespace conebeam
