#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "account.hpp"
#include "cluster/wire.hpp"

// What a rank sends the leader when its slices are written.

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

namespace cli {

struct Contribution {
  RankReport rank;
  std::vector<std::string> receipts;
};

inline auto fields(RankReport& r) { return std::tie(r.host, r.slices, r.lanes, r.laps, r.report); }
inline auto fields(Contribution& c) { return std::tie(c.rank, c.receipts); }

}  // namespace cli
}  // namespace conebeam
